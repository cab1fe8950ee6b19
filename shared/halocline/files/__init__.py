"""Recordings and soundings on disk."""
