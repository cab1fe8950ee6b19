"""Makes the reference tables with SimPEG, empymod and emg3d. It shares no code with Halocline.

    pip install simpeg empymod emg3d
    python benchmarks/em_reference/solve.py empty 30  # and: body 20, seabed 18, finite 80, solid 3, grid 8

A table is a list of scenes, each with its receivers (x, y, depth), frequencies, truth and noise-free
ln Z = ½ ln ρₐ + i(phase − 45°).
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

# The locator was tuned on other seeds, and on the first three `seabed` scenes.
SEEDS = {"empty": 4711, "body": 90210, "seabed": 90210, "finite": 4711, "solid": 90210, "grid": 90210}
MU_0 = 4e-7 * np.pi
FREQUENCY_HZ = np.logspace(0, 4, 21)
LINE_M = np.linspace(-50, 50, 11)
GRID_M = np.array([(x, y, 0.0) for x in range(-40, 41, 20) for y in range(-40, 41, 20)])
RELIEFS = ("slope", "step", "sand waves", "slope and sand waves")
TIDE_M = 1.5


def layered(frequency_hz, sea, seabed_m, ground):
    """ln Z on the surface of one layer over a half-space."""
    tanh = np.tanh(np.sqrt(2j * np.pi * MU_0 * frequency_hz / sea) * seabed_m)
    return np.log(sea**0.5 * (ground**0.5 + sea**0.5 * tanh) / (sea**0.5 + ground**0.5 * tanh))


def padded(core, first, growth, reach):
    """Nodes that go on from the end of `core` in growing steps."""
    steps = first * growth ** np.arange(1, 200)
    return np.append(core, core[-1] + np.cumsum(steps)[np.cumsum(steps) < reach])


def simpeg(x_m, z_m, resistivity, receivers, frequency_hz, te):
    """ln Z up to a factor, on the mesh with those nodes. `resistivity` is (x cells, depth cells)."""
    from discretize import TensorMesh
    from pymatsolver import SolverLU
    from simpeg.electromagnetics import natural_source as nsem

    if te:  # The field along the strike reaches into the air.
        air_m = padded(np.zeros(1), 0.05, 2.0, 8e3)[:0:-1]
        z_m, resistivity = np.append(-air_m, z_m), np.pad(resistivity, ((0, 0), (len(air_m), 0)))
        resistivity[:, : len(air_m)] = 1e5
    mesh = TensorMesh([np.diff(x_m), np.diff(z_m)[::-1]], origin=[x_m[0], -z_m[-1]])
    places, orientation = np.column_stack([receivers[:, 0], -receivers[:, 2]]), "yx" if te else "xy"
    parts = [nsem.receivers.Impedance(places, orientation=orientation, component=c) for c in ("real", "imag")]
    survey = nsem.Survey([nsem.sources.Planewave(parts, each) for each in frequency_hz])
    kind = nsem.simulation.Simulation2DMagneticField if te else nsem.simulation.Simulation2DElectricField
    sigma = 1 / resistivity[:, ::-1].ravel("F")
    simulation = kind(mesh, survey=survey, sigma=sigma, solver=SolverLU, forward_only=True)
    real, imaginary = simulation.dpred().reshape(len(frequency_hz), 2, -1).transpose(1, 2, 0)
    return np.log((real + 1j * imaginary) * (1 if te else -1))


def simpeg_anomaly(x_m, z_m, resistivity, column, receivers, frequency_hz, te=False):
    """Less the response of the flat `column` on the same depths, so that the mesh's own error cancels."""
    flat = simpeg(np.linspace(-2e3, 2e3, 5), z_m, np.tile(column, (4, 1)), receivers, frequency_hz, te)
    return simpeg(x_m, z_m, resistivity, receivers, frequency_hz, te) - flat


def with_box(resistivity, x_m, z_m, body):
    x, z = (x_m[1:] + x_m[:-1]) / 2, (z_m[1:] + z_m[:-1]) / 2
    inside = np.outer(
        abs(x - body["x_m"]) < body["width_m"] / 2, abs(z - body["depth_m"]) < body["height_m"] / 2
    )
    return np.where(inside, body["resistivity_ohm_m"], resistivity)


def uneven_sea(index, random, with_body=False, grid=False):
    """Surface receivers over relief; every third sea has a salinity front, and every fifth a second tide.

    Under a grid the relief runs in any direction, so that Z is a mixture of the TM and the TE mode.
    """
    sea, ground = random.uniform(0.18, 0.3), np.exp(random.uniform(np.log(0.6), np.log(10)))
    middle_m, kind = random.uniform(48 if with_body else 30, 80), RELIEFS[index % 4]
    slope = np.tan(np.radians(random.uniform(0.5, 10))) * random.choice([-1, 1]) * ("slope" in kind)
    step_m, step_at_m = random.uniform(-8, 8) * (kind == "step"), random.uniform(-60, 60)
    wave_m, wavelength_m = random.uniform(0.3, 2) * ("waves" in kind), random.uniform(20, 120)
    front = random.uniform(0.02, 0.2) * random.choice([-1, 1]) * (index % 3 == 2)
    front_at_m, front_width_m, front_depth_m = random.uniform([-50, 10, 8], [50, 80, 80])
    offset = random.uniform(0, 2 * np.pi)

    def seabed_m(x):
        waves = wave_m * np.sin(2 * np.pi * x / wavelength_m + offset) * (abs(x) < 130)
        return np.clip(middle_m + slope * x, 10, 2 * middle_m) + step_m / 2 * np.sign(x - step_at_m) + waves

    half = padded(np.arange(0, 71, 2.0), 2, 1.25, 6e3)
    x_m = np.append(-half[:0:-1], half)
    z_m = padded(np.append([0, 0.1, 0.25, 0.5, 1, 1.5], np.arange(2, 40)), 1, 1.05, 70)
    z_m = padded(z_m, np.diff(z_m)[-1], 1.4, 8e3)
    x, z = (x_m[1:] + x_m[:-1]) / 2, (z_m[1:] + z_m[:-1]) / 2
    water = sea * np.exp(
        front / 2 * np.outer(np.tanh((x - front_at_m) / front_width_m), 1 / (1 + (z / front_depth_m) ** 4))
    )
    receivers = np.column_stack([LINE_M + random.uniform(-3, 3, 11), np.zeros((11, 2))])
    bodies, azimuth = [], random.uniform(0, np.pi) if grid else 0.0
    receivers = GRID_M if grid else receivers
    section = np.outer(receivers[:, :2] @ [np.cos(azimuth), np.sin(azimuth)], [1, 0, 0])
    if with_body:
        width_m, ohm_m = ((6, 0.066), (10, 10.0))[random.integers(2)]
        x_at_m, depth_m = 2.0 * random.integers(-20, 20) + 1, float(random.integers(10, 31))
        bodies = [
            {"x_m": x_at_m, "depth_m": depth_m, "width_m": width_m, "height_m": 8, "resistivity_ohm_m": ohm_m}
        ]

    def mixed(water, floor_m):
        wet = np.clip((floor_m - z_m[:-1]) / np.diff(z_m), 0, 1)
        return 1 / np.mean(wet / water + (1 - wet) / ground, axis=0)

    tides = []
    for tide_m in (0, TIDE_M) if index % 5 == 0 and not (with_body or grid) else (0,):
        samples_m = x_m[:-1] + np.diff(x_m) * np.linspace(0.1, 0.9, 5)[:, None]
        resistivity = mixed(water, seabed_m(samples_m)[..., None] + tide_m)
        for body in bodies:
            resistivity = with_box(resistivity, x_m, z_m, body)
        column = mixed(sea, np.array([[middle_m]]))
        anomaly = simpeg_anomaly(x_m, z_m, resistivity, column, section, FREQUENCY_HZ)
        if grid:
            along = simpeg_anomaly(x_m, z_m, resistivity, column, section, FREQUENCY_HZ, te=True)
            anomaly = np.log(np.cos(azimuth) ** 2 * np.exp(anomaly) + np.sin(azimuth) ** 2 * np.exp(along))
        tides.append(anomaly + layered(FREQUENCY_HZ, sea, middle_m, ground))
    truth = {"kind": kind, "front": front, "bodies": bodies, "seabed_m": seabed_m(section[:, 0]).tolist()}
    return receivers, FREQUENCY_HZ, np.array(tides), truth


def seabed_receivers(index, random):
    """A body 10 m above them, buried 5 m, or lying on the seabed, at the frequencies that get so deep."""
    sea, ground = random.uniform(0.18, 0.3), random.uniform(0.7, 3)
    floor_m, kind = float(random.integers(20, 101)), ("above", "buried", "resting")[index % 3]
    ohm_m = (0.05, 30.0)[random.integers(2)]
    depth_m = floor_m + {"above": -10, "buried": 5, "resting": -2}[kind]
    body = {"x_m": 0.0, "depth_m": depth_m, "width_m": 6, "height_m": 4, "resistivity_ohm_m": ohm_m}
    half = padded(padded(np.arange(0, 4.1, 0.5), 0.5, 1.08, 80), 6, 1.5, 4e3)
    x_m = np.append(-half[:0:-1], half)
    # SimPEG interpolates fields across the seabed, so a body would look deeper by about the cells' height.
    thin_m = [0.03, 0.1, 0.25]
    up_m = padded(np.union1d(thin_m, np.arange(0, 13, 0.5)), 0.5, 1.2, 200)
    down_m = padded(np.union1d(thin_m, np.arange(0, 8, 0.5)), 0.5, 1.3, 4e3)
    z_m = np.concatenate([[0], floor_m - up_m[up_m < floor_m - 1][:0:-1], floor_m + down_m])
    column = np.where(z_m[1:] <= floor_m, sea, ground)
    along_m = LINE_M + 10 * random.integers(-3, 3) + (5 if kind == "resting" else random.uniform(0, 10))
    receivers = np.column_stack([along_m, np.zeros(11), np.full(11, floor_m)])
    resistivity = with_box(np.tile(column, (len(x_m) - 1, 1)), x_m, z_m, body)
    anomaly = simpeg_anomaly(x_m, z_m, resistivity, column, receivers, FREQUENCY_HZ[:13])
    truth = {"kind": kind, "bodies": [body], "sea": sea, "ground": ground}
    return receivers, FREQUENCY_HZ[:13], anomaly[None] + np.log(ground) / 2, truth


def dipoles(index, random):
    """Spheres and hulls as current dipoles in empymod: under a line, or one in four a sphere under a grid."""
    import empymod

    sea, kind = random.uniform(0.18, 0.3), ("sphere", "hull", "hull", "grid")[index % 4]
    radius_m = 5.0 if kind == "grid" else random.uniform(5, 7) if kind == "sphere" else random.uniform(3, 5)
    length_m = random.uniform(10, 100) if kind == "hull" else 2 * radius_m
    x_m, y_m, depth_m = random.uniform([-30, -12, 14], [30, 12, 26])
    receivers = np.column_stack([LINE_M + random.uniform(-3, 3, 11), np.zeros((11, 2))])
    if kind == "grid":
        receivers = GRID_M
        x_m, depth_m = x_m / 2, random.uniform(18, 22)
    count = round(length_m / 4) if kind == "hull" else 1
    along_m = y_m + length_m * ((np.arange(count) + 0.5) / count - 0.5)
    moment_m3 = -2 * np.pi * radius_m**2 * (length_m if kind == "hull" else radius_m)  # of an insulator
    gamma = np.sqrt(2j * np.pi * MU_0 * FREQUENCY_HZ / sea)[:, None]
    offsets = [np.repeat(receivers[:, 0] - x_m, count), (receivers[:, 1:2] - along_m).ravel(), 1e-3]
    electric, magnetic = (
        empymod.dipole(
            [0, 0, depth_m], offsets, [0], [2e14, sea], FREQUENCY_HZ, ab=ab, verb=0, htarg={"pts_per_dec": -1}
        )
        .reshape(len(FREQUENCY_HZ), len(receivers), count)
        .mean(axis=-1)
        * (moment_m3 / sea * np.exp(-gamma * depth_m))
        for ab in (11, 51)
    )
    anomaly = np.log((1 + electric) / (1 + magnetic * gamma * sea)).T
    body = {"x_m": x_m, "y_m": y_m, "depth_m": depth_m, "length_m": length_m, "resistivity_ohm_m": 1e6}
    return (
        receivers,
        FREQUENCY_HZ,
        np.asarray(anomaly)[None] + np.log(sea) / 2,
        {"kind": kind, "bodies": [body]},
    )


def solid(index, _, cells=32, frequency_hz=FREQUENCY_HZ[:16:5]):
    """A full 3-D solution by emg3d, for the field that the body scatters, all over the surface.

    `cells` is their number from the centre to each side. The field is even in x, so only x > 0 is solved.
    """
    import emg3d

    kind, length_m, ohm_m = (("sphere", 10, 0.08), ("hull", 60, 10.0), ("sphere", 10, 10.0))[index]
    sea, depth_m = 0.25, 20.0

    def mirrored(half):
        return np.append(-half[:0:-1], half)

    def outwards(core_m, even, count):
        """`even` cells to `core_m`, and then growing ones to 250 m, where the field has died away."""
        even, powers = round(even * cells / 32), np.arange(count * cells // 32)
        steps = core_m / even * np.ones(len(powers))
        growth = brentq(lambda g: steps @ g ** (powers - even + 1).clip(0) - 250, 1, 9)
        return np.append(0, np.cumsum(steps * growth ** (powers - even + 1).clip(0)))

    x_m = outwards(5.5, 8, 32)
    y_m = mirrored(x_m if kind == "sphere" else outwards(31, 16, 32))
    z_m = np.append(-outwards(26, 32, 52)[:0:-1], outwards(0.5, 1, 12))
    grid, whole = (
        emg3d.TensorMesh([np.diff(each), np.diff(y_m), np.diff(z_m)], (each[0], y_m[0], z_m[0]))
        for each in (x_m, mirrored(x_m))
    )
    x, y, z = (n[:-1, None] + np.diff(n)[:, None] * np.linspace(0.1, 0.9, 5) for n in (x_m, y_m, z_m))
    x, y, z = x[:, :, None, None, None, None] / 5, y[:, :, None, None] / (length_m / 2), (z + depth_m) / 5
    share, ratio = (x**2 + y**2 + z**2 < 1).mean(axis=(1, 3, 5)), sea / ohm_m
    host = np.where(z_m[1:] > 0, 2e3 * sea, sea) * np.ones(grid.shape_cells)
    middle = (3 * share - 1) * ratio + 2 - 3 * share  # Bruggeman's mixture, for cells that the surface cuts
    resistivity = host * 4 / (middle + np.sqrt(middle**2 + 8 * ratio))
    excess = (1 / resistivity - 1 / host) * grid.cell_volumes.reshape(grid.shape_cells, order="F")
    on_edges = (excess[:, 1:, 1:] + excess[:, :-1, 1:] + excess[:, 1:, :-1] + excess[:, :-1, :-1]) / 4
    receivers = np.array([(x, y, 0.0) for x in range(-70, 71, 5) for y in range(0, 61, 5)])
    points = receivers[:, 0], receivers[:, 1]
    anomaly, start_s = [], time.process_time()
    for each in frequency_hz:
        gamma = np.sqrt(2j * np.pi * MU_0 * each / sea)
        source = emg3d.Field(grid, frequency=each)
        source.fx[:, 1:-1, 1:-1] = -source.smu0 * on_edges * np.exp(gamma * np.minimum(z_m[1:-1], 0))
        half = emg3d.solve(emg3d.Model(grid, resistivity), source, tol=1e-4, verb=0)
        model = emg3d.Model(whole, np.concatenate([resistivity[::-1], resistivity]))
        field, plane = emg3d.Field(whole, frequency=each), emg3d.Field(whole, frequency=each)
        field.fx[...] = np.concatenate([half.fx[::-1], half.fx])
        field.fy[...], field.fz[...] = (np.concatenate([-odd[:0:-1], odd]) for odd in (half.fy, half.fz))
        electric = field.get_receiver((*points, 0, 0, 0))
        plane.fx[...] = np.exp(gamma * np.minimum(z_m, 0)) + gamma * np.maximum(z_m, 0)
        scattered, incident = (
            emg3d.get_magnetic_field(model, one).get_receiver((*points, z_m[z_m > 0][0] / 2, 90, 0), "linear")
            for one in (field, plane)
        )
        anomaly.append(np.log((1 + electric) / (1 + scattered / incident)))
    body = {
        "x_m": 0,
        "y_m": 0,
        "depth_m": depth_m,
        "width_m": 10,
        "height_m": 10,
        "length_m": length_m,
        "resistivity_ohm_m": ohm_m,
    }
    truth = {"kind": kind, "bodies": [body], "sea": sea, "cpu_s": time.process_time() - start_s}
    return receivers, frequency_hz, np.array(anomaly).T[None] + np.log(sea) / 2, truth


TABLES = {
    "empty": uneven_sea,
    "body": lambda index, random: uneven_sea(index, random, with_body=True),
    "seabed": seabed_receivers,
    "finite": dipoles,
    "solid": solid,
    "grid": lambda index, random: uneven_sea(index, random, grid=True),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, help="by default, that of the stored table")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    arrays, truths, seed = {}, [], arguments.seed or SEEDS[arguments.table]
    for index in range(arguments.count):
        random = np.random.default_rng([seed, list(TABLES).index(arguments.table), index])
        receivers, frequency_hz, log_impedance, truth = TABLES[arguments.table](index, random)
        truths.append(truth | {"frequency_hz": frequency_hz.tolist(), "receivers": receivers.tolist()})
        arrays[str(index)] = log_impedance.astype(np.complex64)
        scenes = np.frombuffer(json.dumps({"version": 1, "scenes": truths}).encode(), np.uint8)
        np.savez_compressed(arguments.out / f"{arguments.table}.npz", scenes=scenes, **arrays)
        print(index, truth["kind"], f"{time.process_time():.0f} s", flush=True)


if __name__ == "__main__":
    main()
