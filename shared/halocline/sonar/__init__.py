"""Passive sonar numerics. Sample arrays here are float32, shaped (channels, samples)."""
