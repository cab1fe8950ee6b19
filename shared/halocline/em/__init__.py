"""Electromagnetic snapshots, their forward model and the body locator."""
