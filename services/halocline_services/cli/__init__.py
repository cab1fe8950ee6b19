"""The `halocline` command.

`app.main` is its entry point, and `commands` has a module for each command. The rest is what they share.
"""
