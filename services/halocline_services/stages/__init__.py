"""Halocline's own stages, each a module or a package.

`declarations.DECLARATIONS` lists them with their inputs, outputs and settings. To add one, write its module
and declare it there.
"""
