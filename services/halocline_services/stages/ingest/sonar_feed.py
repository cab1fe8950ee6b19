"""Cuts ordered sonar frames of any length into seconds of beams."""

from collections.abc import Iterator

import numpy as np

from halocline.arrays import Floats
from halocline.packing import State
from halocline.sonar.channel_health import ChannelHealth, inspect_and_mend
from halocline.wire.feeds import SonarFrame
from halocline.wire.ingested import Beams
from halocline_services.stage import Context
from halocline_services.stages.ingest.counters import Counters
from halocline_services.stages.ingest.sample_clock import SampleClock
from halocline_services.stages.ingest.sequencer import Join
from halocline_services.stages.ingest.sonar_format import Converter, SonarFormat

INDEX_LEAP = 10**6  # past any block that was sent after the checkpoint was made
COPY_SAMPLES = 512  # transposing more at once falls out of the cache


class SonarFeed:
    def __init__(self, context: Context, counters: Counters) -> None:
        self._context = context
        self._counters = counters
        self._clock = SampleClock(counters)
        self.converter: Converter | None = None
        self._offered: Converter | None = None
        self._window: Floats = np.zeros((0, 0), np.float32)
        self._filled = 0
        self._index = 0
        self._heading_deg: float | None = None
        self.time = 0.0
        """At the end of the newest frame."""
        self.wasted_s = 0.0
        """Sound thrown away at breaks since the last whole second."""

    def converter_for(self, frame: SonarFrame) -> Converter:
        """Raises InputError if the frame cannot be used with the sensor's settings."""
        form = SonarFormat.of(frame, self._context.settings)
        if self._offered is None or self._offered.form != form:
            self._offered = Converter(form)
        return self._offered

    def push(self, frame: SonarFrame, join: Join) -> Iterator[tuple[Beams, ChannelHealth]]:
        converter = self.converter_for(frame)
        time, joined = self._clock.place(frame, join)
        self.time = time + frame.duration_s
        if self.converter is None or converter.form != self.converter.form or not joined:
            self._break(converter)
        if frame.heading_deg is not None:
            self._heading_deg = frame.heading_deg % 360
        samples, used = frame.samples, 0
        while used < len(samples):
            piece = samples[used : used + min(COPY_SAMPLES, converter.window - self._filled)]
            self._window[:, self._filled : self._filled + len(piece)] = piece.T
            self._filled += len(piece)
            used += len(piece)
            if self._filled == converter.window:
                yield self._finish(converter, frame, time + (used - converter.window) / frame.sample_rate_hz)

    def state(self) -> State:
        return {"index": self._index}

    def restore(self, state: State) -> None:
        self._index = state["index"] + INDEX_LEAP

    def _break(self, converter: Converter) -> None:
        if self.converter:
            self._index += 1
            self.wasted_s += self._filled / self.converter.form.sample_rate_hz
            if converter.form != self.converter.form:
                self._counters.format_changes += 1
                self._heading_deg = None
        self.converter, self._filled = converter, 0
        self._window = np.empty((converter.form.channels, converter.window), np.float32)

    def _finish(self, converter: Converter, frame: SonarFrame, time: float) -> tuple[Beams, ChannelHealth]:
        window, self._window = self._window, np.empty_like(self._window)
        self._filled = converter.window - converter.hop
        self._window[:, : self._filled] = window[:, converter.hop :]
        if frame.dtype == "int16":
            window *= 2.0**-15
        health = inspect_and_mend(window)
        samples, dead_channels = converter.convert(window, health)
        beams = Beams(
            sensor=self._context.sensor,
            index=self._index,
            time=time + converter.lead_s,
            source=frame.source,
            sample_rate_hz=converter.sample_rate_hz,
            samples=samples,
            layout=converter.layout,
            heading_deg=self._heading_deg,
            dead_channels=dead_channels,
        )
        self._index += 1
        self.wasted_s = 0.0
        return beams, health
