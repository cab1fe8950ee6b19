"""Contacts on hydrophones with no geometry: a second of sound in, the current contacts out.

>>> sound = np.random.default_rng(0).normal(size=(1, 60_000))
>>> for start_s, hz in ((0, 100.3), (30, 171.0)):
...     sound[0, 1000 * start_s :] += 0.5 * np.sin(2 * np.pi * hz * np.arange(60_000 - 1000 * start_s) / 1000)
>>> detector = PassageDetector(1000)
>>> for second in np.hsplit(sound, 60):
...     contacts = detector.push(second)
>>> [(round(one.tonals_hz[0]), round(detector.passages[one.number].heard_s)) for one in contacts]
[(100, 60), (171, 30)]
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from halocline.arrays import Floats, Mask
from halocline.errors import InputError
from halocline.packing import State
from halocline.sonar.passages.broadband import SwellTracker
from halocline.sonar.passages.description import HeardStep, describe
from halocline.sonar.passages.first_release import sources_of
from halocline.sonar.passages.hydrophones import CommonLevel
from halocline.sonar.passages.lines import SHORT_STEPS, LineTracker
from halocline.sonar.passages.passage import STEP_S, Passage
from halocline.sonar.passages.sorting import SourceSorter
from halocline.sonar.passages.spectra import RhythmSpectra, SoundSpectra, Whitened
from halocline.sonar.passages.upper_band import level_and_swing, upper_edges_hz
from halocline.sonar.propeller.demon import envelope
from halocline.sonar.spectra.band import HIGHEST_SHARE, Exclusion, SearchBand
from halocline.sonar.spectra.display import Display
from halocline.sonar.tracking.contact import Contact

STATE_VERSION = 1
LOWEST_HZ = 30.0  # with no other beam to compare with, a strumming mooring passes for a ship below it
TONAL_SHARE, RHYTHM_SHARE, SWELL_SHARE = 0.3, 0.1, 0.1
"""Of the false contacts allowed. The rest is margin, so that the setting is a ceiling and not a mean."""
SHORT_GAP_S = 10  # the sums carry on over a gap up to this long
SAME_SEA_S = 60  # after a longer gap, only its lines can show that a vessel is the same one
LONGEST_GAP_S = 3600  # after a longer one, the same lines are another passage


class PassageDetector:
    def __init__(
        self,
        sample_rate_hz: float,
        channels: int = 1,
        *,
        false_contacts_per_hour: float = 1.0,
        band_hz: tuple[float, float] | None = None,
        full_rate_hz: float | None = None,
    ) -> None:
        """With `full_rate_hz`, the feed's rate before it was resampled, `push` takes the band above."""
        default_hz = (min(LOWEST_HZ, sample_rate_hz / 16), HIGHEST_SHARE * sample_rate_hz)
        self.band = band = SearchBand(sample_rate_hz, band_hz or default_hz)
        """Where tonals are sought."""
        self._channels = channels
        self._spectra, self._envelopes = SoundSpectra(band), RhythmSpectra(sample_rate_hz)
        upper_hz = upper_edges_hz(full_rate_hz or 0)[1:]
        self._edges_hz = np.append(self._spectra.edges_hz, upper_hz[upper_hz <= (band_hz or (0, np.inf))[1]])
        self._upper_bands = len(self._edges_hz) - len(self._spectra.edges_hz)
        self.band_hz = (band.band_hz[0], max(band.band_hz[1], float(self._edges_hz[-1].round())))
        """All that is searched."""
        false_per_s = false_contacts_per_hour / 3600
        self._tonals = LineTracker(self._spectra, channels, TONAL_SHARE * false_per_s)
        self._rhythms = LineTracker(self._envelopes, 1 + bool(self._upper_bands), RHYTHM_SHARE * false_per_s)
        self._swells = SwellTracker(self._edges_hz, SWELL_SHARE * false_per_s)
        self._common = CommonLevel(channels, len(self._edges_hz) - 1)
        self._sorter = SourceSorter()
        self._contacts: list[Contact] = []
        self._seconds: list[Floats] = []
        self._uppers: list[Floats] = []
        self._newest: Floats = np.zeros((channels, band.samples), np.float32)
        self._unusable: set[int] = set()
        self._swings: list[Floats] = []
        self._steps = 0
        """Since the last gap."""
        self._step_end = self._recorded_end = 0.0
        self._first_release: State | None = None
        self._unrecorded_s = 0.0
        self.time = 0.0
        """At the end of the newest second. It counts from 0, unless `push` is told the time."""
        self.exclude([])

    @property
    def warming_up(self) -> bool:
        """Too little has been heard for an empty list to mean all clear."""
        return self._steps < SHORT_STEPS

    @property
    def passages(self) -> dict[int, Passage]:
        """By the number of each contact. What lasted to the end of a step is taken to last until the next."""
        found, pending_s = {}, len(self._seconds)
        for number, source in self._sorter.sources.items():
            if one := source.record.passage:
                lasts = pending_s and one.last_heard == self._step_end and self._steps
                heard = (self._recorded_end, one.heard_s + pending_s)
                found[number] = (
                    Passage(one.first_heard, one.peak, *heard, one.peak_power, one.closest) if lasts else one
                )
        return found

    @property
    def display(self) -> Display:
        """The newest second over the noise, with the statistic of the newest step."""
        live = np.ptp(self._newest, axis=1) > 0
        others = max(self._rhythms.statistic(self._searched_rhythms).max(), self._swells.statistic)
        statistic = np.maximum(
            self._tonals.statistic(self._searched), others * self._common.shares.clip(0, 1)
        )
        power = self._spectra.whiten(self._newest)
        return Display(power, statistic * live, live, self.band.first_bin, self.band.bin_hz)

    def exclude(self, exclusions: Sequence[Exclusion]) -> None:
        self._searched: Mask = np.tile(self._spectra.in_band, (self._channels, 1))
        self._searched_bands: Mask = np.ones(len(self._edges_hz) - 1, bool)
        for part in exclusions:
            self._searched[np.ix_(part.beams, self.band.within(part.band_hz, 1).repeat(2))] = False
            shared_hz = np.diff(self._edges_hz.clip(*part.band_hz))
            self._searched_bands &= ~(part.beams.any() & (shared_hz > np.diff(self._edges_hz) / 3))
        # An envelope spans the top three octaves, or the band above, and counts if most of that is searched.
        searched_hz, lower = np.diff(self._edges_hz) * self._searched_bands, len(self._spectra.edges_hz) - 1
        rows = [searched_hz[:lower].sum() > self.band.sample_rate_hz / 8, searched_hz[lower:].any()]
        self._searched_rhythms: Mask = np.outer(rows[: 1 + bool(self._upper_bands)], self._envelopes.in_band)

    def push(
        self,
        samples: Floats,
        clipping: Collection[int] = (),
        *,
        time: float | None = None,
        upper: Floats | None = None,
    ) -> list[Contact]:
        """One second of finite (channels, samples) that starts at `time`, with its `upper_power`.

        A channel that holds one value throughout is dead. The contacts change every fourth second.
        """
        if samples.shape != (self._channels, self.band.samples):
            raise InputError(
                f"one second is {self._channels} × {self.band.samples} samples, not {samples.shape}"
            )
        if self._upper_bands and upper is None:
            raise InputError("a detector that was given full_rate_hz needs the power of the upper band")
        if time is not None and time < self.time - SHORT_GAP_S:
            self._unrecorded_s, self._steps = np.inf, 0  # a clock that went back says nothing of the gap
        self.time = self.time if time is None else time
        if self._first_release:
            self._sorter.sources = sources_of(self._first_release, self.band, self.time)
            self._contacts = [one.contact for one in self._sorter.sources.values() if one.contact]
            self._first_release = None
        self._newest = np.array(samples, np.float32)
        dead = [row for row, sound in enumerate(samples) if sound[0] == sound[1] and not np.ptp(sound)]
        if len(dead) == self._channels:
            self.skip(1)
            return list(self._contacts)
        self.time += self.band.samples / self.band.sample_rate_hz
        if self._unrecorded_s:
            self._resume()
        # A ship that overloads one hydrophone is loud on the others too.
        self._unusable.update(dead, clipping if len(clipping) < self._channels - len(dead) else ())
        self._seconds.append(self._newest)
        self._recorded_end = self.time
        if upper is not None and self._upper_bands:
            self._uppers.append(upper[:, : self._upper_bands])
        if len(self._seconds) == STEP_S:
            self._step()
        return list(self._contacts)

    def skip(self, seconds: float) -> None:
        """Marks a gap before the next second. No time in it counts as heard."""
        self.time += seconds
        self._unrecorded_s += max(seconds, 1e-3)
        if self._unrecorded_s > SHORT_GAP_S:
            self._start_afresh()

    def state(self) -> State:
        """All but the last half minute of spectra, since a restart is a gap."""
        parts = {
            name: getattr(self, f"_{name}").state() for name in ("tonals", "rhythms", "swells", "common")
        }
        clock = {"time": self.time, "unrecorded_s": self._unrecorded_s}
        return {"version": STATE_VERSION, "sorter": self._sorter.state(self.passages), **parts, **clock}

    def restore(self, state: State) -> None:
        if "tracker" in state:
            self._first_release, self._sorter.issued = state["tracker"], state["tracker"]["issued"]
            return
        if state.get("version") != STATE_VERSION:
            raise InputError(f"the passages' state has version {state.get('version')}, not {STATE_VERSION}")
        for name in ("tonals", "rhythms", "swells", "common"):
            getattr(self, f"_{name}").restore(state[name])
        self._sorter.restore(state["sorter"], self.band.sample_rate_hz)
        self._sorter.gather([*self._rhythms.lines, *self._tonals.lines], self._swells.swells)
        self.time, self._unrecorded_s = state["time"], max(state["unrecorded_s"], 1e-3)
        self._contacts = [one.contact for one in self._sorter.sources.values() if one.contact]

    def _start_afresh(self) -> None:
        for number, passage in self.passages.items():
            self._sorter.sources[number].record.passage = passage
        self._seconds, self._uppers, self._swings, self._steps = [], [], [], 0

    def _resume(self) -> None:
        gap_s, self._unrecorded_s = self._unrecorded_s, 0.0
        self._spectra.interrupt()
        if gap_s > LONGEST_GAP_S:
            self._start_afresh()
            self._sorter.sources, self._contacts = {}, []
        elif gap_s > SAME_SEA_S:
            self._sorter.doubt()
        if self._steps == 0:
            self._swells.skip(gap_s, same_sea=gap_s <= SAME_SEA_S, forget=gap_s > LONGEST_GAP_S)
            for tracker in (self._tonals, self._rhythms):
                tracker.skip(gap_s, forget=gap_s > LONGEST_GAP_S)

    def _step(self) -> None:
        sound, self._seconds = np.concatenate(self._seconds, axis=1), []
        usable = np.array([row not in self._unusable for row in range(self._channels)])
        usable |= not usable.any()
        self._unusable.clear()
        self._steps, self._step_end = self._steps + 1, self.time
        whitened, power = self._spectra.push(sound)
        if self._upper_bands:
            upper, upper_swing = level_and_swing(np.concatenate(self._uppers, axis=2))
            power, self._uppers = np.hstack([power, upper]), []
        self._swells.push(self._common.push(power, usable), self._searched_bands, self.time)
        row = int((self._common.shares > self._common.shares.max() / 2).argmax())
        # A rhythm's depth, times the level of the sound that carries it, follows its own vessel alone.
        top_hz, densities = self.band.band_hz[1], whitened.scale[row, whitened.scale.shape[1] // 8 :: 16]
        swings, levels = [envelope(sound[row].reshape(STEP_S, -1))], [densities]
        bands_hz = [(min(max(self.band.sample_rate_hz / 16, self.band_hz[0]), top_hz / 2), top_hz)]
        if self._upper_bands:
            swings.append(upper_swing[row])
            levels.append(upper[row] / np.diff(self._edges_hz[-1 - self._upper_bands :]))
            bands_hz.append((top_hz, self.band_hz[1]))
        carriers = [float(np.exp(np.log(one).sum(dtype=float) / len(one))) for one in levels]
        self._swings = [*self._swings[-1:], np.array(swings)]
        rhythms = self._envelopes.of(self._swings[-1])
        carried = Whitened(rhythms.looks, rhythms.scale * np.square(carriers)[:, None])
        doubted = {number for number, source in self._sorter.sources.items() if source.doubted}
        self._tonals.push(whitened, self._searched, self.time, doubted)
        self._rhythms.push(carried, self._searched_rhythms, self.time, doubted)
        self._sorter.sort([*self._rhythms.lines, *self._tonals.lines], self._swells.swells, self.time)
        step = HeardStep(
            end=self.time,
            unbroken_s=STEP_S * self._steps,
            sample_rate_hz=self.band.sample_rate_hz,
            swings=self._swings,
            bands_hz=bands_hz,
            carriers=carriers,
            powers=[level * (high - low) for level, (low, high) in zip(carriers, bands_hz, strict=True)],
            rhythms=self._rhythms.lines,
            excesses=self._common.shares,
        )
        for source in self._sorter.sources.values():
            if source.sounding:
                source.contact = describe(source, step)
            elif source.contact and source.contact.heard:
                source.contact = replace(source.contact, heard=False)
                source.record.find_peak()
        self._contacts = [one.contact for one in self._sorter.sources.values() if one.contact]
