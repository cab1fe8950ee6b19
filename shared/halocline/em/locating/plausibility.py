"""Which bodies cannot be told from the seabed, or from a part of another body, and so are never raised."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating.bodies import DEPTH, PLACE, SPHERE_LENGTH_M, STRENGTH, X, Y
from halocline.em.locating.hypothesis import Hypothesis
from halocline.em.locating.layers import seabed_m
from halocline.em.locating.survey import Survey

RELIEF = ("slope", "ridges", "ground")
NEAR_SEABED, STEEPEST = 0.75, np.tan(np.radians(10))  # of its depth; and how it may rise from its mean
HUGE_M2 = 2 * np.pi * 10**2  # the strength of an insulator 20 m across
RESOLUTION = 0.45  # of their distance from the receivers: closer bodies are parts of one


def is_relief(
    survey: Survey, hypothesis: Hypothesis, place_m: Floats, strength_m2: float, vague: bool
) -> bool:
    """An uneven seabed may rise past the receivers, and what is huge or vague on it is a part of it."""
    if survey.floor_m or not any(hypothesis.levels[name] for name in RELIEF):
        return False
    plan_m, own_m = survey.receivers_m[:, :2], place_m[[X, Y]] * [1, survey.is_grid]
    past_m = np.linalg.norm(own_m - own_m.clip(plan_m.min(axis=0), plan_m.max(axis=0)))
    floor_m = seabed_m(survey, hypothesis.layers)
    run_m = min(float(np.linalg.norm(own_m - plan_m.mean(axis=0))), floor_m + past_m)
    near = place_m[DEPTH] > NEAR_SEABED * (floor_m - STEEPEST * run_m)
    return bool(near and (vague or past_m > 0 or abs(strength_m2) > HUGE_M2))


def is_plausible(survey: Survey, hypothesis: Hypothesis) -> bool:
    """Whether each new body can be told from the seabed, and from a part of another body."""
    for body, track in enumerate(hypothesis.tracks):
        numbers = hypothesis.body(body)
        strength_m2, misshapen = np.exp(numbers[STRENGTH]), hypothesis.levels["shape"] > 1
        if not track.name and is_relief(survey, hypothesis, numbers[PLACE], strength_m2, misshapen):
            return False
    for one, other in combinations(range(len(hypothesis.tracks)), 2):
        tracks = hypothesis.tracks[one], hypothesis.tracks[other]
        places_m = np.array([hypothesis.body(one)[PLACE], hypothesis.body(other)[PLACE]])
        axes = 2 + (survey.is_grid and all(track.shape != "long" for track in tracks))
        distance_m = min(survey.distance_m(depth_m) for depth_m in places_m[:, DEPTH])
        apart_m = np.linalg.norm(np.diff(places_m[:, :axes], axis=0))
        if apart_m < max(RESOLUTION * distance_m, SPHERE_LENGTH_M / 2) and not all(t.name for t in tracks):
            return False
    return True


def cancelling(survey: Survey, hypothesis: Hypothesis) -> Iterator[int]:
    """The new bodies that lie within the anomaly of a stronger one of the other sign."""
    bodies = [(track, hypothesis.body(body)) for body, track in enumerate(hypothesis.tracks)]
    axes = PLACE[: 2 + survey.is_grid]
    for body, (track, own) in enumerate(bodies):
        if not track.name and any(
            other.sign != track.sign
            and numbers[STRENGTH] > own[STRENGTH]
            and np.linalg.norm((numbers - own)[axes]) < survey.distance_m(numbers[DEPTH])
            for other, numbers in bodies
        ):
            yield body
