"""Which contacts of different arrays are one vessel, and where it is.

Every two bearing lines that cross are a candidate. Its score is the log likelihood ratio of one vessel
there to unrelated contacts. A voice belongs to one vessel, so candidates compete, and one is accepted
only if every explanation of the contacts that does without it is clearly worse.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats, Mask
from halocline.site.association import MASKED
from halocline.site.bearings import BearingTable, fit_bearings
from halocline.site.crossings import IN_LINE, USUAL_RANGE_M, Crossings, Prior, crossings
from halocline.site.geodesy import wrapped
from halocline.site.lines import ALIKE, agreement
from halocline.site.voices import ECHO, Voice

SHARED = 3.0  # prior log odds that two arrays hear one vessel rather than one each
MARGIN = 2.5  # by which a fix must beat its rivals: odds of 12 to 1
TRACKED = 2.0  # the log odds that a crossing gains from a track that follows it, besides its firmness
BARE = -1.5  # the likeness of a contact with lines to one with none
SISTER_LINES = 3  # an echo has a line or two of a vessel; with more, it is as likely a sister ship
UNRELATED = -20.0
UNHEARD = -2.5  # an array should hear a vessel that others do, unless it is masked
FURTHER = 1.5  # that is half as sure for one that is so many times further off than they are
BASELINE_M = (20.0, 30_000.0)
MOST_PAIRS, MOST_CANDIDATES = 400, 150
MOST_PLACES = 4


class CrossFix(NamedTuple):
    voices: list[Voice]
    state: Floats | None
    """East, north and their rates. None if the contacts are one vessel, but its place is open."""
    covariance: Floats | None
    places_m: list[list[float]]
    """Where it may be, if mirrors leave several places."""


class _Group(NamedTuple):
    score: float
    members: int
    """One bit for each voice."""
    candidate: int


def cross_fixes(
    voices: Sequence[Voice], arrays_m: Mapping[str, Sequence[float]], time: float, prior: Prior
) -> list[CrossFix]:
    """The new fixes as of `time`, which all contacts have reached. `arrays_m` are all that listen.

    It marks the contacts that it finds to be `mixed`.
    """
    contacts = [voice.contact for voice in voices]
    places_m = np.array([contact.position_m for contact in contacts])
    first, second = np.triu_indices(len(contacts), 1)
    baseline_m = np.linalg.norm(places_m[first] - places_m[second], axis=1)
    leads = np.array([voice.is_leading for voice in voices])
    may_cross = (baseline_m >= BASELINE_M[0]) & (baseline_m <= BASELINE_M[1]) & (leads[first] | leads[second])
    if not may_cross.any():
        return []
    lines = np.array([voice.lines for voice in voices])
    alike, counts = agreement(lines[first], lines[second]), np.isfinite(lines[:, 1]).sum(axis=1)
    is_bare, is_echo = counts == 0, (counts < SISTER_LINES) & [contact.is_echo for contact in contacts]
    likeness = np.zeros((len(contacts),) * 2)
    likeness[first, second] = likeness[second, first] = alike.evidence
    likeness[is_bare[:, None] != is_bare] = BARE
    mixed = _is_mixed(likeness, places_m, leads)
    for voice, is_mixed in zip(voices, mixed.tolist(), strict=True):
        if voice.is_leading:
            voice.contact.mixed = is_mixed
    # Two echoes of one vessel are alike, but that does not make them a second one.
    likeness[is_echo[:, None] & is_echo & (likeness > ALIKE)] = ALIKE
    likeness[~(leads[:, None] & leads) & (likeness < ALIKE)] = UNRELATED
    odds = SHARED + likeness + ECHO * is_echo + ECHO * is_echo[:, None]
    # On a large site the likest and nearest go first, and the rest get their turn in later searches.
    best = np.argsort(baseline_m / USUAL_RANGE_M - odds[first, second], kind="stable")
    if not (best := best[(may_cross & (odds[first, second] > -SHARED / 2))[best]][:MOST_PAIRS]).size:
        return []
    table = BearingTable(contacts, time)
    table.bias_sd = np.maximum(table.bias_sd, [voice.sd for voice in voices])
    shifts = np.stack([alike.shift, alike.shift_sd], axis=1)
    found = crossings(table, np.stack([first, second], axis=1)[best], shifts[best], time, prior)
    tracked = _tracked(voices, table, found)
    scores = found.scores + odds[*found.contacts.T] + tracked
    if not (kept := np.argsort(-scores, kind="stable")[: min((scores > 0).sum(), MOST_CANDIDATES)]).size:
        return []
    found = found._replace(scores=scores).among(kept)
    groups = _with_other_arrays(found, table, likeness + ECHO * is_echo, arrays_m, time)
    return _accepted(
        groups, found, tracked[kept] > 0, voices, sum(1 << int(at) for at in np.flatnonzero(mixed))
    )


def _tracked(voices: Sequence[Voice], table: BearingTable, found: Crossings) -> Floats:
    """The log odds for each crossing from a track that has both its voices, on these sides; or 0."""
    held = np.zeros((len(voices), 4))
    for row, voice in zip(held, voices, strict=True):
        if voice.vessel and voice.vessel.state is not None:
            row[:] = voice.vessel.number, TRACKED + voice.vessel.firmness, *voice.vessel.state[:2]
    off = np.abs(wrapped(table.bearing - np.arctan2(*(held[:, 2:] - table.position_m).T)[:, None]))
    numbers = (held[:, :1] * (off == off.min(axis=1, keepdims=True)))[found.contacts, found.sides]
    return np.asarray(held[found.contacts[:, 0], 1] * (numbers[:, 0] == numbers[:, 1]) * (numbers[:, 0] > 0))


def _is_mixed(likeness: Floats, places_m: Floats, leads: Mask) -> Mask:
    """A contact that is like two contacts of another array, which are unlike each other, covers two vessels.

    Its bearing is that of the louder, and nothing says which that is.
    """
    together = (places_m[:, None] == places_m).all(axis=2)
    like = ((likeness > ALIKE) & ~together & leads).astype(np.float32)
    unlike = ((likeness < -0.5) & together).astype(np.float32)
    return np.asarray(np.vecdot(like @ unlike, like) > 0)


def _with_other_arrays(
    found: Crossings,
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
        further = np.linalg.norm(found.states[:, :2] - position_m, axis=1) / found.ranges_m.max(axis=1).clip(
            min=1
        )
        own = np.flatnonzero(sensors == sensor)
        is_masked = (np.abs(fit.error[:, own]) < MASKED + table.sd[own]).any(axis=1)
        unheard = UNHEARD / (1 + (further / FURTHER) ** 4) * (is_other & ~is_masked)
        alone += unheard
        if own.size:
            best, gain = own[support[:, own].argmax(axis=1)], support[:, own].max(axis=1)
            for row in np.flatnonzero(is_other & (gain > SHARED / 2)):
                extended[row] |= 1 << int(best[row])
                gains[row] += gain[row] - unheard[row]
    groups = [_Group(score, pairs[row], row) for row, score in enumerate(alone.tolist())]
    groups += [_Group(alone[row] + gains[row], extended[row], int(row)) for row in np.flatnonzero(gains)]
    return sorted((group for group in groups if group.score > 0), reverse=True)[:MOST_CANDIDATES]


def _accepted(
    groups: list[_Group], found: Crossings, is_tracked: Mask, voices: Sequence[Voice], mixed: int
) -> list[CrossFix]:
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
        # A contact that covers two vessels can serve the other one later.
        rivals = [other for other in close if other.members & group.members & ~mixed]
        # A rival that shares one contact disputes who the vessel is; one that shares more, only where.
        if group.score < MARGIN / 2 or any(
            (other.members & group.members).bit_count() < 2 for other in rivals
        ):
            continue
        vessels = {voice.vessel for voice in _among(voices, group.members)}
        if is_tracked[group.candidate] and len(vessels) == 1:
            continue  # its filter knows better than one crossing does
        places = [group.candidate]
        for other in rivals:
            if not any(_coincide(found, other.candidate, known) for known in places):
                places.append(other.candidate)
        if len(places) == 1 and found.placed[group.candidate]:
            state, covariance = found.states[group.candidate], found.covariances[group.candidate]
            fixes.append(CrossFix(_among(voices, group.members), state, covariance, []))
            continue
        shared = group.members
        for other in rivals:
            shared &= other.members
        places_m = [found.states[row, :2].tolist() for row in places if found.placed[row]]
        # Lines in parallel compete like any others, but only the same sound makes them one vessel.
        if sum(not voice.contact.is_echo for voice in _among(voices, shared)) > 1 and (
            places_m or group.score > SHARED + IN_LINE + ALIKE
        ):
            fixes.append(CrossFix(_among(voices, shared), None, None, places_m[:MOST_PLACES]))
    return fixes


def _coincide(found: Crossings, one: int, other: int) -> bool:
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


def _among(voices: Sequence[Voice], members: int) -> list[Voice]:
    return [voice for index, voice in enumerate(voices) if members >> index & 1]
