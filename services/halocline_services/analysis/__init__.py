"""`halocline analyze`: the live stages run on files (`offline`, `one_feed`, `batch`), and what they found.

`logbook` and `effort` keep the account, and `summary`, `tables` and `report` present it.
"""
