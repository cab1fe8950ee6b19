"""From one snapshot to the next: following bodies, and deciding which are the same, real and still there."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from halocline.em.locating.belief import SEEN, SPEED_SD_M_S, STRENGTH, Belief, Track
from halocline.em.locating.fitting import Fit, Prediction, fit_reading
from halocline.em.locating.geology import relief
from halocline.em.locating.prices import off_the_line_price
from halocline.em.locating.reading import Reading
from halocline.em.locating.verdict import PLAIN, lateral_evidence, unwitnessed

CHANGE_PRICE = 14.0  # in χ²: odds of a thousand to one against a turn or a recalibration at any one snapshot
KICKS_M_S = (0.3, 3.0)  # a gentle turn and a sharp one
STEPS = 10  # a fit that needs more has lost its bodies, and a search finds them sooner
CONFIRMING_EVIDENCE = 16.0  # lateral χ²: odds of 3,000 to one against a layer posing as a body
LEAST_CARRIED, REFUTING_EVIDENCE = -16.0, -60.0  # so only a reading that plainly lacks the body refutes it
OFF_THE_LINE = 3.0  # times its price is asked in lateral evidence too, of a body beyond the last receiver
FATAL_DOUBT = 12.0  # ln of the odds that the body is gone
DOUBT_PER_S, MOST_DOUBT_A_SNAPSHOT = 0.2, 4.0  # so a body that gives no sign either way is kept for a minute
LOST_DEPTHS, LOST_M = 0.6, 30.0  # an error past this share of the depth, plus this, makes a place worthless
GATE_M = 15.0  # about a body's own size
UNSEEN = 20.0  # χ² of a signal: a body that should be plain and gives only this is gone
LAG_MEMORY, LAG_SNAPSHOTS = 0.8, 5  # the running mean of the pull on a track, and how far back it reaches
MOST_LAG = 3.4  # deviations: chance lags a steady body this far once in 1,500 snapshots
MOST_AGILITY, CALMS_IN_S = 0.5, 100.0  # enough for a small boat; a body that turned once may well turn again


def follow(reading: Reading, belief: Belief, elapsed_s: float) -> Fit:
    """Fits the bodies already known, allowing a turn or a change of calibration where the data insists."""
    fit = fit_reading(reading, belief, belief.mean, STEPS)
    for _ in range(len(belief.tracks) + 1):
        if fit.solution.cost - fit.afresh.cost < CHANGE_PRICE:
            break
        surprises = {prior: fit.solve(prior).surprise for prior in _changes(fit.prior, elapsed_s)}
        likeliest = min(surprises, key=surprises.__getitem__)
        if surprises[likeliest] + CHANGE_PRICE > fit.solution.surprise:
            break
        fit = fit_reading(reading, likeliest, fit.prediction.mean, STEPS)
    strained = fit.cost > fit.afresh.cost + CHANGE_PRICE or fit.prior is not belief
    return _without_vanished(fit, belief) if strained else fit


def _without_vanished(fit: Fit, belief: Belief) -> Fit:
    """A fit can hide a body that has gone by shrinking it or sending it deep, where it would linger."""
    expected = fit.reading.from_nodes @ Prediction(fit.reading.grid, belief, belief.mean).anomalies
    gone = ((expected**2).sum(axis=(0, 1, 2)) > PLAIN) & (fit.energies < UNSEEN)
    if not gone.any():
        return fit
    left = belief.keeping(lambda track: not gone[belief.tracks.index(track)])
    return fit_reading(fit.reading, left, left.mean, STEPS)


def steered(fit: Fit, elapsed_s: float) -> Belief:
    """The posterior, loosened for each body that the readings keep pulling one way: it is turning."""
    belief, information = fit.posterior, fit.prior.information
    pull = information @ (belief.mean - fit.prior.mean)
    pull /= np.sqrt(np.diag(information - information @ belief.covariance @ information).clip(1e-12))
    tracks = []
    for body, track in enumerate(belief.tracks):
        place = belief.slots(body)[:2]
        lag = LAG_MEMORY * np.array([track.x_lag, track.depth_lag]) + np.sqrt(1 - LAG_MEMORY**2) * pull[place]
        agility = track.agility * np.exp(-elapsed_s / CALMS_IN_S)
        if np.abs(lag).max() > MOST_LAG:
            lag_m = np.sqrt(fit.solve(fit.prior.forgetting(place)).covariance[place, place].mean())
            speed_m_s = min(lag_m / (LAG_SNAPSHOTS * (elapsed_s or 1.0)), SPEED_SD_M_S / 2)
            belief = belief.kicked(body, speed_m_s, lag_m / speed_m_s)
            lag, agility = lag / 2, min(max(2 * agility, min(speed_m_s, 0.1)), MOST_AGILITY)
        tracks.append(replace(track, x_lag=float(lag[0]), depth_lag=float(lag[1]), agility=float(agility)))
    return replace(belief, tracks=tuple(tracks))


def _changes(belief: Belief, elapsed_s: float) -> Iterator[Belief]:
    yield belief.uncalibrated()
    for body in range(len(belief.tracks)):
        yield belief.forgetting(belief.slots(body)[STRENGTH:SEEN])
        # A gentle turn shows only some snapshots after it began.
        yield from (belief.kicked(body, speed, max(elapsed_s, 3 / speed)) for speed in KICKS_M_S)


def judged(fit: Fit, elapsed_s: float) -> tuple[Track, ...]:
    """The fit's tracks, with what this reading says for and against each."""
    tracks = []
    for body, track in enumerate(fit.prior.tracks):
        if track.name:
            support = (fit.leaving_out(body).solution.surprise - fit.solution.surprise) / 2
            track = replace(track, doubt=max(0.0, doubted(track, elapsed_s).doubt - support))
        tracks.append(track if track.confirmed else with_lateral_evidence(track, fit, body))
    return tuple(tracks)


def with_lateral_evidence(track: Track, fit: Fit, body: int) -> Track:
    evidence = max(track.lateral_evidence, LEAST_CARRIED) + lateral_evidence(fit, body)
    needed = CONFIRMING_EVIDENCE + OFF_THE_LINE * off_the_line_price(fit, body)
    confirmed = evidence > needed and body not in unwitnessed(fit) and body not in relief(fit)
    return replace(track, lateral_evidence=evidence, confirmed=confirmed)


def doubted(track: Track, elapsed_s: float) -> Track:
    """A table with no times, or a feed whose clock stands still, counts a second for each snapshot."""
    return replace(track, doubt=track.doubt + min(DOUBT_PER_S * (elapsed_s or 1.0), MOST_DOUBT_A_SNAPSHOT))


def survivors(belief: Belief) -> Belief:
    for body in reversed(range(len(belief.tracks))):
        place, track = belief.slots(body)[:2], belief.tracks[body]
        error_m = np.sqrt(belief.covariance[place, place].max())
        if track.doubt > FATAL_DOUBT or error_m > LOST_M + LOST_DEPTHS * belief.mean[place[1]]:
            belief = belief.without_body(body)
    return belief


def recognised(found: Belief, known: Belief, elapsed_s: float) -> tuple[Track, ...]:
    """`found`'s tracks, where each new one that may be a known body gone astray takes that body's track."""
    tracks = list(found.tracks)
    pairs = []
    for new, old in np.ndindex(len(found.tracks), len(known.tracks)):
        here, there = found.slots(new)[:2], known.slots(old)[:2]
        error_m = np.sqrt(found.covariance[here, here].sum() + known.covariance[there, there].sum())
        distance_m = np.linalg.norm(found.mean[here] - known.mean[there])
        if distance_m < GATE_M + 3 * error_m + SPEED_SD_M_S * elapsed_s:
            pairs.append((distance_m, new, known.tracks[old]))
    for _, new, track in sorted(pairs, key=lambda pair: pair[0]):
        taken = track.name in {other.name for other in tracks}
        if not tracks[new].name and not taken and tracks[new].sign == track.sign:
            tracks[new] = replace(track, tilted=tracks[new].tilted)
    return tuple(tracks)
