"""Which contacts of different arrays are one vessel, and where it is.

Every two bearing lines that cross are a candidate. Its score is the log likelihood ratio of one vessel
there to unrelated contacts. A contact belongs to one vessel, so candidates compete, and one is accepted
only if every explanation of the contacts that does without it is clearly worse.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats, Integers, Mask
from halocline.site.bearings import SOUND_SPEED_M_S, BearingHistory, BearingTable, fit_bearings
from halocline.site.lines import ALIKE, DOPPLER, agreement, log_normal

SHARED = 3.0  # prior log odds that two arrays hear one vessel rather than one each
MARGIN = 2.5  # by which a fix must beat its rivals: odds of 12 to 1
USUAL_SPEED_M_S = 7.0  # one deviation on each axis
USUAL_RANGE_M = 3000.0
BASELINE_M = (20.0, 30_000.0)
RANGE_KNOWN = 0.1  # with a deviation over this share of the range, the lines give no position
UNHEARD_NEAR, UNHEARD_FAR = -1.5, -0.2  # a nearer array should hear it too, unless it is masked
STRAIGHT_OVER_S = (15.0, 40.0)
MOST_PAIRS, MOST_CANDIDATES = 400, 150
MOST_PLACES = 4
MIXED_LIKENESS = 1.0

Prior = Callable[[Floats], Floats]
"""ln of how much likelier than elsewhere a vessel is at each position: on land less, at an AIS ship more."""


class CrossFix(NamedTuple):
    keys: frozenset[str]
    state: Floats | None
    """East, north and their rates. None if the contacts are one vessel, but its place is open."""
    covariance: Floats | None
    places_m: list[list[float]]
    """Where it may be, if mirrors leave several places."""


class _Candidates(NamedTuple):
    contacts: Integers
    """(n, 2)."""
    states: Floats
    covariances: Floats
    ranges_m: Floats
    scores: Floats
    placed: Mask


def cross_fixes(
    contacts: Sequence[BearingHistory], arrays_m: Mapping[str, Sequence[float]], time: float, prior: Prior
) -> list[CrossFix]:
    """The accepted fixes as of `time`, which all contacts have reached. `arrays_m` are all that listen.

    It marks the contacts that it finds to be `mixed`.
    """
    places_m = np.array([contact.position_m for contact in contacts])
    first, second = np.triu_indices(len(contacts), 1)
    baseline_m = np.linalg.norm(places_m[first] - places_m[second], axis=1)
    apart = np.flatnonzero((baseline_m >= BASELINE_M[0]) & (baseline_m <= BASELINE_M[1]))
    if not len(apart):
        return []
    lines = np.array([contact.lines for contact in contacts])
    alike = agreement(lines[first], lines[second])
    likeness = np.zeros((len(contacts),) * 2)
    likeness[first, second] = likeness[second, first] = alike.evidence
    mixed = _is_mixed(likeness)
    likeness = np.where(mixed[:, None] | mixed, likeness.clip(max=MIXED_LIKENESS), likeness)
    alike = alike._replace(evidence=likeness[first, second])
    for contact, is_mixed in zip(contacts, mixed.tolist(), strict=True):
        contact.mixed = is_mixed
    table = BearingTable(contacts, time)
    # On a large site the likest and nearest go first, and the rest get their turn in later searches.
    best = apart[np.argsort((baseline_m / USUAL_RANGE_M - alike.evidence)[apart], kind="stable")[:MOST_PAIRS]]
    pairs = np.stack([first[best], second[best]], axis=1)
    found = _crossings(table, pairs, tuple(part[best] for part in alike[:3]), time, prior)
    if not len(found.scores):
        return []
    groups = _with_other_arrays(found, table, likeness, arrays_m, time)
    return _accepted(groups, found, [contact.key for contact in contacts])


def _is_mixed(likeness: Floats) -> Mask:
    """A contact that is like two contacts which are unlike each other covers two vessels.

    Its bearing is that of the louder, and nothing says which that is.
    """
    like, unlike = (likeness > ALIKE).astype(np.float32), (likeness < -0.5).astype(np.float32)
    return np.asarray(np.vecdot(like @ unlike, like) > 0)


def _crossings(
    table: BearingTable, pairs: Integers, alike: tuple[Floats, ...], time: float, prior: Prior
) -> _Candidates:
    sides = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    pair, which = np.nonzero(
        table.possible[pairs[:, None], sides].all(axis=2) & (alike[0] > -SHARED)[:, None]
    )
    contacts, side = pairs[pair], sides[which]
    likeness, shift, shift_sd = (part[pair] for part in alike)
    rate, sensors_m = table.rate[contacts, side], table.position_m[contacts]
    bearing = table.bearing[contacts, side] + rate * (time - table.time[contacts])
    position, ranges_m, along, sine = _intersection(sensors_m, bearing)
    variance = table.sd[contacts] ** 2 + table.bias_sd[contacts] ** 2
    # Each column is how the fix moves with one bearing: along the other's line.
    moves = along[:, ::-1].swapaxes(1, 2) * (ranges_m / sine[:, None] * (1, -1))[:, None, :]
    moves = moves.clip(-1e7, 1e7)

    def spread(variances: Floats) -> Floats:
        return np.asarray(moves * variances[:, None, :] @ moves.swapaxes(1, 2))

    covariance = spread(variance)
    sd_m = np.sqrt(np.trace(covariance, axis1=1, axis2=2))
    placed = (ranges_m.min(axis=1) > 0) & (sd_m < RANGE_KNOWN * ranges_m.max(axis=1))
    in_line = ~placed & (sine**2 < (3**2 + 1 / RANGE_KNOWN**2) * variance.sum(axis=1))
    in_line &= (
        (ranges_m.min(axis=1) > 0) | (np.vecdot(along[:, 0], along[:, 1]) > 0) | (ranges_m.sum(axis=1) > 0)
    )

    measured = (moves @ rate[..., None])[..., 0]
    noise = spread(table.rate_variance[contacts] + (0.1 * rate) ** 2)
    gain = USUAL_SPEED_M_S**2 * np.linalg.inv(noise + USUAL_SPEED_M_S**2 * np.eye(2))
    velocity, velocity_covariance = (gain @ measured[..., None])[..., 0], gain @ noise
    position += (moves @ (rate * ranges_m / SOUND_SPEED_M_S)[..., None])[..., 0]
    # Student's t, since a few craft are far faster than the rest.
    scores = -3 * np.log1p(np.vecdot(measured, velocity) / USUAL_SPEED_M_S**2 / 4)
    scores -= np.log1p((ranges_m.min(axis=1) / USUAL_RANGE_M) ** 2)

    opening = (along[:, 0] - along[:, 1]) / SOUND_SPEED_M_S
    doubt = (
        np.vecdot((velocity_covariance @ opening[..., None])[..., 0], opening) + (0.5 / SOUND_SPEED_M_S) ** 2
    )
    heard = np.minimum(shift_sd, 1.0) ** 2
    doppler = log_normal(shift - np.vecdot(velocity, opening), doubt + heard) - log_normal(
        shift, DOPPLER**2 + heard
    )
    scores += np.log(0.02 + 0.98 * np.exp(np.minimum(doppler, 3)))
    scores += _straightness(table, contacts, side, bearing, spread(table.sd[contacts] ** 2), time)
    scores[placed] += prior(position[placed])
    # A crossing that is too vague to give a position is no less likely for that, and still rivals its mirror.
    crosses = ranges_m.min(axis=1) > 0
    scores = (
        np.maximum(np.where(crosses, scores, -np.inf), np.where(in_line, -1.0, -np.inf)) + SHARED + likeness
    )

    kept = np.flatnonzero(scores > 0)
    kept = kept[np.argsort(-scores[kept], kind="stable")[:MOST_CANDIDATES]]
    covariances = np.zeros((len(kept), 4, 4))
    covariances[:, :2, :2], covariances[:, 2:, 2:] = covariance[kept], velocity_covariance[kept]
    states = np.hstack([position, velocity])[kept]
    return _Candidates(contacts[kept], states, covariances, ranges_m[kept], scores[kept], placed[kept])


def _intersection(sensors_m: Floats, bearing: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Where two lines cross, the range along each, their directions, and the sine of the angle between."""
    along = np.stack([np.sin(bearing), np.cos(bearing)], axis=-1)
    sine = np.sin(bearing[:, 1] - bearing[:, 0])
    sine = np.copysign(np.maximum(np.abs(sine), 1e-6), sine)
    baseline = (sensors_m[:, 1] - sensors_m[:, 0])[:, None]
    ranges_m = (baseline[..., 1] * along[:, ::-1, 0] - baseline[..., 0] * along[:, ::-1, 1]) / sine[:, None]
    return sensors_m[:, 0] + ranges_m[:, :1] * along[:, 0], ranges_m, along, sine


def _straightness(
    table: BearingTable, contacts: Integers, side: Integers, bearing: Floats, covariance: Floats, time: float
) -> Floats:
    """Most vessels hold their course and speed, while the crossing of two vessels' lines curves."""
    times = time - np.outer(STRAIGHT_OVER_S, (1, 2))
    past = np.array(
        [
            [np.interp(times, one.times, history, left=np.nan) for history in one.sides]
            for one in table.contacts
        ]
    )[contacts, side]
    sensors_m, evidence = table.position_m[contacts], np.zeros(len(contacts))
    now = _intersection(sensors_m, bearing)[0]
    for index, span_s in enumerate(STRAIGHT_OVER_S):
        known = np.flatnonzero(np.isfinite(past[:, :, index]).all(axis=(1, 2)))
        if not known.size:
            break
        middle, oldest = (_intersection(sensors_m[known], past[known, :, index, age])[0] for age in (0, 1))
        bend = now[known] - 2 * middle + oldest
        straight, curved = (
            log_normal_2d(bend, 6 * covariance[known] + sd_m**2 * np.eye(2))
            for sd_m in (0.01 * span_s**2 + 2, 0.08 * span_s**2 + 5)
        )
        evidence[known] += np.log(0.25 + 0.75 * np.exp(straight - curved))
    return evidence


def log_normal_2d(error: Floats, covariance: Floats) -> Floats:
    east, north, both = covariance[..., 0, 0], covariance[..., 1, 1], covariance[..., 0, 1]
    determinant = np.maximum(east * north - both**2, 1e-12 * east * north)
    x, y = error[..., 0], error[..., 1]
    distance2 = (north * x**2 - 2 * both * x * y + east * y**2) / determinant
    return np.asarray(-0.5 * (np.abs(distance2) + np.log(determinant)) - math.log(math.tau))


class _Group(NamedTuple):
    score: float
    members: int
    """One bit for each contact."""
    candidate: int


def _with_other_arrays(
    found: _Candidates,
    table: BearingTable,
    likeness: Floats,
    arrays_m: Mapping[str, Sequence[float]],
    time: float,
) -> list[_Group]:
    """Each candidate by itself, and with the contacts of other arrays that point at it; the best first."""
    fit = fit_bearings(found.states, found.covariances, time, table)
    support = fit.evidence + fit.rate_evidence + likeness[found.contacts].max(axis=1) + SHARED / 2
    sensors = np.array([contact.sensor for contact in table.contacts])
    alone = found.scores.copy()
    gains = np.zeros(len(alone))
    pairs = [1 << one | 1 << other for one, other in found.contacts.tolist()]
    extended = pairs.copy()
    for sensor, position_m in arrays_m.items():
        is_other = (sensors[found.contacts] != sensor).all(axis=1) & found.placed
        is_near = np.linalg.norm(found.states[:, :2] - position_m, axis=1) < found.ranges_m.max(axis=1)
        unheard = np.where(is_near, UNHEARD_NEAR, UNHEARD_FAR / (len(arrays_m) - 1)) * is_other
        alone += unheard
        if (own := np.flatnonzero(sensors == sensor)).size:
            best, gain = own[support[:, own].argmax(axis=1)], support[:, own].max(axis=1)
            for row in np.flatnonzero(is_other & (gain > SHARED / 2)):
                extended[row] |= 1 << int(best[row])
                gains[row] += gain[row] - unheard[row]
    groups = [_Group(score, pairs[row], row) for row, score in enumerate(alone.tolist())]
    groups += [_Group(alone[row] + gains[row], extended[row], int(row)) for row in np.flatnonzero(gains)]
    return sorted((group for group in groups if group.score > 0), reverse=True)[:MOST_CANDIDATES]


def _accepted(groups: list[_Group], found: _Candidates, keys: list[str]) -> list[CrossFix]:
    def completed(start: _Group) -> tuple[float, list[_Group]]:
        total, used, chosen = start.score, start.members, [start]
        for group in groups:
            if not group.members & used:
                total, used = total + group.score, used | group.members
                chosen.append(group)
        return total, chosen

    if not groups:
        return []
    solutions = [completed(group) for group in groups]
    best, chosen = max(solutions, key=lambda solution: solution[0])
    close = [group for group, (total, _) in zip(groups, solutions, strict=True) if total > best - MARGIN]
    fixes = []
    for group in chosen:
        rivals = [other for other in close if other.members & group.members]
        # A rival that shares one contact disputes who the vessel is; one that shares more, only where.
        if group.score < MARGIN / 2 or any(
            (other.members & group.members).bit_count() < 2 for other in rivals
        ):
            continue
        places = [group.candidate]
        for other in rivals:
            if not any(_coincide(found, other.candidate, known) for known in places):
                places.append(other.candidate)
        if len(places) == 1 and found.placed[group.candidate]:
            state, covariance = found.states[group.candidate], found.covariances[group.candidate]
            fixes.append(CrossFix(_keys(group.members, keys), state, covariance, []))
            continue
        shared = group.members
        for other in rivals:
            shared &= other.members
        places_m = [found.states[row, :2].tolist() for row in places if found.placed[row]]
        # Lines in parallel compete like any others, but only the same sound makes them one vessel.
        if shared.bit_count() > 1 and (places_m or group.score > SHARED - 1 + ALIKE):
            fixes.append(CrossFix(_keys(shared, keys), None, None, places_m[:MOST_PLACES]))
    return fixes


def _coincide(found: _Candidates, one: int, other: int) -> bool:
    if not (found.placed[one] and found.placed[other]):
        return bool(
            found.placed[one] == found.placed[other] or (found.contacts[one] != found.contacts[other]).any()
        )
    spread = found.covariances[one] + found.covariances[other]
    # Mirror images stay apart however vague they are: a track would settle on one, and drift off with it.
    are_mirrors = (found.contacts[one] == found.contacts[other]).all()
    reach_m = (0 if are_mirrors else 3 * math.sqrt(spread[0, 0] + spread[1, 1])) + 0.05 * found.ranges_m[
        one
    ].max()
    return bool(math.dist(found.states[one, :2], found.states[other, :2]) < reach_m)


def _keys(members: int, keys: list[str]) -> frozenset[str]:
    return frozenset(key for index, key in enumerate(keys) if members >> index & 1)
