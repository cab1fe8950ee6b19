"""One picture of a site, from what all its sensors hear and from AIS.

`SiteWatch` (in `watch`) takes each second's `Scan`s and gives the vessels. It joins the parts: `tracker`;
`identity`, which matches vessels to the `ships` that `ais` decodes; `sensor_checks`; and `zones`. The tracker
starts tracks from the `cross_fixes` among the `crossings`, follows them by `association`, and tells vessels
apart by their `lines` and `voices`. `schedule` puts the scans of several sensors in order.

Positions are metres east and north on the plane of `geodesy`, and bearings are radians clockwise from
its north.
"""
