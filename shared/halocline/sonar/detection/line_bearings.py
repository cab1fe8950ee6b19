"""Where one line comes from, by the hydrophones' own phases at its exact frequency."""

from dataclasses import replace

import numpy as np

from halocline.arrays import Complexes, Floats
from halocline.sonar.array.directions import Patch
from halocline.sonar.array.response import ArrayResponse
from halocline.sonar.detection.detections import Fix
from halocline.sonar.spectra.frames import power_of

MAX_SOURCES = 3
MAX_MODES = 4
UNLIKELY = 6.0  # in log odds: a mode this far below the best is dropped
MISFIT = 0.03  # of a line's power; the response is not trusted to tell closer fits apart
LEFT_OVER = 0.1  # of a line's power may outlast its removal, as it moves or the response is off
RESOLVED = 4.0  # d² between two sources of one frequency
WIDEST_BEAMS = 16.0  # the standard deviation of a direction of which nothing is known


class LineSpectrum:
    """With Q ≈ R⁻¹, the log likelihood of a direction rises with |aᴴQx|² / aᴴQa."""

    def __init__(
        self,
        response: ArrayResponse,
        frequency_hz: float,
        inverse: Complexes,
        snapshots: Complexes,
        beside: Complexes,
    ) -> None:
        """`snapshots` are (hydrophones, stretches), and `beside` two such, from each side of the line."""
        self._response, self._frequency_hz = response, np.array([frequency_hz])
        self._inverse, self._snapshots = inverse, snapshots
        self._sides = beside @ beside.conj().swapaxes(1, 2) / np.float32(beside.shape[2])
        self._covariance = self._sides.mean(axis=0)

    def sources(self, least: float, seconds: int) -> list[tuple[Fix, float]]:
        """The loudest is placed and taken out, and then what is left is tested.

        The first must have the `least` strength.
        """
        response, fixes = self._response, list[tuple[Fix, float]]()
        on_grid = self._steering(response.grid.positions)
        loudest = 0.0
        for _ in range(MAX_SOURCES):
            excess, noise = self._excess(on_grid)
            best = excess.argmax()
            # The louder side counts, or the edge of a band would pass for a line.
            weights = on_grid[best] @ self._inverse
            louder = (
                np.vecdot(weights, weights @ self._sides).real.max() / np.vdot(on_grid[best], weights).real
            )
            under = max(noise[best], 0.8 * louder) + 1e-30
            # A ship that sweeps past is in one direction for a moment only, and a line lasts.
            lasting = (
                3 * np.median(power_of(weights @ self._snapshots)) / np.vdot(on_grid[best], weights).real
            )
            power = min(excess[best] + noise[best], lasting)
            strength = float(power / under - 1) * self._snapshots.shape[1] / seconds
            least = 3 + 20 / seconds if fixes else least
            if strength < least or excess[best] < LEFT_OVER * loudest:
                break
            loudest = max(loudest, float(excess[best]))
            each = strength * seconds / self._snapshots.shape[1]
            fix, fit = self._fix(excess, strength * seconds * each / (1 + each), seconds)
            position = fix.positions[0]
            hum = self._excess(
                np.vstack([np.ones(len(self._inverse)), np.eye(len(self._inverse))], dtype=np.complex64)
            )[0].max()
            if fit <= 0 or hum > fit * (1 + 3 * MISFIT + 3 / (strength * seconds)):
                break  # no wave explains it as well as hum does, in all the cables or in one
            if not any(self._is_part_of(other.positions[0], position) for other, _ in fixes):
                fixes.append((fix, strength))
            elif response.may_be_one_path(fixes[0][0].positions[0], position):
                fixes[0] = (_with_echo(fixes[0][0], fix), fixes[0][1])
            own = self._steering(position[None])
            weights = own @ self._inverse
            self._snapshots = self._snapshots - own.conj().T @ (weights @ self._snapshots) / np.vdot(
                own, weights
            )
        return fixes

    def _is_part_of(self, source: Floats, position: Floats) -> bool:
        delays_s = self._response.delays_s(np.array([source, position]))
        distance2 = np.square(2 * np.pi * self._frequency_hz * np.diff(delays_s, axis=0)).mean()
        return bool(distance2 < RESOLVED) or self._response.may_be_one_path(source, position)

    def _steering(self, positions: Floats) -> Complexes:
        return np.asarray(self._response.steering(self._frequency_hz, positions)[0])

    def _excess(self, steering: Complexes) -> tuple[Floats, Floats]:
        """The line's power in each direction, and that of the broadband sound under it."""
        weights = steering @ self._inverse
        gain = np.vecdot(steering, weights).real + 1e-30
        noise = np.vecdot(weights, weights @ self._covariance).real / gain
        return power_of(weights @ self._snapshots).mean(axis=1) / gain - noise, noise

    def _fix(self, excess: Floats, log_odds: float, seconds: int) -> tuple[Fix, float]:
        """`log_odds` are those of the line against noise. They scale both its lobes' heights and widths."""
        grid = self._response.grid
        peaks = np.flatnonzero(grid.local_maxima(excess) & (excess >= min(0.5 * excess.max(), excess.max())))
        modes = [
            self._refined(grid.positions[peak]) for peak in peaks[np.argsort(-excess[peaks])[:MAX_MODES]]
        ]
        modes.sort(key=lambda mode: -mode[1])
        fit = modes[0][1]
        odds = np.array([height / max(fit, 1e-30) - 1 for _, height in modes]) / (1 / log_odds + MISFIT)
        positions = np.array([position for position, _ in modes])[odds >= min(-UNLIKELY, odds[0])]
        metrics = np.array([self._metric(position) for position in positions]) + 1e-6
        variances, lobe = 1 / (2 * log_odds * metrics + WIDEST_BEAMS**-2), float(metrics[0, 0] ** -0.5)
        bias_variance = self._response.bias_variance(positions[0], lobe)
        return Fix(positions, variances, odds[: len(positions)], seconds / 2, lobe, bias_variance), fit

    def _refined(self, position: Floats) -> tuple[Floats, float]:
        spacing = 1 / np.sqrt(8 * self._metric(position) + 1e-6)
        for step in (1.5 * spacing, spacing / 2):
            patch = Patch(position, step)
            excess = self._excess(self._steering(patch.positions))[0]
            position = self._response.axis.confine(position + patch.peak(excess))
        return position, float(excess.max())

    def _metric(self, position: Floats) -> Floats:
        return np.asarray(self._frequency_hz**2 * self._response.metric(position))


def _with_echo(fix: Fix, echo: Fix) -> Fix:
    """A contact may be known by either arrival."""
    return replace(
        fix,
        positions=np.vstack([fix.positions, echo.positions[:1]]),
        variances=np.vstack([fix.variances, echo.variances[:1]]),
        log_odds=np.r_[fix.log_odds, -UNLIKELY],
    )
