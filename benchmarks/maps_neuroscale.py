"""NeuroScale's rows of `python -m benchmarks.maps`."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.manifold import smacof
from sklearn.metrics import euclidean_distances, roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.maps_scenes import filtered_block, filtered_seconds, intermittent_seconds, sonar_scene
from benchmarks.maps_timing import SEED, Row, cpu_s, duration, peer
from halocline.arrays import Floats
from halocline.maps import NeuroScale, movement, stress
from halocline.stages import Context
from halocline.wire.maps import NeuroScaleMap
from halocline_services.settings import SensorSettings
from halocline_services.stages.neuroscale import NeuroScaleStage

DRIFT_BEAMS_PER_S = 0.25


def rows(quick: bool) -> Iterator[Row]:
    steady = filtered_seconds(sonar_scene(), SEED, 20 if quick else 120)
    yield from speed_rows(steady, quick)
    yield from held_out_rows(steady)
    yield from steady_rows(steady)
    for louder_db in (0, 12):
        scene = sonar_scene(DRIFT_BEAMS_PER_S, louder_db)
        yield from drift_rows(filtered_seconds(scene, SEED + 1, 20 if quick else 60), 15 + louder_db)
    yield from novelty_rows(seeds=1 if quick else 5)


def speed_rows(seconds: Floats, quick: bool) -> Iterator[Row]:
    first, unseen = seconds[0].astype(float), np.concatenate(seconds[1:17]).astype(float)
    model = NeuroScale(random_state=SEED)
    fit_s = cpu_s(model.fit, first, repeats=5)
    rate = len(unseen) / cpu_s(model.transform, unseen, repeats=5)
    fit_peers, transform_peers = [], []

    def describe(name: str, fit: Callable[[Floats], Floats]) -> str:
        found = []
        peer_s = cpu_s(lambda: found.append(fit(first)))
        return f"{name} {duration(peer_s)} ({peer_s / fit_s:.0f}×), stress {stress(first, found[0]):.3f}"

    if not quick:
        scaling = partial(smacof, n_components=3, n_init=1, random_state=SEED)
        fit_peers.append(describe("SMACOF", lambda points: scaling(euclidean_distances(points))[0]))
    if not quick and (umap := peer("umap")):
        other = umap.UMAP(n_components=3, n_jobs=1)
        other.fit(unseen[:4096]).transform(first)  # compiles it
        fit_peers.append(describe("UMAP", other.fit_transform))
        transform_peers.append(f"UMAP {4096 / cpu_s(other.transform, unseen[:4096], repeats=2):,.0f}")
    measured = f"{duration(fit_s)}, stress {stress(first, model.transform(first)):.3f}"
    yield "fit 4096 × 64", "100× SMACOF", measured, "\n".join(fit_peers)
    yield "transform, points a second", "2,000,000", f"{round(rate, -4):,.0f}", "\n".join(transform_peers)


def held_out_rows(seconds: Floats) -> Iterator[Row]:
    digits, later = load_digits().data, np.concatenate(seconds[10:14])[::5]
    cases = {
        "digits, 5 splits": (
            "0.85",
            [train_test_split(digits, random_state=SEED + each) for each in range(5)],
        ),
        "sonar, from 8 s": ("1.05", [(np.concatenate(seconds[:8]), later)]),
        "sonar, from 1 s": ("", [(second, later) for second in seconds[:5]]),
    }
    for name, (target, splits) in cases.items():
        ours, linear = (
            np.array([stress(unseen, model.fit(seen).transform(unseen)) for seen, unseen in splits])
            for model in (NeuroScale(random_state=SEED), PCA(3))
        )
        measured = (
            f"{ours.mean():.3f}: {np.mean(ours / linear):.2f} of PCA's (worst {max(ours / linear):.2f})"
        )
        yield (
            f"held-out stress, {name}",
            target and f"{target} of PCA's",
            measured,
            f"PCA {linear.mean():.3f}",
        )


def steady_rows(seconds: Floats) -> Iterator[Row]:
    model, probe = NeuroScale(random_state=SEED).fit(seconds[0]), seconds[-1]
    images, times = [model.transform(probe)], []
    for second in seconds[1:-1]:
        times.append(cpu_s(model.transform, second) + cpu_s(model.partial_fit, second))
        images.append(model.transform(probe))
    moves = [movement(*pair) for pair in pairwise(images)]
    flips = sum(np.linalg.det(old.T @ new) < 0 for old, new in pairwise(images))
    yield "steady: a second of feed", "12 ms", f"{duration(np.mean(times))}; {service_cost(seconds)}", ""
    measured = f"mean {np.mean(moves):.3f}, worst {max(moves):.3f}, {flips} flips"
    yield f"steady: movement in {len(moves)} updates", "0.05 of the radius, no flip", measured, ""


def drift_rows(seconds: Floats, snr_db: float) -> Iterator[Row]:
    """The cold fits have the last second, or the last four. All maps are judged on the next."""
    model, times, stresses = NeuroScale(random_state=SEED).fit(seconds[0]), [], []
    for index in range(1, len(seconds) - 1):
        times.append(cpu_s(model.transform, seconds[index]) + cpu_s(model.partial_fit, seconds[index]))
        if index % 2 and index >= 3:
            unseen = seconds[index + 1][::5]
            recent = (seconds[index], np.concatenate(seconds[index - 3 : index + 1]))
            maps = [model, *(NeuroScale(random_state=SEED).fit(points) for points in recent)]
            stresses.append([stress(unseen, each.transform(unseen)) for each in maps])
    ours, *cold = np.mean(stresses, axis=0)
    name = f"{DRIFT_BEAMS_PER_S} beam/s, {snr_db} dB lines"
    yield f"{name}: a second of feed", "12 ms", f"{duration(np.mean(times))}; {service_cost(seconds)}", ""
    measured = f"{ours / cold[0]:.2f} of a fit to 1 s, {ours / cold[1]:.2f} of one to 4 s"
    yield f"{name}: stress", "1.10 of a cold fit", measured, ""


def novelty_rows(seeds: int) -> Iterator[Row]:
    """The paper's claim is that target samples lie further out in the KL map than in the Euclidean."""
    cases = {
        "three intermittent targets": (0, 0),
        "one beside two steady ones": (2, 0),
        "three, 12 dB louder": (0, 12),
    }
    for name, (steady_targets, louder_db) in cases.items():
        areas, flagged = [], []
        for seed in range(seeds):
            seconds, sounding = intermittent_seconds(SEED + 10 * seed, 60, steady_targets, louder_db)
            euclidean, kl = (serve(seconds, each)[0] for each in ("euclidean", "kl"))
            truth = sounding[-len(kl) :].ravel()
            novelty = np.concatenate([picture.novelty for picture in euclidean])
            scores = [novelty, distance_from_middle(euclidean), distance_from_middle(kl)]
            areas.append([roc_auc_score(truth, each) for each in scores])
            flags = novelty > euclidean[0].novelty_threshold
            flagged.append([flags[truth].mean(), flags[~truth].mean()])
        (ours, euclidean_area, kl_area), (hits, false) = np.mean(areas, axis=0), np.mean(flagged, axis=0)
        yield (
            f"novelty AUC, {name}",
            "" if steady_targets else "0.94",
            f"{ours:.3f} (worst {np.min(areas, axis=0)[0]:.3f}); flags {hits:.0%} on, {false:.1%} off",
            f"distance in the map: Euclidean {euclidean_area:.3f}, KL {kl_area:.3f}",
        )


def distance_from_middle(pictures: list[NeuroScaleMap]) -> Floats:
    distances = [np.linalg.norm(each.points - each.points.mean(axis=0), axis=1) for each in pictures]
    return np.concatenate(distances)


def serve(seconds: Floats, dissimilarity: str) -> tuple[list[NeuroScaleMap], float]:
    """The service's pictures, and its mean CPU time a second, the first fit included."""
    stage = NeuroScaleStage(Context("array", SensorSettings(neuroscale=dissimilarity), "run"))
    outputs: list[object] = []
    blocks = (filtered_block(index, second) for index, second in enumerate(seconds))
    total_s = sum(cpu_s(outputs.extend, stage.handle(block)) for block in blocks)
    return [each for each in outputs if isinstance(each, NeuroScaleMap)], total_s / len(seconds)


def service_cost(seconds: Floats) -> str:
    return f"service {duration(serve(seconds, 'euclidean')[1])}, with KL {duration(serve(seconds, 'kl')[1])}"
