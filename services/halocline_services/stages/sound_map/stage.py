"""The sound map service: signatures in, the map of contacts and the atlas of the background out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from halocline.arrays import Floats, Integers
from halocline.packing import State
from halocline.sonar.signatures import Signature
from halocline.sonar.signatures.atlas import GRID, Atlas
from halocline.sonar.signatures.imitation import imitate
from halocline.sonar.signatures.sound_map import SoundMap
from halocline.stages import Context, Input, Output, Tick
from halocline.wire.ingested import FeedEnded
from halocline.wire.message import Picture
from halocline.wire.queries import Answer, Query
from halocline.wire.sounds import (
    AtlasPicture,
    AtlasUnit,
    HeardSound,
    SoundLabel,
    SoundMapPicture,
    SoundPoint,
    SoundSample,
    SoundsHeard,
)
from halocline.wire.topics import Source
from halocline.wire.views import Audio
from halocline_services.settings.recognition import SoundMapSettings
from halocline_services.stages.sound_map.clips import CLIP_S, HIGHEST_RATE_HZ, sound_of
from halocline_services.stages.views.clip_lofargram import evidence_lofargram
from halocline_services.stages.views.sound import to_int16, to_wav

STATE_VERSION = 1
MOST_POINTS = 300
MOST_TRAIL = 6
REDRAW_S = 10.0  # for contacts that have only moved; any other change is drawn at once


@dataclass(frozen=True)
class Kept:
    label: SoundLabel
    rows: Floats
    """Its signatures, oldest first."""
    clip: Integers | None
    rate_hz: int

    def state(self) -> State:
        return vars(self) | {"label": self.label.model_dump(exclude_defaults=True)}

    @classmethod
    def from_state(cls, state: State) -> "Kept":
        return cls(SoundLabel(**state["label"]), state["rows"], state["clip"], state["rate_hz"])


class SoundMapStage:
    def __init__(self, context: Context[SoundMapSettings]) -> None:
        self._context = context
        self._map, self._atlas = SoundMap(), Atlas()
        self._contacts: dict[str, Kept] = {}
        """The one heard longest ago first."""
        self._typical: dict[int, Kept] = {}
        """By the atlas's unit."""
        self._active: list[str] = []
        self._present: Kept | None = None
        self._unusual: float | None = None
        self._time = 0.0
        self._source: Source = "live"
        self._map_due_s = 0.0
        """How much longer its picture may wait, by the host's ticks."""
        self._atlas_is_new = True

    def handle(self, message: Input) -> Iterator[Output]:
        """Pictures wait for a tick or the feed's end, so the analysis of files draws each only once."""
        if isinstance(message, Query):
            yield self._answer(message)
        elif isinstance(message, SoundsHeard):
            self._hear(message)
        elif isinstance(message, Tick):
            yield from self._pictures(message.elapsed_s)
        elif isinstance(message, FeedEnded):
            self._follow([])
            yield from self._pictures(REDRAW_S)

    def state(self) -> State:
        return {
            "version": STATE_VERSION,
            "map": self._map.state(),
            "atlas": self._atlas.state(),
            "contacts": [kept.state() for kept in self._contacts.values()],
            "typical": {str(unit): kept.state() for unit, kept in self._typical.items()},
            "active": self._active,
            "present": self._present and replace(self._present, clip=None).state(),
            "newest": [self._unusual, self._time, self._source],
        }

    def restore(self, state: State) -> None:
        if state["version"] != STATE_VERSION:
            raise ValueError(f"its state has version {state['version']}, not {STATE_VERSION}")
        self._map.restore(state["map"])
        self._atlas.restore(state["atlas"])
        self._contacts = {kept.label.id: kept for kept in map(Kept.from_state, state["contacts"])}
        self._typical = {int(unit): Kept.from_state(kept) for unit, kept in state["typical"].items()}
        self._active = state["active"]
        self._present = state["present"] and Kept.from_state(state["present"])
        self._unusual, self._time, self._source = state["newest"]

    def _hear(self, message: SoundsHeard) -> None:
        self._time, self._source = message.time, message.source
        for heard in message.contacts:
            self._map_due_s = min(self._map_due_s, 0 if self._take(heard, message.clip_rate_hz) else REDRAW_S)
        if message.active is not None:
            self._follow(message.active)
        if message.background:
            self._extend_atlas(message.background, message.clip_rate_hz)

    def _follow(self, active: list[str]) -> None:
        """The map learns each contact twice: as it was first heard, and as it was left."""
        for id in self._active:
            if id not in active and id in self._contacts:
                self._map.learn(Signature(self._contacts[id].rows[-1]))
        if active != self._active:
            self._active, self._map_due_s = active, 0

    def _pictures(self, elapsed_s: float) -> Iterator[Picture]:
        self._map_due_s -= elapsed_s
        if self._map_due_s <= 0 and (self._contacts or self._typical):
            self._map_due_s = math.inf
            yield self._map_picture()
        if self._atlas_is_new and self._present:
            self._atlas_is_new = False
            yield self._atlas_picture(self._present)

    def _take(self, heard: HeardSound, rate_hz: int) -> bool:
        """Whether the contact is new, or is now called something else."""
        label = heard.label
        known = self._contacts.get(label.id)
        if heard.signature is None:
            if known:
                self._contacts[label.id] = replace(known, label=label)
        elif known:
            rows = np.vstack([known.rows, heard.signature])
            rows = np.delete(rows, [1 + len(known.rows) // 2] * (len(rows) > MOST_TRAIL), axis=0)
            del self._contacts[label.id]
            self._contacts[label.id] = Kept(
                label, rows, known.clip if heard.clip is None else heard.clip, rate_hz
            )
        else:
            self._map.learn(Signature(heard.signature))
            self._contacts[label.id] = Kept(label, heard.signature[None], heard.clip, rate_hz)
            self._forget_the_oldest()
        shown = ("sound_class", "name", "held_back", "alarm_id")
        return known is None or any(getattr(known.label, name) != getattr(label, name) for name in shown)

    def _forget_the_oldest(self) -> None:
        """First their sound and their trail, and later their place, unless they have a name."""
        for id, kept in list(self._contacts.items())[: -self._context.settings.sound_map_clips or None]:
            if kept.clip is not None or len(kept.rows) > 1:
                self._contacts[id] = replace(kept, clip=None, rows=kept.rows[-1:].copy())
        if len(self._contacts) > MOST_POINTS:
            del self._contacts[min(list(self._contacts)[: MOST_POINTS // 2], key=self._has_a_name)]

    def _has_a_name(self, id: str) -> bool:
        return self._contacts[id].label.name is not None

    def _extend_atlas(self, heard: HeardSound, rate_hz: int) -> None:
        assert heard.signature is not None
        self._present = Kept(heard.label, heard.signature[None], heard.clip, rate_hz)
        self._unusual, self._atlas_is_new = self._atlas.learn(Signature(heard.signature)), True
        # Units move, so every kept sound competes anew for the unit that it is now nearest to.
        rivals = [*self._typical.values(), self._present]
        units, distances = self._atlas.nearest(np.vstack([kept.rows for kept in rivals]))
        self._typical = dict(sorted({int(units[at]): rivals[at] for at in np.argsort(-distances)}.items()))
        if self._typical[int(units[-1])] is self._present:
            self._map.learn(Signature(heard.signature))
            self._map_due_s = 0

    def _atlas_picture(self, present: Kept) -> AtlasPicture:
        typical = {unit: kept.label for unit, kept in self._typical.items()}
        return AtlasPicture(
            sensor=self._context.sensor,
            time=self._time,
            source=self._source,
            rows=GRID.rows,
            columns=GRID.columns,
            units=[
                AtlasUnit(share=round(share, 3), typical=typical.get(unit))
                for unit, share in enumerate(self._atlas.shares().tolist())
            ],
            stretches=self._atlas.stretches,
            present=present.label,
            present_unit=int(self._atlas.nearest(present.rows)[0][0]),
            unusual=self._unusual,
        )

    def _map_picture(self) -> SoundMapPicture:
        shown = [*self._typical.values(), *self._contacts.values()]
        ends = np.cumsum([len(kept.rows) for kept in shown])
        rows = np.vstack([kept.rows for kept in shown])
        places = self._map.place(rows).astype(float).round(3).tolist()
        deviations = self._map.uncertainty(rows[ends - 1]).astype(float).round(3).tolist()
        points = [
            SoundPoint(
                **vars(kept.label),
                x=places[end - 1][0],
                y=places[end - 1][1],
                sd=sd,
                trail=places[end - len(kept.rows) : end - 1],
                active=kept.label.id in self._active,
                background=kept.label.id not in self._contacts,
            )
            for kept, end, sd in zip(shown, ends.tolist(), deviations, strict=True)
        ]
        return SoundMapPicture(
            sensor=self._context.sensor, time=self._time, source=self._source, points=points
        )

    def _answer(self, query: Query) -> Answer:
        id = query.parameters.get("sound")
        every = (*self._contacts.values(), *self._typical.values())
        kept = next((one for one in every if id and id in (one.label.id, one.label.alarm_id)), None)
        if kept is None:
            return query.refuse(404, "no such sound is on the map")
        rate_hz, time = min(kept.rate_hz, HIGHEST_RATE_HZ), kept.label.time
        sound = (
            imitate(Signature(kept.rows[-1]), CLIP_S, rate_hz) if kept.clip is None else sound_of(kept.clip)
        )
        wav = to_wav(sound, rate_hz)
        if query.name == "wav":
            return query.answer({"file": wav})
        lofargram = evidence_lofargram(wav, 0, time, self._source)
        samples, scale = to_int16(sound)
        view = {"time": lofargram.time, "source": self._source, "record": kept.label.id}
        audio = Audio(
            **view, beam=0, filtered=False, aimed=False, sample_rate_hz=rate_hz, samples=samples, scale=scale
        )
        sample = SoundSample(time=time, recorded=kept.clip is not None, lofargram=lofargram, audio=audio)
        return query.answer(sample.model_dump())
