"""The locator: snapshots in, bodies with error bars out."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating.belief import Belief, Track
from halocline.em.locating.effort import CELLS_A_UNIT, TooMuchEffortError, at_most, spend
from halocline.em.locating.fitting import Fit
from halocline.em.locating.interpreter import Interpreter
from halocline.em.locating.limits import reason_to_disbelieve, reason_to_doubt_the_seabed, reason_to_refuse
from halocline.em.locating.noise import DENSE, covering, measure_noise, rounding_steps
from halocline.em.locating.outcome import LocatedBody, Outcome, located
from halocline.em.locating.reading import Grid
from halocline.em.locating.receivers import faulty_receiver, mended, reason_for_leaving_out, still_faulty
from halocline.em.locating.refinement import Correction, Refinement, refine
from halocline.em.locating.tracking import doubted, judged, steered, survivors
from halocline.em.locating.verdict import misfit
from halocline.em.snapshot import Snapshot
from halocline.errors import InputError
from halocline.packing import State

STATE_VERSION = 1
NOISE_ROUNDS, NOISE_FALL = 5, 0.85  # with few frequencies, signal passes for noise until a fit has removed it
STALE = 0.2  # a correction this far gone is computed again
REFINE_AFTER, REFINE_ANYWAY_AFTER = 4, 120  # snapshots: where a body has moved, and where none has
# A gap this long, and this many of the feed's intervals, ends all tracks: what follows may be another body.
GAP_S, GAP_INTERVALS = 300.0, 5
LONGEST_STEP_S = 600.0  # by then a body may be anywhere, and longer steps only cost precision
PROMPT_EFFORT = 40.0  # about 0.1 s, and several times what following two bodies takes


class Locator:
    """Finds bodies in one sensor's snapshots and follows them, knowing nothing of the sea beforehand."""

    def __init__(self) -> None:
        self._interpreter: Interpreter | None = None
        self._belief = Belief.blank(0)
        self._left_out: list[float] = []
        self._time_s: float | None = None
        self._interval_s = 0.0
        self._names_issued = 0
        self._misfit_share = 0.0
        self._correction: Correction | None = None
        self._newest: tuple[Fit, Floats] | None = None
        self._since_refinement = REFINE_AFTER

    def update(self, time_s: float, snapshot: Snapshot) -> Outcome:
        """Snapshots may come at any interval, and may lack receivers, frequencies or cells."""
        elapsed_s = self._advance(time_s)
        previous, self._newest = self._newest, None
        grid = Grid.holding(snapshot, self._interpreter.grid if self._interpreter else None)
        raw = grid.log_impedance(snapshot)
        if refusal := reason_to_refuse(grid, raw, snapshot.receiver_depth_m):
            self._coast(elapsed_s)
            return Outcome("refused", refusal, self.bodies(), np.full((*snapshot.phase_deg.shape, 2), np.nan))

        interpreter = self._interpreter_for(grid)
        values = raw - self._correction.faded(self._belief) if self._correction else raw
        model = previous[0].prediction.values if previous and previous[0].reading.grid is grid else 0.0
        steps = rounding_steps(raw)
        interpret = partial(self._interpret, interpreter, values, model, steps, elapsed_s)
        fit, noise = interpret()
        if reason_to_disbelieve(fit, noise) and (culprit := faulty_receiver(fit)) is not None:
            self._left_out.append(float(grid.receiver_x_m[culprit]))
            interpreter.search_again()
            spared, _ = interpret()
            if mended(spared) and not reason_to_disbelieve(spared, noise):
                fit = spared
            else:
                self._left_out.pop()
        fit = self._named(fit.with_tracks(judged(fit, elapsed_s)))
        disbelief = reason_to_disbelieve(fit, noise)
        if not disbelief:
            fit = self._named(interpreter.with_faint_bodies(fit, steps, time_s))
        residual = (values - fit.prediction.values).transpose(0, 2, 1)[grid.cells(snapshot)]
        residual *= 2, 180 / np.pi
        if disbelief:
            self._coast(elapsed_s)
            return Outcome("unexplained", disbelief, self.bodies(), residual, noise=noise)

        self._believe(fit, raw)
        self._since_refinement += 1
        reason = reason_for_leaving_out(self._left_out) or reason_to_doubt_the_seabed(fit)
        self._left_out = still_faulty(fit, self._left_out)
        water = self._belief.water(self._belief.mean)
        return Outcome(
            "unexplained" if reason else "locating",
            reason,
            self.bodies(),
            residual,
            water.resistivity_ohm_m,
            water.seabed.top_m if water.seabed else None,
            water.seabed.resistivity_ohm_m if water.seabed else None,
            noise,
        )

    def update_promptly(self, time_s: float, snapshot: Snapshot) -> Outcome | None:
        """As `update`; or None, with nothing changed, if that takes more than about a tenth of a second."""
        trial = self.copy()
        try:
            with at_most(PROMPT_EFFORT):
                outcome = trial.update(time_s, snapshot)
        except TooMuchEffortError:
            return None
        vars(self).update(vars(trial))
        return outcome

    def update_and_refine(self, time_s: float, snapshot: Snapshot) -> Outcome:
        outcome = self.update(time_s, snapshot)
        if work := self.refinement():
            self.refined(work())
        return replace(outcome, bodies=self.bodies())

    def copy(self) -> "Locator":
        """Another thread may update it while this one is only read."""
        twin = copy(self)
        twin._left_out = list(self._left_out)
        twin._interpreter = self._interpreter and self._interpreter.copy()
        return twin

    def bodies(self) -> list[LocatedBody]:
        """As of the newest snapshot and the newest refinement."""
        tracks = enumerate(self._belief.tracks)
        return [located(self._belief, body, self._misfit_share) for body, track in tracks if track.confirmed]

    def refinement(self) -> Callable[[], Refinement] | None:
        """Slow work for any thread, if a body is new or has moved far. Give its result to `refined`."""
        names = {track.name for track in self._belief.tracks if track.confirmed}
        if self._newest is None or not names:
            return None
        if self._correction and names <= set(self._correction.names):
            moved = self._correction.staleness(self._belief) > STALE
            if self._since_refinement < (REFINE_AFTER if moved else REFINE_ANYWAY_AFTER):
                return None
        self._since_refinement = 0
        return partial(refine, *self._newest)

    def refined(self, refinement: Refinement) -> None:
        """If it comes before the next snapshot, it moves the bodies at once. Later snapshots gain anyway."""
        if self._interpreter and refinement.fit.reading.grid is self._interpreter.grid:
            self._correction = refinement.correction
        if self._newest and self._newest[0] is refinement.original:
            self._believe(refinement.fit, self._newest[1])

    def state(self) -> State:
        grid, belief = self._interpreter.grid if self._interpreter else None, self._belief
        return {
            "version": STATE_VERSION,
            "grid": grid and [grid.receiver_x_m, grid.frequency_hz],
            "phase_errors": bool(self._interpreter and self._interpreter.phase_errors),
            "left_out": list(self._left_out),
            "belief": [belief.mean, belief.covariance, belief.layers],
            "tracks": [asdict(track) for track in belief.tracks],
            "time_s": self._time_s,
            "interval_s": self._interval_s,
            "names_issued": self._names_issued,
            "correction": self._correction and list(self._correction),
            "since_refinement": self._since_refinement,
        }

    def restore(self, state: State) -> None:
        if state["version"] != STATE_VERSION:
            raise InputError(f"the locator's state has version {state['version']}, not {STATE_VERSION}")
        self._interpreter = (
            Interpreter(Grid(*state["grid"]), state["phase_errors"]) if state["grid"] else None
        )
        self._left_out, self._interval_s = list(state["left_out"]), state["interval_s"]
        mean, covariance, layers = state["belief"]
        self._belief = Belief(mean, covariance, layers, tuple(Track(**track) for track in state["tracks"]))
        self._time_s, self._names_issued = state["time_s"], state["names_issued"]
        self._correction = Correction(*state["correction"]) if state["correction"] else None
        self._since_refinement = state["since_refinement"]

    def _advance(self, time_s: float) -> float:
        """Carries the belief to that time, and returns the time that it was carried over."""
        interval_s = 0.0 if self._time_s is None else abs(time_s - self._time_s)
        if self._interval_s and interval_s > max(GAP_S, GAP_INTERVALS * self._interval_s):
            self._belief = self._belief.keeping(lambda _: False)
            self._interpreter = self._interpreter and Interpreter(self._interpreter.grid)
        self._time_s, self._interval_s = time_s, interval_s
        self._belief = self._belief.later(min(interval_s, LONGEST_STEP_S))
        return min(interval_s, LONGEST_STEP_S)

    def _interpret(
        self, interpreter: Interpreter, values: Floats, model: Floats | float, steps: Floats, elapsed_s: float
    ) -> tuple[Fit, float]:
        """The best fit, and the level of the noise."""
        grid = interpreter.grid
        left_out = np.isin(grid.receiver_x_m, self._left_out)[:, None, None]
        effort = values[:, 0].size / CELLS_A_UNIT
        spend(effort)
        noise = measure_noise(values - model, grid.frequency_hz)
        for _ in range(NOISE_ROUNDS):
            spend(effort)
            deviation = np.where(left_out, np.inf, covering(noise.deviation, steps))
            fit = interpreter.interpret(values, deviation, self._belief, elapsed_s)
            if len(grid.frequency_hz) >= 2 * DENSE:
                break
            before, noise = noise, measure_noise(values - interpreter.fullest_model(fit), grid.frequency_hz)
            if noise.overall > NOISE_FALL * before.overall:
                break
        return fit, noise.level

    def _believe(self, fit: Fit, raw: Floats) -> None:
        self._newest, self._belief = (fit, raw), survivors(steered(fit, self._interval_s))
        self._misfit_share = misfit(fit).share

    def _interpreter_for(self, grid: Grid) -> Interpreter:
        known = self._interpreter
        if known and known.grid is grid:
            return known
        if not (known and np.array_equal(known.grid.receiver_x_m, grid.receiver_x_m)):
            self._belief = self._belief.on_line_of(len(grid.receiver_x_m))
        self._interpreter, self._correction = Interpreter(grid), None
        return self._interpreter

    def _named(self, fit: Fit) -> Fit:
        tracks = list(fit.prior.tracks)
        for body, track in enumerate(tracks):
            if not track.name:
                self._names_issued += 1
                tracks[body] = replace(track, name=f"body-{self._names_issued}")
        return fit.with_tracks(tuple(tracks))

    def _coast(self, elapsed_s: float) -> None:
        tracks = tuple(doubted(track, elapsed_s) for track in self._belief.tracks)
        self._belief = survivors(replace(self._belief, tracks=tracks))
        if self._interpreter:
            self._interpreter.forget_pool()


def locate(snapshots: Iterable[tuple[float, Snapshot]]) -> Iterator[Outcome]:
    """One outcome for each (time in seconds, snapshot), refined at once, from that and the earlier ones.

    >>> from halocline.em import Body, forward
    >>> snapshot = forward([Body(x_m=12, depth_m=30, width_m=5, height_m=8, resistivity_ohm_m=0.066)])
    >>> (body,) = next(locate([(0, snapshot)])).bodies
    >>> body.contrast, round(body.x_m), round(body.depth_m)
    ('conductive', 12, 30)
    """
    locator = Locator()
    for time_s, snapshot in snapshots:
        yield locator.update_and_refine(time_s, snapshot)
