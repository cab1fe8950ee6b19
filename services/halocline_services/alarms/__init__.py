"""Turns findings into a durable, ordered history of alarm events.

`service.serve` runs it. `book` holds the rules, `history` stores the events, and `desk` answers the gateway.
`submissions` takes other programs' detections, `webhook` posts events, and `backup` copies the data folder.
"""
