"""The pictures of a sonar feed, drawn from the detector's own spectra and statistic."""

import math
from typing import Any

import numpy as np

from halocline.arrays import Floats, Mask
from halocline.packing import State
from halocline.wire.spectra import POWER_RANGE_DB, Spectra, level_table_db
from halocline.wire.views import BearingTime, DissimilarityMap, Lofargram
from halocline_services.stages.views import bearing_time, lofargram
from halocline_services.stages.views.beam_plot import AVERAGE_S, BeamPlot
from halocline_services.stages.views.ring import NotYetError, SecondsRing
from halocline_services.stages.views.tracks import ContactPaths

LOFARGRAM_S = 120
LOFARGRAM_BYTES = 20e6  # a larger feed keeps fewer seconds
NEWEST_WEIGHT = np.float32(2 / (AVERAGE_S + 1))  # as steady as a plain mean of AVERAGE_S seconds
STOPPED = 1e-3  # of the filter's greatest gain in power; such bins add a millionth to a squared distance
CACHED_BINS = 2**15  # worked on at once
_POWERS = (10 ** (level_table_db(POWER_RANGE_DB) / 10) * (np.arange(256) > 0)).astype(np.float32)


def format_of(spectra: Spectra) -> list[Any]:
    return [spectra.layout.kind, *spectra.levels.shape, spectra.first_bin, spectra.sample_rate_hz]


class Pictures:
    """Lasts while the format stays the same. Call `add` before anything else."""

    def __init__(self, name: str, first: Spectra, paths: ContactPaths) -> None:
        self.name, self.newest, self._paths = name, first, paths
        self.beams, bins = first.levels.shape
        self.time = -math.inf
        self.bearings = SecondsRing(bearing_time.RECORD_S, (self.beams,), np.uint8)
        row = (self.beams, (bins + 1) // 2)
        self._lofargrams = SecondsRing(
            min(LOFARGRAM_S, math.ceil(LOFARGRAM_BYTES / math.prod(row))), row, np.uint8
        )
        self._mean_power = np.ones((self.beams, bins), np.float32)
        self._plot, self._filtered_plot = BeamPlot(), BeamPlot()

    def accepts(self, spectra: Spectra) -> bool:
        return format_of(spectra) == format_of(self.newest) and spectra.time > self.time

    def add(self, spectra: Spectra, total_power: Floats | None = None) -> None:
        """Each bin's power is also added to `total_power`."""
        if spectra.time - self.time > AVERAGE_S:
            self._mean_power[:] = 1
        self.time, self.newest = spectra.time, spectra
        row, step = (
            self._lofargrams.rows[self._lofargrams.advance(self.time)],
            CACHED_BINS // spectra.levels.shape[1] + 1,
        )
        for beams in (slice(first, first + step) for first in range(0, self.beams, step)):
            row[beams] = lofargram.packed(spectra.levels[beams])
            power = _POWERS.take(spectra.levels[beams], mode="wrap")
            if total_power is not None:
                total_power[beams] += power
            power -= self._mean_power[beams]
            power *= NEWEST_WEIGHT
            self._mean_power[beams] += power
        live = self._live
        self._mean_power[~live] = 1
        self.bearings.rows[self.bearings.advance(self.time)] = bearing_time.row_of(spectra.statistic) * live

    def dissimilarity(self, filter_gain: Floats | None) -> DissimilarityMap:
        """`filter_gain` is in power, for every bin from 0 Hz."""
        newest, live = self.newest, self._live
        if not live.any():
            raise NotYetError("every channel is dead")
        spectra = self._mean_power if live.all() else self._mean_power[live]
        unfiltered, filtered = self._plot.draw(spectra, live), None
        if filter_gain is not None:
            gain = filter_gain[newest.first_bin :][: spectra.shape[1]]
            passed = np.flatnonzero(gain >= STOPPED * gain.max())
            weights = gain[passed] / (np.sqrt(np.mean(gain[passed] ** 2)) or 1)
            filtered = self._filtered_plot.draw(spectra.take(passed, axis=1) * weights, live)
        return DissimilarityMap(
            sensor=newest.sensor,
            time=self.time,
            source=newest.source,
            points=unfiltered.points,
            prototypes=unfiltered.prototypes,
            alarm_beams=newest.contact_beams,
            dead_beams=np.flatnonzero(~live).tolist(),
            filtered=filtered,
        )

    def bearing_time(self, after: float = -math.inf) -> BearingTime:
        slots = self.bearings.slots(after)
        return BearingTime(
            **self._stamp(),
            **bearing_time.axes(self.newest.layout, self.newest.heading_deg),
            times=self.bearings.times[slots],
            levels=self.bearings.rows[slots],
            # The findings of a second may come after that second's row has been handed out.
            tracks=self._paths.tracks(after - 1.5, self.time),
        )

    def lofargram(self, beam: int, after: float = -math.inf) -> Lofargram:
        slots, newest = self._lofargrams.slots(after), self.newest
        return Lofargram(
            **self._stamp(),
            **lofargram.axes(beam, newest.bin_hz),
            times=self._lofargrams.times[slots],
            levels=lofargram.unpacked(
                self._lofargrams.rows[slots, beam], newest.first_bin, newest.levels.shape[1]
            ),
        )

    def state(self, *, whole: bool) -> State:
        """The lofargrams are too large to store every few seconds."""
        return {
            "newest": self.newest.model_dump(exclude={"levels"}),
            "shape": self.newest.levels.shape,
            "bearings": self.bearings.state(),
            "lofargrams": self._lofargrams.state() if whole else None,
        }

    @classmethod
    def restored(cls, name: str, state: State, paths: ContactPaths) -> "Pictures":
        newest = Spectra.model_validate(state["newest"] | {"levels": np.zeros(state["shape"], np.uint8)})
        pictures = cls(name, newest, paths)
        pictures.time = newest.time
        pictures.bearings.restore(state["bearings"])
        if state["lofargrams"]:
            pictures._lofargrams.restore(state["lofargrams"])
        return pictures

    @property
    def _live(self) -> Mask:
        return np.asarray(self.newest.levels[:, 0] > 0)

    def _stamp(self) -> dict[str, Any]:
        return {"time": self.time, "source": self.newest.source, "record": self.name}
