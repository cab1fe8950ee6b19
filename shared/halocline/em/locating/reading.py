"""A snapshot as the locator fits it: ln Z, weighted by its noise and reduced to its smooth part."""

import numpy as np

from halocline.arrays import Complexes, Floats
from halocline.em.locating.noise import NoiseEstimate, floored
from halocline.em.locating.survey import Survey

RIDGE = 1e-9  # keeps a receiver with few cells, or none, from making its Gram matrix singular


def parts(values: Complexes) -> Floats:
    """(receivers, …) complex as (receivers, 2, …) real."""
    return np.stack([values.real, values.imag], axis=1)


class WhitenedReading:
    """Only what is smooth in frequency can tell one scene from another, so only that is kept.

    Its vectors have receivers × 2 × nodes entries, in coordinates where the noise is white with unit
    variance.
    """

    def __init__(self, survey: Survey, values: Floats, noise: NoiseEstimate, pooled: int = 1) -> None:
        """`values` as `Survey.values` gives them, or the mean of `pooled` such."""
        self.survey, self.values, self.noise, self.pooled = survey, values, noise, pooled
        weight = np.where(np.isnan(values), 0.0, 1 / floored(noise.deviation, values))
        basis = weight[..., None] * survey.from_nodes
        gram = basis.mT @ basis + RIDGE * weight.max() ** 2 * np.eye(len(survey.node_hz))
        orthonormal = np.linalg.inv(np.linalg.cholesky(gram)) @ basis.mT
        self.freedom = float(np.square(orthonormal).sum())
        self.node_noise = float(np.sqrt(self.freedom / np.square(weight).sum()))
        """The typical deviation of ln Z at one node."""
        self.precision: Floats = np.einsum("rpnn->rn", gram)
        """(receivers, nodes): one over the variance, roughly."""
        self._from_frequencies = orthonormal * weight[:, :, None]
        self._from_nodes = orthonormal @ basis
        self.data = self.of_frequencies(np.nan_to_num(values))

    def log_precision(self, faulty: tuple[int, ...]) -> Floats:
        """Of each receiver and then of each node, without the faulty receivers."""
        precision = self.precision.copy()
        precision[list(faulty)] = 0
        return np.asarray(np.log1p(np.append(precision.sum(axis=1), precision.sum(axis=0))))

    def of_frequencies(self, values: Floats) -> Floats:
        """(receivers, 2, frequencies) as a vector."""
        return np.asarray(self._from_frequencies @ values[..., None]).ravel()

    def of_nodes(self, columns: Floats) -> Floats:
        """(receivers, 2, nodes, n) as n vectors side by side."""
        return np.asarray(self._from_nodes @ columns).reshape(len(self.data), -1)

    def to_nodes(self, vector: Floats) -> Floats:
        """The transpose of `of_nodes`: (receivers, 2, nodes)."""
        return np.asarray(self._from_nodes.mT @ vector.reshape(len(self.values), 2, -1, 1))[..., 0]
