"""Whether a stream is changing, judged by the means, variances and covariances of its recent batches."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from halocline.arrays import Floats

_REMEMBERED_BATCHES = 8
# A stream's first points are cut into this many batches, to show how much batches differ by chance.
_FIRST_BATCHES = 4
# Covariances are compared among at most this many features.
_COVARIANCE_FEATURES = 32
# A source that only swells or fades is still well mapped, so that part of a difference is scaled by this.
_LEVEL_WEIGHT = 0.3
# Relative squared differences below this cost a map nothing.
_NEGLIGIBLE = 0.008
# A batch is plainly new if it is this far from the earlier ones, beyond this many times their own scatter.
_PLAIN_CHANGE = 0.25
_PLAIN_SCATTERS = 4.0
# Page's test on ln(far/near): about −0.4 for steady sonar, and 0.6 to 2.5 if targets cross a beam in 4 s.
_USUAL_DRIFT = 0.15
_ENOUGH_EVIDENCE = 1.5
# Evidence is kept up to here, so that one calm batch does not end a drift.
_MOST_EVIDENCE = 2.0


@dataclass(frozen=True, eq=False)
class BatchHistory:
    """The moments of some batches, a row for each, oldest first."""

    means: Floats
    variances: Floats
    covariances: Floats
    evidence: float = 0.0

    @classmethod
    def of(cls, points: Floats) -> Self:
        batches = np.array_split(points, min(_FIRST_BATCHES, len(points)))
        means, variances, covariances = map(np.array, zip(*map(_moments, batches), strict=True))
        return cls(means, variances, covariances)

    @property
    def changing(self) -> bool:
        return self.evidence >= _ENOUGH_EVIDENCE

    def after(self, batch: Floats, tolerated: float = 0.0) -> "BatchHistory":
        """Data drifts if a batch is more like the last one (near) than like the mean of those before (far).

        That is just when learning from the newest points pays. In steady data the mean is the better guide,
        however noisy the batches are. `tolerated` is taken off the relative squared distance from the mean.
        """
        means, variances, covariances = (
            np.concatenate([rows[1 - _REMEMBERED_BATCHES :], [row]])
            for rows, row in zip((self.means, self.variances, self.covariances), _moments(batch), strict=True)
        )
        if len(means) < 3:
            return BatchHistory(means, variances, covariances)
        total = variances.sum(axis=1).mean() or 1.0
        moments = (
            means / np.sqrt(total),
            _relative(variances / total, np.ones(variances.shape[1])),
            _relative(covariances / total, np.eye(covariances.shape[1])),
        )
        drift = max(_drift(rows, tolerated) for rows in moments)
        evidence = min(max(self.evidence + drift - _USUAL_DRIFT, 0.0), _MOST_EVIDENCE)
        return BatchHistory(means, variances, covariances, evidence)


def _moments(points: Floats) -> tuple[Floats, Floats, Floats]:
    """Variances are judged by themselves, since one that changes is lost among all the covariances."""
    mean = points.mean(axis=0, dtype=float)
    steps = points - mean
    few = np.ascontiguousarray(steps[:, :: -(-len(mean) // _COVARIANCE_FEATURES)])
    return mean, np.einsum("ij,ij->j", steps, steps) / len(steps), few.T @ few / len(steps)


def _relative(moments: Floats, white: Floats) -> Floats:
    """Rows of about unit length. `white` is what white noise gives; the pattern is what lies beyond that."""
    rows, white = moments.reshape(len(moments), -1), white.ravel()
    usual = rows.mean(axis=0)
    pattern = usual - white * (usual @ white / white.sum())
    level = rows @ pattern / (pattern @ pattern or 1.0)
    damped: Floats = (rows - (1 - _LEVEL_WEIGHT) * np.outer(level, pattern)) / (np.linalg.norm(usual) or 1.0)
    return damped


def _drift(rows: Floats, tolerated: float) -> float:
    departure, steps = rows[-1] - rows[:-2].sum(axis=0) / (len(rows) - 2), rows[1:] - rows[:-1]
    far, (*earlier, near) = float(departure @ departure), np.vecdot(steps, steps).tolist()
    if far > _PLAIN_CHANGE + _PLAIN_SCATTERS * sum(earlier) / len(earlier):
        return math.inf
    return float(np.log((max(far - tolerated, 0) + _NEGLIGIBLE) / (near + _NEGLIGIBLE)))
