"""A package, so that the browser and its pipeline stop when these tests end."""
