"""What is said of a source: its contact, and its passage so far."""

from dataclasses import dataclass

import numpy as np

from halocline.arrays import Floats
from halocline.sonar.passages.lines import Line
from halocline.sonar.passages.passage import STEP_S
from halocline.sonar.passages.source import YOUNG_S, Source
from halocline.sonar.passages.spectra import NOISE_BANDWIDTHS
from halocline.sonar.propeller.rates import PropellerRates
from halocline.sonar.spectra.harmonics import harmonic_families
from halocline.sonar.tracking.contact import Contact

MAX_TONALS = 16
FULL_SWING = 0.5  # of a propeller's power, when nothing else is heard
SAME_DB = 6.0  # a hydrophone hears a sound if it has this much less of it than the best
EAGER_READINGS, READ_EVERY_STEPS = 6, 16  # reading a propeller's rates is costly


@dataclass(frozen=True)
class HeardStep:
    """What all the sources of one step have in common."""

    end: float
    unbroken_s: float
    sample_rate_hz: float
    swings: list[Floats]
    """The (bands, samples) of the envelope: of the step before, if there was one, and of this."""
    bands_hz: list[tuple[float, float]]
    carriers: list[float]
    """The level of the sound in each of those bands."""
    powers: list[float]
    rhythms: list[Line]
    excesses: Floats
    """How far each hydrophone's level stands over its usual share."""


def describe(source: Source, step: HeardStep) -> Contact:
    """Also adds the step to the source's passage."""
    swell = source.swell if source.swelling else None
    own = source.own_lines()
    listed = sorted(source.lines if source.steady else own, key=lambda one: -one.excess)
    tonals = [one for one in listed if one.kind == "tonal"][:MAX_TONALS]
    rhythm = max((one for one in own if one.kind == "rhythm"), key=lambda one: one.trend.top, default=None)
    share = min(rhythm.power / step.carriers[rhythm.row] / FULL_SWING, 1) if rhythm else 0.0
    power = sum(one.power for one in own if one.kind == "tonal")
    power += swell.power if swell else share * step.powers[rhythm.row] if rhythm else 0.0

    passage, resumed = source.record.passage, step.end - step.unbroken_s
    start = step.end - STEP_S if passage else source.onset
    if passage and passage.last_heard <= resumed and step.unbroken_s <= YOUNG_S:
        start = resumed  # its lines were there for as long as it took to find them again
    last_heard = max(one.last_heard for one in (*own, swell) if one)
    source.record.hear(start, last_heard, min(step.end - start, step.unbroken_s))
    # Lines that come to a steady source later are often a vessel's first, which must not move its peak.
    since = source.found + YOUNG_S if source.steady and not source.nearing(step.end) else step.end
    lasting = sum(one.power for one in own if one.kind == "tonal" and one.joined <= since)
    levels = (swell.excess if swell else 0.0, rhythm.power if rhythm and rhythm.was_loud else 0.0, lasting)
    precise_hz = [one.hz for one in tonals if one.loud and not one.guest]
    source.record.measure(step.end - STEP_S / 2, power, precise_hz, levels)

    if tonals:
        snr = tonals[0].excess * NOISE_BANDWIDTHS[0]
    else:
        snr = 10 ** (swell.rise_db / 10) - 1 if swell else share / max(1 - share, 0.1)
    excesses = np.array(tonals[0].excesses) if tonals else step.excesses
    best = int(excesses.argmax())
    hearing = excesses >= min(excesses[best] / 10 ** (SAME_DB / 10), excesses[best])
    broadband_hz = swell.band_hz if swell else source.contact and source.contact.broadband_hz
    shaft_hz, blade_hz = _propeller_rates(source, rhythm, step)
    tonals_hz = sorted(round(one.hz, 2) for one in tonals)
    return Contact(
        number=source.number,
        beam=float(best),
        beams=hearing.nonzero()[0].tolist(),
        beam_rate_per_s=None,
        tonals_hz=tonals_hz,
        harmonic_families=harmonic_families(np.array(tonals_hz)) if len(tonals_hz) > 1 else [],
        snr_db=float(10 * np.log10(max(snr, 1e-3))),
        shaft_rate_hz=shaft_hz,
        blade_rate_hz=blade_hz,
        broadband_hz=broadband_hz or (step.bands_hz[rhythm.row] if rhythm else None),
        power=power,
        found_after_s=source.found - source.onset,
    )


def _propeller_rates(
    source: Source, rhythm: Line | None, step: HeardStep
) -> tuple[float | None, float | None]:
    if rhythm and rhythm.clear and len(step.swings) > 1:
        propeller = source.propeller = source.propeller or PropellerRates(step.sample_rate_hz)
        eager = source.rhythm_steps < EAGER_READINGS and propeller.rates()[0] is None
        every = READ_EVERY_STEPS if propeller.rates()[1] else READ_EVERY_STEPS // 4
        if eager or source.rhythm_steps % every == 0:
            others_hz = [
                one.hz for one in step.rhythms if one.heard and one.owner not in (None, source.number)
            ]
            propeller.skip()
            for swing in step.swings:
                propeller.push_envelope(swing[rhythm.row], others_hz)
        source.rhythm_steps += 1
    return source.propeller.rates() if source.propeller else (None, None)
