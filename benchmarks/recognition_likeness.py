"""Whether a real vessel is known again, whether a stranger takes its name, and where clips lie on the map."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import soxr
from sklearn.decomposition import PCA

from benchmarks.recognition_clips import RATE_HZ, LabelledClip, clips, mixed
from benchmarks.recognition_fit import fit
from halocline.arrays import Floats
from halocline.sonar.signatures import Catalogue, Signature
from halocline.sonar.signatures.comparison import character
from halocline.sonar.signatures.names import NamedSound, likest_name
from halocline.sonar.signatures.signature import PART, whole
from halocline.sonar.signatures.sound_map import SoundMap
from halocline.sonar.signatures.stretch import STRETCH_S, Stretch

MOST_SHIFT = 0.005
BEFORE = STRETCH_S * RATE_HZ
ROUNDS = 6
NEIGHBOURS = 5


def vessels() -> list[LabelledClip]:
    return [clip for clip in clips() if clip.label == "vessel"]


@cache
def halves(snr_db: float, seed: int, *, one_site: bool = False) -> list[list[tuple[Stretch, Stretch]]]:
    """Of each vessel, each in real rain or wind of its own, and with the seconds of that before it came."""
    rng, pairs = np.random.default_rng(seed), []
    for clip in vessels():
        first, second = np.array_split(clip.samples, 2)
        second = soxr.resample(second, RATE_HZ * (1 + rng.uniform(-MOST_SHIFT, MOST_SHIFT)), RATE_HZ)
        # Noise that was looped would turn its chance peaks into lines.
        needed = max(len(first), len(second)) + BEFORE
        noises = [one.samples for one in clips() if one.label == "weather" and len(one.samples) > needed]
        chosen = rng.choice(len(noises), 2, replace=False)
        seas = [max(noises, key=len)] * 2 if one_site else [noises[at] for at in chosen]
        pairs.append(
            [_in_noise(half, sea, snr_db, rng) for half, sea in zip((first, second), seas, strict=True)]
        )
    return pairs


def _in_noise(sound: Floats, sea: Floats, snr_db: float, rng: np.random.Generator) -> tuple[Stretch, Stretch]:
    sea = sea[rng.integers(len(sea) - len(sound) - BEFORE + 1) :][: BEFORE + len(sound)]
    together = mixed(sound, sea[BEFORE:], snr_db)
    gain = (together - sound).std() / sea[BEFORE:].std()
    return whole(together, RATE_HZ), whole(gain * sea[:BEFORE], RATE_HZ)


def signatures(snr_db: float, seed: int, *, one_site: bool = False) -> list[list[Signature]]:
    return [
        [Signature.from_stretch(sound, background=before) for sound, before in pair]
        for pair in halves(snr_db, seed, one_site=one_site)
    ]


def found_again(snr_db: float, seeds: range) -> Iterator[tuple[str, bool]]:
    for seed in seeds:
        pairs = list(zip(vessels(), signatures(snr_db, seed), strict=True))
        for clip, (_, second) in pairs:
            catalogue = Catalogue(model=fit(clip.site))
            for other, (first, _) in pairs:
                if other is clip or other.source != clip.source:
                    catalogue.put(other.name, first)
            yield clip.name, catalogue.search(second, 1)[0].id == clip.name


def names_taken(snr_db: float, seeds: range, *, own: bool) -> Iterator[tuple[str, bool]]:
    """Sure matches with one name at a time, which is the easiest for a stranger."""
    for seed in seeds:
        pairs = list(zip(vessels(), signatures(snr_db, seed, one_site=True), strict=True))
        for named, (first, _) in pairs:
            example = NamedSound(named.name, "named", None, False, first, (), True)
            for clip, (_, second) in pairs:
                if clip is named if own else clip.source != named.source:
                    match = likest_name(second, [example])
                    yield f"{clip.name} as {named.name}", bool(match and match.sureness == "sure")


def neighbours_right(*, umap: bool) -> dict[str, list[bool]]:
    """For each kind of map, whether each clip's neighbours from other sites give its class."""
    shown = [clip for clip in clips() if clip.label != "hum"]
    rows = np.array([Signature.of(clip.samples, clip.rate_hz).row for clip in shown])
    labels, sites = np.array([clip.label for clip in shown]), np.array([clip.site for clip in shown])
    # The peers learn no labels, so they may see every clip. Each gets the better of two sets of inputs.
    traits, bands = rows[:, PART["traits"]], rows[:, PART["bands_db"]]
    with_spectrum = np.hstack([traits, np.nan_to_num(bands - np.nanmean(bands, axis=1, keepdims=True))])
    peers = {"PCA": PCA(2)}
    if umap:
        from umap import UMAP

        peers["UMAP"] = UMAP(random_state=0, n_jobs=1)
    flat = {
        (name, at): peer.fit_transform((inputs - inputs.mean(axis=0)) / inputs.std(axis=0))
        for name, peer in peers.items()
        for at, inputs in enumerate((traits, with_spectrum))
    }
    right: dict[tuple[str, int], list[bool]] = {}
    for site in dict.fromkeys(sites):
        model, known = fit(site), sites != site
        sound_map = SoundMap(model)
        for row in np.random.default_rng(0).permutation(rows[known]):
            sound_map.learn(Signature(row))
        coordinates = character(rows, model)
        helped = PCA(2).fit(coordinates[known]).transform(coordinates)
        maps = {("ours", 0): sound_map.place(rows), **flat, ("PCA with our classifier", 0): helped}
        for key, places in maps.items():
            votes = [_vote(place, places[known], labels[known]) for place in places[~known]]
            right.setdefault(key, []).extend(votes == labels[~known])
    return {name: one for (name, _), one in sorted(right.items(), key=lambda pair: sum(pair[1]))}


def _vote(place: Floats, places: Floats, labels: np.ndarray) -> str:
    """A tie goes to the nearest."""
    nearest = labels[np.linalg.norm(places - place, axis=1).argsort()[:NEIGHBOURS]].tolist()
    return max(nearest, key=nearest.count)
