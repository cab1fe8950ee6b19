"""Answers from outside the forward model, and the scenes that they belong to."""

from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from halocline.em import Body, Layer, Snapshot, forward
from halocline.files.soundings import read_soundings

DATA = Path(__file__).with_name("data")
# Zhdanov et al. 1997, as transcribed in esys-escript's tests.
COMMEMI_OHM_M = np.array([9.86, 46.40, 94.80, 98.30, 99.70, 100, 100])


def differences(snapshot, reference):
    """The largest relative error in apparent resistivity, and the largest in phase."""
    ratio = snapshot.apparent_resistivity_ohm_m / reference.apparent_resistivity_ohm_m
    return abs(ratio - 1).max(), abs(snapshot.phase_deg - reference.phase_deg).max()


def paper_bodies(time_s):
    return [Body(0, 20 + time_s, 5, 8, 0.066), Body(-25, 180 - time_s, 10, 8, 10)]


def paper_snapshots():
    """From fourth-order elements with about 100,000 unknowns."""
    return read_soundings([DATA / "paper-scene.csv"])


def slab_snapshot():
    """The analytic series for three segments on a perfect conductor."""
    return read_soundings([DATA / "three-segment-slab.csv"])[0][1]


def slab(conductor_ohm_m=1e-12):
    sides = [Body(-510e3, 25e3, 1e6, 50e3, 10), Body(510e3, 25e3, 1e6, 50e3, 2)]
    x_m = slab_snapshot().receiver_x_m
    return forward(sides, 1, layers=[Layer(50e3, conductor_ohm_m)], receiver_x_m=x_m, frequency_hz=[1 / 300])


def commemi():
    x_m = [0, 500, 1000, 2000, 4000, 8000, 16000]
    snapshot = forward([Body(0, 1250, 1000, 2000, 0.5)], 100, receiver_x_m=x_m, frequency_hz=[10])
    return snapshot.apparent_resistivity_ohm_m[:, 0]


def finite_volumes(body, sea_ohm_m, seabed, receiver_x_m, frequency_hz, cells):
    """A slow, plain twin of `forward` for one body at x = 0: five points, one sparse solve a frequency."""

    def graded(*edges_m):
        steps = np.linspace(0, 1, cells + 1)[:-1]
        crowded = steps**3 / (steps**3 + (1 - steps) ** 3)
        return np.append(
            (np.array(edges_m)[:-1, None] + np.outer(np.diff(edges_m), crowded)).ravel(), edges_m[-1]
        )

    padding_m = np.geomspace(1e-3, 2e3, 2 * cells)
    x_m = graded(*np.unique([0, body.right_m, *receiver_x_m]))
    z_m = graded(0, body.top_m, body.bottom_m, seabed.top_m)
    x_m, z_m = (np.append(nodes_m, nodes_m[-1] + padding_m) for nodes_m in (x_m, z_m))
    dx, dz = np.diff(x_m), np.diff(z_m)
    x, z = np.meshgrid(x_m[1:] - dx / 2, z_m[1:] - dz / 2, indexing="ij")
    rho = np.where(z > seabed.top_m, seabed.resistivity_ohm_m, sea_ohm_m)
    rho[(x < body.right_m) & (z > body.top_m) & (z < body.bottom_m)] = body.resistivity_ohm_m

    step_x, step_z = (sparse.diags([-1.0, 1.0], [0, 1], (len(d), len(d) + 1)) for d in (dx, dz))
    share_x, share_z = abs(step_x).T / 2, abs(step_z).T / 2
    across, down = sparse.kron(step_x, sparse.eye(len(z_m))), sparse.kron(sparse.eye(len(x_m)), step_z)
    stiffness = across.T @ sparse.diags(((rho * dz / dx[:, None]) @ share_z.T).ravel()) @ across
    stiffness += down.T @ sparse.diags((share_x @ (rho * dx[:, None] / dz)).ravel()) @ down
    area = np.outer(share_x @ dx, share_z @ dz).ravel()
    below = np.tile(z_m > 0, len(x_m))
    omega_mu, impedance = 8e-7 * np.pi**2 * np.array(frequency_hz), []
    for s in 1j * omega_mu:
        matrix = (stiffness + sparse.diags(s * area)).tocsc()
        secondary = np.zeros(len(area), complex)
        secondary[below] = spsolve(matrix[below][:, below], -s * area[below])
        flux = (matrix @ secondary + s * area)[~below] / (share_x @ dx)
        impedance.append(flux[np.searchsorted(x_m, receiver_x_m)])
    impedance = np.transpose(impedance)
    return Snapshot(
        receiver_x_m, frequency_hz, abs(impedance) ** 2 / omega_mu, np.angle(impedance, True), None
    )
