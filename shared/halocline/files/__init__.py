"""Recordings and soundings on disk, and the results that are written beside them.

`opening.open_feeds` turns any mix of files and folders into feeds. It lists them (`listing`), reads their
headers (`audio`, `recorders`) and names (`names`), and sorts them into series (`takes`). `outputs.Outputs`
writes results without harm to a user's files.

`soundings.read_soundings` reads EM tables and EDI files. Most other modules read or write the one format that
they are named for, and `disk` looks after the data folder.
"""
