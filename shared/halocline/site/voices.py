"""Whose sound each contact holds. A placed vessel has a signature: the lines on which its arrays agree.

An array's contacts are not one to a vessel. One may hold the lines of two vessels that it cannot resolve,
and another may be a loud vessel's line again, through a sidelobe. So each line is put down to a vessel, and
what is left is all that can speak for a new one. The lines of one source in one contact are a *voice*.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats, Integers, Mask
from halocline.site.bearings import MIXED_SD, SOUND_SPEED_M_S, BearingHistory, BearingTable
from halocline.site.lines import (
    ALIKE,
    DOPPLER,
    HEARD_BY_BOTH,
    LINES,
    LINES_SPAN,
    NO_LINE,
    Agreement,
    agreement,
    are_harmonics,
    are_other_propellers,
    line_table,
    only,
    used_width,
)
from halocline.site.vessel import Vessel

NOBODY = -1
DRIFT = 7e-4  # of a vessel's lines since they were learnt, as ln f
SAME_LINE = 3.0  # deviations
LEAST, MOST = -3.0, 5.0  # a contact that covers two vessels may have the lines of either or both
ANOTHER = -8.0  # of a contact with another propeller and none of its lines
REMEMBERED_S = 300.0
PROPELLED_SD = math.radians(1.5)  # between a contact on two vessels and the one whose propeller it has
STRANGER_SD = math.radians(6.0)  # and between it and the other
MOST_COMPARED = 3  # of a vessel's contacts
ECHO = -3.0  # log odds that a contact with no sound of its own is a vessel of its own


class Recognition(NamedTuple):
    """Each is (vessels, contacts) first."""

    evidence: Floats
    """ln of the likelihood ratio of "it holds this vessel's lines" to "it does not"."""
    matched: Mask
    """(vessels, contacts, LINES): which of the contact's lines are the vessel's."""
    other_propeller: Mask
    """The contact has a propeller's rhythm, and the vessel's own is another. A bearing follows the
    broadband sound, which is the propeller's, whatever tonals go with it."""
    doppler: Floats
    """What the vessel's motion adds to ln f at the contact's array."""
    doppler_gradient: Floats
    """(vessels, contacts, 4): by its position and velocity."""


class ContactPairs(NamedTuple):
    """Of pairs of contacts that one vessel holds."""

    vessels: Integers
    first: Integers
    second: Integers
    found: Agreement
    lines: Floats
    """The first's, without those of other vessels."""


class Voice(NamedTuple):
    contact: BearingHistory
    lines: Floats
    is_leading: bool = True
    """Otherwise the contact is another vessel's, and only these lines show a second one under it."""
    sd: float = 0.0
    """How far its bearing may lie from the contact's."""
    vessel: Vessel | None = None
    """The placed one that it belongs to."""


def recognise(
    vessels: Sequence[Vessel], states: Floats, covariances: Floats, table: BearingTable, heard: Floats
) -> Recognition:
    """`heard` holds the contacts' line tables."""
    offset, velocity = states[:, None, :2] - table.position_m, states[:, None, 2:]
    range_m = np.maximum(np.hypot(offset[..., :1], offset[..., 1:]), 1.0)
    along = offset / range_m
    opening = np.vecdot(along, velocity)
    gradient = np.concatenate([(velocity - opening[..., None] * along) / range_m, along], axis=-1)
    doppler, gradient = -opening / SOUND_SPEED_M_S, -gradient / SOUND_SPEED_M_S
    unsure = np.vecdot(gradient @ covariances, gradient) + DRIFT**2

    known = np.array([one.lines for one in vessels])
    width, counts = used_width(heard), np.isfinite(known[:, 1]).sum(axis=1)
    rest = heard[:, 0, :width] - doppler[..., None]
    all_gaps = rest[..., None] - known[:, None, None, 0, : used_width(known)]
    gaps = np.take_along_axis(all_gaps, np.abs(all_gaps).argmin(axis=3)[..., None], axis=3)[..., 0]
    used = np.isfinite(heard[:, 1, :width])
    own_variance = np.where(used, heard[:, 1, :width], 1.0) ** 2
    variance = 2 * own_variance + unsure[..., None]
    misfit = gaps**2 / variance
    matched = np.zeros((*doppler.shape, LINES), bool)
    matched[..., :width] = is_same = used & (misfit < SAME_LINE**2)
    odds = HEARD_BY_BOTH / (1 - HEARD_BY_BOTH) * LINES_SPAN / np.maximum(counts, 2)[:, None, None]
    support = is_same * (np.log(odds / np.sqrt(math.tau * variance)) - misfit / 2).clip(min=0)
    evidence = (support.sum(axis=2) + support.max(axis=2)) / 2
    evidence += math.log(1 - HEARD_BY_BOTH) * np.minimum(counts[:, None], used.sum(axis=1))
    is_rhythm = np.arange(LINES) < np.array([[len(one.rhythms_hz)] for one in table.contacts])
    has_its_rhythm = np.asarray((matched & is_rhythm).any(axis=2))
    its_rates = table.propeller_hz[has_its_rhythm.argmax(axis=1), None]
    other_propeller = are_other_propellers(its_rates, table.propeller_hz) & ~has_its_rhythm
    other_propeller &= has_its_rhythm.any(axis=1, keepdims=True)
    # While its own lines are heard somewhere, those that are not its own are no change of its pitch.
    is_another = other_propeller & ~is_same.any(axis=2) & (evidence > ALIKE).any(axis=1, keepdims=True)
    evidence = np.where(is_another, ANOTHER, evidence.clip(LEAST, MOST))
    return Recognition(evidence, matched, other_propeller, doppler, gradient)


def speakers(recognition: Recognition, heard: Floats, own: Mask) -> Integers:
    """(contacts, LINES): the row of the vessel that each line is put down to, or NOBODY.

    Sister ships have the same lines, so the contact's own vessel comes first.
    """
    claims = recognition.matched * (recognition.evidence - LEAST + 1 + 2 * MOST * own)[..., None]
    rows = np.where(claims.any(axis=0), claims.argmax(axis=0), NOBODY)
    free = (rows == NOBODY) & np.isfinite(heard[:, 1])
    if (partly := np.flatnonzero(free.any(axis=1) & (rows != NOBODY).any(axis=1))).size:
        kin = np.where(are_harmonics(heard[partly, 0]), rows[partly, None, :], NOBODY).max(axis=2)
        rows[partly] = np.where(free[partly], kin, rows[partly])
    return rows


def voices_of(
    contact: BearingHistory, lines: Floats, spoken_by: Integers, holders: Mapping[int, Vessel], owner: int
) -> list[Voice]:
    """`spoken_by` is its row of `speakers`. `holders` are its owner and guests, by their rows."""
    free = (spoken_by == NOBODY) & np.isfinite(lines[1])
    known = set(spoken_by.tolist()) - {NOBODY}

    def lesser(its: Mask, vessel: Vessel | None) -> Voice:
        sd = MIXED_SD if not contact.rhythms_hz else PROPELLED_SD if its[0] else STRANGER_SD
        return Voice(contact, only(lines, its), False, sd, vessel=vessel)

    voices = [lesser(spoken_by == row, guest) for row, guest in holders.items() if row != owner]
    if owner in known:
        voices += [lesser(free, None)] if free.any() else []
        return [Voice(contact, only(lines, spoken_by == owner), vessel=holders[owner]), *voices]
    if contact.is_echo:
        return [Voice(contact, lines), *voices]
    return [Voice(contact, only(lines, free), vessel=holders.get(owner)), *voices]


def are_echoes(
    table: BearingTable,
    heard: Floats,
    columns: Integers,
    spoken_by: Integers | None,
    is_on_a_track: Mask | None,
) -> Mask:
    """Whether these contacts have no sound of their own.

    Each line is a placed vessel's, or a richer contact of the same array has it too. With no line at all, it
    lies on a track's bearing.
    """
    used = np.isfinite(heard[:, 1])
    counts, same_array = used.sum(axis=1), table.on_its_array(columns[:, None] == np.arange(len(heard)))
    ours, others = np.nonzero(same_array & (counts > counts[columns, None]))
    gaps = heard[columns[ours], 0, :, None] - heard[others, 0, None, : used_width(heard)]
    explained = ~used[columns] if spoken_by is None else ~used[columns] | (spoken_by[columns] != NOBODY)
    np.logical_or.at(
        explained, ours, (np.abs(gaps) < SAME_LINE * heard[columns[ours], 1, :, None]).any(axis=2)
    )
    return np.where(
        counts[columns], explained.all(axis=1), is_on_a_track is not None and is_on_a_track[columns]
    )


def compared(heard: Floats, spoken_by: Integers, holds: Mask) -> ContactPairs | None:
    """Each vessel's richest contacts with each other; None if no vessel has two."""
    counts = np.isfinite(heard[:, 1]).sum(axis=1).tolist()
    pairs = [
        (row, *pair)
        for row, held in enumerate(holds)
        for pair in combinations(
            sorted(np.flatnonzero(held).tolist(), key=lambda at: -counts[at])[:MOST_COMPARED], 2
        )
    ]
    if not pairs:
        return None
    rows, first, second = np.transpose(pairs)
    ours, theirs = (
        only(heard[at], (spoken_by[at] == NOBODY) | (spoken_by[at] == rows[:, None]))
        for at in (first, second)
    )
    return ContactPairs(rows, first, second, agreement(ours, theirs), ours)


def learn(vessels: Sequence[Vessel], pairs: ContactPairs, doppler: Floats, time: float) -> None:
    """Adds the lines that two of a vessel's contacts share to its signature."""
    confirmed: dict[int, list[list[float]]] = {}
    for pair in np.flatnonzero(pairs.found.evidence > ALIKE).tolist():
        row = pairs.vessels[pair]
        lines = pairs.lines[pair].T[pairs.found.shared[pair]] - (doppler[row, pairs.first[pair]], 0)
        confirmed.setdefault(row, []).extend(lines.tolist())
    for row, heard in confirmed.items():
        _remember(vessels[row], heard, time)


def begin_signature(vessel: Vessel, voices: Sequence[Voice], time: float) -> None:
    """From the voices that have just placed it."""
    assert vessel.state is not None
    heard = np.array([voice.lines for voice in voices])
    offset = vessel.state[:2] - np.array([voice.contact.position_m for voice in voices])
    doppler = -(offset @ vessel.state[2:]) / np.maximum(np.hypot(*offset.T), 1.0) / SOUND_SPEED_M_S
    vessel.lines, vessel.lines_times = line_table(()), []
    if pairs := compared(heard, np.full(heard[:, 0].shape, NOBODY), np.ones((1, len(heard)), bool)):
        learn([vessel], pairs, doppler[None], time)


def _remember(vessel: Vessel, lines: list[list[float]], time: float) -> None:
    earlier = zip(*vessel.lines.tolist(), vessel.lines_times, strict=False)
    kept: list[tuple[float, ...]] = []
    for at, sd, heard_time in [*((*line, time) for line in lines), *earlier]:
        is_new = all(abs(at - other[0]) > max(SAME_LINE * sd, DOPPLER) for other in kept)
        if is_new and time - heard_time < REMEMBERED_S and len(kept) < LINES:
            kept.append((at, sd, heard_time))
    vessel.lines = np.array([line[:2] for line in kept] + [NO_LINE] * (LINES - len(kept))).T
    vessel.lines_times = [line[2] for line in kept]
