"""A passage's sound and pictures, made afterwards from the files.

A month of one hydrophone has millions of seconds, and a report shows a few minutes of them. So nothing is
drawn during its analysis, and the most prominent passages are put through the stages again.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from halocline.errors import InputError
from halocline.files.audio_feed import AudioFeed
from halocline.files.feed import Feed
from halocline.packing import State
from halocline.wire.alarm_events import Event
from halocline.wire.feeds import SonarFrame
from halocline.wire.message import Picture
from halocline_services.analysis.logbook import unix_s
from halocline_services.analysis.offline import Offline
from halocline_services.analysis.report.clips import CLIP_S, to_mp3
from halocline_services.pipeline.registry import STAGES
from halocline_services.settings import Settings
from halocline_services.stages.ingest.sonar_format import SonarFormat

LONGEST_DRAWN_WHOLE_S = 900.0
MOST_REDRAWN = 12
_AROUND_PEAK_S = 30.0  # each way
_FIRST_MAP_S = 15.0  # the filter and NeuroScale have been learned by then
_MAPPED_S = 7.0  # before the peak
_MAPS = {name for name, stage in STAGES.items() if stage.gives_way and stage.feed == "sonar"}
DRAWING = {"views", *_MAPS}
"""The stages that draw every second."""

CallEach = Callable[[Sequence[Callable[[], Any]]], Iterator[Any]]


def is_drawn_in_excerpts(feed: Feed, settings: Settings) -> bool:
    """An array is not, since its bearing-time record is of the whole recording."""
    if isinstance(feed, AudioFeed) and feed.is_in_order:
        runs = feed.runs()
        if sum(end - start for start, end in runs) > LONGEST_DRAWN_WHOLE_S:
            with suppress(InputError, StopIteration):  # the analysis will name the cause
                frame = next(feed.between(runs[0][0], runs[-1][1]).frames())
                assert isinstance(frame, SonarFrame)
                form = SonarFormat.of(frame, settings.for_sensor(feed.sensor))
                return form.kind == "hydrophones" and not form.element_xyz_m
    return False


class Excerpts:
    def __init__(self, feeds: Iterable[Feed], settings: Settings, call_each: CallEach) -> None:
        self._feeds = {feed.sensor: feed for feed in feeds if isinstance(feed, AudioFeed)}
        self._settings, self._call_each = settings, call_each

    def sounds(self, passages: Sequence[Event]) -> Iterator[bytes | None]:
        """An MP3 of each one's loudest moment."""
        return self._call_each([partial(_sound_at, *self._around_peak(row)) for row in passages])

    def pictures(self, passages: Sequence[Event]) -> dict[str, dict[str, State]]:
        """Of the first few, by id: what the gateway's WebSocket would send, by path."""
        rows = passages[:MOST_REDRAWN]
        drawn = self._call_each(
            [partial(_pictures_at, *self._around_peak(row), self._settings) for row in rows]
        )
        return {
            row["id"]: {_path(row, name): {"data": view} for name, view in views.items()}
            for row, views in zip(rows, drawn, strict=True)
        }

    def _around_peak(self, row: Event) -> tuple[AudioFeed | None, float, int]:
        feed, time = self._feeds.get(row["sensor"]), unix_s(row["peak_time"])
        near = feed and feed.between(time - _AROUND_PEAK_S, time + _AROUND_PEAK_S)
        return near if near and near.paths else None, time, row["feed_channel"]


def _path(row: Event, name: str) -> str:
    is_evidence = name in ("lofargram", "demon")
    return (
        f"/api/alarms/{row['id']}/evidence/{name}" if is_evidence else f"/api/sensors/{row['sensor']}/{name}"
    )


def _sound_at(feed: AudioFeed | None, time: float, channel: int) -> bytes | None:
    excerpt = feed and feed.excerpt(time, CLIP_S, channel)
    return to_mp3(*excerpt) if excerpt else None


def _pictures_at(feed: AudioFeed | None, time: float, channel: int, settings: Settings) -> dict[str, State]:
    """By their paths under the sensor: waterfalls of all of `feed`, and maps of that moment."""
    if not feed:
        return {}
    offline = Offline(feed.sensor, settings, ("ingest", "detect", *DRAWING))
    feed.frame_s, time = 1.0, max(time, feed.runs()[0][0] + _FIRST_MAP_S)
    newest: dict[str, Picture] = {}
    views: dict[str, State | None] = {}
    for frame in feed.frames():
        offline.rest(() if frame.time >= time - _MAPPED_S and not views else _MAPS)
        messages = offline.feed(frame).messages
        if not views:
            newest |= {said.channel: said for said in messages if isinstance(said, Picture)}
            if frame.time + 1 >= time or frame.end:
                views = {"demon": offline.view("demon", beam=channel)}
    if record := offline.view("bearing_time"):
        views["bearing-time"] = record | {"tracks": []}
    views["lofargram"] = offline.view("lofargram", beam=channel)
    drawn = {path: picture.model_dump() for path, picture in newest.items()}
    return drawn | {path: view for path, view in views.items() if view}
