"""Halocline's services, the host that runs them, and the command line."""
