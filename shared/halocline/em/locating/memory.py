"""All that a locator carries from one snapshot to the next, and how it is stored."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating import priors
from halocline.em.locating.background import Background
from halocline.em.locating.bodies import ASPECT, CONTRAST, DEPTH, SPEED, STRENGTH, BodyTrack, X
from halocline.em.locating.hypothesis import Hypothesis
from halocline.em.locating.plausibility import RESOLUTION
from halocline.em.locating.pool import SnapshotPool
from halocline.em.locating.scan import DipoleScan
from halocline.em.locating.survey import Survey
from halocline.em.locating.tracking import Belief, loosened
from halocline.errors import InputError
from halocline.packing import State

STATE_VERSION = 2
LONGEST_RESPITE = 32  # snapshots
GROWN = 1.5  # a doubt this many times the one that was searched in vain is a new one


class Respite(NamedTuple):
    """After a search that changed nothing, the same doubt waits, twice as long each time."""

    doubt: float = 1.0
    snapshots: int = 0
    length: int = 1

    def is_over(self, doubt: float) -> bool:
        return doubt > (GROWN * self.doubt if self.snapshots else 1)

    def later(self) -> Respite:
        return self._replace(snapshots=max(self.snapshots - 1, 0))

    def renewed(self, doubt: float) -> Respite:
        length = min(2 * self.length, LONGEST_RESPITE)
        return Respite(doubt, length, length)


@dataclass
class LocatorMemory:
    """Its fields are replaced and never changed, so a shallow copy is independent."""

    survey: Survey | None = None
    belief: Belief | None = None
    pool: SnapshotPool | None = None
    sight: Floats | None = None
    sight_precision: Floats | None = None
    """That of the reading which `sight` holds for."""
    reason: str | None = None
    """Why the last search found no scene."""
    time_s: float | None = None
    interval_s: float = 0.0
    step_s: float = 0.0
    names_issued: int = 0
    sudden: Respite = field(default_factory=Respite)
    gradual: Respite = field(default_factory=Respite)
    _scan: DipoleScan | None = None

    def scan(self) -> DipoleScan:
        assert self.belief is not None
        if self._scan is None or self._scan.background is not self.belief.background:
            self._scan = DipoleScan(self.belief.background)
        return self._scan

    def known(self, survey: Survey, pooled: int) -> Hypothesis:
        """What a fresh search starts from."""
        if self.belief is None or self.belief.background.survey.is_grid != survey.is_grid:
            return Hypothesis(np.zeros(1), np.eye(1))
        return replace(loosened(self.belief.hypothesis, survey, pooled), faulty=())

    def named(self, belief: Belief) -> Belief:
        """A new body takes the name of a like one that was lost where it is, and else a new name."""
        hypothesis = belief.hypothesis
        for body, track in enumerate(hypothesis.tracks):
            if not track.name:
                name = self._lost_name(hypothesis, body)
                self.names_issued += not name
                hypothesis = hypothesis.with_track(
                    body, replace(track, name=name or f"body-{self.names_issued}")
                )
        return replace(belief, hypothesis=hypothesis)

    def _lost_name(self, now: Hypothesis, body: int) -> str | None:
        before = self.belief.hypothesis if self.belief else now
        for old, track in enumerate(before.tracks):
            lost = (
                track.name not in [each.name for each in now.tracks] and track.sign == now.tracks[body].sign
            )
            slots = before.slots(old)[[X, DEPTH]]
            gate_m = 3 * np.sqrt(before.covariance[slots, slots].sum()) + RESOLUTION * before.mean[slots[1]]
            if lost and np.linalg.norm(now.body(body)[[X, DEPTH]] - before.mean[slots]) < gate_m:
                return track.name
        return None

    def state(self) -> State:
        plain = ("sight", "sight_precision", "reason", "time_s", "interval_s", "step_s", "names_issued")
        state = {"version": STATE_VERSION, **{name: getattr(self, name) for name in plain}}
        state |= {"pool": self.pool and list(self.pool), "respites": [list(self.sudden), list(self.gradual)]}
        if belief := self.belief:
            hypothesis, background, survey = belief.hypothesis, belief.background, belief.background.survey
            state["survey"] = [survey.places_m, survey.frequency_hz, survey.grounded.tolist(), survey.chart_m]
            state["background"] = [background.layers, background.noise]
            state["modes"] = [belief.mode_mean, belief.mode_covariance, belief.cross]
            state["numbers"] = [hypothesis.mean, hypothesis.covariance]
            state["tracks"] = [asdict(track) for track in hypothesis.tracks]
            state |= {"levels": hypothesis.levels, "faulty": list(hypothesis.faulty)}
        return state

    @staticmethod
    def restored(state: State) -> LocatorMemory:
        if state["version"] not in (1, STATE_VERSION):
            raise InputError(f"the locator's state has version {state['version']}, not {STATE_VERSION}")
        memory = LocatorMemory(**{name: state[name] for name in ("time_s", "interval_s", "names_issued")})
        if state["version"] == 1:
            memory.belief = _first_belief(state) if state["grid"] else None
            return memory
        memory.sight, memory.reason, memory.step_s = state["sight"], state["reason"], state["step_s"]
        memory.sight_precision = state["sight_precision"]
        memory.pool = state["pool"] and SnapshotPool(*state["pool"])
        memory.sudden, memory.gradual = (Respite(*each) for each in state["respites"])
        if "survey" in state:
            places_m, frequency_hz, grounded, chart_m = state["survey"]
            memory.survey = Survey(places_m, frequency_hz, np.array(grounded), chart_m)
            tracks = tuple(
                BodyTrack(**each | {name: tuple(each[name]) for name in ("lag", "ambiguity_m2")})
                for each in state["tracks"]
            )
            mean, covariance = state["numbers"]
            hypothesis = Hypothesis(mean, covariance, tracks, state["levels"], tuple(state["faulty"]))
            memory.belief = Belief(
                Background(memory.survey, *state["background"]), hypothesis, *state["modes"]
            )
        return memory


def _first_belief(state: State) -> Belief:
    """Version 1 held the gains, 11 numbers of the water and 8 of each body. Only the bodies are kept."""
    (x_m, frequency_hz), (mean, covariance, _) = state["grid"], state["belief"]
    survey = Survey(
        np.outer(x_m, [1.0, 0, 0]), frequency_hz, np.zeros(len(x_m), bool), np.full(len(x_m), np.nan)
    )
    hypothesis = Hypothesis(mean[len(x_m) :][:1], np.eye(1), levels=dict.fromkeys(priors.VARIATIONS, 0))
    for body, track in enumerate(state["tracks"]):
        if track["confirmed"]:
            old = len(x_m) + 11 + 8 * body + np.array([0, 1, 2, 3, 4, 6, 7])
            start = np.append(mean[old[:2]], np.zeros(SPEED[-1] - 1))
            hypothesis = hypothesis.with_body(
                survey, BodyTrack(track["sign"], "long", name=track["name"]), start
            )
            new = hypothesis.slots(len(hypothesis.tracks) - 1)[
                [X, DEPTH, STRENGTH, ASPECT, CONTRAST, *SPEED[:2]]
            ]
            hypothesis.mean[new], hypothesis.covariance[np.ix_(new, new)] = (
                mean[old],
                covariance[np.ix_(old, old)],
            )
            hypothesis = replace(hypothesis, start=None)
    return Belief.blank(Background(survey, hypothesis.layers, 1.0), hypothesis)
