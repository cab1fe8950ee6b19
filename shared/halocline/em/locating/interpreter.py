"""When following the known bodies is enough, and when it is worth searching for another scene."""

from collections import deque
from copy import copy
from dataclasses import replace

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating.belief import SEEN, Belief
from halocline.em.locating.dictionary import Dictionary
from halocline.em.locating.fitting import Fit, fit_reading
from halocline.em.locating.noise import covering, floored
from halocline.em.locating.prices import BODY_PRICE, WORTH_A_LOOK, score
from halocline.em.locating.reading import Grid, Reading
from halocline.em.locating.search import Search, with_match
from halocline.em.locating.tracking import follow, recognised, with_lateral_evidence
from halocline.em.locating.verdict import has_phase_errors, misfit

POOLED, POOL_EVERY = 10, 3  # the mean of the last ten residuals is searched at every third snapshot
STILL_TRUSTED = 0.1  # of what is known of the bodies, once another turns up that may have biased them
STRAIN = 30.0  # χ² by which the prior may pull a fit, beyond 2 for each unknown, before it is in doubt
GROSS_WAIT, LONGEST_WAIT = 10, 160  # snapshots: after a gross misfit was first searched in vain; at most
SUSPICIOUS = 0.25  # of a residual; noise seldom puts so much into one dipole
CHANGED = 1.5  # a misfit that has changed by this factor ends the wait


class _Backoff:
    """Searches are slow, so one that found nothing is repeated ever less often while nothing changes."""

    def __init__(self) -> None:
        self._unease = 0.0
        self._wait = self._waited = 0
        self._again = False

    def due(self, unease: float) -> bool:
        again, self._again = self._again, False
        self._waited += 1
        if unease < WORTH_A_LOOK:
            self._wait //= 2
            return False
        if again:
            return True
        fallen = self._unease > max(CHANGED * unease, 10 * BODY_PRICE)
        if self._waited <= self._wait and unease < CHANGED * self._unease and not fallen:
            return False
        first_wait = GROSS_WAIT if unease > 10 * BODY_PRICE else 1
        self._unease, self._waited, self._wait = unease, 0, min(2 * self._wait or first_wait, LONGEST_WAIT)
        return True

    def allow_again(self) -> None:
        self._again = self._waited == 0

    def succeeded(self) -> None:
        self._wait = 0


class Interpreter:
    """For one grid. Apart from `phase_errors`, all that it keeps is a matter of seconds, and may be lost."""

    def __init__(self, grid: Grid, phase_errors: bool = False) -> None:
        self.grid, self.phase_errors = grid, phase_errors
        self._dictionary = Dictionary(grid)
        self._single, self._pooled = _Backoff(), _Backoff()
        self._pool: deque[tuple[float, Floats, Floats]] = deque(maxlen=POOLED)
        self._count = 0

    def copy(self) -> "Interpreter":
        """Shares only the dictionary, which is a cache."""
        twin = copy(self)
        twin._single, twin._pooled, twin._pool = copy(self._single), copy(self._pooled), copy(self._pool)
        return twin

    def interpret(self, values: Floats, noise: Floats, belief: Belief, elapsed_s: float) -> Fit:
        fit = self._best_fit(self._reading(values, noise), belief, elapsed_s)
        if self._found_phase_errors(fit):
            fit = self._best_fit(self._reading(values, noise), belief, elapsed_s)
        return fit

    def fullest_model(self, fit: Fit) -> Floats:
        """The fit's values, or those with one more body, if what was taken for noise is much like a body."""
        match = self._dictionary.best_matches(fit)[0]
        if match.evidence > SUSPICIOUS * (fit.afresh.residual**2).sum():
            fit = fit_reading(fit.reading, *with_match(fit, match))
        return fit.prediction.values

    def search_again(self) -> None:
        """If this snapshot was searched, lets it be searched once more, as it will be read differently."""
        self._single.allow_again()

    def _reading(self, values: Floats, noise: Floats) -> Reading:
        return Reading(self.grid, values, floored(noise, values), self.phase_errors)

    def _found_phase_errors(self, fit: Fit) -> bool:
        """They cost some precision to allow for, so that is done only once they have been seen."""
        if self.phase_errors or not has_phase_errors(fit):
            return False
        self.phase_errors = True
        self._single.succeeded()
        return True

    def _best_fit(self, reading: Reading, belief: Belief, elapsed_s: float) -> Fit:
        followed = follow(reading, belief, elapsed_s)
        if not reading.phase_errors and has_phase_errors(followed):
            return followed
        strain = followed.solution.cost - followed.afresh.cost - 2 * len(belief.mean) - STRAIN
        if not self._single.due(max(self._unease(followed), strain + WORTH_A_LOOK)):
            return followed
        found = self._search(followed, belief, elapsed_s)
        if misfit(found).tolerable and (_news(found, belief) or found.cost < followed.cost - STRAIN):
            self._single.succeeded()
            self._pool.clear()
            return found
        return followed if misfit(followed).tolerable else found

    def with_faint_bodies(self, fit: Fit, steps: Floats, time_s: float) -> Fit:
        """Pools the fit's residual. If the pool holds a body, or a layer, the fit is made again with it."""
        reading, model = fit.reading, fit.prediction.values
        self._count = self._count + 1 if self._pool else 1
        self._pool.append((time_s, np.nan_to_num(reading.values - model), reading.weight**2))
        if self._count == 1 or self._count % POOL_EVERY != 1:
            return fit
        times_s, residuals, weights = (np.array(column) for column in zip(*self._pool, strict=True))
        weight = weights.sum(axis=0)
        weight[weight == 0] = np.nan
        values = model + (residuals * weights).sum(axis=0) / weight
        # Errors of rounding, to these `steps`, recur in every snapshot and do not average away.
        pooled = self._reading(values, covering(np.nan_to_num(weight**-0.5, nan=np.inf), steps))
        # Bodies still unconfirmed are looked for anew, since the pool places them better than a snapshot.
        certain = fit.posterior.keeping(lambda track: track.confirmed)
        prior, start = certain.tempered(STILL_TRUSTED).uncalibrated(), certain.mean
        unchanged = fit_reading(pooled, prior, start, max_steps=0)
        if self._found_phase_errors(unchanged) or not self._pooled.due(self._unease(unchanged)):
            return fit
        found = Search(pooled, self._dictionary).onward(prior, start)
        if not (misfit(found).tolerable and _news(found, prior)):
            return fit
        tracks = enumerate(found.prior.tracks)
        found = found.with_tracks(
            tuple(t if t.confirmed else with_lateral_evidence(t, found, i) for i, t in tracks)
        )
        if found.prior.confirmed > fit.prior.confirmed:
            self._pooled.succeeded()
        elif _contrasts(found) == _contrasts(fit) and found.prior.layers == fit.prior.layers:
            return fit
        self._pool.clear()
        return _adopted(found, fit, lag_s=abs(time_s - times_s.mean()))

    def forget_pool(self) -> None:
        self._pool.clear()

    def _unease(self, fit: Fit) -> float:
        excess = misfit(fit).excess
        return max(self._dictionary.best_matches(fit)[0].evidence, excess and excess + WORTH_A_LOOK)

    def _search(self, followed: Fit, belief: Belief, elapsed_s: float) -> Fit:
        search = Search(followed.reading, self._dictionary)
        if not belief.tracks and belief.layers <= 1:
            return search.afresh()
        prior = followed.prior.tempered(STILL_TRUSTED).uncalibrated()
        carried = search.onward(prior, followed.prediction.mean)
        carried = _renamed(carried, belief, elapsed_s)
        plain = not misfit(carried).excess and carried.solution.cost - carried.afresh.cost < STRAIN
        if plain and not _news(carried, belief):
            return carried
        # A body that has strayed from its track can pass for two, so a new one must also beat a fresh start.
        afresh = _renamed(search.afresh(), belief, elapsed_s)
        return afresh if score(afresh) + BODY_PRICE / 2 * _named(afresh) < score(carried) else carried


def _news(found: Fit, known: Belief) -> bool:
    return found.prior.layers != known.layers or _named(found) < len(found.prior.tracks)


def _named(fit: Fit) -> int:
    return sum(bool(track.name) for track in fit.prior.tracks)


def _contrasts(fit: Fit) -> list[int]:
    return sorted(track.sign for track in fit.prior.tracks)


def _renamed(found: Fit, known: Belief, elapsed_s: float) -> Fit:
    return found.with_tracks(recognised(found.posterior, known, elapsed_s))


def _adopted(pooled: Fit, fit: Fit, lag_s: float) -> Fit:
    """The newest reading's fit with the pool's scene, whose new bodies stand where they were `lag_s` ago."""
    scene = pooled.posterior
    names = {track.name for track in scene.tracks}
    prior = fit.prior.keeping(lambda track: track.name in names).tempered(STILL_TRUSTED).uncalibrated()
    prior = replace(prior, layers=scene.layers)
    for body in range(len(prior.tracks), len(scene.tracks)):
        slots = scene.slots(body)
        covariance = scene.covariance[np.ix_(slots, slots)]
        # Doubled, since the pool holds the newest reading too, and was chosen for looking like a body.
        covariance[:SEEN, :SEEN] *= 2
        drift = np.eye(len(slots))
        drift[[0, 1], [SEEN, SEEN + 1]] = lag_s
        prior = prior.with_body(scene.tracks[body], scene.mean[slots], drift @ covariance @ drift.T)
    return fit_reading(fit.reading, prior, scene.mean)
