"""Turns the contacts of all sensors into vessels. Every contact is a member of exactly one."""

import math
from collections.abc import Sequence

import numpy as np

from halocline.arrays import Floats
from halocline.packing import State
from halocline.site.association import SETTLED_S, DataAssociation
from halocline.site.bearings import BearingHistory, BearingTable
from halocline.site.cross_fixes import TRACKED, CrossFix, cross_fixes
from halocline.site.crossings import RANGE_KNOWN, Prior
from halocline.site.lines import ALIKE, agreement
from halocline.site.motion import Motions, bias_covariances
from halocline.site.roll import Roll
from halocline.site.scans import Scan
from halocline.site.vessel import Vessel
from halocline.site.voices import NOBODY, Voice, are_echoes, begin_signature, compared, learn

MEASURE_EVERY_S = 2  # a sensor's own tracker smooths its bearings over longer than this
LISTEN_EVERY_S, REVIEW_EVERY_S = 4, 10
YOUNG_S = 20.0  # a contact that no fix has taken by then is looked at less often
MOST_REVIEWED = 40  # contacts; among more, those on which three arrays agree are left alone
ROUNDS_TO_START, ROUNDS_TO_OVERRULE = 2, 3
COAST_S = 20.0  # with no contact at all
ONE_ARRAY_S = 30.0  # after this long on one bearing, its range would be invented
MASKED_SHARE = 0.5  # of the time that another array could not have heard it, this much does not count
GROUP_HOLDS_S = 30.0
MOST_DOUBT_S = 20.0
FASTEST_M_S = 40.0
DRAGS_S, SETTLES_S = 60.0, 10.0  # how long doubtful bearings take to move a track, and good ones to mend it
SHAKEN = 2.0  # the log odds that a track loses when the Doppler shift contradicts its motion
MOST_BIAS_M = 200.0
FIRMING, FIRMEST = (0.0, 0.0, 0.1, 0.6), 6.0  # log odds gained in a measurement, by how many contacts fit


def anywhere(positions_m: Floats) -> Floats:
    return np.zeros(len(positions_m))


class SiteTracker:
    """It costs about a millisecond a second for five vessels on three arrays."""

    def __init__(self) -> None:
        self.roll = Roll()
        self.time = -math.inf
        self._measured = self._searched = self._listened = -math.inf
        self._proposed: dict[str, int] = {}
        """For how many searches in a row each fix has been found."""

    def push(self, time: float, scans: Sequence[Scan], prior: Prior = anywhere) -> list[Vessel]:
        """Once a second, with the scans that have come since."""
        elapsed_s, self.time = time - self.time, time
        roll = self.roll
        roll.take(time, scans)
        placed = [one for one in roll.vessels if one.state is not None and not one.is_silent]
        motions = None
        if placed:
            motions = Motions(*map(np.array, zip(*(one.motion for one in placed), strict=True)))
            motions = motions.predicted(elapsed_s)
        if time - self._measured >= MEASURE_EVERY_S:
            self._step(placed, motions, prior)
            self._measured = time
        elif motions:
            _move(placed, motions)
        for vessel in roll.vessels:
            self._review(vessel)
        roll.place_bodies(time)
        roll.tidy(time)
        return roll.vessels

    def state(self) -> State:
        times = [self.time, self._measured, self._searched, self._listened]
        return {"roll": self.roll.state(), "times": times, "proposed": self._proposed}

    def restore(self, state: State) -> None:
        self.roll.restore(state["roll"])
        self.time, self._measured, self._searched, self._listened = state["times"]
        self._proposed = dict(state["proposed"])

    def _step(self, placed: list[Vessel], motions: Motions | None, prior: Prior) -> None:
        roll, listens, association = self.roll, self.time - self._listened >= LISTEN_EVERY_S, None
        contacts = [
            one for one in roll.contacts.values() if one.has_bearing and roll.is_current(one, self.time)
        ]
        table, lines = BearingTable(contacts), np.array([one.lines for one in contacts])
        if motions and contacts:
            motions, association = self._measure(placed, motions, table, lines, listens=listens)
        elif motions:
            for vessel in placed:
                vessel.arrays = vessel.witnesses = 0
        if motions:
            _move(placed, motions)
        if listens:
            self._listened = self.time
            for vessel in roll.vessels:
                if not vessel.was_placed and (heard := roll.bearings_of(vessel)):
                    vessel.lines = max(heard, key=lambda one: len(one.tonals_hz)).lines
            roll.place_passages(self.time)
        self._note_echoes(table, lines, association)
        self._search(contacts, lines, association, prior)

    def _measure(
        self, vessels: list[Vessel], motions: Motions, table: BearingTable, lines: Floats, *, listens: bool
    ) -> tuple[Motions, DataAssociation]:
        roll, contacts, motion = self.roll, table.contacts, motions.combined()
        held = np.array([[one.number] for one in vessels]) == [roll.owner[one.key].number for one in contacts]
        found = DataAssociation(vessels, motion, table, lines, held, self.time)
        for column in np.flatnonzero((found.own != held).any(axis=0)).tolist():
            roll.move(contacts[column].key, None if (row := found.owners[column]) == NOBODY else vessels[row])
        is_new = np.array([one.taken_time > self._measured for one in contacts])
        weights, lasting_sd = found.bearing_weights()
        self._note_support(
            vessels, found, bias_covariances(found.fit.gradient, weights, lasting_sd, MOST_BIAS_M)
        )
        measured = [(found.fit.gradient, found.fit.error, weights * is_new)]
        if listens and (pairs := compared(lines, found.spoken_by, found.holds)):
            learn(vessels, pairs, found.recognition.doppler, self.time)
            dopplers, is_contradicted = found.dopplers(pairs, is_new)
            measured.append(dopplers)
            for row in np.flatnonzero(is_contradicted).tolist():
                vessels[row].firmness = max(vessels[row].firmness - SHAKEN, -TRACKED + 0.1)
            for row, evidence in zip(pairs.vessels.tolist(), pairs.found.evidence.tolist(), strict=True):
                is_disputed = evidence < -ALIKE and vessels[row].arrays < 3
                vessels[row].doubt_s = (vessels[row].doubt_s + LISTEN_EVERY_S) * is_disputed
        columns = (np.concatenate(parts, axis=1) for parts in zip(*measured, strict=True))
        return motions.corrected(motion[0], *columns), found

    def _note_support(self, vessels: list[Vessel], found: DataAssociation, biases: Floats) -> None:
        support = zip(vessels, found.arrays(), found.are_masked(), *found.witnesses(), biases, strict=True)
        for row, (vessel, arrays, is_masked, witnesses, is_end_on, bias) in enumerate(support):
            vessel.arrays, vessel.witnesses = arrays, int(witnesses)
            if arrays:
                vessel.heard_time = self.time
            if arrays > 1 and row in found.owners:
                change, vessel.fixed_time = bias - vessel.bias_covariance, self.time
                share = MEASURE_EVERY_S / (DRAGS_S if change.trace() > 0 else SETTLES_S)
                vessel.bias_covariance = vessel.bias_covariance + share * change
            elif arrays and is_masked:
                vessel.fixed_time += MEASURE_EVERY_S * MASKED_SHARE
            firmer = min(vessel.firmness + FIRMING[min(witnesses, 3)], FIRMEST)
            vessel.firmness = 0.0 if is_end_on and witnesses < 2 else firmer

    def _note_echoes(self, table: BearingTable, lines: Floats, found: DataAssociation | None) -> None:
        for contact in table.contacts:
            contact.is_echo = False
        if (spare := np.flatnonzero([self.roll.owner[one.key].state is None for one in table.contacts])).size:
            known = (found.spoken_by, found.is_on_a_track) if found else (None, None)
            for column in spare[are_echoes(table, lines, spare, *known)].tolist():
                contact = table.contacts[column]
                contact.is_echo, self.roll.shadowed[contact.key] = True, self.time

    def _search(
        self, contacts: list[BearingHistory], lines: Floats, found: DataAssociation | None, prior: Prior
    ) -> None:
        """Bearings cross by chance too, so every track stays open to a better account of its contacts."""
        roll = self.roll
        pool = {at: one for at, one in enumerate(contacts) if one.time - one.times[0] >= SETTLED_S}
        unfixed = [one for one in pool.values() if roll.owner[one.key].arrays < 2 and not one.is_echo]
        is_urgent = self._proposed or any(one.time - one.times[0] < YOUNG_S for one in unfixed)
        if not is_urgent and self.time - self._searched < (LISTEN_EVERY_S if unfixed else REVIEW_EVERY_S):
            return
        if len(pool) > MOST_REVIEWED:
            pool = {at: one for at, one in pool.items() if roll.owner[one.key].arrays < 3}
        self._searched, earlier, self._proposed = self.time, self._proposed, {}
        if len({one.sensor for one in pool.values()}) < 2:
            return
        time = min(one.time for one in pool.values())
        voices = [
            voice
            for at, one in pool.items()
            if time - one.times[0] >= SETTLED_S - 1
            for voice in (found.voices(at, lines[at]) if found else [Voice(one, lines[at])])
        ]
        for fix in cross_fixes(voices, roll.arrays_m(self.time), time, prior):
            if fix.state is not None and fix.covariance is not None:
                ahead = np.eye(4) + np.eye(4, k=2) * (self.time - time)
                fix = fix._replace(state=ahead @ fix.state, covariance=ahead @ fix.covariance @ ahead.T)
            keys = sorted(voice.contact.key for voice in fix.voices if voice.is_leading)
            owners = {roll.owner[key] for key in keys}
            if (len(keys) < 2 and not self._may_share(fix, owners)) or self._is_known(fix, owners):
                continue
            name = f"{keys} {fix.state is None}"
            rounds = earlier.get(name, 0) + 1
            if rounds >= (ROUNDS_TO_OVERRULE if any(one.arrays > 1 for one in owners) else ROUNDS_TO_START):
                self._start(fix, keys, owners)
            else:
                self._proposed[name] = rounds

    def _may_share(self, fix: CrossFix, owners: set[Vessel]) -> bool:
        """With one contact to itself, a fix must have a place, and one that its lost vessel could reach."""
        place = fix.state
        return place is not None and any(
            one.state is not None or one.could_reach(place[:2], self.time) for one in owners
        )

    def _is_known(self, fix: CrossFix, owners: set[Vessel]) -> bool:
        if fix.state is not None:
            return any(one.arrays > 1 and _is_at(one, fix, one in owners) for one in self.roll.vessels)
        if any(one.state is not None for one in owners):
            return True
        if len(owners) == 1:
            (vessel,) = owners
            vessel.fixed_time, vessel.places_m = self.time, fix.places_m
        return len(owners) == 1

    def _start(self, fix: CrossFix, keys: list[str], owners: set[Vessel]) -> None:
        """The fix carries on a vessel with its lines, one lost there, or the eldest that it absorbs."""
        roll = self.roll
        known = [
            one for one in roll.vessels + roll.gone if one.was_placed and (one in owners or one.witnesses < 2)
        ]
        lost = [one for one in roll.vessels if one.arrays < 2 and _is_at(one, fix, one in owners)]
        absorbed = [one for one in owners if all(held.key in keys for held in roll.bearings_of(one))]
        heirs = sorted(
            _alike(known, fix) or lost or absorbed,
            key=lambda one: (not one.was_placed, one.first_time, one.number),
        )
        vessel = heirs[0] if heirs else roll.new_vessel(self.time)
        roll.recall(vessel, self.time)
        for other in owners - {vessel}:
            is_left_short = sum(held.key not in keys for held in roll.bearings_of(other)) < 2
            if other.arrays > 1 and is_left_short and not other.lines_times:  # or its lines can hold it
                other.unplace()
        for held in roll.bearings_of(vessel):
            if held.key not in keys:
                roll.move(held.key, None)
        for key in keys:
            roll.move(key, vessel)
        vessel.unplace()
        vessel.fixed_time = vessel.heard_time = self.time
        vessel.places_m, self._listened = fix.places_m, -math.inf
        if fix.state is not None and fix.covariance is not None:
            vessel.state, vessel.covariance = fix.state, fix.covariance + np.diag([4.0, 4.0, 0.5, 0.5])
            vessel.motion = Motions.starting(vessel.state, vessel.covariance)
            vessel.arrays, vessel.witnesses, vessel.was_placed = len(fix.voices), len(keys), True
            vessel.bias_covariance = fix.covariance[:2, :2] / 2
            begin_signature(vessel, fix.voices, self.time)

    def _review(self, vessel: Vessel) -> None:
        if vessel.is_silent:
            return
        unfixed_s, heard = self.time - vessel.fixed_time, self.roll.bearings_of(vessel)
        if vessel.state is not None:
            reach_m = max((math.dist(vessel.state[:2], one.position_m) for one in heard), default=math.inf)
            if (
                vessel.doubt_s > MOST_DOUBT_S
                or math.hypot(*vessel.state[2:]) > FASTEST_M_S
                or vessel.sd_m > 1.5 * RANGE_KNOWN * reach_m
                or unfixed_s > ONE_ARRAY_S
                or self.time - vessel.heard_time > COAST_S
            ):
                vessel.give_up(self.time)
        elif unfixed_s > GROUP_HOLDS_S:
            vessel.places_m = []
            for held in heard[1:]:
                self.roll.move(held.key, None)


def _move(vessels: list[Vessel], motions: Motions) -> None:
    for vessel, state, covariance, *motion in zip(vessels, *motions.combined(), *motions, strict=True):
        vessel.state, vessel.covariance, vessel.motion = state, covariance, motion


def _alike(vessels: list[Vessel], fix: CrossFix) -> list[Vessel]:
    """Those whose lines two of the fix's voices have."""
    heard = np.array([voice.lines for voice in fix.voices])
    return [
        one
        for one in vessels
        if (agreement(np.broadcast_to(one.lines, heard.shape), heard).evidence > ALIKE).sum() > 1
    ]


def _is_at(vessel: Vessel, fix: CrossFix, shares_a_contact: bool) -> bool:
    """Without a contact in common it must move alike too, or it may be another that passes close by."""
    if vessel.state is None or fix.state is None or fix.covariance is None:
        return False
    reach_m = 40 + 3 * math.sqrt(vessel.sd_m**2 + fix.covariance[:2, :2].trace())
    reach_m_s = 1.5 + 3 * math.sqrt((vessel.covariance + fix.covariance)[2:, 2:].trace())
    moves_alike = (
        shares_a_contact or vessel.is_silent or math.dist(vessel.state[2:], fix.state[2:]) < reach_m_s
    )
    return moves_alike and math.dist(vessel.state[:2], fix.state[:2]) < reach_m
