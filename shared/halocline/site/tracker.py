"""Turns the contacts of all sensors into vessels. Every contact belongs to exactly one."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from halocline.arrays import Floats, Mask
from halocline.packing import State
from halocline.site.bearings import BearingFit, BearingHistory, BearingTable, fit_bearings
from halocline.site.cross_fixes import RANGE_KNOWN, CrossFix, Prior, cross_fixes
from halocline.site.geodesy import wrapped
from halocline.site.lines import ALIKE, agreement
from halocline.site.motion import Motions, bias_covariances
from halocline.site.roll import Roll
from halocline.site.scans import Scan
from halocline.site.vessel import Vessel

SETTLED_S = 4.0  # a younger contact has no rate yet
HOLD, JOIN = 4.0, -3.5  # log odds that a contact stays with its vessel, and that a stranger is this one
GATE = -6.0  # with less evidence from its bearing, no likeness can hold a contact
TRACKED, TRACKED_WITHIN_M = 2.0, 60.0  # the log odds that a fix gains from a track that is there
MOST_FROM_LINES = 5.0  # a contact that covers two vessels has the lines of both
OUTLYING = 1.0  # deviations
TWINS = math.radians(2.5)
REPEATS = 3.0  # a sensor's tracker smooths its bearings, so about this many in a row count as one
MASKED = math.radians(5.0)  # two vessels this close in bearing pull each other's contacts
COAST_S = 20.0  # with no contact at all
ONE_ARRAY_S = 30.0  # after this long on one bearing, its range would be invented
GROUP_HOLDS_S = 30.0
MOST_DOUBT_S = 20.0
FASTEST_M_S = 40.0
SEARCH_EVERY_S, REVIEW_EVERY_S, LISTEN_EVERY_S = 2, 10, 4
MOST_REVIEWED = 40  # contacts; among more, those on which three arrays agree are left alone
ROUNDS_TO_START, ROUNDS_TO_OVERRULE = 2, 3


def anywhere(positions_m: Floats) -> Floats:
    return np.zeros(len(positions_m))


class SiteTracker:
    """It costs about a millisecond a second for five vessels on three arrays."""

    def __init__(self) -> None:
        self.roll = Roll()
        self.time = -math.inf
        self._searched = self._listened = -math.inf
        self._hidden: set[str] = set()
        self._proposed: dict[str, int] = {}
        """For how many searches in a row each fix has been found."""

    def push(self, time: float, scans: Sequence[Scan], prior: Prior = anywhere) -> list[Vessel]:
        """Once a second, with the scans that have come since."""
        elapsed_s, self.time = time - self.time, time
        roll = self.roll
        roll.take(time, scans)
        self._hidden = set()
        current = [one for one in roll.contacts.values() if one.has_bearing and roll.is_current(one, time)]
        if placed := [one for one in roll.vessels if one.state is not None and not one.is_silent]:
            self._follow(placed, current, elapsed_s)
        if time - self._listened >= LISTEN_EVERY_S:
            self._listened = time
            self._listen()
        self._search(current, prior)
        for vessel in roll.vessels:
            self._review(vessel)
        roll.place_bodies(time)
        roll.tidy()
        return roll.vessels

    def state(self) -> State:
        times = [self.time, self._searched, self._listened]
        return {"roll": self.roll.state(), "times": times, "proposed": self._proposed}

    def restore(self, state: State) -> None:
        self.roll.restore(state["roll"])
        self.time, self._searched, self._listened = state["times"]
        self._proposed = dict(state["proposed"])

    def _follow(self, vessels: list[Vessel], contacts: list[BearingHistory], elapsed_s: float) -> None:
        motions = Motions(*map(np.array, zip(*(one.motion for one in vessels), strict=True)))
        motions, arrays, biases = motions.predicted(elapsed_s), [0] * len(vessels), None
        states, covariances = motions.combined()
        if contacts:
            table = BearingTable(contacts)
            fit = fit_bearings(states, covariances, self.time, table)
            own = self._assign(vessels, table, fit)
            hidden = _is_hidden(table, own)
            self._hidden = {contacts[column].key for column in np.flatnonzero(hidden).tolist()}
            self.roll.shadowed |= dict.fromkeys(sorted(self._hidden), self.time)
            own &= ~hidden
            weights = own / self._variances(table, fit, own)
            biases = bias_covariances(fit.gradient, weights, table.bias_sd, 100.0)
            is_new = np.array([one.taken_time == self.time for one in contacts])
            motions = motions.corrected(states, fit.gradient, fit.error, weights * is_new)
            (states, covariances), arrays = motions.combined(), own.sum(axis=1).tolist()
        for row, vessel in enumerate(vessels):
            vessel.state, vessel.covariance = states[row], covariances[row]
            vessel.motion = [part[row] for part in motions]
            vessel.arrays = arrays[row]
            if vessel.arrays:
                vessel.heard_time = self.time
            if vessel.arrays > 1 and biases is not None:
                vessel.fixed_time, vessel.bias_covariance = self.time, biases[row]

    def _assign(self, vessels: list[Vessel], table: BearingTable, fit: BearingFit) -> Mask:
        """(vessels, contacts): each vessel gets at most one contact of each array."""
        roll, contacts = self.roll, table.contacts
        owners = np.array([roll.owner[one.key].number for one in contacts])
        held: Mask = np.array([one.number for one in vessels])[:, None] == owners
        near = (fit.evidence > np.where(held, GATE, 0)) & (held | (table.span_s >= SETTLED_S / 2))
        if np.array_equal(near, held) and self.time - self._listened < LISTEN_EVERY_S:
            return held
        scores = fit.evidence + np.where(held, HOLD + fit.rate_evidence / 2, JOIN + fit.rate_evidence)
        rows, columns = np.nonzero(near)
        if rows.size:
            remembered = np.array([vessels[row].lines for row in rows])
            heard = np.array([contacts[at].lines for at in columns.tolist()])
            scores[near] += agreement(remembered, heard).evidence.clip(max=MOST_FROM_LINES)
        scores = np.where(near, scores.clip(min=0), 0)
        own = np.zeros_like(held)
        by_sensor: dict[str, list[int]] = {}
        for column, contact in enumerate(contacts):
            by_sensor.setdefault(contact.sensor, []).append(column)
        for of_sensor in by_sensor.values():
            rows, at = linear_sum_assignment(scores[:, of_sensor], maximize=True)
            own[rows, np.take(of_sensor, at)] = True
        own &= scores > 0
        for column in np.flatnonzero((own != held).any(axis=0)).tolist():
            roll.move(
                contacts[column].key, vessels[own[:, column].argmax()] if own[:, column].any() else None
            )
        for column in np.flatnonzero(~own.any(axis=0) & (scores > 0).any(axis=0)).tolist():
            roll.shadowed[contacts[column].key] = self.time
        return own

    def _variances(self, table: BearingTable, fit: BearingFit, own: Mask) -> Floats:
        late_s = self.time - table.time
        variances = REPEATS * table.sd**2 + table.bias_sd**2 + (0.1 * late_s**3 + 4) / fit.range_m**2
        # Another vessel on nearly the same bearing may be what the array is measuring.
        gaps = np.abs(fit.error - (fit.error * own).sum(axis=0))
        pull = np.where(own | (gaps > MASKED), 0, gaps).max(axis=0)
        # Student's t: a bearing far from where it should be is more often the sensor's slip than a turn.
        outlying = np.maximum(fit.error**2 / (fit.variance * OUTLYING**2), 1)
        return np.asarray((variances + pull**2) * outlying)

    def _listen(self) -> None:
        """Learns each vessel's lines from the arrays that agree on them, and places the passages."""
        roll, pairs = self.roll, []
        for vessel in roll.vessels:
            heard = sorted(roll.bearings_of(vessel), key=lambda one: -len(one.tonals_hz))
            if len(heard) > 1:
                pairs.append((vessel, heard[0].lines, heard[1].lines))
            elif heard and not vessel.was_placed:
                vessel.lines = heard[0].lines
        if pairs:
            found = agreement(np.array([pair[1] for pair in pairs]), np.array([pair[2] for pair in pairs]))
            for (vessel, lines, _), evidence, shared in zip(pairs, found.evidence, found.shared, strict=True):
                if evidence > ALIKE:
                    vessel.lines = np.where(shared, lines, [[-99.0], [math.inf]])
                disputed = evidence < -ALIKE and vessel.arrays < 3
                vessel.doubt_s = (vessel.doubt_s + LISTEN_EVERY_S) * disputed
        roll.place_passages(self.time)

    def _search(self, current: list[BearingHistory], prior: Prior) -> None:
        """Bearings cross by chance too, so every track stays open to a better account of its contacts."""
        roll = self.roll
        if self.time - self._searched < SEARCH_EVERY_S:
            return
        pool = [
            one for one in current if one.key not in self._hidden and one.time - one.times[0] >= SETTLED_S
        ]
        unfixed = {one.sensor for one in pool if roll.owner[one.key].arrays < 2}
        if len(unfixed) < 2 and not self._proposed and self.time - self._searched < REVIEW_EVERY_S:
            return
        if len(pool) > MOST_REVIEWED:
            pool = [one for one in pool if roll.owner[one.key].arrays < 3]
        self._searched, earlier, self._proposed = self.time, self._proposed, {}
        if len({one.sensor for one in pool}) < 2:
            return
        time = min(one.time for one in pool)
        pool = [one for one in pool if time - one.times[0] >= SETTLED_S - 1]
        fixed_m = np.reshape([one.state[:2] for one in roll.vessels if one.state is not None], (-1, 2))

        def with_tracks(positions_m: Floats) -> Floats:
            apart_m = np.linalg.norm(positions_m[:, None] - fixed_m, axis=2)
            return np.asarray(prior(positions_m) + TRACKED * (apart_m < TRACKED_WITHIN_M).any(axis=1))

        for fix in cross_fixes(pool, roll.arrays_m(self.time), time, with_tracks):
            if fix.state is not None and fix.covariance is not None:
                ahead = np.eye(4) + np.eye(4, k=2) * (self.time - time)
                fix = fix._replace(state=ahead @ fix.state, covariance=ahead @ fix.covariance @ ahead.T)
            owners = {roll.owner[key] for key in fix.keys}
            if self._is_known(fix, owners):
                continue
            name = f"{sorted(fix.keys)} {fix.state is None}"
            rounds = earlier.get(name, 0) + 1
            if rounds >= (ROUNDS_TO_OVERRULE if any(one.arrays > 1 for one in owners) else ROUNDS_TO_START):
                self._start(fix, owners)
            else:
                self._proposed[name] = rounds

    def _is_known(self, fix: CrossFix, owners: set[Vessel]) -> bool:
        if fix.state is not None:
            return any(one.arrays > 1 and _is_at(one, fix, one in owners) for one in self.roll.vessels)
        if any(one.state is not None for one in owners):
            return True
        if len(owners) == 1:
            (vessel,) = owners
            vessel.fixed_time, vessel.places_m = self.time, fix.places_m
        return len(owners) == 1

    def _start(self, fix: CrossFix, owners: set[Vessel]) -> None:
        """The fix carries on a vessel that was lost there, or the eldest whose contacts it takes in."""
        roll = self.roll
        lost = [one for one in roll.vessels if one.arrays < 2 and _is_at(one, fix, one in owners)]
        absorbed = [one for one in owners if {held.key for held in roll.bearings_of(one)} <= fix.keys]
        known = [one for one in roll.vessels if one.was_placed and (one in owners or one.arrays < 2)]
        heirs = sorted(
            lost or self._alike(known, fix) or absorbed,
            key=lambda one: (not one.was_placed, one.first_time, one.number),
        )
        vessel = heirs[0] if heirs else roll.new_vessel(self.time)
        for other in owners - {vessel}:
            if other.arrays > 1:
                other.unplace()
        for held in roll.bearings_of(vessel):
            if held.key not in fix.keys:
                roll.move(held.key, None)
        for key in sorted(fix.keys):
            roll.move(key, vessel)
        vessel.unplace()
        vessel.fixed_time = vessel.heard_time = self.time
        vessel.places_m, self._listened = fix.places_m, -math.inf
        if fix.state is not None and fix.covariance is not None:
            vessel.state, vessel.covariance = fix.state, fix.covariance + np.diag([4.0, 4.0, 0.5, 0.5])
            vessel.motion = Motions.starting(vessel.state, vessel.covariance)
            vessel.arrays, vessel.was_placed = len(fix.keys), True

    def _alike(self, vessels: list[Vessel], fix: CrossFix) -> list[Vessel]:
        """Those whose lines two of the fix's contacts have."""
        heard = np.array([self.roll.contacts[key].lines for key in sorted(fix.keys)])
        return [
            one
            for one in vessels
            if (agreement(np.broadcast_to(one.lines, heard.shape), heard).evidence > ALIKE).sum() > 1
        ]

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
                vessel.unplace()
        elif unfixed_s > GROUP_HOLDS_S:
            vessel.places_m = []
            for held in heard[1:]:
                self.roll.move(held.key, None)


def _is_hidden(table: BearingTable, own: Mask) -> Mask:
    """The contacts that lie on a clearer one of their array. They may have been drawn onto its vessel."""
    sensors = np.array([contact.sensor for contact in table.contacts])
    apart = np.abs(wrapped(table.bearing[:, :1] - table.bearing[:, 0]))
    is_clearer = (sensors[:, None] == sensors) & (table.sd < table.sd[:, None]) & own.any(axis=0)
    return np.asarray((is_clearer & (apart < TWINS)).any(axis=1))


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
