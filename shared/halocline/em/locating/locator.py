"""The locator: snapshots in, bodies with error bars out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating import priors
from halocline.em.locating.background import steepness
from halocline.em.locating.bodies import DEPTH, BodyTrack, X, is_water
from halocline.em.locating.choosing import (
    AMBIGUOUS_M2,
    Choice,
    afresh,
    against_known_background,
    faint_suspicion,
    is_stratified,
    read,
    suspicion,
    unrest,
)
from halocline.em.locating.covariance import DataCovariance
from halocline.em.locating.evidence import VAGUE, faults, is_flat, is_steep
from halocline.em.locating.fitting import Prediction, SceneFit
from halocline.em.locating.interpretation import Interpretation, LocatedBody, located
from halocline.em.locating.layers import layer_prior, seabed_m
from halocline.em.locating.limits import reason_in_noise, reason_in_receivers, reason_to_refuse
from halocline.em.locating.memory import LocatorMemory, Respite
from halocline.em.locating.noise import LEAST_NOISE, MODEL_ERROR, rounding_steps
from halocline.em.locating.pool import POOLED, SnapshotPool
from halocline.em.locating.reading import WhitenedReading, parts
from halocline.em.locating.scan import REFERENCE_BODIES
from halocline.em.locating.search import calmed
from halocline.em.locating.survey import Survey
from halocline.em.locating.tracking import Belief, Update, followed, loosened
from halocline.em.snapshot import Snapshot
from halocline.packing import State

# A gap this long, and this many of the feed's intervals, ends all tracks: what follows may be another body.
GAP_S, GAP_INTERVALS = 300.0, 5
LONGEST_STEP_S = 600.0  # by then a body may be anywhere, and longer steps only cost precision
UNSEEN_S = 60.0  # a body that adds less to χ² than one noise value does is carried on for this long
POSSIBLE = {"slope": 2, "ridges": 2, "water": 3, "front": 2}  # what a faint body may be taken for
SAME_PRECISION = 0.4  # in its logarithm: the depth of sight changes by a few percent
REVIEW_EVERY = 2  # snapshots between looks at their mean


class Locator:
    """Finds bodies in one sensor's snapshots and follows them, knowing nothing of the sea beforehand."""

    def __init__(self) -> None:
        self._memory = LocatorMemory()
        self._search: Callable[[Locator], Interpretation] | None = None

    def update(self, time_s: float, snapshot: Snapshot) -> Interpretation:
        """`track`, and `search` if it is needed."""
        tracked = self.track(time_s, snapshot)
        return self.search() if tracked.state == "searching" else tracked

    def track(self, time_s: float, snapshot: Snapshot) -> Interpretation:
        """Follows the known scene, in milliseconds. The state is `searching` if that scene may be wrong.

        Snapshots may come at any interval, and may lack receivers, frequencies or cells.
        """
        memory, self._search = self._memory, None
        self._advance(time_s)
        survey = Survey.of(snapshot, memory.survey)
        values, declared = survey.values(snapshot)
        if refusal := reason_to_refuse(survey, snapshot, values):
            return replace(self._unjudged(snapshot, refusal), state="refused")
        belief = memory.belief
        if belief is None or survey is not belief.background.survey or memory.pool is None:
            memory.survey, reading = survey, read(survey, values, declared, 0.0)
            if reason := reason_in_noise(reading.noise.level) or self._still_unexplained():
                return self._unjudged(snapshot, reason)
            return self._defer(snapshot, partial(Locator._start_over, snapshot=snapshot, reading=reading))

        prediction = Prediction(survey, belief.hypothesis)
        reading = read(survey, values, declared, prediction.values + belief.background_values())
        if reason := reason_in_noise(reading.noise.level):
            return self._unjudged(snapshot, reason)
        update, fit, covariance = followed(belief, reading, prediction, memory.step_s)
        doubt = suspicion(fit, covariance, belief.background.any_layering, memory.scan())
        if doubt > 1 and (reason := self._still_unexplained()):
            return self._unjudged(snapshot, reason)
        if memory.sudden.is_over(doubt := max(doubt, unrest(belief, update, fit))):
            changed = partial(Locator._changed, snapshot=snapshot, update=update, fit=fit, doubt=doubt)
            return self._defer(snapshot, changed)
        fit = _with_recovered_receivers(update, fit)
        memory.pool = memory.pool.plus(values - fit.prediction.bodies, memory.step_s)
        if fit.hypothesis.faulty != belief.hypothesis.faulty:
            memory.pool = SnapshotPool.of(values - fit.prediction.bodies)
        tracks = self._believe(Choice(fit, update.posterior(fit)))
        doubt = self._review(snapshot, fit) if memory.pool.taken % REVIEW_EVERY == 0 else 0.0
        # A faint body may have passed for a front or for relief, which more data can tell.
        gentle = not is_flat(fit.hypothesis) and not is_steep(fit.hypothesis)
        hidden = gentle and memory.pool.taken in (POOLED // 2, POOLED)
        if doubt or hidden or any(map(_is_due, tracks)):
            return self._defer(snapshot, partial(Locator._reviewed, snapshot=snapshot, fit=fit, doubt=doubt))
        return self._interpretation(snapshot, fit)

    def search(self) -> Interpretation:
        """Chooses the scene for the snapshot that `track` left `searching`. It may take a second."""
        if self._search is None:
            raise RuntimeError("search follows a call of track that returned the state 'searching'")
        search, self._search = self._search, None
        return search(self)

    def bodies(self) -> list[LocatedBody]:
        if (belief := self._memory.belief) is None:
            return []
        survey, hypothesis = belief.background.survey, belief.hypothesis
        solid = [i for i, track in enumerate(hypothesis.tracks) if not is_water(track, hypothesis.body(i))]
        found = [located(survey, hypothesis, body) for body in solid]
        return sorted(found, key=lambda body: (len(body.name), body.name))

    def copy(self) -> Locator:
        """Another thread may search with it while this one is only read."""
        twin = copy(self)
        twin._memory = copy(self._memory)
        return twin

    def state(self) -> State:
        return self._memory.state()

    def restore(self, state: State) -> None:
        self._memory, self._search = LocatorMemory.restored(state), None

    def _advance(self, time_s: float) -> None:
        memory = self._memory
        interval_s = 0.0 if memory.time_s is None else abs(time_s - memory.time_s)
        if memory.interval_s and interval_s > max(GAP_S, GAP_INTERVALS * memory.interval_s):
            memory.belief = None
        memory.time_s, memory.interval_s, memory.step_s = time_s, interval_s, min(interval_s, LONGEST_STEP_S)
        memory.belief = memory.belief and memory.belief.later(memory.step_s)
        memory.sudden, memory.gradual = memory.sudden.later(), memory.gradual.later()

    def _still_unexplained(self) -> str | None:
        """Data that nothing explains is searched ever less often."""
        return self._memory.reason if self._memory.sudden.snapshots else None

    def _defer(self, snapshot: Snapshot, search: Callable[[Locator], Interpretation]) -> Interpretation:
        self._search = search
        return Interpretation(
            "searching", None, self.bodies(), np.full((*snapshot.phase_deg.shape, 2), np.nan)
        )

    def _changed(self, snapshot: Snapshot, update: Update, fit: SceneFit, doubt: float) -> Interpretation:
        memory, reading = self._memory, update.observation.reading
        choice = against_known_background(update, fit, memory.scan())
        if choice is None or memory.pool is None:
            return self._start_over(snapshot, reading)
        tracks = choice.belief.hypothesis.tracks
        if all(t.name for t in tracks) and is_stratified(reading.survey, fit.hypothesis):
            # The layers that are known may be a body, and only a search that forgets them can tell.
            fresh = self._afresh(snapshot, reading)
            if not fresh.reason and len(fresh.belief.hypothesis.tracks) > len(tracks):
                return self._begin_with(snapshot, reading, fresh)
        elif tracks and not fit.hypothesis.tracks and reading.survey.otherwise(snapshot):
            # A body is the first thing to feel what lies above the receivers.
            fresh = self._afresh(snapshot, reading)
            moved = fresh.belief.background.survey is not reading.survey
            if moved and not fresh.reason and fresh.belief.hypothesis.tracks:
                return self._begin_with(snapshot, reading, fresh)
        values = reading.values - choice.fit.prediction.bodies
        if _same_scene(choice.belief, update.belief):
            memory.sudden, memory.pool = memory.sudden.renewed(doubt), memory.pool.plus(values, memory.step_s)
        else:
            memory.sudden, memory.pool = Respite(), SnapshotPool.of(values)
        self._believe(choice)
        return self._interpretation(snapshot, choice.fit)

    def _start_over(self, snapshot: Snapshot, reading: WhitenedReading) -> Interpretation:
        return self._begin_with(snapshot, reading, self._afresh(snapshot, reading))

    def _afresh(self, snapshot: Snapshot, reading: WhitenedReading) -> Choice:
        survey = reading.survey
        known = self._memory.known(survey, pooled=1)
        return afresh(reading, survey.values(snapshot)[1], known, survey.otherwise(snapshot))

    def _begin_with(self, snapshot: Snapshot, reading: WhitenedReading, choice: Choice) -> Interpretation:
        memory = self._memory
        if choice.reason:
            memory.sudden = memory.sudden.renewed(1.0) if memory.reason else Respite()
            memory.reason = choice.reason
            unjudged = self._unjudged(snapshot, choice.reason)
            return replace(
                unjudged, residual=_residual(snapshot, reading.values, choice), noise=reading.noise.level
            )
        memory.survey = choice.belief.background.survey
        memory.pool = SnapshotPool.of(reading.values - choice.fit.prediction.bodies)
        memory.sudden, memory.gradual, memory.sight_precision = Respite(), Respite(), None
        self._believe(choice)
        return self._interpretation(snapshot, choice.fit)

    def _pooled(self, snapshot: Snapshot, fit: SceneFit) -> tuple[WhitenedReading, Floats]:
        """The recent snapshots' mean, with the bodies where they are now, and its declared errors."""
        pool, belief, survey = self._memory.pool, self._memory.belief, fit.observation.reading.survey
        assert pool is not None
        assert belief is not None
        values, declared = survey.values(snapshot)
        # Rounding that noise does not scramble is the same in every snapshot.
        steps = rounding_steps(values)
        lasting = np.where(fit.observation.reading.noise.deviation == steps, steps, np.nan)
        # Nor do the errors of the models average away.
        relief = priors.STEEPEST_ERROR * steepness(fit.hypothesis.levels)
        if (
            unmodelled := max(MODEL_ERROR * float(np.linalg.norm(fit.prediction.bodies)), relief)
        ) > LEAST_NOISE:
            lasting = np.fmax(lasting, unmodelled)
        declared = np.fmax(declared / np.sqrt(pool.counts.clip(1)), lasting)
        model = fit.prediction.values + belief.background_values()
        return read(
            survey, pool.values + fit.prediction.bodies, declared, model, min(pool.taken, POOLED)
        ), declared

    def _review(self, snapshot: Snapshot, fit: SceneFit) -> float:
        """The doubt that the pool casts on the scene, if that is worth a search; else zero."""
        memory = self._memory
        assert memory.pool is not None
        reading = self._pooled(snapshot, fit)[0]
        blank, covariance = self._blank_fit(reading, fit)
        doubt = suspicion(blank, covariance, memory.scan().background.any_layering, memory.scan())
        if not is_steep(fit.hypothesis):
            still = replace(fit, hypothesis=calmed(fit.hypothesis, ("water", "front", "stratification")))
            calm = (
                covariance
                if still.hypothesis.levels == fit.hypothesis.levels
                else self._blank_fit(reading, still)[1]
            )
            doubt = max(doubt, faint_suspicion(blank, calm, covariance, memory.scan()))
        return doubt if memory.gradual.is_over(doubt) else 0.0

    def _reviewed(self, snapshot: Snapshot, fit: SceneFit, doubt: float) -> Interpretation:
        memory, (reading, declared) = self._memory, self._pooled(snapshot, fit)
        assert memory.pool is not None
        assert memory.belief is not None
        choice = afresh(reading, declared, memory.known(reading.survey, reading.pooled))
        same = _same_scene(choice.belief, memory.belief)
        if same or choice.reason:
            memory.gradual = memory.gradual.renewed(doubt) if doubt else memory.gradual
            weighed = {track.name: track.ambiguity_m2 for track in choice.belief.hypothesis.tracks if same}
            known = memory.belief.hypothesis
            tracks = (replace(t, ambiguity_m2=weighed.get(t.name, t.ambiguity_m2)) for t in known.tracks)
            memory.belief = replace(memory.belief, hypothesis=replace(known, tracks=tuple(tracks)))
            return self._interpretation(snapshot, fit)
        belief, memory.gradual = choice.belief, Respite()
        for body, track in enumerate(belief.hypothesis.tracks):
            belief = belief if track.name else belief.brought_forward(body, memory.pool.age_s)
        memory.pool = memory.pool._replace(values=reading.values - choice.fit.prediction.bodies)
        memory.belief = memory.named(belief)
        self._look_alone(fit.observation.reading, choice.fit)
        return self._interpretation(snapshot, choice.fit, fit.observation.reading)

    def _blank_fit(self, reading: WhitenedReading, fit: SceneFit) -> tuple[SceneFit, DataCovariance]:
        """The fitted scene against a reading, with nothing known of the layers and the background."""
        background, layers = self._memory.scan().background, fit.hypothesis.layers
        hypothesis = loosened(fit.hypothesis, reading.survey, POOLED)
        hypothesis = hypothesis.with_layers(layers, *layer_prior(reading.survey, layers)[:2])
        update = Update(Belief.blank(background, hypothesis), reading)
        covariance = update.base.plus(faults(update.observation, background, hypothesis.faulty))
        return SceneFit(update.observation, update.hypothesis, fit.prediction), covariance

    def _look_alone(self, reading: WhitenedReading, fit: SceneFit) -> None:
        """How deep one snapshot by itself would show a body that had been there all along."""
        scan, (blank, covariance) = self._memory.scan(), self._blank_fit(reading, fit)
        layers = blank.freedoms[:, : blank.hypothesis.layer_count]
        found = covariance.plus(np.hstack([layers, reading.of_nodes(scan.background.any_layering)]))
        possible = found.plus(reading.of_nodes(scan.background.chosen(POSSIBLE)[0]))
        self._memory.sight = scan.sight_m(reading, found, possible, fit.hypothesis.faulty)
        self._memory.sight_precision = reading.log_precision(fit.hypothesis.faulty)

    def _believe(self, choice: Choice) -> tuple[BodyTrack, ...]:
        reading = choice.fit.observation.reading
        signals = [reading.of_nodes(parts(each)[..., None]) for each in choice.fit.prediction.anomalies]
        self._memory.belief, self._memory.reason = self._memory.named(choice.belief), None
        before, now = self._memory.sight_precision, reading.log_precision(choice.fit.hypothesis.faulty)
        if before is None or np.abs(now - before).max() > SAME_PRECISION:
            self._look_alone(reading, choice.fit)
        self._age([float(np.square(signal).sum()) > 1 for signal in signals])
        return self._memory.belief.hypothesis.tracks

    def _age(self, seen: list[bool]) -> None:
        belief = self._memory.belief
        for body in reversed(range(len(seen))) if belief else ():
            assert belief is not None
            track = belief.hypothesis.tracks[body]
            unseen_s = 0.0 if seen[body] else track.unseen_s + self._memory.step_s
            place = belief.hypothesis.slots(body)[[X, DEPTH]]
            distance_m = belief.background.survey.distance_m(belief.hypothesis.body(body)[DEPTH])
            sure = track.sure or bool(
                belief.hypothesis.covariance[place, place].sum() < (VAGUE * distance_m) ** 2
            )
            hypothesis = belief.hypothesis.with_track(
                body, replace(track, age=track.age + 1, unseen_s=unseen_s, sure=sure)
            )
            belief = (
                belief.without_body(body) if unseen_s > UNSEEN_S else replace(belief, hypothesis=hypothesis)
            )
        self._memory.belief = belief

    def _unjudged(self, snapshot: Snapshot, reason: str) -> Interpretation:
        self._age([False] * len(belief.hypothesis.tracks) if (belief := self._memory.belief) else [])
        return Interpretation(
            "unexplained", reason, self.bodies(), np.full((*snapshot.phase_deg.shape, 2), np.nan)
        )

    def _interpretation(
        self, snapshot: Snapshot, fit: SceneFit, reading: WhitenedReading | None = None
    ) -> Interpretation:
        belief, reading = self._memory.belief, reading or fit.observation.reading
        assert belief is not None
        survey, model = reading.survey, fit.prediction.model
        reason = reason_in_receivers(survey, belief.hypothesis.faulty, belief.variation("gain")[:, 0, 0])
        for body, track in enumerate(belief.hypothesis.tracks):
            if is_water(track, numbers := belief.hypothesis.body(body)):
                reason = (
                    f"what lies at x {numbers[0]:.0f} m, depth {numbers[1]:.0f} m is as faint as other water"
                )
        floor_m = seabed_m(survey, fit.hypothesis.layers)
        relief_m = belief.modes[1] @ belief.mode_mean + belief.background.charted[1]
        # Relief is fitted to first order, which overstates a shoal and could lift it out of the water.
        shape_m = floor_m * np.exp(relief_m.clip(max=0) / floor_m) + relief_m.clip(min=0)
        shape_m = np.where(survey.grounded, survey.places_m[:, 2], shape_m)
        shape_m = np.where(np.isnan(survey.chart_m), shape_m, survey.chart_m)[survey.rows(snapshot)]
        seen = floor_m < np.inf
        return Interpretation(
            state="unexplained" if reason else "locating",
            reason=reason,
            bodies=self.bodies(),
            residual=_residual(snapshot, reading.values, Choice(fit, belief)),
            noise=reading.noise.level,
            sea_resistivity_ohm_m=model.resistivities_ohm_m[0],
            water_depth_m=float(shape_m.mean()) if seen else None,
            seabed_resistivity_ohm_m=model.resistivity_at(floor_m) if seen else None,
            seabed_m=shape_m if seen else None,
            sight=self._memory.sight,
            reference_body=REFERENCE_BODIES[survey.is_grid],
        )


def _residual(snapshot: Snapshot, values: Floats, choice: Choice) -> Floats:
    residual = values - choice.fit.prediction.values - choice.belief.background_values()
    cells = choice.belief.background.survey.cells(snapshot)
    return np.asarray(residual.transpose(0, 2, 1)[cells] * (2, 180 / np.pi))


def _same_scene(one: Belief, other: Belief) -> bool:
    def outline(belief: Belief) -> tuple[object, ...]:
        hypothesis = belief.hypothesis
        bodies = sorted((track.name, track.shape) for track in hypothesis.tracks)
        return bodies, hypothesis.levels, hypothesis.faulty, hypothesis.layer_count

    return outline(one) == outline(other) and one.background.is_about(other.background.layers)


def _is_due(track: BodyTrack) -> bool:
    """A doubtful shape is weighed again each time that the body's age has doubled."""
    return (
        sum(track.ambiguity_m2) > AMBIGUOUS_M2
        and track.age >= 2 * REVIEW_EVERY
        and track.age.bit_count() == 1
    )


def _with_recovered_receivers(update: Update, fit: SceneFit) -> SceneFit:
    def evidence(faulty: tuple[int, ...]) -> float:
        columns = faults(update.observation, update.belief.background, faulty)
        return update.base.plus(np.hstack([fit.freedoms, columns])).log_density(fit.innovation)

    faulty = fit.hypothesis.faulty
    still = tuple(each for each in faulty if evidence(faulty) > evidence(tuple(set(faulty) - {each})))
    if still == faulty:
        return fit
    return update.fitted(replace(fit.hypothesis, faulty=still), fit.prediction)[0]


def locate(snapshots: Iterable[tuple[float, Snapshot]]) -> Iterator[Interpretation]:
    """One interpretation for each (time in seconds, snapshot), from that and the earlier ones.

    >>> from halocline.em import Body, forward
    >>> snapshot = forward([Body(x_m=12, depth_m=30, width_m=5, height_m=8, resistivity_ohm_m=0.066)])
    >>> (body,) = next(locate([(0, snapshot)])).bodies
    >>> body.contrast, round(body.x_m), round(body.depth_m)
    ('conductive', 12, 30)
    """
    locator = Locator()
    for time_s, snapshot in snapshots:
        yield locator.update(time_s, snapshot)
