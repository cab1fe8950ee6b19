"""The search for the likeliest scene: bodies are added, split, reshaped and removed while the odds rise."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import softmax

from halocline.arrays import Floats
from halocline.em.locating import priors
from halocline.em.locating.background import Background
from halocline.em.locating.bodies import (
    CONTRAST,
    DEPTH,
    FITTED,
    LENGTH,
    PLACE,
    SPEED,
    SPHERE_LENGTH_M,
    STRENGTH,
    UNWEIGHED,
    BodyTrack,
    Shape,
    X,
    Y,
    usual_body,
)
from halocline.em.locating.covariance import DataCovariance
from halocline.em.locating.evidence import ROUGHLY, TOLERATED, SceneEvidence, WeighedFit, excess_misfit
from halocline.em.locating.fitting import Observation, SceneFit, evaluate, refine
from halocline.em.locating.hypothesis import Hypothesis
from halocline.em.locating.layers import choose_layers, first_guess, layer_prior, seabed_alone, seabed_m
from halocline.em.locating.reading import WhitenedReading, parts
from halocline.em.locating.scan import SEEN, DipoleHit, DipoleScan

HIDING = ("front", "water", "gain", "phase", "shape")
RELIEF = ("slope", "ridges", "ground")
NEAR_SEABED, STEEPEST = 0.75, np.tan(np.radians(10))  # of its mean depth; and how it may go on rising
HUGE_M2 = 2 * np.pi * 10**2  # the strength of an insulator 20 m across
BESIDE_MISFIT = 40.0  # in log odds
BEYOND_DOUBT = 400.0  # in χ²: no background takes the place of such a body
WORTH_FITTING = 15.0  # in χ²: a dipole that explains less will not become a body, whatever its shape
RIVALLING = 0.7  # of the best dipole's χ²
WITHIN_REACH = 8.0  # in log odds: what another shape may still gain
RESOLUTION = 0.45  # of their distance from the receivers: closer bodies are parts of one
PROGRESS = 0.93  # of the excess misfit, or 0.8 in χ²: a scene is given up unless each body cuts it to this


class SceneSearch:
    def __init__(self, evidence: SceneEvidence, scan: DipoleScan, sign: int = 0) -> None:
        """With a `sign`, it adds only resistors (1) or conductors (-1)."""
        self.evidence, self.scan, self._sign = evidence, scan, sign
        self._survey = evidence.background.survey
        self._reshapings: set[tuple[int, int]] = set()

    def misfit(self, scene: WeighedFit) -> float:
        return excess_misfit(scene.fit, self.evidence.all_unknowns(scene.fit))

    def improved(self, scene: WeighedFit) -> WeighedFit | None:
        """The likeliest scene that is one step away, if it is likelier."""
        for step in (self._fewer, self._more, self._reshaped):
            rivals = [rival for rival in step(scene) if self._is_plausible(rival.hypothesis)]
            best = max(rivals, key=lambda rival: self.evidence.odds(rival, scene), default=scene)
            # What a misshapen body leaves unexplained, any second one would lessen.
            crowded = len(best.hypothesis.tracks) > max(len(scene.hypothesis.tracks), 1)
            margin = BESIDE_MISFIT if crowded and best.hypothesis.levels["shape"] > 1 else 1
            if self.evidence.odds(best, scene) > margin:
                return best
        return None

    def best(self, scene: WeighedFit) -> WeighedFit:
        for _ in range(2 * priors.MOST_BODIES):
            if (better := self.improved(scene)) is None:
                break
            scene, hopeless = better, self.is_hopeless(scene, better)
            if hopeless:
                break
        return scene

    def is_hopeless(self, before: WeighedFit, after: WeighedFit) -> bool:
        grown = len(after.hypothesis.tracks) > len(before.hypothesis.tracks)
        return grown and self.misfit(after) > max(TOLERATED, PROGRESS * self.misfit(before))

    def _fewer(self, scene: WeighedFit) -> Iterator[WeighedFit]:
        hypothesis = scene.hypothesis
        fit, known = scene.fit, self.evidence.covariance(scene.hypothesis)
        for body, anomaly in enumerate(fit.prediction.anomalies):
            others = known.plus(
                np.delete(fit.jacobian, hypothesis.slots(body), 1) @ hypothesis.without_body(body).root
            )
            signal = fit.observation.reading.of_nodes(parts(anomaly)[..., None])[:, 0]
            if signal @ others.solve(signal) < BEYOND_DOUBT:
                yield self.evidence.settled(hypothesis.without_body(body))
        for receiver in hypothesis.faulty:
            rest = tuple(each for each in hypothesis.faulty if each != receiver)
            yield self.evidence.settled(replace(hypothesis, faulty=rest))

    def _reshaped(self, scene: WeighedFit) -> Iterator[WeighedFit]:
        """Only where the bodies do not fit their shapes."""
        hypothesis = scene.hypothesis
        for body in range(len(hypothesis.tracks)) if hypothesis.levels["shape"] else ():
            track, numbers = hypothesis.tracks[body], hypothesis.body(body)
            if (trial := (len(hypothesis.tracks), round(numbers[X] / SPHERE_LENGTH_M))) in self._reshapings:
                continue
            self._reshapings.add(trial)
            if track.name or track.ambiguity_m2 == UNWEIGHED or body < len(hypothesis.tracks) - 1:
                yield self.best_shape(scene, body)
            if len(hypothesis.tracks) < priors.MOST_BODIES:
                halves = hypothesis.without_body(body)
                for side, name in ((-1, track.name), (1, "")):
                    place_m = numbers[PLACE] * [1, 0.8, 1]
                    place_m[X] += side * RESOLUTION * scene.fit.prediction.distances_m[body]
                    strength_m2 = track.sign * np.exp(numbers[STRENGTH]) / 3
                    halves = self._with_body(halves, place_m, strength_m2, name)
                yield self.evidence.settled(replace(halves, levels=halves.levels | dict.fromkeys(HIDING, 0)))

    def _more(self, scene: WeighedFit) -> Iterator[WeighedFit]:
        hypothesis, fit = scene.hypothesis, scene.fit
        covariance = self.evidence.all_unknowns(fit)
        yield from self._faulty(scene, covariance)
        if len(hypothesis.tracks) == priors.MOST_BODIES:
            return
        rivals = []
        for rival in self._with_each_candidate(scene, covariance):
            if self._is_plausible(rival.hypothesis):
                rivals.append(rival)
                if rival.log_odds > scene.log_odds + BEYOND_DOUBT / 2:
                    break
        larger, body = self._likeliest(rivals or [scene]), len(hypothesis.tracks)
        if rivals and self.evidence.odds(larger, scene) > -WITHIN_REACH:
            if self.misfit(larger) < TOLERATED:  # else more bodies are missing, and would bend its shape
                shaped = self.best_shape(larger, body)
                # What the layers say is capped, so the likelier of two shapes may do worse against none.
                if not self.evidence.odds(shaped, scene) <= 1 < self.evidence.odds(larger, scene):
                    larger = shaped
            if not self._is_one_receivers_fault(larger, body):
                yield larger

    def _with_each_candidate(self, scene: WeighedFit, covariance: DataCovariance) -> Iterator[WeighedFit]:
        hypothesis, fit = scene.hypothesis, scene.fit
        yield from self.with_one_more(scene, covariance)
        # A body that is not in the scene raises the background's levels, and then hides in them.
        for hiding, share in ((HIDING, 0.0), (HIDING + RELIEF, RIVALLING)):
            if any(hypothesis.levels[name] for name in (RELIEF if share else HIDING)):
                calm = replace(hypothesis, levels=hypothesis.levels | dict.fromkeys(hiding, 0))
                plain = WeighedFit(SceneFit(fit.observation, calm, fit.prediction), -np.inf)
                covariance = self.evidence.all_unknowns(plain.fit)
                yield from self.with_one_more(plain, covariance, _worth_fitting(fit, covariance, share))
        if not self.evidence.changes and self.misfit(scene) < TOLERATED:
            yield from self._for_layers_in_the_water(scene)

    def with_one_more(
        self, scene: WeighedFit, covariance: DataCovariance, least: float = WORTH_FITTING
    ) -> Iterator[WeighedFit]:
        for hit in self._hits(scene.fit, covariance, least):
            yield self.evidence.settled(self._with_body(scene.hypothesis, hit.place_m, hit.strength_m2))

    def _hits(self, fit: SceneFit, covariance: DataCovariance, least: float) -> Iterator[DipoleHit]:
        """The best dipoles: resistors and conductors, above and below the receivers."""
        candidates = self.scan.candidates(fit.observation.reading, covariance, fit.innovation)
        candidates = [
            each
            for each in candidates
            if self._sign * each.strength_m2 >= 0
            and not self._is_relief(fit.hypothesis, each.place_m, each.strength_m2, each.chi_squared < SEEN)
        ]
        level_m = self._survey.levels[-1][0]
        kinds = {(each.place_m[DEPTH] > level_m, each.strength_m2 > 0): each for each in reversed(candidates)}
        for candidate in sorted(kinds.values(), key=lambda each: -each.chi_squared):
            if candidate.chi_squared > max(least, RIVALLING * candidates[0].chi_squared):
                yield candidate

    def _for_layers_in_the_water(self, scene: WeighedFit) -> Iterator[WeighedFit]:
        """A deep body shows mainly as such layers, so it is scanned for in what the receivers share too."""
        hypothesis, evidence = scene.hypothesis, self.evidence
        layers = evidence.layering(scene).hypothesis.layers
        if len(simple := seabed_alone(self._survey, layers)) == len(layers):
            return
        calm = replace(hypothesis, levels=hypothesis.levels | dict.fromkeys(HIDING, 0))
        free = calm.with_layers(simple, *layer_prior(self._survey, simple)[:2])
        fit = evaluate(evidence.observation, free, scene.fit.prediction.derivatives)
        lateral = DataCovariance.white(len(fit.residual)).plus(evidence.columns(calm))
        covariance = lateral.plus(fit.freedoms)
        for hit in self._hits(fit, covariance, _worth_fitting(fit, covariance, RIVALLING)):
            larger = evaluate(fit.observation, self._with_body(free, *hit[1:]), fit.prediction.derivatives)
            placed = refine(larger, lateral, ROUGHLY)
            held = with_held_layers(placed.hypothesis, placed.hypothesis.layers, evidence.background)
            # Fitted again with any layering allowed, it would lose its place.
            yield evidence.weighed(SceneFit(fit.observation, held, placed.prediction))

    def _likeliest(self, rivals: list[WeighedFit]) -> WeighedFit:
        return rivals[int(self._chances(rivals).argmax())]

    def _chances(self, rivals: list[WeighedFit]) -> Floats:
        first = max(rivals, key=lambda rival: rival.log_odds)
        return np.asarray(softmax([self.evidence.odds(rival, first) for rival in rivals]))

    def _is_one_receivers_fault(self, scene: WeighedFit, body: int) -> bool:
        """A body that fits no shape must be sensed by more than its nearest receiver."""
        if scene.hypothesis.levels["shape"] < 2:
            return False
        nearest = int(np.abs(scene.fit.prediction.anomalies[body]).sum(axis=1).argmax())
        deaf = replace(scene.hypothesis, faulty=tuple({*scene.hypothesis.faulty, nearest}))
        return self.evidence.settled(deaf).log_odds < self.evidence.settled(deaf.without_body(body)).log_odds

    def _faulty(self, scene: WeighedFit, covariance: DataCovariance) -> Iterator[WeighedFit]:
        """With the receiver left out that the others explain least."""
        hypothesis, receivers = scene.hypothesis, len(self._survey.places_m)
        calm = replace(hypothesis, levels=hypothesis.levels | dict.fromkeys(HIDING, 0))
        if calm.levels != hypothesis.levels:
            covariance = self.evidence.all_unknowns(
                SceneFit(scene.fit.observation, calm, scene.fit.prediction)
            )
        misfits = np.square(covariance.solve(scene.fit.innovation)).reshape(receivers, -1).sum(axis=1)
        if misfits.max() > 2 * np.median(misfits) and len(hypothesis.faulty) + 1 <= receivers / 4:
            deaf = replace(calm, faulty=tuple({*hypothesis.faulty, int(misfits.argmax())}))
            rough = self.evidence.weighed(SceneFit(scene.fit.observation, deaf, scene.fit.prediction))
            if rough.log_odds > scene.log_odds - WITHIN_REACH:
                yield self.evidence.settled(rough.hypothesis)

    def best_shape(self, scene: WeighedFit, body: int) -> WeighedFit:
        """The body in its likeliest shape, with what the others leave in doubt about its place."""
        hypothesis, track, rivals = scene.hypothesis, scene.hypothesis.tracks[body], [(scene, body)]
        usual = priors.CONTRAST.mean
        options: list[tuple[Shape, float]] = [(each, usual) for each in FITTED if each != track.shape]
        if track.name:  # its own shape must not gain from what is known of it
            options, rivals = [(track.shape, hypothesis.body(body)[CONTRAST]), *options], []
        # A rectangle that fits neither ends up with a middling contrast.
        if (hypothesis.levels["shape"] or hypothesis.levels["front"]) and hypothesis.body(body)[
            CONTRAST
        ] < 0.3:
            extremes = (priors.WATER_CONTRAST, priors.METAL_CONTRAST)[: 1 + (track.sign < 0)]
            options += [("long", each) for each in extremes]
        for shape, contrast in options:
            if (shape, track.shape) == ("sphere", "long") and rivals[-1][0].log_odds < rivals[0][
                0
            ].log_odds - WITHIN_REACH:
                continue  # a short hull would have done as well
            start = usual_body(self._survey, hypothesis.body(body), np.exp(hypothesis.body(body)[STRENGTH]))
            start[CONTRAST] = contrast
            if track.name and not rivals:
                start[: SPEED[0]] = hypothesis.body(body)[: SPEED[0]]
            # A short body must be stronger to give the same anomaly.
            reach_m = 2 * scene.fit.prediction.distances_m[body]
            felt_m = {"long": reach_m, "sphere": SPHERE_LENGTH_M, "hull": min(np.exp(start[LENGTH]), reach_m)}
            start[STRENGTH] += np.log(felt_m[track.shape] / felt_m[shape])
            other = hypothesis.without_body(body).with_body(self._survey, replace(track, shape=shape), start)
            other = replace(other, levels=other.levels | {"shape": min(other.levels["shape"], 1)})
            rivals.append((self.evidence.settled(other), len(other.tracks) - 1))
        places_m, variances = [], []
        for rival, index in rivals:
            slots = rival.hypothesis.slots(index)[PLACE]
            places_m.append(rival.hypothesis.numbers[slots])
            variances.append(
                rival.fit.posterior(self.evidence.covariance(rival.hypothesis)).diagonal()[slots]
            )
        chances = self._chances([rival for rival, _ in rivals])
        best, index = rivals[likeliest := int(chances.argmax())]
        added = (
            chances @ (np.square(np.array(places_m) - places_m[likeliest]) + variances) - variances[likeliest]
        )
        if track.name and likeliest == 0:
            best, index = scene, body
        track = replace(best.hypothesis.tracks[index], ambiguity_m2=tuple(added.clip(0).tolist()))
        chosen = best.hypothesis.with_track(index, track)
        return WeighedFit(SceneFit(best.fit.observation, chosen, best.fit.prediction), best.log_odds)

    def _with_body(
        self, hypothesis: Hypothesis, place_m: Floats, strength_m2: float, name: str = ""
    ) -> Hypothesis:
        widest_m2 = 4 * self._survey.distance_m(place_m[DEPTH]) ** 2
        start = usual_body(self._survey, place_m, np.clip(abs(strength_m2), 1.0, max(widest_m2, 1.0)))
        buried = bool(place_m[DEPTH] > seabed_m(self._survey, hypothesis.layers))
        track = BodyTrack(
            1 if strength_m2 > 0 else -1, "sphere" if self._survey.is_grid else "long", buried, name
        )
        return hypothesis.with_body(self._survey, track, start)

    def _is_relief(self, hypothesis: Hypothesis, place_m: Floats, strength_m2: float, vague: bool) -> bool:
        """An uneven seabed may rise past the receivers, and what is huge or vague on it is a part of it."""
        if self._survey.floor_m or not any(hypothesis.levels[name] for name in RELIEF):
            return False
        plan_m, own_m = self._survey.receivers_m[:, :2], place_m[[X, Y]] * [1, self._survey.is_grid]
        past_m = np.linalg.norm(own_m - own_m.clip(plan_m.min(axis=0), plan_m.max(axis=0)))
        floor_m = seabed_m(self._survey, hypothesis.layers)
        near = place_m[DEPTH] > NEAR_SEABED * floor_m - STEEPEST * past_m
        return bool(near and (vague or past_m > 0 or abs(strength_m2) > HUGE_M2))

    def _is_plausible(self, hypothesis: Hypothesis) -> bool:
        """Whether each new body can be told from the seabed, and from a part of another body."""
        for body, track in enumerate(hypothesis.tracks):
            numbers = hypothesis.body(body)
            strength_m2, misshapen = np.exp(numbers[STRENGTH]), hypothesis.levels["shape"] > 1
            if not track.name and self._is_relief(hypothesis, numbers[PLACE], strength_m2, misshapen):
                return False
        for one, other in combinations(range(len(hypothesis.tracks)), 2):
            tracks = hypothesis.tracks[one], hypothesis.tracks[other]
            places_m = np.array([hypothesis.body(one)[PLACE], hypothesis.body(other)[PLACE]])
            axes = 2 + (self._survey.is_grid and all(track.shape != "long" for track in tracks))
            distance_m = min(self._survey.distance_m(depth_m) for depth_m in places_m[:, DEPTH])
            apart_m = np.linalg.norm(np.diff(places_m[:, :axes], axis=0))
            if apart_m < max(RESOLUTION * distance_m, SPHERE_LENGTH_M / 2) and not all(
                t.name for t in tracks
            ):
                return False
        return True


def _worth_fitting(fit: SceneFit, covariance: DataCovariance, share: float) -> float:
    """The χ² of a dipole that explains that share of the misfit."""
    excess = fit.innovation @ covariance.solve(fit.innovation) - fit.observation.reading.freedom
    return max(WORTH_FITTING, share * float(excess))


def blank_evidence(reading: WhitenedReading, background: Background) -> SceneEvidence:
    """With nothing known of the background but its chart."""
    data = reading.data - reading.of_nodes(background.charted[0][..., None])[:, 0]
    base = DataCovariance.white(len(data)).plus(reading.of_nodes(background.any_layering))
    return SceneEvidence(Observation(reading, data), background, base)


def with_held_layers(hypothesis: Hypothesis, layers: Floats, background: Background) -> Hypothesis:
    """Only bodies can tell the sea's resistivity to receivers on the seabed, so that stays free."""
    mean, deviation = layers.copy(), np.full(len(layers), priors.FIXED)
    if background.survey.floor_m:
        mean[2], deviation[2] = layer_prior(background.survey, layers)[:2, 2]
    return hypothesis.with_layers(layers, mean, deviation)


def rough_layers(reading: WhitenedReading, known: Hypothesis) -> tuple[Floats, Background]:
    """The mean of a body's anomaly looks like thin layers, so at first there is only a seabed."""
    survey, white = reading.survey, DataCovariance.white(len(reading.data))
    layers = first_guess(survey, reading.values)
    background = Background(survey, layers, reading.node_noise)
    fit = evaluate(Observation(reading, reading.data), with_held_layers(known, layers, background))
    rough = reading.of_nodes(background.chosen({"gain": 0, "stratification": 2})[0])
    return choose_layers(reading, white.plus(rough), fit.residual, layers, 1)[1], background


def search_afresh(
    reading: WhitenedReading, known: Hypothesis, sign: int = 0
) -> tuple[SceneSearch, WeighedFit]:
    """Layers, background and bodies from this reading alone, and from what `known` holds of its bodies."""
    survey, (layers, background) = reading.survey, rough_layers(reading, known)
    levels = dict.fromkeys(priors.VARIATIONS, 0) | {"slope": 3, "ridges": 1, "water": 1}
    hypothesis, search, settled = replace(known, levels=levels), None, None
    for _ in range(2 * priors.MOST_BODIES):
        if search is None or not background.is_about(layers):
            background = Background(survey, layers, reading.node_noise)
            search = SceneSearch(blank_evidence(reading, background), DipoleScan(background), sign)
        scene = search.evidence.settled(with_held_layers(hypothesis, layers, background))
        # Layers that hardly change what the bodies' scene is worth will not tip the odds of its rivals.
        if settled and hypothesis.tracks and abs(scene.log_odds - settled.log_odds) < WITHIN_REACH:
            break
        better = search.improved(scene)
        if better and search.is_hopeless(scene, better):
            return search, better
        scene = better or scene
        hypothesis, layers = scene.hypothesis, search.evidence.layering(scene).hypothesis.layers
        # Other layers may tip the odds, so they get one more round.
        if not better and (settled or background.is_about(layers)):
            break
        settled = None if better else scene
    assert search is not None
    return search, scene
