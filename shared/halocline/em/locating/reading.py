"""A snapshot as the locator fits it: ln Z, weighted by its noise and reduced to its smooth part."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from halocline.arrays import Complexes, Floats, Integers
from halocline.em.locating.interpolation import STENCIL, lagrange_matrix
from halocline.em.snapshot import Snapshot

NODES_PER_DECADE = 5  # interpolates an anomaly to about 0.03%
RIDGE = 1e-9  # keeps a receiver with few cells, or none, from making its Gram matrix singular


def parts(values: Complexes) -> Floats:
    """(…, n) complex as (…, 2, n) real."""
    return np.stack([values.real, values.imag], axis=-2)


class Grid:
    """The receivers and frequencies that a sensor has been seen to have, both ascending."""

    def __init__(self, receiver_x_m: Floats, frequency_hz: Floats) -> None:
        self.receiver_x_m, self.frequency_hz = receiver_x_m, frequency_hz
        decades = np.log10(frequency_hz / frequency_hz[0])
        nodes = max(STENCIL, int(np.ceil(NODES_PER_DECADE * decades[-1] - 1e-6)) + 1)
        self.node_hz = frequency_hz
        self.from_nodes: Floats = np.eye(len(frequency_hz))
        """Anomalies are computed at `node_hz`; `from_nodes` takes them to every frequency."""
        if len(frequency_hz) > nodes:
            self.node_hz = np.geomspace(frequency_hz[0], frequency_hz[-1], nodes)
            self.from_nodes = lagrange_matrix(decades / decades[-1] * (nodes - 1), nodes)

    @staticmethod
    def holding(snapshot: Snapshot, known: Grid | None) -> Grid:
        """`known`, or a wider grid, where the snapshot only lacks a few of its receivers or frequencies."""
        x_m, frequency_hz = np.unique(snapshot.receiver_x_m), np.unique(snapshot.frequency_hz)
        if known is not None:
            all_x_m, all_hz = (
                np.union1d(x_m, known.receiver_x_m),
                np.union1d(frequency_hz, known.frequency_hz),
            )
            if (len(all_x_m), len(all_hz)) == (len(known.receiver_x_m), len(known.frequency_hz)):
                return known
            if len(all_x_m) < 1.5 * len(x_m) and len(all_hz) < 1.5 * len(frequency_hz):
                return Grid(all_x_m, all_hz)
        return Grid(x_m, frequency_hz)

    def cells(self, snapshot: Snapshot) -> tuple[Integers, ...]:
        """Where the snapshot's tables lie in this grid's."""
        rows = np.searchsorted(self.receiver_x_m, snapshot.receiver_x_m)
        return np.ix_(rows, np.searchsorted(self.frequency_hz, snapshot.frequency_hz))

    def log_impedance(self, snapshot: Snapshot) -> Floats:
        """(receivers, 2, frequencies): ½ ln ρₐ, and the phase less 45° in radians. NaN where missing."""
        resistivity = snapshot.apparent_resistivity_ohm_m
        values = np.full((2, len(self.receiver_x_m), len(self.frequency_hz)), np.nan)
        values[0][self.cells(snapshot)] = 0.5 * np.log(np.where(resistivity > 0, resistivity, np.nan))
        values[1][self.cells(snapshot)] = np.radians(snapshot.phase_deg - 45)
        return np.where(np.isfinite(values), values, np.nan).transpose(1, 0, 2)


class Reading:
    """Only what is smooth in frequency can tell one model from another, so only that is kept.

    Its arrays are (receivers, 2, nodes), in coordinates where the noise is white with unit variance.
    """

    def __init__(self, grid: Grid, values: Floats, noise: Floats, phase_errors: bool) -> None:
        """`values` as `Grid.log_impedance` gives them, and each one's deviation: infinite to skip it.

        With `phase_errors`, a phase that a receiver adds at all frequencies is left out.
        """
        self.grid, self.values, self.noise, self.phase_errors = grid, values, noise, phase_errors
        self.weight = np.where(np.isnan(values), 0.0, 1 / noise)
        basis = self.weight[..., None] * grid.from_nodes
        gram = basis.mT @ basis + RIDGE * self.weight.max() ** 2 * np.eye(len(grid.node_hz))
        orthonormal = np.linalg.inv(np.linalg.cholesky(gram)) @ basis.mT
        self.offset = (orthonormal @ self.weight[..., None])[..., 0]
        """What adding 1 to a receiver's every value does: a gain error, and a phase error."""
        self.unit_offset = self.offset / np.linalg.norm(self.offset, axis=-1, keepdims=True).clip(1e-30)
        if phase_errors:
            unit = self.unit_offset[:, 1, :, None]
            orthonormal[:, 1] -= unit @ (unit.mT @ orthonormal[:, 1])
        self.freedom = np.einsum("rpnf,rpnf->r", orthonormal, orthonormal)
        """Degrees of freedom, by receiver."""
        self.from_frequencies = orthonormal * self.weight[:, :, None]
        self.from_nodes = orthonormal @ basis
        self.data = self.whitened(np.nan_to_num(values))

    def whitened(self, values: Floats) -> Floats:
        return np.asarray(self.from_frequencies @ values[..., None])[..., 0]

    def shared(self, columns: Floats) -> Floats:
        """The part of (receivers, 2, nodes, n) that one curve, the same at all receivers, accounts for."""
        return np.asarray(self.from_nodes @ (self._to_curve @ (self.from_nodes.mT @ columns).sum(axis=0)))

    def lateral(self, columns: Floats) -> Floats:
        """The part that neither layers of any kind nor the receivers' gain errors could give."""
        for _ in range(3):  # one round is exact unless cells are missing
            columns = self.without_gains(columns - self.shared(columns))
        return columns

    def without_gains(self, columns: Floats) -> Floats:
        unit = self.unit_offset[..., None] * np.array([1, 0])[:, None, None]
        return np.asarray(columns - unit * (unit.mT @ columns))

    @cached_property
    def _to_curve(self) -> Floats:
        gram = (self.from_nodes.mT @ self.from_nodes).sum(axis=0)
        return np.linalg.inv(gram + RIDGE * gram.max() * np.eye(gram.shape[-1]))
