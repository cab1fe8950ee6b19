"""Whether a fit explains its reading, and whether a body in it is really a body."""

from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating.belief import SEEN, WATER
from halocline.em.locating.fitting import Fit

DEVIATIONS = 5.5  # of each χ² test, so that chance almost never fails one of the dozen
TOLERANCE = 0.12  # of the bodies' lateral signal: for shapes that are not rectangles, and close neighbours
BETWEEN_RECEIVERS = 0.6  # of their spacing: a body this shallow shows mostly at one of them
PLAIN = 150.0  # χ² of a signal that noise never gives
WITNESSED = 9.0  # χ² by which the other receivers must agree that such a body is there: three deviations


class Misfit(NamedTuple):
    excess: float
    """χ² beyond the most that noise could give; zero if there is none."""
    share: float
    """The root of that, over the norm of the bodies' lateral signal."""
    receiver: int | None
    """The one that holds most of it, if one does."""

    @property
    def tolerable(self) -> bool:
        return self.share <= TOLERANCE


def misfit(fit: Fit) -> Misfit:
    """Tests the residual as a whole, what the receivers share of it, and each receiver's own."""
    reading, residual = fit.reading, fit.afresh.residual
    # Where the fit stopped against a limit, its last linear step promises more than any scene gives.
    unreached = max(0.0, fit.cost - fit.solution.cost - 10)
    by_receiver = (residual**2).sum(axis=(1, 2))
    shared = (reading.shared(residual[..., None]) ** 2).sum()
    excess = max(
        by_receiver.sum() + unreached - _limit(reading.freedom.sum()),
        shared - _limit(reading.freedom.max()),
        (by_receiver - _limit(reading.freedom)).max(),
    )
    if excess <= 0:
        return Misfit(0.0, 0.0, None)
    signal = np.linalg.norm(reading.lateral(fit.anomalies.sum(axis=-1, keepdims=True)))
    beyond = by_receiver - reading.freedom
    culprit = int(beyond.argmax()) if beyond.max() > 0.5 * beyond.sum() else None
    return Misfit(float(excess), float(np.sqrt(excess) / max(float(signal), 1e-9)), culprit)


def shared_excess(fit: Fit) -> float:
    """The χ² beyond the noise's in what the receivers share of the residual: all that layers could gain."""
    return float((fit.reading.shared(fit.afresh.residual[..., None]) ** 2).sum() - fit.reading.freedom.max())


def shallow_bodies(fit: Fit) -> list[int]:
    limit_m = BETWEEN_RECEIVERS * np.median(np.diff(fit.reading.grid.receiver_x_m))
    return [body for body, rectangle in enumerate(fit.prediction.rectangles) if rectangle.depth_m < limit_m]


def unwitnessed(fit: Fit) -> dict[int, int]:
    """Unconfirmed bodies that one receiver alone senses, and that receiver: a fault in it looks just so."""
    bodies = [body for body in shallow_bodies(fit) if not fit.prior.tracks[body].confirmed]
    anomalies = fit.reading.without_gains(fit.anomalies[..., bodies])
    nearest = (anomalies**2).sum(axis=(1, 2)).argmax(axis=0)
    alone = {}
    for body, receiver in zip(bodies, nearest, strict=True):
        # Together, since a conductor and a resistor can cancel everywhere else.
        signal = anomalies[..., nearest == receiver].sum(axis=-1)
        if np.delete(signal * (signal + 2 * fit.residual), receiver, axis=0).sum() < WITNESSED:
            alone[body] = int(receiver)
    return alone


def lone_witness(fit: Fit) -> int | None:
    """A receiver that plainly reads what no other does."""
    return next((receiver for body, receiver in unwitnessed(fit).items() if fit.energies[body] > PLAIN), None)


def lateral_room(fit: Fit) -> float:
    """The most χ² that a missing body's differences between receivers could be adding to the residual."""
    freedom = float(fit.reading.freedom.sum())
    left = float((fit.reading.lateral(fit.afresh.residual[..., None]) ** 2).sum())
    return max(0.0, left - freedom) + 3 * float(np.sqrt(2 * freedom))


def has_phase_errors(fit: Fit) -> bool:
    """Whether most of the misfit is a phase that each receiver adds at all frequencies alike."""
    reading, residual = fit.reading, fit.afresh.residual
    offsets = float(((reading.unit_offset[:, 1] * residual[:, 1]).sum(axis=-1) ** 2).sum())
    beyond_noise = float((residual**2).sum() - reading.freedom.sum())
    return bool(offsets > max(float(_limit(np.array(len(residual)))), 0.6 * beyond_noise))


def lateral_evidence(fit: Fit, body: int) -> float:
    """The fall in χ² due to the body that layers, receivers' errors and other bodies could not have given."""
    others = np.delete(np.arange(fit.slopes.shape[-1]), WATER + SEEN * body + np.arange(SEEN))[WATER:]
    slots = fit.prior.seen_slots()[others]
    spread = fit.slopes[..., others] @ np.linalg.cholesky(fit.prior.covariance[np.ix_(slots, slots)])
    expected = fit.residual + fit.slopes[..., others] @ (fit.prediction.mean - fit.prior.mean)[slots]
    residuals = np.stack([expected + fit.anomalies[..., body], expected], axis=-1)
    columns = fit.reading.lateral(np.concatenate([residuals, spread], axis=-1))
    columns = columns.reshape(-1, columns.shape[-1])
    gram = columns.T @ columns
    left = gram[:2, :2] - gram[:2, 2:] @ np.linalg.solve(gram[2:, 2:] + np.eye(len(others)), gram[2:, :2])
    return float(left[0, 0] - left[1, 1])


def _limit(freedom: Floats) -> Floats:
    """Wilson and Hilferty's quantile of χ², widened for a noise level that is itself an estimate."""
    spread = 1.5 * 2 / (9 * np.maximum(freedom, 1))
    return np.asarray(np.maximum(freedom, 1) * (1 + DEVIATIONS * np.sqrt(spread)) ** 3)
