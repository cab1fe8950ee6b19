"""`halocline analyze --report`: one page that needs no server, drawn by the console's own modules.

`collector` gathers pictures during the analysis, `contents` chooses what fits, and `page` writes the file.
"""
