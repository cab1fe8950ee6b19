"""Speed and accuracy of `halocline.em.forward`, beside SimPEG: python -m benchmarks.em_forward [--quick]"""

import argparse
import importlib.util
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from benchmarks.em_scenes import KINDS, random_scene
from halocline.em import PAPER_FREQUENCY_HZ, PAPER_RECEIVER_X_M, Body, Snapshot, forward
from tests.em.references import (
    COMMEMI_OHM_M,
    commemi,
    differences,
    paper_bodies,
    paper_snapshots,
    slab,
    slab_snapshot,
)

LIMITS = "0.1%, 0.03°"
SEED = 2027


def cpu_ms(call: Callable[[], object], repeats: int = 5) -> float:
    times_s = []
    for _ in range(repeats):
        start_s = time.process_time()
        call()
        times_s.append(time.process_time() - start_s)
    return 1e3 * min(times_s)


def worst(errors: list[tuple[float, float]]) -> str:
    return "{:.3%}, {:.4f}°".format(*np.max(errors, axis=0))


def simpeg_forward(bodies: list[Body]) -> Snapshot:
    """On 72 × 84 graded cells, far fewer than 0.1% would take, with SimPEG's default solver."""
    from discretize import TensorMesh
    from simpeg import maps
    from simpeg.electromagnetics import natural_source
    from simpeg.utils import get_default_solver

    across = [(2.5, 14, -1.4), (2.5, 44), (2.5, 14, 1.4)]
    surface_m = np.diff(np.append(0, np.geomspace(0.01, 16, 28)))
    down = [(4.0, 12, -1.4), (4.0, 40), (2.0, 4), *surface_m[::-1]]
    mesh = TensorMesh([across, down], origin="CN")
    resistivity = np.full(mesh.n_cells, 0.196)
    for body in bodies:
        offset_m = abs(mesh.cell_centers - [body.x_m, -body.depth_m])
        resistivity[(offset_m < [body.width_m / 2, body.height_m / 2]).all(axis=1)] = body.resistivity_ohm_m
    x_m, frequency_hz = np.array(PAPER_RECEIVER_X_M), np.array(PAPER_FREQUENCY_HZ)
    receivers = [
        natural_source.receivers.Impedance(np.c_[x_m, 0 * x_m], orientation="xy", component=component)
        for component in ("apparent_resistivity", "phase")
    ]
    survey = natural_source.Survey([natural_source.sources.Planewave(receivers, hz) for hz in frequency_hz])
    simulation = natural_source.simulation.Simulation2DElectricField(
        mesh, survey=survey, rhoMap=maps.IdentityMap(mesh), solver=get_default_solver()
    )
    apparent, phase_deg = simulation.dpred(resistivity).reshape(-1, 2, len(x_m)).transpose(1, 2, 0)
    return Snapshot(x_m, frequency_hz, apparent, phase_deg + 180, 0 * x_m)


def paper_rows(table: Table) -> None:
    references = paper_snapshots()
    times_ms = [cpu_ms(partial(forward, paper_bodies(time_s))) for time_s, _ in references]
    errors = [differences(forward(paper_bodies(time_s)), known) for time_s, known in references]
    peer_time = peer_error = ratio = "SimPEG is not installed"
    if importlib.util.find_spec("simpeg"):
        import simpeg.electromagnetics.natural_source  # noqa: F401  Its import is not timed.

        start_s = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            peer = simpeg_forward(paper_bodies(0))
        peer_ms = 1e3 * (time.process_time() - start_s)
        peer_time, peer_error = f"{peer_ms:.0f} ms", worst([differences(peer, references[0][1])])
        ratio = f"{peer_ms / times_ms[0]:.0f}×"
    spread = f"{max(times_ms):.1f} ms (median {np.median(times_ms):.1f})"
    table.add_row("slowest of the paper's snapshots", "25 ms", spread, peer_time)
    table.add_row("times faster than SimPEG, t = 0", "500×", ratio)
    table.add_row("the paper's scene", LIMITS, worst(errors), peer_error)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    count = 1 if parser.parse_args().quick else 15
    table = Table("figure", "target", "measured", "SimPEG")
    paper_rows(table)
    table.add_row("analytic slab", "0.1%", worst([differences(slab(), slab_snapshot())]))
    table.add_row("COMMEMI 2D-1", "5%", f"{abs(commemi() / COMMEMI_OHM_M - 1).max():.1%}")
    for index, kind in enumerate(KINDS):
        random = np.random.default_rng([SEED, index])
        scenes = [random_scene(kind, random) for _ in range(count)]
        errors = [differences(forward(**scene), forward(**scene, refinement=1.7)) for scene in scenes]
        median_ms = np.median([cpu_ms(partial(forward, **scene), 1) for scene in scenes])
        table.add_row(f"{count} random: {kind}", LIMITS, f"{worst(errors)}; {median_ms:.0f} ms")
    for receivers, frequencies in ((110, 101), (1100, 101), (11, 1010), (11, 10100)):
        survey = {
            "receiver_x_m": np.linspace(-50, 50, receivers),
            "frequency_hz": np.logspace(0, 4, frequencies),
        }
        time_ms = cpu_ms(partial(forward, paper_bodies(0), **survey))
        table.add_row(f"{receivers} receivers × {frequencies} frequencies", "linear", f"{time_ms:.1f} ms")
    for bodies in (5, 20):
        row = [Body(12 * index, 20 + 7 * index, 5, 8, 10) for index in range(bodies)]
        table.add_row(f"{bodies} bodies", "", f"{cpu_ms(partial(forward, row), 1):.0f} ms")
    Console(width=120).print(table)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
