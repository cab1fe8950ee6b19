"""Where a search might put one more body, and the numbers from which its fit would start."""

from collections.abc import Iterator

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating import priors
from halocline.em.locating.bodies import (
    CLEARANCE_M,
    CONTRAST,
    DEPTH,
    FITTED,
    LENGTH,
    PLACE,
    SPEED,
    SPHERE_LENGTH_M,
    STRENGTH,
    BodyTrack,
    Shape,
    X,
    Y,
    usual_body,
)
from halocline.em.locating.covariance import DataCovariance
from halocline.em.locating.fitting import SceneFit
from halocline.em.locating.hypothesis import Hypothesis
from halocline.em.locating.layers import seabed_m
from halocline.em.locating.plausibility import RESOLUTION, is_relief
from halocline.em.locating.scan import SEEN, DipoleHit, DipoleScan

WORTH_FITTING = 15.0  # in χ²: a dipole that explains less will not become a body, whatever its shape
DEEPER = 1.3  # than a long body: where a sphere gives an anomaly as wide
RIVALLING = 0.7  # of the best dipole's χ²


class Proposals:
    def __init__(self, scan: DipoleScan) -> None:
        self._scan, self._survey = scan, scan.background.survey

    def hits(
        self, fit: SceneFit, covariance: DataCovariance, least: float, sea: Hypothesis
    ) -> Iterator[DipoleHit]:
        """The best resistors and conductors above and below the receivers, that are not `sea`'s relief."""
        candidates = self._scan.candidates(fit.observation.reading, covariance, fit.innovation)
        candidates = [
            each
            for each in candidates
            if not is_relief(self._survey, sea, each.place_m, each.strength_m2, each.chi_squared < SEEN)
        ]
        level_m = self._survey.levels[-1][0]
        kinds = {(each.place_m[DEPTH] > level_m, each.strength_m2 > 0): each for each in reversed(candidates)}
        for candidate in sorted(kinds.values(), key=lambda each: -each.chi_squared):
            if candidate.chi_squared > max(least, RIVALLING * candidates[0].chi_squared):
                yield candidate

    def with_body(
        self, hypothesis: Hypothesis, place_m: Floats, strength_m2: float, long: bool, name: str = ""
    ) -> Hypothesis:
        widest_m2 = 4 * self._survey.distance_m(place_m[DEPTH]) ** 2
        start = usual_body(self._survey, place_m, np.clip(abs(strength_m2), 1.0, max(widest_m2, 1.0)))
        buried = bool(place_m[DEPTH] > seabed_m(self._survey, hypothesis.layers))
        track = BodyTrack(1 if strength_m2 > 0 else -1, "long" if long else "sphere", buried, name)
        return hypothesis.with_body(self._survey, track, start)

    def split(self, hypothesis: Hypothesis, body: int) -> Hypothesis:
        track, numbers, halves = hypothesis.tracks[body], hypothesis.body(body), hypothesis.without_body(body)
        long = track.shape == "long" or not self._survey.is_grid
        for side, name in ((-1, track.name), (1, "")):
            place_m = numbers[PLACE] * [1, 0.8, 1]
            place_m[X] += side * RESOLUTION * self._survey.distance_m(numbers[DEPTH])
            halves = self.with_body(halves, place_m, track.sign * np.exp(numbers[STRENGTH]) / 3, long, name)
        return halves

    def shapes(self, hypothesis: Hypothesis, body: int) -> Iterator[tuple[Shape, Floats]]:
        """What else the body may be, after its own shape if it is a known one."""
        track, numbers = hypothesis.tracks[body], hypothesis.body(body)
        if track.name:
            yield track.shape, np.append(numbers[: SPEED[0]], np.zeros(len(SPEED)))
        for shape in (each for each in FITTED if each != track.shape):
            yield shape, self._recast(track, numbers, shape)
        # A rectangle that fits neither ends up with a middling contrast.
        if (hypothesis.levels["shape"] or hypothesis.levels["front"]) and numbers[CONTRAST] < 0.3:
            for contrast in (priors.WATER_CONTRAST, priors.METAL_CONTRAST)[: 1 + (track.sign < 0)]:
                start = self._recast(track, numbers, "long")
                start[CONTRAST] = contrast
                yield "long", start

    def _recast(self, track: BodyTrack, numbers: Floats, shape: Shape) -> Floats:
        """A usual body of that shape with much the same anomaly."""
        survey, distance_m = self._survey, max(self._survey.distance_m(numbers[DEPTH]), CLEARANCE_M)
        start = usual_body(survey, numbers[PLACE], np.exp(numbers[STRENGTH]))
        if not survey.is_grid and shape != "long":
            start[Y] = min(start[Y], (RESOLUTION * distance_m) ** 2 / priors.OFFSET_UNIT_M)
        if (track.shape, shape) == ("long", "sphere"):
            level_m = min((level_m for level_m, _ in survey.levels), key=lambda z: abs(z - start[DEPTH]))
            start[DEPTH] = max(level_m + DEEPER * (start[DEPTH] - level_m), start[DEPTH] / 2)
            start[STRENGTH] += 3 * np.log(DEEPER)
        # A short body must be stronger.
        reach_m = 2 * distance_m
        felt_m = {"long": reach_m, "sphere": SPHERE_LENGTH_M, "hull": min(np.exp(start[LENGTH]), reach_m)}
        start[STRENGTH] += np.log(felt_m[track.shape] / felt_m[shape])
        return start

    def is_at(self, hypothesis: Hypothesis, body: int, hit: DipoleHit) -> bool:
        place_m, axes = hypothesis.body(body)[PLACE], PLACE[: 2 + self._survey.is_grid]
        apart_m = np.linalg.norm((place_m - hit.place_m)[axes])
        return bool(apart_m < RESOLUTION * self._survey.distance_m(place_m[DEPTH]))

    def leads_to(self, found: Hypothesis, start: Hypothesis, hit: DipoleHit) -> bool:
        """Whether a fit from that start would only find the last body of `found` again."""
        calm = not any(level and not start.levels[name] for name, level in found.levels.items())
        alike = found.tracks[-1].sign * hit.strength_m2 > 0
        return calm and alike and self.is_at(found, len(found.tracks) - 1, hit)


def worth_fitting(fit: SceneFit, covariance: DataCovariance, share: float) -> float:
    """The χ² of a dipole that explains that share of the misfit."""
    excess = fit.innovation @ covariance.solve(fit.innovation) - fit.observation.reading.freedom
    return max(WORTH_FITTING, share * float(excess))
