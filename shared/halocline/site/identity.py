"""Which AIS ship each vessel is, and which vessels no ship explains.

A ship's evidence is the log likelihood ratio of "it is this ship" to "it is some other vessel". It comes
from position and velocity for a track, from bearing and rate for one array, and for a lone hydrophone
from whether the sound peaked when the ship was closest. One second repeats the last, so it is averaged.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from halocline.arrays import Floats, Mask
from halocline.packing import State
from halocline.site.bearings import BearingHistory, BearingTable, fit_bearings
from halocline.site.lines import log_normal_2d
from halocline.site.roll import Roll
from halocline.site.ships import UNDER_WAY_M_S, Traffic
from halocline.site.vessel import Vessel

MATCHED, PLAUSIBLE = 2.0, -0.5
LEAST = -4.0  # so that a few good seconds outweigh any bad past
MEMORY = 0.8
KEEP = 1.0  # in favour of the ship that it was matched to
HEADING_ALLOWANCE = math.radians(2.0)  # an array that was laid askew must not make ships dark
SITE_AREA_M2 = 1e7
AUDIBLE_M = 6000.0  # half the ships under way are heard at this range
PASSAGE_M = 4000.0  # the same, for a rise and fall on one hydrophone
MISPLACED_M = 2000.0  # how far a wrong crossing lies from the right one
PULLED_ASIDE = math.radians(4.0)  # one deviation of a contact that covers two vessels, or has strayed
LEAKS_DB = 30.0  # a sound with no line, so far under the loudest, may be that one's
AT_REST = -2.5  # a ship at rest is seldom what is heard
DARK_AFTER_S = 20.0
LISTEN_FIRST_S = 35.0  # a class B transponder under way reports every 30 s
PROOF_S = 5.0  # AIS must have been received this long after the vessel was last explained


@dataclass
class Identity:
    unexplained_since: float
    mmsi: int | None = None
    dark: bool | None = None
    closest_range_m: float | None = None
    evidence: dict[int, float] = field(default_factory=dict)
    """By MMSI, where it is above the least."""
    is_sure: bool = False
    """No other ship comes near."""
    last_report: list[float] | None = None
    """The MMSI of the ship that it was last matched to, and the time of that ship's report."""


class Identifier:
    def __init__(self) -> None:
        self.identities: dict[int, Identity] = {}
        """By the vessel's number."""

    def push(self, time: float, roll: Roll, traffic: Traffic, reception: tuple[float, float] | None) -> None:
        known = self.identities
        self.identities = {
            one.number: known.get(one.number) or Identity(one.first_time) for one in roll.vessels
        }
        if reception is None:  # what was matched stays so, but nothing is dark
            for identity in self.identities.values():
                identity.dark, identity.unexplained_since, identity.is_sure = None, time, False
            return
        matched = {vessel: self.identities[vessel.number].mmsi for vessel in roll.vessels}
        for vessel, evidence in zip(roll.vessels, _evidence(time, roll, traffic, matched), strict=True):
            if evidence is not None:
                self._average(
                    self.identities[vessel.number], evidence, traffic, is_new=vessel.number not in known
                )
        users = self._match(roll)
        taken = {mmsi for mmsi, needs in users.items() if "" in needs}
        rows = {mmsi: row for row, mmsi in enumerate(traffic.mmsi.tolist())}
        for vessel in roll.vessels:
            identity = self.identities[vessel.number]
            # A bearing may be a second contact on a ship that is spoken for. A position cannot, nor can
            # a vessel that has already been told from that ship.
            candidates = [
                value
                for mmsi, value in identity.evidence.items()
                if (vessel.state is None or mmsi not in taken) and not (identity.dark and mmsi in users)
            ]
            if identity.mmsi is not None:
                identity.dark, identity.unexplained_since = False, time
                if identity.mmsi in rows:
                    identity.last_report = [identity.mmsi, float(traffic.reported[rows[identity.mmsi]])]
            elif max(candidates, default=LEAST) > (MATCHED / 2 if identity.dark else PLAUSIBLE) or (
                not identity.dark
                and (
                    _may_be_no_vessel(vessel, roll, time)
                    or _may_be_a_ship(vessel, roll, time, traffic, users)
                )
            ):
                identity.dark, identity.unexplained_since = None, time
            else:
                since, newest = reception
                if not identity.dark and not roll.is_sensed(vessel, time):  # silence is no evidence
                    identity.unexplained_since += 1
                if _may_be_its_ship(vessel, identity, traffic, rows, taken):
                    identity.unexplained_since = max(
                        identity.unexplained_since, time - DARK_AFTER_S + PROOF_S
                    )
                waited = time - identity.unexplained_since >= DARK_AFTER_S and time - since >= LISTEN_FIRST_S
                identity.dark = True if waited and newest >= identity.unexplained_since + PROOF_S else None
            if identity.mmsi in rows:
                ship_m = traffic.states[rows[identity.mmsi], :2].tolist()
                ranges_m = [math.dist(ship_m, roll.position_of(key)) for key in vessel.members]
                identity.closest_range_m = min([*ranges_m, identity.closest_range_m or math.inf])

    def state(self) -> State:
        saved = [
            [number, vars(one) | {"evidence": list(one.evidence.items())}]
            for number, one in self.identities.items()
        ]
        return {"identities": saved}

    def restore(self, state: State) -> None:
        self.identities = {
            number: Identity(**saved | {"evidence": dict(saved["evidence"])})
            for number, saved in state["identities"]
        }

    def _average(self, identity: Identity, evidence: Floats, traffic: Traffic, *, is_new: bool) -> None:
        rows = np.flatnonzero(evidence > LEAST)
        now = dict(zip(traffic.mmsi[rows].tolist(), evidence[rows].tolist(), strict=True))
        averaged = {
            mmsi: MEMORY * identity.evidence.get(mmsi, 0 if is_new else LEAST)
            + (1 - MEMORY) * now.get(mmsi, LEAST)
            for mmsi in identity.evidence | now
        }
        identity.evidence = {mmsi: value for mmsi, value in averaged.items() if value > LEAST + 0.1}

    def _match(self, roll: Roll) -> dict[int, set[str]]:
        """A ship is one track, and one contact of each sensor.

        Returns the sensors that hear each ship, with "" for a track.
        """
        offers = []
        for row, vessel in enumerate(roll.vessels):
            identity = self.identities[vessel.number]
            for mmsi, value in identity.evidence.items():
                kept = mmsi == identity.mmsi
                if value > (PLAUSIBLE if kept else MATCHED):
                    offers.append((vessel.state is not None, value + KEEP * kept, row, mmsi))
        chosen: dict[int, int] = {}
        users: dict[int, set[str]] = {}
        for is_placed, _, row, mmsi in sorted(offers, reverse=True):
            vessel = roll.vessels[row]
            needs = {roll.sensor_of(key) for key in vessel.members} | ({""} if is_placed else set())
            if vessel.number not in chosen and not needs & users.get(mmsi, set()):
                chosen[vessel.number] = mmsi
                users[mmsi] = users.get(mmsi, set()) | needs
        for number, identity in self.identities.items():
            if chosen.get(number) not in (None, identity.mmsi) or number not in chosen:
                identity.closest_range_m = None
            identity.mmsi = chosen.get(number)
            identity.is_sure = (
                number in chosen and sum(value > 0 for value in identity.evidence.values()) == 1
            )
        return users


def _may_be_its_ship(
    vessel: Vessel, identity: Identity, traffic: Traffic, rows: dict[int, int], taken: set[int]
) -> bool:
    """Its ship has not reported since they parted, so it may only have turned.

    Or that ship has stopped, and no two arrays hear anything go on: a contact can outlast its sound.
    """
    if identity.dark or identity.last_report is None:
        return False
    mmsi, reported = int(identity.last_report[0]), identity.last_report[1]
    if mmsi not in rows or mmsi in taken:
        return False
    has_stopped = vessel.arrays < 2 and _at_rest(traffic)[rows[mmsi]]
    return bool(has_stopped or traffic.reported[rows[mmsi]] == reported)


def _evidence(
    time: float, roll: Roll, traffic: Traffic, matched: dict[Vessel, int | None]
) -> list[Floats | None]:
    """For each vessel, of each ship. None where no sensor has news of it."""
    found: dict[Vessel, Floats] = {}
    if placed := [one for one in roll.vessels if one.state is not None and roll.is_sensed(one, time)]:
        found |= zip(placed, _of_tracks(placed, roll, traffic), strict=True)
    unplaced = [
        one
        for one in roll.contacts.values()
        if roll.owner[one.key].state is None and roll.is_current(one, time)
    ]
    if bearings := [one for one in unplaced if one.has_bearing]:
        for contact, evidence in zip(bearings, _of_bearings(bearings, time, traffic), strict=True):
            vessel = roll.owner[contact.key]
            found[vessel] = found.get(vessel, 0) + evidence
    for contact in unplaced:
        if (vessel := roll.owner[contact.key]) not in found:
            found[vessel] = _of_passage(contact, time, traffic, matched[vessel])
    return [found.get(vessel) for vessel in roll.vessels]


def _of_bearings(contacts: list[BearingHistory], time: float, traffic: Traffic) -> Floats:
    """(contacts, ships)."""
    fit = fit_bearings(traffic.states, traffic.covariances, time, BearingTable(contacts), HEADING_ALLOWANCE)
    # A ship that turns another way is only in line by chance.
    rates = np.where(fit.rate_evidence < 0, 2 * fit.rate_evidence, fit.rate_evidence)
    return np.asarray(
        fit.evidence + rates + _audible(fit.range_m, AUDIBLE_M) + AT_REST * _at_rest(traffic)[:, None]
    ).T


def _may_be_no_vessel(vessel: Vessel, roll: Roll, time: float) -> bool:
    """A loud ship leaks into other directions, with some of its lines or with none.

    A contact with no line could be either, so it does not count beside a far louder one, or where another
    array could have confirmed it.
    """
    if vessel.state is not None or not (contacts := roll.bearings_of(vessel)):
        return False
    if all(one.is_echo for one in contacts):
        return True
    first, *others = contacts
    if others or first.tonals_hz or first.rhythms_hz:
        return False
    snrs_db = {one.key: one.snr_db for one in roll.scans[first.sensor][1].contacts}
    is_unconfirmed = len(snrs_db) > 1 and len(roll.arrays_m(time)) > 1
    return is_unconfirmed or max(snrs_db.values()) - snrs_db[first.key] > LEAKS_DB


def _may_be_a_ship(
    vessel: Vessel, roll: Roll, time: float, traffic: Traffic, users: dict[int, set[str]]
) -> bool:
    """A ship that nothing accounts for may be this vessel, wrongly crossed or with a bearing pulled aside.

    A track needs a bearing that follows that ship. If no signature holds it together, or it has only a
    bearing, it is enough that the ship lies roughly that way.
    """
    if not (contacts := roll.bearings_of(vessel)):
        return False
    around_m = contacts[0].position_m if vessel.state is None else vessel.state[:2]
    needs = {""} if vessel.state is not None else {one.sensor for one in contacts}
    near = np.flatnonzero(np.abs(traffic.states[:, :2] - around_m).max(axis=1) < MISPLACED_M)
    free = [row for row in near.tolist() if not needs & users.get(int(traffic.mmsi[row]), set())]
    if not free:
        return False
    ships = Traffic._make(column[free] for column in traffic)
    if vessel.state is not None and len(contacts) > 1 and vessel.lines_times:
        return bool(_of_bearings(contacts, time, ships).max() > 2 * MATCHED)
    fit = fit_bearings(ships.states, ships.covariances, time, BearingTable(contacts), PULLED_ASIDE)
    return bool((fit.evidence + AT_REST * _at_rest(ships)[:, None]).max() > MATCHED - 0.5)


def _at_rest(traffic: Traffic) -> Mask:
    return np.hypot(traffic.states[:, 2], traffic.states[:, 3]) < UNDER_WAY_M_S


def _of_tracks(vessels: list[Vessel], roll: Roll, traffic: Traffic) -> Floats:
    states, spreads = np.array([one.state for one in vessels]), np.array([one.covariance for one in vessels])
    for spread, vessel in zip(spreads, vessels, strict=True):
        assert vessel.state is not None
        reach_m = max(
            (math.dist(vessel.state[:2], one.position_m) for one in roll.bearings_of(vessel)), default=0
        )
        spread[:2, :2] += 4 * vessel.bias_covariance + (HEADING_ALLOWANCE * reach_m) ** 2 * np.eye(2)
        spread[2:, 2:] += np.eye(2)
    apart = states[:, None] - traffic.states
    widths = (
        spreads[:, None, 0, 0]
        + spreads[:, None, 1, 1]
        + traffic.covariances[:, 0, 0]
        + traffic.covariances[:, 1, 1]
    )
    rows, ships = np.nonzero(apart[..., 0] ** 2 + apart[..., 1] ** 2 < 30 * widths)
    error, both = apart[rows, ships], spreads[rows] + traffic.covariances[ships]
    moves_alike = (
        np.exp(log_normal_2d(error[:, 2:], both[:, 2:, 2:])) * 300
    )  # vessels' velocities span 300 m²/s²
    evidence = np.full(widths.shape, LEAST)
    evidence[rows, ships] = log_normal_2d(error[:, :2], both[:, :2, :2]) + math.log(SITE_AREA_M2)
    evidence[rows, ships] += np.log(0.02 + np.minimum(moves_alike, 5))
    return evidence


def _of_passage(contact: BearingHistory, time: float, traffic: Traffic, matched: int | None) -> Floats:
    """Both times are the best so far: while a ship closes in and its sound grows, both are the present.

    A ship at rest begins no passage, but one that has come to rest goes on with its own.
    """
    offset, velocity = traffic.states[:, :2] - contact.position_m, traffic.states[:, 2:]
    speed = np.maximum(np.hypot(velocity[:, 0], velocity[:, 1]), 1e-3)
    closest_s = np.clip(-np.vecdot(offset, velocity) / speed**2, contact.first_time - time - 60, 0)
    closest_m = np.linalg.norm(offset + velocity * closest_s[:, None], axis=1)
    evidence = MATCHED + 1.5 + _audible(closest_m, PASSAGE_M) - np.log1p(closest_m / PASSAGE_M)
    if contact.peak_time is not None:
        # The level stays within a decibel of its peak for half the closest range to either side.
        sd_s = 20 + 0.5 * closest_m / speed
        evidence -= 0.5 * ((contact.peak_time - time - closest_s) / sd_s) ** 2
    return np.asarray(np.where((speed < UNDER_WAY_M_S) & (traffic.mmsi != matched), LEAST, evidence))


def _audible(range_m: Floats, half_m: float) -> Floats:
    return -np.log1p((range_m / half_m) ** 4)
