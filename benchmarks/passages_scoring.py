"""Runs the detector over simulated traffic, and says which vessel each contact was."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from scipy import optimize

from halocline.sonar.passages.detector import PassageDetector

DOPPLER = 0.012
CYCLE_S, RECORDED_S = 600, 60
MATCHED_S = 90  # half of the least time between two vessels


@dataclass
class Listed:
    """A contact's last state, and the vessel that it stood for at each look."""

    passage: object = None
    contact: object = None
    looks: list[tuple[int, int]] = field(default_factory=list)
    vessel: int = -1


def vessel_heard(contact, now, vessels, snrs_db):
    """By most of its tonals, else by its blade rate, else the loudest vessel if that stands out. Or −1."""
    sounding = np.flatnonzero(np.isfinite(snrs_db[:, now]))
    sounding = sounding[np.argsort(-snrs_db[sounding, now])].tolist()
    for index in sounding:
        lines_hz = vessels[index].tonals_hz
        own = [any(abs(hz / true - 1) < DOPPLER for true in lines_hz) for hz in contact.tonals_hz]
        if 2 * sum(own) > len(own):
            return index
    for index in sounding:
        if contact.blade_rate_hz and abs(contact.blade_rate_hz / vessels[index].blade_rate_hz - 1) < DOPPLER:
            return index
    broadband = contact.broadband_hz and not contact.blade_rate_hz and not contact.tonals_hz
    return sounding[0] if sounding and broadband and snrs_db[sounding[0], now] > -6 else -1


class PassageListener:
    def __init__(self, rate_hz, vessels, snrs_db, duty_cycled=False):
        self.detector, self.listed = PassageDetector(rate_hz), {}
        self._vessels, self._snrs_db, self._duty_cycled = vessels, snrs_db, duty_cycled

    def hear(self, now, sound):
        if self._duty_cycled and now % CYCLE_S >= RECORDED_S:
            self.detector.skip(1)
            return
        contacts = self.detector.push(sound[None])
        for contact in contacts if now % 4 == 3 else ():
            one = self.listed.setdefault(contact.number, Listed())
            one.contact, one.passage = contact, self.detector.passages[contact.number]
            if contact.heard:
                one.looks.append((now, vessel_heard(contact, now, self._vessels, self._snrs_db)))

    def matched(self):
        """For each vessel, its contacts. The first is the one that peaks nearest to it, if any does.

        Any other contact that held the vessel's sound at its own peak counts as that vessel again.
        """
        contacts = list(self.listed.values())
        apart_s = np.abs(
            np.subtract.outer(
                [one.closest_s for one in self._vessels], [one.passage.peak for one in contacts]
            )
        )
        matches = [[] for _ in self._vessels]
        for vessel, contact in zip(*optimize.linear_sum_assignment(apart_s.clip(0, MATCHED_S)), strict=True):
            if apart_s[vessel, contact] < MATCHED_S:
                contacts[contact].vessel = vessel
                matches[vessel].append(contacts[contact])
        for one in contacts:
            near = Counter(vessel for now, vessel in one.looks if abs(now - one.passage.peak) <= 30)
            if one.vessel < 0 and near and (vessel := near.most_common(1)[0][0]) >= 0:
                one.vessel = vessel
                matches[vessel].append(one)
        return matches

    def merged(self):
        """The contacts that stood for one vessel in one recorded minute, and for another in another."""
        found = []
        for one in self.listed.values():
            cycles = {}
            for now, vessel in one.looks:
                cycles.setdefault(now // CYCLE_S, Counter())[vessel] += 1
            if len({votes.most_common(1)[0][0] for votes in cycles.values()} - {-1}) > 1:
                found.append(one)
        return found
