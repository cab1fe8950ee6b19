"""Cuts ordered sonar frames of any length into seconds of beams."""

import cmath
import math
from collections import deque
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halocline.arrays import Floats
from halocline.packing import State
from halocline.sonar.array.layout import Layout
from halocline.sonar.conditioning.channel_health import MAX_AMPLITUDE, ChannelHealth, inspect_and_mend
from halocline.sonar.conditioning.concealment import FADE_S, can_conceal, conceal, past_wanted
from halocline.sonar.passages.upper_band import upper_edges_hz, upper_power
from halocline.stages import Context
from halocline.wire.feeds import SonarFrame
from halocline.wire.ingested import Beams, Sound
from halocline.wire.levels import OneChannel
from halocline_services.settings.ingest import IngestSettings
from halocline_services.stages.ingest.counters import Counters
from halocline_services.stages.ingest.hydrophone_array import HydrophoneArray
from halocline_services.stages.ingest.restatements import TOLERANCES
from halocline_services.stages.ingest.sample_clock import SampleClock
from halocline_services.stages.ingest.sequencer import Join
from halocline_services.stages.ingest.sonar_format import Converter, SonarFormat

INDEX_LEAP = 10**6  # past any block that was sent after the checkpoint was made
COPY_VALUES, FEWEST_COPIED = 2**13, 128  # transposing more at once falls out of the cache
MAX_BRIDGED_S = 0.51  # in one second; beyond half, stand-ins would mostly imitate each other
LOSS_MEMORY_S = 12
INT16_SCALE = np.float32(2.0**-15)
_STATED = attrgetter(*TOLERANCES, "dtype", "channels")
"""With their number, all that a frame says about the format of its channels."""


class SonarFeed:
    def __init__(self, context: Context[IngestSettings], counters: Counters) -> None:
        self._context = context
        self._counters = counters
        self._clock = SampleClock(counters)
        self.converter: Converter | None = None
        self._offered: Converter | None = None
        self._stated: object = None
        self._window: Floats = np.zeros((0, 0), np.float32)
        self._earlier = self._window
        """The sound that runs up to the window, if none is missing between."""
        self._filled = 0
        self._index = 0
        self._array: HydrophoneArray | None = None
        self._saved_array: State | None = None
        self._heading_deg: float | None = None
        self._headings = 0j
        """The sum over this second's samples, as unit vectors."""
        self.time = 0.0
        """At the end of the newest frame."""
        self.wasted_s = 0.0
        """Sound thrown away at breaks since the last whole second."""
        self._bridged_s = 0.0
        self._recently_bridged_s: deque[float] = deque(maxlen=LOSS_MEMORY_S)

    def converter_for(self, frame: SonarFrame) -> Converter:
        """Raises InputError if the frame cannot be used with the sensor's settings."""
        stated = frame.shape[1], _STATED(frame)
        if self._offered is None or stated != self._stated:
            form = SonarFormat.of(frame, self._context.settings)
            if self._offered is None or self._offered.form != form:
                self._offered = Converter(form)
            self._stated = stated
        return self._offered

    def push(self, frame: SonarFrame, join: Join) -> Iterator[tuple[Beams, ChannelHealth, Sound | None]]:
        converter = self.converter_for(frame)
        time, lost_s = self._clock.place(frame, join)
        self.time = time + frame.duration_s
        samples = frame.samples * INT16_SCALE if frame.dtype == "int16" else frame.samples
        same = self.converter and (converter is self.converter or converter.form == self.converter.form)
        if not same or lost_s is None:
            self._break(converter)
        elif lost_s:
            samples = self._bridge(converter, lost_s, samples)
        if frame.heading_deg is not None:
            self._heading_deg = frame.heading_deg % 360
        elif self._heading_deg is None and self._context.settings.heading_deg is not None:
            self._heading_deg = self._context.settings.heading_deg % 360
        time -= (len(samples) - frame.shape[0]) / frame.sample_rate_hz
        used = 0
        most = max(COPY_VALUES // samples.shape[1], FEWEST_COPIED)
        while used < len(samples):
            piece = samples[used : used + min(most, converter.window - self._filled)]
            self._window[:, self._filled : self._filled + len(piece)] = piece.T
            self._filled += len(piece)
            used += len(piece)
            if self._heading_deg is not None:
                self._headings += cmath.rect(len(piece), math.radians(self._heading_deg))
            if self._filled == converter.window:
                yield self._finish(converter, frame, time + (used - converter.window) / frame.sample_rate_hz)

    def state(self) -> State:
        return {"index": self._index, "array": self._array.state() if self._array else self._saved_array}

    def restore(self, state: State) -> None:
        self._index = state["index"] + INDEX_LEAP
        self._saved_array = state.get("array")

    def _bridge(self, converter: Converter, lost_s: float, samples: NDArray[Any]) -> NDArray[Any]:
        """`samples` behind a stand-in for the loss, or as they are if the loss has to be a break."""
        rate_hz = converter.form.sample_rate_hz
        lost, fade = round(lost_s * rate_hz), min(round(FADE_S * rate_hz), len(samples))
        unsent = self._filled - (converter.window - converter.hop if self._earlier.size else 0)
        heard = self._earlier.shape[1] + self._filled
        self._bridged_s += lost_s
        if self._bridged_s > MAX_BRIDGED_S or not 0 < fade <= unsent or not can_conceal(heard, lost, fade):
            self._break(converter)
            return samples
        first = max(heard - past_wanted(lost, fade, rate_hz), 0)
        newer = self._window[:, max(first - self._earlier.shape[1], 0) : self._filled]
        past, following = (
            np.where(np.abs(sound) < MAX_AMPLITUDE, sound, np.float32(0))
            for sound in (np.hstack([self._earlier[:, first:], newer]), samples[:fade].T)
        )
        stand_in = conceal(past, lost, following, fade, seed=self._index + self._filled)
        self._window[:, self._filled - fade : self._filled] = stand_in[:, :fade]
        return np.vstack([stand_in[:, fade:].T, samples[fade:]])

    def _break(self, converter: Converter) -> None:
        if self.converter:
            self._index += 1
            self.wasted_s += self._filled / self.converter.form.sample_rate_hz
            if converter.form != self.converter.form:
                self._counters.format_changes += 1
                self._heading_deg = None
        if not self.converter or converter.form != self.converter.form:
            saved, self._saved_array = self.state()["array"], None
            self._array = HydrophoneArray(converter, saved) if converter.form.element_xyz_m else None
        self.converter, self._filled, self._headings = converter, 0, 0j
        self._window = np.empty((converter.form.channels, converter.window), np.float32)
        self._earlier, self._bridged_s = self._window[:, :0], 0.0

    def _finish(
        self, converter: Converter, frame: SonarFrame, time: float
    ) -> tuple[Beams, ChannelHealth, Sound | None]:
        window, self._window = self._window, np.empty_like(self._window)
        self._filled = converter.window - converter.hop
        self._window[:, : self._filled] = window[:, converter.hop :]
        self._earlier = window[:, : converter.hop]
        health = inspect_and_mend(window)
        resampled = converter.resample(window)
        sound = self._array.convert(resampled, health) if self._array else _as_given(resampled, health)
        mean_heading_deg = round(math.degrees(cmath.phase(self._headings)), 6) % 360
        self._recently_bridged_s.append(self._bridged_s)
        beams = Beams(
            sensor=self._context.sensor,
            index=self._index,
            time=time + converter.lead_s,
            source=frame.source,
            sample_rate_hz=converter.sample_rate_hz,
            layout=converter.layout,
            heading_deg=None if self._heading_deg is None else mean_heading_deg,
            bridged_share=sum(self._recently_bridged_s) / len(self._recently_bridged_s),
            **sound,
            **_upper_band(window, converter),
        )
        self._index += 1
        self.wasted_s, self._bridged_s, self._headings = 0.0, 0.0, 0j
        wanted = self._context.wants(Sound) or self._context.wants(OneChannel)
        return beams, health, _full_rate(beams, window, health, converter) if wanted else None


def _as_given(samples: Floats, health: ChannelHealth) -> dict[str, Any]:
    return {
        "samples": np.ascontiguousarray(samples),
        "dead_channels": health.unusable_channels,
        "clipping_channels": health.clipping_channels,
    }


def _upper_band(window: Floats, converter: Converter) -> dict[str, Any]:
    rate_hz = converter.form.sample_rate_hz
    if converter.layout.kind != "hydrophones" or len(upper_edges_hz(rate_hz)) < 2:
        return {}
    first = round(converter.lead_s * rate_hz)
    power = upper_power(window[:, first : first + converter.hop], rate_hz)
    return {"full_rate_hz": rate_hz, "upper_power": power}


def _full_rate(beams: Beams, window: Floats, health: ChannelHealth, converter: Converter) -> Sound:
    """The same second as `beams`, as a view of the window."""
    form = converter.form
    first = round(converter.lead_s * form.sample_rate_hz)
    samples = window[:, first : first + converter.hop]
    if beams.reversed_hydrophones:
        samples = samples.copy()
        samples[list(beams.reversed_hydrophones)] *= -1
    changes = {
        "sample_rate_hz": form.sample_rate_hz,
        "samples": samples,
        "layout": Layout(form.kind, form.channels) if form.element_xyz_m else converter.layout,
        "dead_channels": health.unusable_channels,
        "clipping_channels": health.clipping_channels,
    }
    return Sound(**(vars(beams) | changes))
