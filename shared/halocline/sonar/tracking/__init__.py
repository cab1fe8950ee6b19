"""From detections to contacts.

The `tracker` keeps one `track` for each arrival. A track has a `motion` filter, one probability of
`existence`, and the `tonals` and `broadband_sound` that it is known by. `association` says whose a new sound
is, `arrivals` which tracks are one source, and `description` what the operator is told.
"""
