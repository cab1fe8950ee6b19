"""How the sea's own noise looks to an array, and so what is background and what is a source.

Noise comes from all around, from the horizon, from the surface or from a sector, and some is each
hydrophone's own. The response turns such fields into log levels by direction. Their principal components are
the shapes that a background can have. A source is narrower than any of them, and outlasts their fit.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy import special

from halocline.arrays import Complexes, Floats, Mask
from halocline.sonar.array.geometry import towards
from halocline.sonar.array.response import ArrayResponse

CONCENTRATION = 4.0  # of a von Mises–Fisher lobe of noise, 30° in standard deviation
SECTOR_SHARE = 0.25  # of the sea's noise
OWN_SHARES = (0.1, 0.6)  # of a hydrophone's noise, in a good array and a poor one
SHAPES = 14
TRUSTED_VALUES = 60  # times the square of the independent directions: few must not all go to the fit
LOUDEST_SEA = 1.0  # as a log level over the median; more is a source
HUMP = 0.7  # 3 dB, as a log level
HUMP_WIDTH = 0.42  # of its frequency, to each side; the sea's own spectrum is smooth over that
_SECTORS = np.vstack(
    [towards(np.arange(10, 360, 30)), towards(np.arange(0, 360, 90), 45), towards(0, [90, -90])]
)


class SeaNoise:
    """Arrays are (cells, directions) unless they say otherwise."""

    def __init__(self, response: ArrayResponse) -> None:
        grid, rows = response.grid, response.grid_steering
        self._near = np.abs(response.cell_hz / response.cell_hz[:, None] - 1) < HUMP_WIDTH
        levels = _log_levels(response)
        levels -= levels.mean(axis=2, keepdims=True)
        by_cell = levels.swapaxes(0, 1)
        mixtures = np.linalg.eigh(by_cell @ by_cell.swapaxes(1, 2))[1][..., :-SHAPES:-1]
        shapes = mixtures.swapaxes(1, 2) @ by_cell / np.float32(len(levels) ** 0.5)
        self._shapes = np.concatenate([np.ones_like(shapes[:, :1]), shapes], axis=1)
        """(cells, shapes, directions), each as large as it usually is."""

        tried = grid.beams[[grid.axis.count // 2, grid.axis.count * 5 // 16]]
        patterns = np.stack([response.pattern(grid.positions[one])[0] for one in tried], axis=1)
        looks = 1 / patterns[:, 0].mean(axis=1)
        self._precision = (TRUSTED_VALUES * looks**3 / rows.shape[1])[:, None]
        weighted = self._shapes * self._precision[..., None]
        fit = self._solve(weighted, weighted)
        contrasts = -self._shapes[..., tried].swapaxes(1, 2) @ fit
        contrasts[:, [0, 1], tried] += 1
        forms = [(rows.conj().swapaxes(1, 2) * one[:, None]) @ rows for one in contrasts.swapaxes(0, 1)]
        variance = np.square(np.abs(forms) / response.elements).sum(axis=(2, 3)).mean(axis=0)
        self.contrast = (
            np.maximum(np.vecdot(contrasts, patterns).mean(axis=1), 1e-3),
            np.maximum(variance, 1e-3),
        )
        """(cells,): the shares of a source's level, and of the noise's variance, that outlast the fit.
        Both vanish at frequencies that the array does not resolve."""

        left = (by_cell - by_cell @ fit.swapaxes(1, 2) @ self._shapes).swapaxes(0, 1)
        # At frequencies that it hardly resolves, adaptive weights make much of any unevenness.
        octaves = np.log2(
            response.cell_hz / response.cell_hz[2 ** np.arange(len(looks).bit_length()) - 1, None]
        )
        unresolved = 0.15 * (1 - self.contrast[0]) ** 4 * np.exp(-np.minimum(8 * octaves**2, 30))
        self.weather: Floats = np.concatenate(
            [left, unresolved[..., None].repeat(rows.shape[1], axis=2)], dtype=np.float32
        )
        """(fields, cells, directions): how far kinds of noise stand over their background."""

        middle = rows[:, tried[0], None]
        even = 0.7 * next(_fields(response)) + 0.3 * np.eye(response.elements)
        gain = 1 / np.vecdot(middle, middle @ even).real[:, 0]
        self.gain: Floats = np.asarray(gain / gain.max(), np.float32)
        """(cells,): the array's gain in noise from all around, over its best."""

    def background(self, levels: Floats, weight: Floats) -> Floats:
        """What the other directions lead one to expect of these log levels."""
        median = np.sort(levels)[:, levels.shape[1] // 2, None]
        excess = levels - median
        weight = weight * self._precision / (1 + np.square(np.square(np.maximum(excess, 0) / LOUDEST_SEA)))
        weighted = self._shapes * weight[:, None]
        shares = self._solve(weighted, weighted @ excess[..., None])
        return np.asarray(median + (shares.swapaxes(1, 2) @ self._shapes)[:, 0])

    def ducted(self, levels: Floats, weight: Floats, duct: Mask) -> tuple[Floats, Floats]:
        """The same for a vertical line, and how much of the duct's noise may spill over its edges.

        A distant source fills the duct, so it shows only as a hump in frequency.
        """
        third = duct.shape[1] // 3
        flat = np.sort(levels[:, third:-third])[:, 2 * third // 3, None]
        around = np.sort(np.where(self._near, flat.T, np.inf))
        hump = flat - np.take_along_axis(around, self._near.sum(axis=1, keepdims=True) // 2, axis=1)
        steep = self.background(levels, np.where(duct, np.float32(1e-6), weight))
        spilt = 0.15 * np.maximum(flat - np.sort(levels)[:, duct.shape[1] // 8, None], 0) * ~duct
        return np.where(duct, flat - hump * (hump > HUMP), steep), spilt

    def _solve(self, weighted: Floats, targets: Floats) -> Floats:
        """The identity is the prior, since each shape has its usual size."""
        normal = weighted @ self._shapes.swapaxes(1, 2) + np.eye(SHAPES, dtype=np.float32)
        return np.linalg.solve(normal, targets)


def _log_levels(response: ArrayResponse) -> Floats:
    """(fields, cells, directions), through the weights that noise from all around would get."""
    rows, identity = response.grid_steering, np.eye(response.elements, dtype=np.float32)
    levels = []
    for own in OWN_SHARES:
        noise = (1 - own) * next(_fields(response)) + own * identity
        loading = 2 * np.median(np.vecdot(rows, rows @ noise).real, axis=1) / response.elements
        weights = rows @ np.linalg.inv(noise + loading[:, None, None] * identity)
        weights /= np.linalg.norm(weights, axis=2, keepdims=True)
        even, horizon, *sectors = (np.vecdot(weights, weights @ field).real for field in _fields(response))
        seas = [even, (even + horizon) / 2, *(even + SECTOR_SHARE * (one - even) for one in sectors)]
        levels += [np.log(own + (1 - own) * sea) for sea in seas]
    return np.array(levels, np.float32)


def _fields(response: ArrayResponse) -> Iterator[Complexes]:
    """(cells, elements, elements): the coherence of noise from all around, the horizon and each sector."""
    apart = response.slowness.T[:, None] - response.slowness.T
    phases = (2 * np.pi * response.cell_hz[:, None, None, None] * apart).astype(np.float32)
    squared = np.vecdot(phases, phases)
    yield np.sinc(np.sqrt(squared) / np.pi).astype(np.complex64)
    yield special.j0(np.hypot(phases[..., 0], phases[..., 1])).astype(np.complex64)
    for centre in _SECTORS.astype(np.float32):
        root = np.sqrt(CONCENTRATION**2 - squared + 2j * CONCENTRATION * (phases @ centre) + 1e-6j)
        yield np.sinh(root) / root * (CONCENTRATION / math.sinh(CONCENTRATION))


sea_noise_of = lru_cache(maxsize=4)(SeaNoise)
