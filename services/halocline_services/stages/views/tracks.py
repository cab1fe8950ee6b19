"""Where each contact has been, for drawing its track and for aiming at it."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from halocline.arrays import Floats
from halocline.packing import State
from halocline.sonar.array.layout import Layout
from halocline.wire.sonar_contact import SonarContact
from halocline.wire.views import ContactTrack
from halocline_services.stages.views.bearing_time import RECORD_S

CURRENT_S = 3.0  # findings may trail the sound by this much


@dataclass
class BeamPath:
    times: list[float] = field(default_factory=list)
    beams: list[float] = field(default_factory=list)
    lobe: list[int] = field(default_factory=list)
    elevation_deg: float | None = None
    first_rate_per_s: float = 0.0

    def beams_at(self, times: Floats, layout: Layout) -> Floats:
        """Before it was found, it is taken to have moved as it did then."""
        beams = np.unwrap(self.beams, period=layout.channels) if layout.circular else self.beams
        path = np.interp(times, self.times, beams) + self.first_rate_per_s * np.minimum(
            times - self.times[0], 0
        )
        return np.asarray(path % layout.channels if layout.circular else path.clip(0, layout.channels - 1))


class ContactPaths:
    def __init__(self) -> None:
        self.by_key: dict[str, BeamPath] = {}

    def mark(self, time: float, contacts: Mapping[str, SonarContact]) -> None:
        for key, path in list(self.by_key.items()):
            # What lies in the future is from before the clock went back.
            for stale in (
                slice(bisect_right(path.times, time), None),
                slice(bisect_left(path.times, time - RECORD_S)),
            ):
                del path.times[stale], path.beams[stale]
            if not path.times:
                del self.by_key[key]
        for key, contact in contacts.items():
            path = self.by_key.setdefault(key, BeamPath(first_rate_per_s=contact.beam_rate_per_s or 0))
            path.lobe, path.elevation_deg = contact.beams, contact.elevation_deg
            if not path.times or time > path.times[-1]:
                path.times.append(time)
                path.beams.append(round(contact.beam, 2))

    def on_beam(self, beam: int, time: float) -> BeamPath | None:
        """The nearest contact that has this beam in its main lobe at `time`."""
        near = [
            path
            for path in self.by_key.values()
            if path.times[-1] > time - CURRENT_S and (beam in path.lobe or abs(path.beams[-1] - beam) < 1)
        ]
        return min(near, key=lambda path: abs(path.beams[-1] - beam), default=None)

    def tracks(self, after: float, until: float) -> list[ContactTrack]:
        found = []
        for key, path in self.by_key.items():
            span = slice(
                bisect_right(path.times, max(after, until - RECORD_S)), bisect_right(path.times, until)
            )
            if path.times[span]:
                found.append(ContactTrack(key=key, times=path.times[span], beams=path.beams[span]))
        return found

    def state(self) -> State:
        return {key: vars(path) for key, path in self.by_key.items()}

    def restore(self, state: State) -> None:
        self.by_key = {key: BeamPath(**saved) for key, saved in state.items()}
