"""When following the known bodies is enough, and when it is worth searching for another scene."""

from collections import deque
from dataclasses import replace

import numpy as np

from halocline.arrays import Floats
from halocline.em.locating.belief import SEEN, Belief
from halocline.em.locating.dictionary import Dictionary
from halocline.em.locating.fitting import Fit, fit_reading
from halocline.em.locating.noise import floored
from halocline.em.locating.reading import Grid, Reading
from halocline.em.locating.search import BODY_PRICE, WORTH_A_LOOK, score, search, search_afresh
from halocline.em.locating.tracking import follow, recognised, with_lateral_evidence
from halocline.em.locating.verdict import misfit

POOLED, POOL_EVERY = 10, 3  # the mean of the last ten residuals is searched at every third snapshot
STILL_TRUSTED = 0.1  # of what is known of the bodies, once another turns up that may have biased them
STRAIN = 30.0  # χ² by which the prior may pull a fit, beyond 2 for each unknown, before it is in doubt
LONGEST_WAIT = 64  # snapshots between searches that keep finding nothing
CHANGED = 1.5  # a misfit that has changed by this factor ends the wait


class _Backoff:
    """Searches are slow, so one that found nothing is repeated ever less often while nothing changes."""

    def __init__(self) -> None:
        self._unease = 0.0
        self._wait = self._waited = 0

    def due(self, unease: float) -> bool:
        self._waited += 1
        if unease < WORTH_A_LOOK:
            self._wait //= 2
            return False
        fallen = self._unease > max(CHANGED * unease, 10 * BODY_PRICE)
        if self._waited <= self._wait and unease < CHANGED * self._unease and not fallen:
            return False
        self._unease, self._waited, self._wait = unease, 0, min(2 * self._wait or 1, LONGEST_WAIT)
        return True

    def succeeded(self) -> None:
        self._wait = 0


class Interpreter:
    """For one grid. All that it keeps is a matter of seconds, and may be lost."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._dictionary = Dictionary(grid)
        self._single, self._pooled = _Backoff(), _Backoff()
        self._pool: deque[tuple[float, Floats, Floats]] = deque(maxlen=POOLED)
        self._count = 0

    def interpret(self, reading: Reading, belief: Belief, elapsed_s: float) -> Fit:
        followed = follow(reading, belief, elapsed_s)
        strain = followed.solution.cost - followed.afresh.cost - 2 * len(belief.mean) - STRAIN
        if not self._single.due(max(self._unease(followed), strain + WORTH_A_LOOK)):
            return followed
        found = self._search(followed, belief, elapsed_s)
        if misfit(found).tolerable and (_news(found, belief) or found.cost < followed.cost - STRAIN):
            self._single.succeeded()
            self._pool.clear()
            return found
        return followed if misfit(followed).tolerable else found

    def with_faint_bodies(self, fit: Fit, time_s: float) -> Fit:
        """Pools the fit's residual. If the pool holds a body, or a seabed, the fit is made again with it."""
        reading, model = fit.reading, fit.prediction.values
        self._count = self._count + 1 if self._pool else 1
        self._pool.append((time_s, np.nan_to_num(reading.values - model), reading.weight**2))
        if self._count == 1 or self._count % POOL_EVERY != 1:
            return fit
        times_s, residuals, weights = (np.array(column) for column in zip(*self._pool, strict=True))
        weight = weights.sum(axis=0)
        weight[weight == 0] = np.nan
        values = model + (residuals * weights).sum(axis=0) / weight
        pooled = Reading(self.grid, values, floored(np.nan_to_num(weight**-0.5, nan=np.inf), values))
        # Bodies still unconfirmed are looked for anew, since the pool places them better than one snapshot did.
        certain = fit.posterior.keeping(lambda track: track.confirmed)
        prior, start = certain.tempered(STILL_TRUSTED).uncalibrated(), certain.mean
        if not self._pooled.due(self._unease(fit_reading(pooled, prior, start, max_steps=0))):
            return fit
        found = search(pooled, self._dictionary, prior, start)
        if not (misfit(found).tolerable and _news(found, prior)):
            return fit
        tracks = enumerate(found.prior.tracks)
        found = found.with_tracks(
            tuple(t if t.confirmed else with_lateral_evidence(t, found, i) for i, t in tracks)
        )
        if _confirmed(found) > _confirmed(fit):
            self._pooled.succeeded()
        elif _contrasts(found) == _contrasts(fit) and found.prior.seabed == fit.prior.seabed:
            return fit
        self._pool.clear()
        return _adopted(found, fit, lag_s=abs(time_s - times_s.mean()))

    def forget_pool(self) -> None:
        self._pool.clear()

    def _unease(self, fit: Fit) -> float:
        excess = misfit(fit).excess
        return max(self._dictionary.best_matches(fit)[0].evidence, excess and excess + WORTH_A_LOOK)

    def _search(self, followed: Fit, belief: Belief, elapsed_s: float) -> Fit:
        reading = followed.reading
        if not belief.tracks:
            return search_afresh(reading, self._dictionary)
        prior = followed.prior.tempered(STILL_TRUSTED).uncalibrated()
        carried = search(reading, self._dictionary, prior, followed.prediction.mean)
        carried = _renamed(carried, belief, elapsed_s)
        plain = not misfit(carried).excess and carried.solution.cost - carried.afresh.cost < STRAIN
        if plain and not _news(carried, belief):
            return carried
        # A body that has strayed from its track can pass for two, so a new one must also beat a fresh start.
        afresh = _renamed(search_afresh(reading, self._dictionary), belief, elapsed_s)
        return afresh if score(afresh) + BODY_PRICE / 2 * _named(afresh) < score(carried) else carried


def _news(found: Fit, known: Belief) -> bool:
    return found.prior.seabed != known.seabed or _named(found) < len(found.prior.tracks)


def _named(fit: Fit) -> int:
    return sum(bool(track.name) for track in fit.prior.tracks)


def _confirmed(fit: Fit) -> int:
    return sum(track.confirmed for track in fit.prior.tracks)


def _contrasts(fit: Fit) -> list[int]:
    return sorted(track.sign for track in fit.prior.tracks)


def _renamed(found: Fit, known: Belief, elapsed_s: float) -> Fit:
    return found.with_tracks(recognised(found.posterior, known, elapsed_s))


def _adopted(pooled: Fit, fit: Fit, lag_s: float) -> Fit:
    """The newest reading's fit with the pool's scene, whose new bodies stand where they were `lag_s` ago."""
    scene = pooled.posterior
    names = {track.name for track in scene.tracks}
    prior = fit.prior.keeping(lambda track: track.name in names).tempered(STILL_TRUSTED).uncalibrated()
    prior = replace(prior, seabed=scene.seabed)
    for body in range(len(prior.tracks), len(scene.tracks)):
        slots = scene.slots(body)
        covariance = scene.covariance[np.ix_(slots, slots)]
        # Doubled, since the pool holds the newest reading too, and was chosen for looking like a body.
        covariance[:SEEN, :SEEN] *= 2
        drift = np.eye(len(slots))
        drift[[0, 1], [SEEN, SEEN + 1]] = lag_s
        prior = prior.with_body(scene.tracks[body], scene.mean[slots], drift @ covariance @ drift.T)
    return fit_reading(fit.reading, prior, scene.mean)
