"""Reads the bearing-time record in a checkpoint of 0.1.0."""

from halocline.packing import State
from halocline.wire.spectra import level_table_db, to_levels
from halocline_services.stages.views.bearing_time import RANGE_DB
from halocline_services.stages.views.pictures import Pictures
from halocline_services.stages.views.tracks import BeamPath, ContactPaths

ITS_RANGE_DB = (0.0, 25.0)


def carry_over(record: State, pictures: Pictures, paths: ContactPaths) -> None:
    """Into new `pictures`, if the feed is still the same."""
    feed, kept = pictures.newest, record["bearings"]
    format = [feed.layout.kind, pictures.beams, round(feed.sample_rate_hz), feed.sample_rate_hz]
    if record["format"] != format or record["time"] >= feed.time:
        return
    rescaled = to_levels(level_table_db(ITS_RANGE_DB), RANGE_DB)
    for time, row in zip(kept["times"], kept["levels"], strict=True):
        pictures.bearings.rows[pictures.bearings.advance(time)] = rescaled[row] * (row > 0)
    for key, (times, beams) in kept["tracks"].items():
        path = paths.by_key.setdefault(key, BeamPath())
        path.times[:0], path.beams[:0] = times.tolist(), beams.tolist()
