"""How many bodies there are, and how many layers: add what pays for itself, remove the rest."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating.belief import ASPECT, CONTRAST, DEPTH, MOST_LAYERS, STRENGTH, Belief, X
from halocline.em.locating.dictionary import Dictionary, Match
from halocline.em.locating.fitting import Fit, fit_reading
from halocline.em.locating.geology import may_be_patchwork
from halocline.em.locating.layering import first_layer, further_layer, surface_level
from halocline.em.locating.prices import BODY_PRICE, LAYER_PRICE, WORTH_A_LOOK, price, score
from halocline.em.locating.reading import Reading
from halocline.em.locating.scattering import Rectangle
from halocline.em.locating.verdict import lateral_room, misfit, shallow_bodies, shared_excess

MAX_BODIES = 8
WORK = 350  # steps of one plain body's fit: a second or so
SPLIT_WORK = 10  # to find where to split a layer, for each that there is
RUNNER_UP = 0.5  # the other contrast is tried only if it promises this share as much
PLAIN_SEABED = 1e4  # a body that passed for so strong a seabed would still be found beside it
LAYER_FIRST = 0.9  # of what the best body promises: the least that a further layer must, to be tried
SKETCH_GAINS, SKETCH_FITS = 0.8, 1.5  # of the last χ²: to add a plain body; to be worth freeing the shapes
FLAT = 1.5  # width over height
LEAST_LATERAL = 0.005  # of its χ², even the deepest body shows as differences between receivers
STARK_CONTRAST = 2.0  # ln |ln ratio|: metal, or a void
RESHAPED_SHARE = 0.35  # no change of shape mends a larger share of a body's signal
PATCH = 10.0  # times the misfit that remains is what each further body must explain
HOPELESS_SHARE = 0.5  # a misfit this large will be reported as such, however many bodies are taken out


def _promise(fit: Fit) -> float:
    """The score, with the misfit doubled for a very shallow body, which can mimic a deeper one."""
    return score(fit) + (misfit(fit).excess if shallow_bodies(fit) else 0.0)


class Search:
    """One reading's search. It gives up with the best so far once it has done its share of work."""

    def __init__(self, reading: Reading, dictionary: Dictionary, *, seabed_only: bool = False) -> None:
        self._reading, self._dictionary, self._seabed_only = reading, dictionary, seabed_only
        self._work_left: float = WORK

    def afresh(self) -> Fit:
        """Layers and rows of bodies can stand in for each other, so a doubtful scene is sought both ways."""
        prior = Belief.blank(len(self._reading.values))
        start = prior.mean.copy()
        start[prior.receivers] = 2 * surface_level(self._reading.values)
        found = self._grown(prior, start)
        if misfit(found).share > HOPELESS_SHARE or not (misfit(found).excess or may_be_patchwork(found)):
            return found
        if found.prior.layers > bool(found.prediction.water.seabed):
            plain = Search(self._reading, self._dictionary, seabed_only=True)
            found = min(found, plain._grown(prior, start), key=score)
        if misfit(found).excess or may_be_patchwork(found):
            layered = self._layered(self._fit(prior, start))
            if layered.prior.layers > found.prior.layers:
                found = min(found, self.onward(layered.prior, layered.prediction.mean), key=score)
        return found

    def _grown(self, prior: Belief, start: Floats) -> Fit:
        found = self.onward(prior, start)
        if misfit(found).tolerable or not found.prior.tracks:
            return found
        # While other bodies were still missing, the first may have taken wild shapes to stand in for them.
        self._work_left = WORK / 2
        sketch = self._sketch(
            self._fit(replace(prior, layers=found.prior.layers), found.prediction.mean[: len(start)])
        )
        if sketch.cost > SKETCH_FITS * found.cost:
            return found
        return min(found, self.onward(sketch.prior.forgetful(), sketch.prediction.mean), key=score)

    def _layered(self, fit: Fit) -> Fit:
        """Adds layers alone for as long as each takes much of what the receivers share away."""
        while fit.prior.layers < MOST_LAYERS and (left := shared_excess(fit)) > LAYER_PRICE:
            grown = self._with_further_layer(fit)
            if shared_excess(grown) > left / 2:
                break
            fit = grown
        return fit

    def _sketch(self, fit: Fit) -> Fit:
        """Adds bodies of the usual shape for as long as each takes much of the misfit away."""
        while len(fit.prior.tracks) < MAX_BODIES and self._work_left > 0 and not misfit(fit).tolerable:
            options = (with_match(fit, match) for match in self._dictionary.best_matches(fit))
            fits = [self._fit(wider.with_usual_shapes(), start) for wider, start in options]
            grown = min(fits, key=_promise)
            if grown.cost > SKETCH_GAINS * fit.cost:
                break
            fit = grown
        return fit

    def onward(self, prior: Belief, start: Floats) -> Fit:
        """The best scene that single additions and removals lead to from `start`."""
        self._work_left = WORK
        fit = self._pruned(self._fit(prior, start))
        while self._work_left > 0:
            grown = min(self._additions(fit), key=_promise, default=fit)
            if score(grown) > score(fit) - 1:
                break
            fit = self._pruned(grown)
        return self._without_patches(fit)

    def _fit(self, prior: Belief, start: Floats) -> Fit:
        fit = fit_reading(self._reading, prior, start)
        self._work_left -= (1 + fit.steps) * fit.prediction.work
        return fit

    def _with_further_layer(self, fit: Fit) -> Fit:
        self._work_left -= SPLIT_WORK * fit.prior.layers
        water = further_layer(fit) if fit.prior.layers else first_layer(fit)[0]
        return self._fit(*fit.prior.with_water(water, fit.prediction.mean))

    def _additions(self, fit: Fit) -> Iterator[Fit]:
        prior, mean = fit.prior, fit.prediction.mean
        gained = 0.0
        if not prior.layers:
            water, promised = first_layer(fit)
            deepest_m = max((body.depth_m for body in fit.prediction.rectangles), default=0.0)
            # A deep body may be standing in for a seabed, and then leaves it little to promise.
            likely = promised > LAYER_PRICE / 8 or deepest_m > 0.3 * water.layers[0].top_m
            if likely and (water.seabed or not self._seabed_only):
                layered = self._fit(*prior.with_water(water, mean))
                gained = fit.cost - layered.cost
                yield layered
        if gained > max(0.9 * fit.cost, PLAIN_SEABED):
            return
        matches = self._dictionary.best_matches(fit)
        to_beat = max(LAYER_PRICE / 2, LAYER_FIRST * matches[0].evidence)
        if not self._seabed_only and 0 < prior.layers < MOST_LAYERS and shared_excess(fit) > to_beat:
            layered = self._with_further_layer(fit)
            gained = fit.cost - layered.cost
            yield layered
            if gained > max(0.9 * fit.cost, PLAIN_SEABED):
                return
        if matches[0].evidence * LEAST_LATERAL > lateral_room(fit):
            return
        if matches[0].evidence > WORTH_A_LOOK or misfit(fit).excess:
            for reshaped in self._reshapings(fit):
                gained = max(gained, fit.cost - reshaped.cost)
                yield reshaped
        for promised, wider, start in _further_bodies(fit, matches) if len(prior.tracks) < MAX_BODIES else ():
            if promised > max(WORTH_A_LOOK, 0.5 * gained) and self._work_left > 0:
                with_body = self._fit(wider, start)
                if _overlapping(with_body.prediction.rectangles) and with_body.cost < fit.cost / 2:
                    with_body = self._pruned(with_body)
                if not _overlapping(with_body.prediction.rectangles):
                    gained = max(gained, fit.cost - with_body.cost)
                    yield with_body

    def _reshapings(self, fit: Fit) -> Iterator[Fit]:
        """The strongest body in other shapes, since other bodies would patch the misfit of a wrong one."""
        prior, mean = fit.prior, fit.prediction.mean
        if not prior.tracks:
            return
        body = int(fit.energies.argmax())
        if fit.cost - fit.reading.freedom.sum() > RESHAPED_SHARE**2 * fit.energies[body]:
            return
        if not prior.tracks[body].tilted:
            yield self._fit(prior.with_tilt(body, True), mean)
        if len(prior.tracks) == 1 and not prior.confirmed:
            start = mean.copy()
            start[prior.slots(body)[[ASPECT, CONTRAST]]] = 0.0, STARK_CONTRAST
            yield self._fit(prior, start)

    def _pruned(self, fit: Fit) -> Fit:
        simplest = min(self._removals(fit, 2 * max(price(fit), BODY_PRICE)), key=score, default=fit)
        return self._pruned(simplest) if score(simplest) < score(fit) else fit

    def _without_patches(self, fit: Fit) -> Fit:
        """Where misfit remains, a body that gives little more than that is only patching the model."""
        if len(fit.prior.tracks) < 2 or not (verdict := misfit(fit)).excess or verdict.share > HOPELESS_SHARE:
            return fit
        allowed = PATCH * verdict.excess
        removals = (
            less for less in self._removals(fit, allowed) if less.prior.confirmed == fit.prior.confirmed
        )
        simplest = min(removals, key=score, default=fit)
        if simplest is fit or simplest.cost >= fit.cost + allowed:
            return fit
        return self._without_patches(simplest)

    def _removals(self, fit: Fit, allowed: float) -> Iterator[Fit]:
        """Those that a linear estimate does not put more than `allowed` above the fit's χ²."""
        prior, mean = fit.prior, fit.prediction.mean
        for body in range(len(prior.tracks)):
            if self._work_left < -WORK:
                return
            if fit.leaving_out(body).solution.cost < fit.cost + allowed:
                yield self._fit(prior.without_body(body), np.delete(mean, prior.slots(body)))
            if prior.tracks[body].tilted and not prior.tracks[body].confirmed:
                yield self._fit(prior.with_tilt(body, False), mean)
        for layer in range(prior.layers):
            if fit.leaving_out_layer(layer).solution.cost < fit.cost + allowed:
                yield self._fit(*prior.with_water(fit.prediction.water.without(layer), mean))


def _further_bodies(fit: Fit, matches: list[Match]) -> Iterator[tuple[float, Belief, Floats]]:
    """The fall in χ² that each may give, the prior that includes it, and where to start."""
    prior, mean = fit.prior, fit.prediction.mean
    for body, rectangle in enumerate(fit.prediction.rectangles):
        # Two alike, side by side, are first taken for a flat one between them.
        if rectangle.half_width_m > FLAT * rectangle.half_height_m and not prior.tracks[body].confirmed:
            apart_m = max(0.6 * rectangle.half_width_m, 0.3 * rectangle.depth_m)
            wider = prior.with_unknown_body(prior.tracks[body].sign, rectangle.x_m, rectangle.depth_m)
            start = np.append(mean, wider.mean[len(mean) :])
            for half, side in ((body, -1), (len(prior.tracks), 1)):
                strength = mean[prior.slots(body)[STRENGTH]] - np.log(2)
                x_m = rectangle.x_m + side * apart_m
                start[wider.slots(half)[[X, DEPTH, STRENGTH, ASPECT]]] = x_m, rectangle.depth_m, strength, 0
            yield max(matches[0].evidence, misfit(fit).excess), wider, start
    for match in matches:
        if match.evidence >= RUNNER_UP * matches[0].evidence:
            yield match.evidence, *with_match(fit, match)


def with_match(fit: Fit, match: Match) -> tuple[Belief, Floats]:
    """The fit's prior with a body where the dictionary suggests one, and where to start."""
    wider = fit.prior.with_unknown_body(1 if match.strength_m2 > 0 else -1, match.x_m, match.depth_m)
    start = np.append(fit.prediction.mean, wider.mean[len(fit.prior.mean) :])
    start[len(fit.prior.mean) + STRENGTH] = np.log(np.clip(abs(match.strength_m2), 0.01, match.depth_m**2))
    return wider, start


def _overlapping(bodies: list[Rectangle]) -> bool:
    """Two that fill the same water are one body of another shape."""
    return any(
        abs(one.x_m - other.x_m) < 0.7 * (one.half_width_m + other.half_width_m)
        and abs(one.depth_m - other.depth_m) < 0.7 * (one.half_height_m + other.half_height_m)
        for index, one in enumerate(bodies)
        for other in bodies[:index]
    )
