"""The last half minute of a sonar feed's sound, and the views drawn from it."""

import math
from typing import Any

import numpy as np
from scipy import fft

from halocline.arrays import Floats, Integers
from halocline.packing import State
from halocline.sonar.array import aiming
from halocline.sonar.array.layout import Layout
from halocline.sonar.conditioning.fir import StreamingFir
from halocline.sonar.ica.dissimilarity import welch_spectra
from halocline.sonar.propeller.demon import demon_spectrum
from halocline.wire.ingested import Beams, FilterInUse
from halocline.wire.message import Model
from halocline.wire.topics import Source
from halocline.wire.views import Audio, Demon, Spectrum
from halocline_services.stages.views.beam_plot import AVERAGE_S
from halocline_services.stages.views.ring import NotYetError, TooShortError
from halocline_services.stages.views.sound import SoundRing, to_int16, to_wav
from halocline_services.stages.views.tracks import BeamPath, ContactPaths

# DEMON needs a few turns of a slow shaft, and a beam that the target has not yet left.
DEMON_SHORTEST_S, DEMON_LONGEST_S = 4, 16
FADE_S = 0.05  # from one beam to the next
MOST_HYDROPHONE_SAMPLES = 2**20  # a second: 64 at 16 kHz, or 70 MB. Larger arrays are heard on their beams
TINY = 1e-35


class SoundFormat(Model):
    layout: Layout
    sample_rate_hz: float
    source: Source


class SoundRecord:
    """Lasts while the format stays the same. Call `add` or `restore` before anything else."""

    def __init__(self, name: str, format: SoundFormat, paths: ContactPaths) -> None:
        self.name, self._format, self._paths = name, format, paths
        self.beams, self.sample_rate_hz = format.layout.channels, format.sample_rate_hz
        self._length = round(format.sample_rate_hz)
        self.time = -math.inf
        self.ended = False
        self.filter_gain: Floats | None = None
        """In power, for every bin from 0 Hz."""
        self._sound = SoundRing(self.beams, self._length)
        elements = len(format.layout.element_xyz_m or ())
        aimable = 0 < elements * self._length <= MOST_HYDROPHONE_SAMPLES
        # Rounding would fill the nulls that aiming puts on loud ships.
        self._hydrophones = SoundRing(elements, self._length, exact=True) if aimable else None
        self._mismatch = False
        self._taps: Floats | None = None
        self._next_index: int | None = None

    def accepts(self, block: Beams) -> bool:
        format = self._format
        same = (block.layout, block.sample_rate_hz) == (format.layout, format.sample_rate_hz)
        return same and block.source == format.source and block.end_time > self.time

    def add(self, block: Beams) -> None:
        joined = block.index == self._next_index
        self._sound.add(block.samples, block.end_time, joined=joined)
        if block.hydrophones is None:
            self._hydrophones = None
        elif self._hydrophones:
            self._hydrophones.add(block.hydrophones, block.end_time, joined=joined)
        self.time, self._next_index = block.end_time, block.index + 1
        self._mismatch, self.ended = block.array_mismatch, False

    def use_filter(self, in_use: FilterInUse) -> None:
        self._taps = self.filter_gain = None
        if in_use.sample_rate_hz == self.sample_rate_hz:
            self._taps = in_use.taps
            # A transform that is a multiple of one second long, and holds all the taps, lands on every bin.
            seconds = math.ceil(len(in_use.taps) / self._length)
            response = fft.rfft(in_use.taps, seconds * self._length)[::seconds]
            self.filter_gain = np.asarray(np.abs(response) ** 2, np.float32)

    def spectrum(self, beam: int | None = None) -> Spectrum:
        """In the feed's own units, which the detector's spectra no longer have."""
        live = self._sound.live
        beams = np.flatnonzero(live).tolist() if beam is None else [beam]
        if not live[beams].any():
            raise NotYetError("every channel is dead" if beam is None else f"beam {beam} is dead")
        slots = self._sound.stretches()[-1][-AVERAGE_S:]
        # A few beams at a time: the FFT takes four side by side, and all at once would take much memory.
        groups = (
            self._sound.read(slots, np.array(beams[at : at + 4])[:, None]) for at in range(0, len(beams), 4)
        )
        power = [welch_spectra(group.reshape(len(group), -1), self._length) for group in groups]
        density = np.concatenate(power, dtype=float) * (2 / self.sample_rate_hz)
        return Spectrum(
            **self._stamp(),
            beam=beam,
            bin_hz=self.sample_rate_hz / self._length,
            level_db=_decibels(density.mean(axis=0)),
            peak_db=_decibels(density.max(axis=0)) if beam is None else None,
            filter_db=None if self.filter_gain is None else _decibels(self.filter_gain),
        )

    def demon(self, beam: int, aimed: bool = False) -> Demon:
        path = self._paths.on_beam(beam, self.time) if aimed else None
        seconds = self._heard(self._sound.stretches()[-1][-DEMON_LONGEST_S:], path or beam)
        if len(seconds) < DEMON_SHORTEST_S or not seconds.any():
            raise TooShortError(f"DEMON needs {DEMON_SHORTEST_S} s of unbroken sound")
        frequency_hz, level_db = demon_spectrum(seconds.ravel(), self.sample_rate_hz)
        return Demon(
            **self._stamp(), beam=beam, aimed=bool(path), frequency_hz=frequency_hz, level_db=level_db
        )

    def audio(
        self, beam: int, after: float | None = None, filtered: bool = False, aimed: bool = False
    ) -> Audio:
        path, slots = self._paths.on_beam(beam, self.time) if aimed else None, self._sound.stretches()[-1]
        # The end of the newest second changes with the next one, so aimed sound is a second late.
        held = int(bool(path and self._hydrophones) and not self.ended and len(slots) > 1)
        times = self._sound.times[slots[: len(slots) - held]]
        wanted = 1 if after is None else int(np.sum(times > after))
        slots = slots[max(len(times) - wanted - (aiming.MEMORY_S + 1 if path else 1), 0) :]
        sound = self._heard(slots, path or beam)[: len(slots) - held].ravel()
        start = len(sound) - wanted * self._length
        samples, scale = to_int16(self._filtered(sound, start) if filtered else sound[start:])
        return Audio(
            **self._stamp() | {"time": max(float(times[-1]), min(after or -math.inf, self.time))},
            beam=beam,
            filtered=filtered,
            aimed=bool(path),
            sample_rate_hz=self.sample_rate_hz,
            samples=samples,
            scale=scale,
        )

    def wav(self, beam: int, filtered: bool = False, aimed: bool = False) -> bytes:
        sound, _ = self.clip((self._paths.on_beam(beam, self.time) if aimed else None) or beam, -math.inf)
        return to_wav(self._filtered(sound) if filtered else sound, self.sample_rate_hz)

    def start_time(self) -> float:
        return float(self._sound.times[self._sound.stretches()[0][0]]) - self._length / self.sample_rate_hz

    def clip(self, where: int | BeamPath, after: float) -> tuple[Floats, float]:
        """All that ends after `after`, with silence in its gaps, and the time of its first sample."""
        stretches, times = self._sound.stretches(after), self._sound.times
        pieces, first_end, filled = [], times[stretches[0][0]], 0
        for slots in stretches:
            gap = max(round((times[slots[0]] - first_end) * self.sample_rate_hz) - filled, 0)
            pieces += [np.zeros(gap, np.float32), self._heard(slots, where).ravel()]
            filled += gap + len(pieces[-1])
        return np.concatenate(pieces), float(first_end) - self._length / self.sample_rate_hz

    def state(self) -> State:
        return {
            "format": self._format.model_dump(),
            "time": self.time,
            "mismatch": self._mismatch,
            "sound": self._sound.state(),
            "hydrophones": self._hydrophones.state() if self._hydrophones else None,
        }

    def restore(self, state: State) -> None:
        self.time, self._mismatch, self.ended = state["time"], state["mismatch"], True
        self._sound.restore(state["sound"])
        if self._hydrophones and state["hydrophones"]:
            self._hydrophones.restore(state["hydrophones"])
        else:
            self._hydrophones = None

    def _heard(self, slots: Integers, where: int | BeamPath) -> Floats:
        """(seconds, samples) of one beam, or along a contact's path."""
        if isinstance(where, int):
            return self._sound.read(slots, where)
        layout, times = self._format.layout, self._sound.times[slots]
        if self._hydrophones and not self._mismatch:
            directions = aiming.directions_at(layout, where.beams_at(times - 1, layout), where.elevation_deg)
            return aiming.aim(self._hydrophones.read(slots), layout, self.sample_rate_hz, directions)
        beams = np.rint(where.beams_at(times - 1, layout)).astype(int) % self.beams
        seconds, fade = self._sound.read(slots, beams), np.linspace(1, 0, round(FADE_S * self._length))
        for changed in 1 + np.flatnonzero(np.diff(beams)):
            earlier = self._sound.read(slots[changed, None], beams[changed - 1])[0, : len(fade)]
            seconds[changed, : len(fade)] += fade * (earlier - seconds[changed, : len(fade)])
        return seconds

    def _filtered(self, sound: Floats, start: int = 0) -> Floats:
        """Causal, so that one answer joins the next; it is late by half the filter's length."""
        if self._taps is None:
            raise TooShortError("the sensor has no filter yet")
        lead_in = min(start, len(self._taps))
        return StreamingFir(self._taps).process(sound[None, start - lead_in :])[0, lead_in:]

    def _stamp(self) -> dict[str, Any]:
        return {"time": self.time, "source": self._format.source, "record": self.name}


def _decibels(power: Floats) -> Floats:
    return np.asarray(np.round(10 * np.log10(power + TINY), 2), np.float32)
