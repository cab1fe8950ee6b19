"""Whether the newest points of a window come from something other than the rest."""

import numpy as np

from halocline.arrays import Floats

# Narrowband sound rings from one half of a batch into the other, so this share of the noise gets through.
_NOISE_MARGIN = 0.45
# A source that only swells or fades is still well mapped, so that part of a difference is scaled by this.
_LEVEL_WEIGHT = 0.3
# Covariances are compared among at most this many features.
_COVARIANCE_FEATURES = 32
# Steady sonar measures a change near 0, faint targets that cross a beam in 4 s near 0.04, loud ones 0.5.
_USUAL_CHANGE = 0.008
_ENOUGH_CHANGE = 0.07
_PLAIN_CHANGE = 0.25
# One faint line can measure 0.2 by chance, but seldom three times running.
_MOST_EVIDENCE = 0.45


def change(normalised: Floats) -> float:
    """How far the last quarter of (points, features), of radius 1, is from the first half.

    It is the largest relative squared difference in means, variances or covariances, less a margin for
    noise. Variances are judged by themselves, since one that changes is lost among all the covariances.
    """
    points, features = normalised.shape
    eighths = normalised[points % 8 :].reshape(8, -1, features)
    share = 1 / eighths.shape[1]
    means = np.full(eighths.shape[1], share, eighths.dtype) @ eighths
    variances = np.einsum("epf,epf->ef", eighths, eighths) * share
    few = np.ascontiguousarray(eighths[..., :: -(-features // _COVARIANCE_FEATURES)])
    covariances = (few.mT @ few).reshape(8, -1) * share
    return max(
        _squared_difference(means),
        _pattern_change(variances, np.ones(features)),
        _pattern_change(covariances, np.eye(few.shape[2]).ravel()),
    )


def _pattern_change(moments: Floats, white: Floats) -> float:
    """`white` is what white noise would give; the pattern is what the moments hold beyond that."""
    usual = moments.mean(axis=0)
    pattern = usual - white * (usual @ white / white.sum())
    level = moments @ pattern / (pattern @ pattern or 1.0)
    damped = moments - (1 - _LEVEL_WEIGHT) * np.outer(level, pattern)
    return _squared_difference(damped) / (float(usual @ usual) or 1.0)


def _squared_difference(eighths: Floats) -> float:
    """Two halves give two estimates of a difference. Their product is its square, free of sampling noise."""
    first, second = eighths[6:] - (eighths[0:2] + eighths[2:4]) / 2
    noise = np.square(eighths[0::2] - eighths[1::2]).sum(axis=1).mean() * 0.75
    return float(first @ second - _NOISE_MARGIN * noise)


def weigh(evidence: float, measured: float) -> float:
    """Page's test: add one `change` to the evidence, which runs from 0 to 1, where the data has changed."""
    if measured > _PLAIN_CHANGE:
        return 1.0
    return min(max(evidence + min((measured - _USUAL_CHANGE) / _ENOUGH_CHANGE, _MOST_EVIDENCE), 0.0), 1.0)
