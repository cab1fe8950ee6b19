"""Self-organising maps and NeuroScale."""
