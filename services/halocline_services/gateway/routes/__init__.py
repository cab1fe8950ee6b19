"""The REST paths, a module for each group.

Each offers a `router`, but for `pages`, which adds the console's files. `stages` makes its paths from the
stages' declarations.
"""
