"""The search for the likeliest scene: bodies are added, split, reshaped and removed while the odds rise."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from halocline.arrays import Floats
from halocline.em.locating import priors
from halocline.em.locating.background import Background
from halocline.em.locating.bodies import (
    CONTRAST,
    PLACE,
    SPHERE_LENGTH_M,
    UNWEIGHED,
    X,
    is_water,
)
from halocline.em.locating.covariance import DataCovariance
from halocline.em.locating.evidence import (
    ROUGHLY,
    TOLERATED,
    SceneEvidence,
    WeighedFit,
    excess_misfit,
    is_flat,
    is_steep,
    log_prior,
)
from halocline.em.locating.fitting import SceneFit, evaluate, refine
from halocline.em.locating.hypothesis import Hypothesis
from halocline.em.locating.layers import layer_prior, seabed_alone
from halocline.em.locating.plausibility import RELIEF, cancelling, is_plausible, is_relief
from halocline.em.locating.proposals import RIVALLING, WORTH_FITTING, Proposals, worth_fitting
from halocline.em.locating.reading import parts
from halocline.em.locating.scan import DipoleScan

HIDING = ("front", "water", "gain", "phase", "shape")
DECISIVE = 2 * priors.MOST_FROM_LAYERS
BESIDE_MISFIT = 40.0  # in log odds
BEYOND_DOUBT = 400.0  # in χ²: no background takes the place of such a body
PURSUED = 0.2  # of the misfit: the strongest of several missing bodies explains this much
PURSUED_CONTRAST = 0.2  # its deviation meanwhile, or one wide, faint body would stand in for several
WITHIN_REACH = 8.0  # in log odds: what another shape may still gain
PROGRESS = 0.93  # of the excess misfit, or 0.8 in χ²: a scene is given up unless each body cuts it to this


class SceneSearch:
    def __init__(
        self, evidence: SceneEvidence, scan: DipoleScan, earlier: "SceneSearch | None" = None
    ) -> None:
        """It goes on from `earlier`, which searched the same reading about other layers."""
        self.evidence, self._proposals = evidence, Proposals(scan)
        self._pursued: bool = earlier._pursued if earlier else evidence.changes
        self._needed: float = earlier._needed if earlier else 1.0
        """The log odds by which a scene with more bodies must win."""
        self._refitted: set[int] = earlier._refitted if earlier else set()
        self._first_layers: Floats | None = earlier._first_layers if earlier else None
        self._survey = evidence.background.survey
        self._reshapings: set[tuple[int, int]] = set()

    def misfit(self, scene: WeighedFit) -> float:
        return excess_misfit(scene.fit, self.evidence.all_unknowns(scene.fit))

    def improved(self, scene: WeighedFit) -> WeighedFit | None:
        """The likeliest scene that is one step away, if it is likelier."""
        if self._first_layers is None:
            self._first_layers = scene.hypothesis.layers
        adding = (
            (self._in_a_plain_sea, self._more)
            if scene.hypothesis.tracks
            else (self._more, self._in_a_plain_sea)
        )
        for step in (self._fewer, *adding, self._reshaped):
            rivals = [rival for rival in step(scene) if is_plausible(self._survey, rival.hypothesis)]
            best = max(rivals, key=lambda rival: self.evidence.odds(rival, scene), default=scene)
            if self.evidence.odds(best, scene) > self._margin(best.hypothesis, scene.hypothesis):
                if len(best.hypothesis.tracks) < len(scene.hypothesis.tracks):
                    self._needed = DECISIVE  # Other layers change the odds, so it could come and go for ever.
                return best
        return None

    def _margin(self, rival: Hypothesis, scene: Hypothesis) -> float:
        """The log odds by which it must win."""
        if len(rival.tracks) <= len(scene.tracks):
            return 1.0
        if len(rival.tracks) > 1 and rival.levels["shape"] > 1:
            return BESIDE_MISFIT  # What a misshapen body leaves unexplained, any second one would lessen.
        place_m = rival.body(len(rival.tracks) - 1)[PLACE]
        return DECISIVE if is_relief(self._survey, scene, place_m, 0.0, vague=True) else self._needed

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
            # Departures that are large enough can cancel a body that has gone.
            if hypothesis.levels["shape"] > 1 or signal @ others.solve(signal) < BEYOND_DOUBT:
                yield self.evidence.settled(hypothesis.without_body(body), scene.log_odds - BESIDE_MISFIT)
        # Its departures may have let a fit stop short.
        if hypothesis.levels["shape"] > 1 and (count := len(hypothesis.tracks)) not in self._refitted:
            self._refitted.add(count)
            yield self.evidence.settled(calmed(hypothesis, ("shape",)))
        for receiver in hypothesis.faulty:
            rest = tuple(each for each in hypothesis.faulty if each != receiver)
            yield self.evidence.settled(replace(hypothesis, faulty=rest))

    def _reshaped(self, scene: WeighedFit) -> Iterator[WeighedFit]:
        """Only where the bodies do not fit their shapes."""
        hypothesis = scene.hypothesis
        for body in range(len(hypothesis.tracks)) if _is_misshapen(hypothesis) else ():
            track, numbers = hypothesis.tracks[body], hypothesis.body(body)
            if (trial := (len(hypothesis.tracks), round(numbers[X] / SPHERE_LENGTH_M))) in self._reshapings:
                continue
            self._reshapings.add(trial)
            if track.name or track.ambiguity_m2 == UNWEIGHED or body < len(hypothesis.tracks) - 1:
                yield self.best_shape(scene, body)
            if len(hypothesis.tracks) < priors.MOST_BODIES:
                halves = self._proposals.split(hypothesis, body)
                yield self.evidence.settled(calmed(halves, HIDING), scene.log_odds - BESIDE_MISFIT)

    def _more(self, scene: WeighedFit) -> Iterator[WeighedFit]:
        hypothesis, fit = scene.hypothesis, scene.fit
        covariance = self.evidence.all_unknowns(fit)
        yield from self._faulty(scene, covariance)
        if len(hypothesis.tracks) == priors.MOST_BODIES:
            return
        rivals = []
        for rival in self._with_each_candidate(scene, covariance):
            if is_plausible(self._survey, rival.hypothesis):
                rivals.append(rival)
                if rival.log_odds > scene.log_odds + BEYOND_DOUBT / 2:
                    break
        larger, body = self._likeliest(rivals or [scene]), len(hypothesis.tracks)
        if rivals and self.evidence.odds(larger, scene) > self._needed - WITHIN_REACH:
            # Under a line a misfit means that more bodies are missing, and they would bend its shape.
            if self._survey.is_grid or self.misfit(larger) < TOLERATED:
                shaped = self.best_shape(larger, body)
                # What the layers say is capped, so the likelier of two shapes may do worse against none.
                if not self.evidence.odds(shaped, scene) <= 1 < self.evidence.odds(larger, scene):
                    larger = shaped
            if not self._is_one_receivers_fault(larger, body):
                yield larger

    def _with_each_candidate(self, scene: WeighedFit, covariance: DataCovariance) -> Iterator[WeighedFit]:
        hypothesis, fit = scene.hypothesis, scene.fit
        floor = scene.log_odds + self._needed - priors.MOST_FROM_LAYERS - WITHIN_REACH
        starts = [
            (hypothesis, hit) for hit in self._proposals.hits(fit, covariance, WORTH_FITTING, hypothesis)
        ]
        # A body that is not in the scene raises the background's levels, and then hides in them.
        for hiding, share in ((HIDING, 0.0), (HIDING + RELIEF, RIVALLING)):
            if any(hypothesis.levels[name] for name in (RELIEF if share else HIDING)):
                calm = SceneFit(fit.observation, calmed(hypothesis, hiding), fit.prediction)
                covariance = self.evidence.all_unknowns(calm)
                hits = self._proposals.hits(
                    calm, covariance, worth_fitting(fit, covariance, share), hypothesis
                )
                starts += [(calm.hypothesis, hit) for hit in hits]
        found: list[Hypothesis] = []
        explained = False
        for start, hit in starts:
            if explained and start is not hypothesis:
                break
            if not any(self._proposals.leads_to(each, start, hit) for each in found):
                rival = self.evidence.settled(self._proposals.with_body(start, *hit[1:]), floor)
                found.append(rival.hypothesis)
                if rival.log_odds > floor:
                    explained |= rival.log_odds > scene.log_odds + WITHIN_REACH and self._is_plain(rival)
                    yield rival
        if (
            not (explained or self.evidence.changes or is_steep(hypothesis))
            and self.misfit(scene) < TOLERATED
        ):
            # A deep body shows mainly in what the receivers share, where it passes for layers in the water.
            plain = self._over_a_seabed_alone(scene, calmed(hypothesis, HIDING))
            for larger in self._pursuit_steps(plain, RIVALLING * (not is_flat(hypothesis)), hypothesis):
                # Fitted again with any layering allowed, it would lose its place.
                yield self.evidence.weighed(self._held(larger))

    def with_one_more(self, scene: WeighedFit) -> WeighedFit:
        """With the best dipole as a body, however faint."""
        for hit in self._proposals.hits(
            scene.fit, self.evidence.all_unknowns(scene.fit), 0.0, scene.hypothesis
        ):
            return self.evidence.settled(self._proposals.with_body(scene.hypothesis, *hit[1:]))
        return scene

    def _in_a_plain_sea(self, scene: WeighedFit) -> Iterator[WeighedFit]:
        """The bodies that a flat sea needs, found anew by matching pursuit. It is tried once.

        Several bodies together can pass for a rough sea or a misshapen body, and then none gains alone.
        """
        hypothesis, evidence = scene.hypothesis, self.evidence
        if self._pursued or self._is_plain(scene):
            return
        self._pursued = True
        for body in reversed(range(len(hypothesis.tracks))):
            hypothesis = hypothesis if hypothesis.tracks[body].name else hypothesis.without_body(body)
        calm = replace(calmed(hypothesis, HIDING + RELIEF), faulty=())
        left = evidence.all_unknowns(scene.fit).solve(scene.fit.innovation)
        least = min(float(left @ left), scene.fit.observation.reading.freedom)
        # Layers that were chosen beside bodies that do not fit stand in for the missing ones.
        misled = scene.hypothesis.tracks and self.misfit(scene) > TOLERATED
        fit = self._over_a_seabed_alone(scene, calm, self._first_layers if misled else None)
        for _ in range(priors.MOST_BODIES):
            if (larger := next(self._pursuit_steps(fit, PURSUED, calm), None)) is None:
                return
            # This sorts out the bodies of a sea that has some, and must not help relief to pass for any.
            fit = self._without_ghosts(larger) if scene.hypothesis.tracks else larger
            held = self._held(fit)
            unknowns = evidence.all_unknowns(held)
            # Not even a perfect fit could pay for these bodies.
            ceiling = log_prior(held) - (unknowns.log_determinant + least) / 2
            if ceiling < scene.log_odds - priors.MOST_FROM_LAYERS:
                return
            if excess_misfit(held, unknowns) < TOLERATED and self._is_plain(rival := evidence.weighed(held)):
                yield rival
                return
            if not is_plausible(
                self._survey, replace(held.hypothesis, levels=scene.hypothesis.levels | {"shape": 0})
            ):
                return  # It is building the relief out of bodies.

    def _without_ghosts(self, fit: SceneFit) -> SceneFit:
        """One body that stood in for two stays too strong, if a later one of the other sign cancels it."""

        def log_odds(fit: SceneFit) -> float:
            held = self._held(fit)
            return log_prior(held) + self.evidence.all_unknowns(held).log_density(held.innovation)

        for body in cancelling(self._survey, fit.hypothesis):
            fewer = evaluate(fit.observation, fit.hypothesis.without_body(body), fit.prediction.derivatives)
            fewer = refine(fewer, self.evidence.layered(fit.hypothesis), ROUGHLY)
            if log_odds(fewer) > log_odds(fit):
                return fewer
        return fit

    def _is_plain(self, scene: WeighedFit) -> bool:
        hypothesis = scene.hypothesis
        regular = is_flat(hypothesis) and not _is_misshapen(hypothesis) and not hypothesis.faulty
        water = any(is_water(track, hypothesis.body(body)) for body, track in enumerate(hypothesis.tracks))
        return regular and not water and self.misfit(scene) < TOLERATED

    def _over_a_seabed_alone(
        self, scene: WeighedFit, hypothesis: Hypothesis, layers: Floats | None = None
    ) -> SceneFit:
        layers = self.evidence.layering(scene).hypothesis.layers if layers is None else layers
        layers = seabed_alone(self._survey, layers)
        free = hypothesis.with_layers(layers, *layer_prior(self._survey, layers)[:2])
        return evaluate(self.evidence.observation, free, scene.fit.prediction.derivatives)

    def _pursuit_steps(self, fit: SceneFit, share: float, sea: Hypothesis) -> Iterator[SceneFit]:
        """With a body that explains that share of the misfit, in what the receivers share too."""
        if len(fit.hypothesis.tracks) == priors.MOST_BODIES:
            return
        lateral = self.evidence.layered(fit.hypothesis)
        covariance = lateral.plus(fit.freedoms)
        for hit in self._proposals.hits(fit, covariance, worth_fitting(fit, covariance, share), sea):
            larger = self._proposals.with_body(fit.hypothesis, *hit[1:])
            for body, track in enumerate(fit.hypothesis.tracks):
                # A dipole of the other sign within a body is the gap between two.
                if (
                    not track.name
                    and track.sign * hit.strength_m2 < 0
                    and self._proposals.is_at(fit.hypothesis, body, hit)
                ):
                    larger = self._proposals.split(fit.hypothesis, body)
            larger = _with_contrasts_within(larger, PURSUED_CONTRAST)
            yield refine(evaluate(fit.observation, larger, fit.prediction.derivatives), lateral, ROUGHLY)

    def _held(self, fit: SceneFit) -> SceneFit:
        free = _with_contrasts_within(fit.hypothesis, priors.CONTRAST.deviation)
        held = with_held_layers(free, free.layers, self.evidence.background)
        return SceneFit(fit.observation, held, fit.prediction)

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
        calm = calmed(hypothesis, HIDING)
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
        if track.name:  # its own shape must not gain from what is known of it
            rivals = []
        for shape, start in self._proposals.shapes(hypothesis, body):
            if (shape, track.shape) == ("sphere", "long") and rivals[-1][0].log_odds < rivals[0][
                0
            ].log_odds - WITHIN_REACH:
                continue  # a short hull would have done as well
            other = hypothesis.without_body(body).with_body(self._survey, replace(track, shape=shape), start)
            other = replace(other, levels=other.levels | {"shape": min(other.levels["shape"], 1)})
            floor = max((rival.log_odds for rival, _ in rivals), default=-np.inf) - BESIDE_MISFIT
            rivals.append((self.evidence.settled(other, floor), len(other.tracks) - 1))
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


def calmed(hypothesis: Hypothesis, variations: tuple[str, ...]) -> Hypothesis:
    return replace(hypothesis, levels=hypothesis.levels | dict.fromkeys(variations, 0))


def _is_misshapen(hypothesis: Hypothesis) -> bool:
    """By more than what several bodies induce in one another."""
    return hypothesis.levels["shape"] > (len(hypothesis.tracks) > 1)


def _with_contrasts_within(hypothesis: Hypothesis, deviation: float) -> Hypothesis:
    """Of the new bodies."""
    slots = [
        hypothesis.slots(body)[CONTRAST] for body, track in enumerate(hypothesis.tracks) if not track.name
    ]
    covariance = hypothesis.covariance.copy()
    covariance[slots, slots] = deviation**2
    return replace(hypothesis, covariance=covariance)


def with_held_layers(hypothesis: Hypothesis, layers: Floats, background: Background) -> Hypothesis:
    """Only bodies can tell the sea's resistivity to receivers on the seabed, so that stays free."""
    mean, deviation = layers.copy(), np.full(len(layers), priors.FIXED)
    if background.survey.floor_m:
        mean[2], deviation[2] = layer_prior(background.survey, layers)[:2, 2]
    return hypothesis.with_layers(layers, mean, deviation)
