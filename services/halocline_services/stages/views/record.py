"""All that is kept of a sonar feed while its format stays the same, and the views drawn from it."""

import math
from typing import Any

import numpy as np
from scipy import fft

from halocline.arrays import Floats
from halocline.sonar.conditioning.fir import StreamingFir
from halocline.sonar.propeller.demon import demon_spectrum
from halocline.wire.ingested import Beams, FilterInUse
from halocline.wire.views import Audio, BearingTime, Demon, DissimilarityMap, Lofargram, Spectrum
from halocline_services.stages.views import bearing_time
from halocline_services.stages.views.beam_plot import BeamPlot
from halocline_services.stages.views.bearing_time import BearingTimeRecord
from halocline_services.stages.views.ring import SecondsRing
from halocline_services.stages.views.sound import SoundRing, to_int16, to_wav
from halocline_services.stages.views.spectra import (
    AVERAGE_S,
    LOFARGRAM_RANGE_DB,
    TINY,
    RunningSpectra,
)

LOFARGRAM_S = 120
LOFARGRAM_UNIT = "dB over the noise floor"
# DEMON needs a few turns of a slow shaft, and a beam that the target has not yet left.
DEMON_SHORTEST_S, DEMON_LONGEST_S = 4, 16


class NotYetError(Exception):
    """A view cannot be drawn from what has come so far. The message says why."""


def feed_format(block: Beams) -> list[Any]:
    return [block.layout.kind, *block.samples.shape, block.sample_rate_hz]


class FeedRecord:
    """Call `add` before anything else."""

    def __init__(self, name: str, first: Beams) -> None:
        beams, samples = first.samples.shape
        self.name = name
        self.format = feed_format(first)
        self.beams = beams
        self.time = -math.inf
        self.sample_rate_hz = first.sample_rate_hz
        self.sound = SoundRing(beams, samples, first.sample_rate_hz)
        self.bearings = BearingTimeRecord(beams)
        self._samples_per_second = samples
        self._bin_hz = first.sample_rate_hz / samples
        self._lofargrams = SecondsRing(LOFARGRAM_S, (beams, samples // 2 + 1), np.uint8)
        self._plot, self._filtered_plot = BeamPlot(), BeamPlot()
        self._taps: Floats | None = None
        self._filter_gain: Floats | None = None
        self._next_index: int | None = None

    def accepts(self, block: Beams) -> bool:
        return feed_format(block) == self.format and block.end_time > self.time

    def add(self, block: Beams) -> None:
        joined = block.index == self._next_index
        if block.time - self.time > AVERAGE_S:
            directional = block.layout.kind == "beams"
            self._spectra = RunningSpectra(self.beams, self._samples_per_second, directional=directional)
            joined = False
        self.time, self._next_index = block.end_time, block.index + 1
        self._source, self._layout, self._heading_deg = block.source, block.layout, block.heading_deg
        live = self.sound.add(block.samples, self.time, joined=joined)
        row = self._spectra.add(block.samples, live, joined=joined)
        self._lofargrams.rows[self._lofargrams.advance(self.time)] = row
        self.bearings.add(self._spectra, self.time)

    def use_filter(self, in_use: FilterInUse) -> None:
        self._taps = self._filter_gain = None
        if in_use.sample_rate_hz == self.sample_rate_hz:
            self._taps = in_use.taps
            # A transform that is a multiple of one second long, and holds all the taps, lands on every bin.
            seconds = math.ceil(len(in_use.taps) / self._samples_per_second)
            response = fft.rfft(in_use.taps, seconds * self._samples_per_second)[::seconds]
            self._filter_gain = np.asarray(np.abs(response) ** 2, np.float32)

    def dissimilarity(self, sensor: str, alarm_beams: list[int]) -> DissimilarityMap:
        live = self._live_spectra().live
        # In plain spectra, the sea's colour and the beams' gains would swamp any target.
        spectra = self._spectra.levelled[live]
        unfiltered, filtered = self._plot.draw(spectra, live), None
        if self._filter_gain is not None:
            spectra *= self._filter_gain / (np.sqrt(np.mean(self._filter_gain**2)) + TINY)
            filtered = self._filtered_plot.draw(spectra, live)
        return DissimilarityMap(
            sensor=sensor,
            time=self.time,
            source=self._source,
            points=unfiltered.points,
            prototypes=unfiltered.prototypes,
            alarm_beams=alarm_beams,
            dead_beams=np.flatnonzero(~live).tolist(),
            filtered=filtered,
        )

    def bearing_time(self, after: float = -math.inf) -> BearingTime:
        ring, bearings = self.bearings.ring, self._layout.bearings_deg
        slots = ring.slots(after)
        return BearingTime(
            **self._stamp(),
            times=ring.times[slots],
            levels=ring.rows[slots],
            level_range=bearing_time.RANGE_DB,
            level_unit="dB over the background",
            channel_kind=self._layout.kind,
            bearings_deg=[self._true_bearing(bearing) for bearing in bearings] if bearings else None,
            circular=self._layout.circular,
            # The detector's news of a second may come after that second's row has been handed out.
            tracks=self.bearings.tracks(after - 1.5, self.time),
        )

    def lofargram(self, beam: int, after: float = -math.inf) -> Lofargram:
        slots = self._lofargrams.slots(after)
        return Lofargram(
            **self._stamp(),
            times=self._lofargrams.times[slots],
            levels=self._lofargrams.rows[slots, beam],
            level_range=LOFARGRAM_RANGE_DB,
            level_unit=LOFARGRAM_UNIT,
            beam=beam,
            bin_hz=self._bin_hz,
        )

    def spectrum(self, beam: int | None = None) -> Spectrum:
        spectra = self._live_spectra()
        if beam is not None and not spectra.live[beam]:
            raise NotYetError(f"beam {beam} is dead")
        density = spectra.mean[spectra.live if beam is None else [beam]] * (2 / self.sample_rate_hz)
        return Spectrum(
            **self._stamp(),
            beam=beam,
            bin_hz=self._bin_hz,
            level_db=_decibels(density.mean(axis=0)),
            peak_db=_decibels(density.max(axis=0)) if beam is None else None,
            filter_db=None if self._filter_gain is None else _decibels(self._filter_gain),
        )

    def demon(self, beam: int) -> Demon:
        seconds = self.sound.unbroken(beam)[0][-DEMON_LONGEST_S:]
        if len(seconds) < DEMON_SHORTEST_S or not seconds.any():
            raise NotYetError(f"DEMON needs {DEMON_SHORTEST_S} s of unbroken sound")
        frequency_hz, level_db = demon_spectrum(seconds.ravel(), self.sample_rate_hz)
        return Demon(**self._stamp(), beam=beam, frequency_hz=frequency_hz, level_db=level_db)

    def audio(self, beam: int, after: float | None = None, filtered: bool = False) -> Audio:
        seconds, times = self.sound.unbroken(beam)
        wanted = 1 if after is None else int(np.sum(times > after))
        sound = seconds.ravel()
        start = len(sound) - wanted * self._samples_per_second
        samples, scale = to_int16(self._filtered(sound, start) if filtered else sound[start:])
        return Audio(
            **self._stamp(),
            beam=beam,
            filtered=filtered,
            sample_rate_hz=self.sample_rate_hz,
            samples=samples,
            scale=scale,
        )

    def wav(self, beam: int, filtered: bool = False) -> bytes:
        sound, _ = self.sound.clip(beam, -math.inf)
        return to_wav(self._filtered(sound) if filtered else sound, self.sample_rate_hz)

    def _filtered(self, sound: Floats, start: int = 0) -> Floats:
        """Causal, so that one answer joins the next; it is late by half the filter's length."""
        if self._taps is None:
            raise NotYetError("the sensor has no filter yet")
        lead_in = min(start, len(self._taps))
        return StreamingFir(self._taps).process(sound[None, start - lead_in :])[0, lead_in:]

    def _live_spectra(self) -> RunningSpectra:
        if not self._spectra.live.any():
            raise NotYetError("every channel is dead")
        return self._spectra

    def _true_bearing(self, bearing_deg: float) -> float:
        return bearing_deg if self._heading_deg is None else (bearing_deg + self._heading_deg) % 360

    def _stamp(self) -> dict[str, Any]:
        return {"time": self.time, "source": self._source, "record": self.name}


def _decibels(power: Floats) -> Floats:
    level_db: Floats = np.round(10 * np.log10(power + TINY), 2)
    return level_db
