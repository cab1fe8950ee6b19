"""From detections to contacts.

The `tracker` keeps one `track` for each source. A track has a `motion` filter, one probability of
`existence`, and the `tonals` and broadband spectrum that it is known by.
"""
