"""How unlike two signatures are.

Two sounds differ in character (what kind of sound each is) and in their lines (which machine it is).
With c the distance in character and E the log evidence of the lines,

    D = √(c² + m²) · exp(−max(E, 0) / 3),   m = 2·(1 − exp(min(E, 0) / 4)).

Gain cancels everywhere. Range tilts a spectrum, so its tilt is taken out. Lines are heights over the
spectrum around them, and may shift together.
"""

from typing import Literal, NamedTuple

import numpy as np

from halocline.arrays import Floats
from halocline.sonar.signatures.classifier import MODEL, SoundModel
from halocline.sonar.signatures.line_match import DOPPLER, match_lines
from halocline.sonar.signatures.signature import PART, Signature

Sureness = Literal["sure", "likely", "doubtful"]
LIKELY, SURE = np.log(100), np.log(1000)
"""Evidence that one stranger in 100, and in 1000, could reach by chance if its lines were unrelated."""

_CLASS_WEIGHT, _TRAIT_WEIGHT = 2.0, 0.25  # unlike classes lie about 2 apart, and two of one class about 0.7
_SHAPE_DB = 6.0  # aspect and the sea's paths move a half octave about this much


class Comparison(NamedTuple):
    dissimilarity: Floats
    evidence: Floats
    """ln of the likelihood ratio of one source to two, from the lines and rhythms."""
    shift: Floats
    """ln of the likeliest ratio of the other's frequencies to the first's."""


def dissimilarity(one: Signature, other: Signature, model: SoundModel = MODEL) -> float:
    """0 for the same sound, under 0.3 for one source heard twice, and about 2 for strangers. Symmetric."""
    return float(compare(one.row, other.row[None], model).dissimilarity[0])


def compare(row: Floats, rows: Floats, model: SoundModel = MODEL) -> Comparison:
    """One signature's row against a table of others."""
    evidence, shift = match_lines(row, rows)
    squares = ((character(rows, model) - character(row, model)) ** 2).sum(axis=1)
    squares += _shape_variance(rows[:, PART["bands_db"]] - row[PART["bands_db"]]) / _SHAPE_DB**2
    mismatch = 2 * np.expm1(np.minimum(evidence, 0) / 4) * (squares > 0)
    return Comparison(np.sqrt(squares + mismatch**2) * np.exp(-np.maximum(evidence, 0) / 3), evidence, shift)


def character(rows: Floats, model: SoundModel = MODEL) -> Floats:
    """Coordinates in which distance is the difference in kind: Hellinger's between classes, and traits."""
    traits, hum = rows[..., PART["traits"]], rows[..., PART["hum"]]
    classes = np.concatenate([np.sqrt(model.probabilities(traits)) * (1 - hum), hum], axis=-1)
    return np.concatenate([_CLASS_WEIGHT * classes, _TRAIT_WEIGHT * model.standardised(traits)], axis=-1)


def sureness(evidence: float, candidates: int = 1, shift: float = 0.0) -> Sureness:
    """The best of many candidates needs that much more evidence.

    Two engines' harmonics all agree once their fundamentals do, so no wide shift is sure.
    """
    evidence -= np.log(max(candidates, 1))
    if evidence >= SURE and abs(shift) <= DOPPLER:
        return "sure"
    return "likely" if evidence >= LIKELY else "doubtful"


def _shape_variance(difference_db: Floats) -> Floats:
    """What a straight line leaves of each row, over the bands that both sounds have."""
    heard = np.isfinite(difference_db)
    count = np.maximum(heard.sum(axis=1, keepdims=True), 1)
    values, bands = np.where(heard, difference_db, 0), heard * np.arange(heard.shape[1])
    values, bands = (heard * (part - part.sum(axis=1, keepdims=True) / count) for part in (values, bands))
    tilt = (values * bands).sum(axis=1) ** 2 / np.maximum((bands**2).sum(axis=1), 1)
    return np.asarray(np.maximum((values**2).sum(axis=1) - tilt, 0) / count[:, 0])
