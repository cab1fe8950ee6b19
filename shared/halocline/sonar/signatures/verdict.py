"""What a contact is.

The model says what the sound is like. That alone never holds a contact back: it is hum, weather or an
animal only if every line of it and all its broadband rise are explained so. Otherwise it is `unknown`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats, Integers, Mask
from halocline.sonar.signatures.classifier import ANIMAL, MODEL, VESSEL, WEATHER, SoundModel
from halocline.sonar.signatures.signature import PART, Signature
from halocline.sonar.signatures.stretch import (
    BAND_EDGES_HZ,
    DB,
    MAINS_HZ,
    NOISE_BINS,
    RHYTHM_RATES_HZ,
    TRAITS,
    Stretch,
)
from halocline.sound_class import SoundClass

VESSEL_FROM, NO_VESSEL_BELOW = 0.5, 0.15
HUM_VESSEL_PROBABILITY = 0.01  # not fitted: a ship's generator is seldom this near the grid, and alone

_LINE_ERROR_HZ, _GRID_ERROR_HZ = 0.2, 0.05  # of a clear line, and twice that of a faint one; of a grid
_CLEAR_SIGMAS = 4.0
_DOUBLED = np.log(2)
_CALL_HZ = 8  # a call covers this much to either side, and a keyed tone does not
_CALL_SWING_DB, _GUST_SWING_DB = 3.0, 0.7
_RISEN_DB = 1.0  # about the least rise that raises a passage
_LOUD_DB = 10.0  # so far up, a sound is the contact's own, and a propeller or an engine would show in it
_RAIN_FALL_DB = 6.0  # from below 1 kHz to 5 kHz. Cavitation falls that much in each octave
_RHYTHM_DB = 13.0
_PULSED = np.log(0.6)  # fish drum in deep pulses; a propeller only swells its noise
_RHYTHM, _PULSES = TRAITS.index("rhythm"), TRAITS.index("pulses")


@dataclass(frozen=True)
class Claim:
    """What a detector says of a contact."""

    tonals_hz: tuple[float, ...] = ()
    broadband_hz: tuple[float, float] | None = None
    blade_rate_hz: float | None = None
    snr_db: float = 0.0
    directional: bool = False
    """It has a bearing, which weather and hum have not."""
    shared: bool = False
    """Other contacts are heard in the same sound."""


class Verdict(NamedTuple):
    sound_class: SoundClass
    vessel_probability: float
    evidence: str


def classify(sound: Signature, model: SoundModel = MODEL) -> Verdict:
    """What a sound is like by the model alone. It suits a background, where no alarm is at stake."""
    traits = sound.row[PART["traits"]]
    chances = model.probabilities(traits)
    sound_class: SoundClass = "unknown"
    if _is_vessel(traits, model):
        sound_class = "vessel"
    elif chances.argmax() in (ANIMAL, WEATHER):
        sound_class = "animal" if chances.argmax() == ANIMAL else "weather"
    return Verdict(sound_class, float(chances[VESSEL]), _in_words(sound, Claim()))


def judge(
    claim: Claim, life: Stretch, now: Stretch, background: Stretch | None, model: SoundModel = MODEL
) -> Verdict:
    """From all of the contact's sound, its newest seconds, and the sensor's sound before it."""
    chances, newest = model.probabilities(life.traits), model.probabilities(now.traits)
    vessel, tonals_hz = float(chances[VESSEL]), np.array(claim.tonals_hz)
    grid_hz, hum = _mains(tonals_hz, life, now, background, directional=claim.directional)
    beats = claim.blade_rate_hz is None or (grid_hz and _on_grid(np.array(claim.blade_rate_hz), grid_hz))
    lines_only = len(tonals_hz) > 0 and claim.broadband_hz is None
    if grid_hz and hum.all() and beats:
        buzz = _is_buzz(claim, life, now, background, grid_hz)
        traits = _without_rhythm(now.traits, model) if buzz else now.traits
        if (lines_only or buzz) and (claim.shared or not _is_vessel(traits, model)):
            evidence = f"{_counted(len(hum), 'steady line')}{' and a buzz' * buzz} on the {grid_hz} Hz mains"
            return Verdict("hum", min(vessel, HUM_VESSEL_PROBABILITY), evidence)
    if _is_vessel(life.traits, model):
        return Verdict("vessel", vessel, _in_words(Signature.from_stretch(life), claim))
    calls = np.array([_is_call(hz, claim, life, now) for hz in tonals_hz], bool)
    if not (hum | calls).all():
        left = tonals_hz[~(hum | calls)]
        where = f"at {left[0]:.1f} Hz" if len(left) == 1 else f"from {left.min():.0f} Hz up"
        return Verdict("unknown", vessel, f"{_counted(len(left), 'line')} {where} that nothing explains")
    if beats and max(vessel, newest[VESSEL]) < NO_VESSEL_BELOW:
        # Over a smooth sea the model takes calls for gusts, but a gust moves most of the spectrum.
        narrow = (life.swing_db >= _CALL_SWING_DB).sum() < np.isfinite(life.swing_db).sum() / 2
        animal = chances.argmax() == ANIMAL or (chances.argmax() == WEATHER and narrow)
        if animal and (lines_only or _only_calls(claim, life, now, background)):
            return Verdict("animal", vessel, "calls that come and go, with nothing steady under them")
        if lines_only and chances.argmax() == WEATHER and not claim.directional:
            return Verdict("weather", vessel, "gusts that come and go, with no steady line in them")
        if not (calls.any() or claim.directional) and (weather := _weather(claim, now, background, newest)):
            return Verdict("weather", vessel, weather)
    return Verdict("unknown", vessel, _in_words(Signature.from_stretch(life), claim))


def _is_vessel(traits: Floats, model: SoundModel) -> bool:
    """A pulsed sound must be a vessel without its rhythm too, since some fish drum like a propeller."""
    if traits[_PULSES] > _PULSED:
        traits = _without_rhythm(traits, model)
    return bool(model.probabilities(traits)[VESSEL] >= VESSEL_FROM)


def _without_rhythm(traits: Floats, model: SoundModel) -> Floats:
    traits = traits.copy()
    traits[_RHYTHM] = min(traits[_RHYTHM], model.mean[_RHYTHM])
    return traits


def _is_buzz(claim: Claim, life: Stretch, now: Stretch, background: Stretch | None, grid_hz: int) -> bool:
    """The recorder's own noise swells with the mains, and the sea is no louder for it."""
    if claim.broadband_hz is None or claim.directional or background is None:
        return False
    strongest_hz = claim.blade_rate_hz or RHYTHM_RATES_HZ[life.rhythm.argmax()]
    rise_db = (now.bands_db - background.bands_db)[_own_bands(claim, now)]
    return bool(_on_grid(np.array(strongest_hz), grid_hz) and len(rise_db) and rise_db.mean() < _RISEN_DB)


def _on_grid(hz: Floats, grid_hz: float, error_hz: Floats | float = _LINE_ERROR_HZ) -> Mask:
    harmonics = np.maximum(np.rint(hz / grid_hz), 1)
    return np.asarray(np.abs(hz - harmonics * grid_hz) <= error_hz + _GRID_ERROR_HZ * harmonics)


def _mains(
    tonals_hz: Floats, life: Stretch, now: Stretch, background: Stretch | None, *, directional: bool
) -> tuple[int, Mask]:
    """The grid, and the tonals that are its hum: on its harmonics, and no louder than they have been."""
    if not len(tonals_hz):
        return 0, np.zeros(0, bool)
    lines_hz, sigmas = life.lines()
    lines_hz = lines_hz[sigmas > _CLEAR_SIGMAS]
    clear = np.zeros(len(tonals_hz), bool)
    if len(lines_hz):  # a detector's first estimate may be no better than its bin
        nearest_hz = lines_hz[np.abs(tonals_hz[:, None] - lines_hz).argmin(axis=1)]
        clear = np.abs(nearest_hz - tonals_hz) < 1
        tonals_hz = np.where(clear, nearest_hz, tonals_hz)
    for grid_hz in MAINS_HZ:
        hum = _on_grid(tonals_hz, grid_hz, np.where(clear, _LINE_ERROR_HZ, 2 * _LINE_ERROR_HZ))
        if not hum.any() or (directional and background is None):
            continue
        heard_hz = np.concatenate([tonals_hz, lines_hz])
        harmonics = np.unique(np.rint(heard_hz[_on_grid(heard_hz, grid_hz)] / grid_hz))
        if 1 not in harmonics and (harmonics % 2).sum() < 2:
            continue
        bins = np.rint(tonals_hz).astype(int)
        measured = bins < len(now.steady)
        # Above what is measured, the grid is too loose to tell by: a line must continue the hum's comb.
        steps = np.abs(np.rint(tonals_hz / grid_hz)[:, None] - harmonics)
        hum &= measured | ((steps == 1) | (steps == 2)).any(axis=1)
        if background is not None:
            hum[measured] &= _were_there(bins[measured], life, now, background, directional=directional)
        return grid_hz, hum
    return 0, np.zeros(len(tonals_hz), bool)


def _were_there(
    bins: Integers, life: Stretch, now: Stretch, background: Stretch, *, directional: bool
) -> Mask:
    """Whether the background holds each line too, and about as loudly."""
    before, margin = background.prominence[bins], _DOUBLED + now.scatter
    louder = (now.steady[bins] > background.steady[bins] + margin) & (now.prominence[bins] > before + margin)
    if directional:  # the background is another beam's
        return np.asarray(~louder & (before > 3 * background.scatter))
    # A sea that was rougher then would have hidden some of it.
    calmer = np.minimum(life.floor[bins] - background.floor[bins], 0)
    expected = np.log1p(np.expm1(np.maximum(life.prominence[bins], 0)) * np.exp(calmer))
    return np.asarray(~louder & (before > expected / 2 - background.scatter))


def _is_call(hz: float, claim: Claim, life: Stretch, now: Stretch) -> bool:
    """Wide sound comes and goes here, and what stays is nearer to no line than to the one that was found."""
    at = int(hz)
    if not _CALL_HZ <= at < len(life.steady) or _is_faint_bearing(claim):
        return False
    expected = _DOUBLED  # the faintest line that is found; the claim gives only its strongest's level
    if len(claim.tonals_hz) == 1:
        expected = max(expected, np.log1p(10 ** (claim.snr_db / 10) / NOISE_BINS))
    stays = any(
        sound.prominence[at : at + 2].max() > min(2.5 * sound.scatter, expected / 2) for sound in (life, now)
    )
    return not stays and bool(np.median(life.passing[at - _CALL_HZ : at + _CALL_HZ + 1]) > _DOUBLED)


def _is_faint_bearing(claim: Claim) -> bool:
    """The calls in its beam may be another source's."""
    return claim.directional and claim.snr_db < _LOUD_DB


def _own_bands(claim: Claim, sound: Stretch) -> Mask:
    low_hz, high_hz = claim.broadband_hz or (0, np.inf)
    return (BAND_EDGES_HZ[1:] > low_hz) & (BAND_EDGES_HZ[:-1] < high_hz) & np.isfinite(sound.bands_db)


def _only_calls(claim: Claim, life: Stretch, now: Stretch, background: Stretch | None) -> bool:
    """Its band swings, and between the calls the sea is as quiet as before."""
    own = _own_bands(claim, now)
    if background is None or not own.any() or _is_faint_bearing(claim):
        return False
    steady_rise_db = (now.quiet_db - background.quiet_db)[own]
    in_any_octave_db = np.convolve(steady_rise_db, np.ones(2) / 2).max()  # a boat may fill only one
    quiet = steady_rise_db.mean() < _RISEN_DB and in_any_octave_db < DB * _DOUBLED
    return bool(quiet and life.swing_db[own].max() >= _CALL_SWING_DB)


def _weather(claim: Claim, now: Stretch, background: Stretch | None, chances: Floats) -> str | None:
    """Why the rise is rain or wind, if it is."""
    own = _own_bands(claim, now)
    if background is None or not own.any() or DB * now.traits[_RHYTHM] >= _RHYTHM_DB:
        return None
    rise_db = now.bands_db - background.bands_db
    # Where the rise is too small to measure, take the most that could hide there.
    added_db = background.bands_db + DB * np.log(np.expm1(np.maximum(rise_db, _RISEN_DB) / DB))
    low = (BAND_EDGES_HZ[:-1] >= 100) & (BAND_EDGES_HZ[1:] <= 1000) & (rise_db > 2 * _RISEN_DB)
    hiss = rise_db[-1] > _RISEN_DB and rise_db[-1] >= np.median(rise_db[2:10]) + _RISEN_DB
    if hiss and added_db[-1] >= max(added_db[low].max(initial=-np.inf), added_db[-3]) - _RAIN_FALL_DB:
        return "a hiss that is as strong at 6 kHz as below, with no lines and no propeller"
    loud = own & (rise_db >= _LOUD_DB)
    if loud.any() and chances.argmax() == WEATHER and np.median(now.swing_db[loud]) >= _GUST_SWING_DB:
        return "loud, smooth and gusting, with no lines and no propeller"
    return None


def _in_words(sound: Signature, claim: Claim) -> str:
    lines, traits = max(len(sound.lines_hz), len(claim.tonals_hz)), sound.traits
    words = [_counted(lines, "steady line") if lines else "no lines"]
    if claim.blade_rate_hz:
        words.append(f"a propeller at {claim.blade_rate_hz:.1f} Hz")
    elif len(sound.rhythms_hz):
        words.append(f"a rhythm at {sound.rhythms_hz[0]:.1f} Hz")
    else:
        words.append("no propeller heard")
    if traits["pulses"] > _PULSED:
        words.append("comes in pulses")
    else:
        words.append("rises and falls" if traits["swing"] >= np.log(_CALL_SWING_DB) else "an even level")
    return ", ".join(words)


def _counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"
