"""When a contact was first heard, loudest and last heard, for how long, and how loud."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Self

import numpy as np

from halocline.arrays import Floats
from halocline.packing import State
from halocline.sonar.passages.doppler import ClosestApproach, closest_approach, common_shift
from halocline.sonar.tracking.contact import Contact

STEP_S = 4
"""A passage is measured once in this many seconds, which spreads the cost of each call to numpy."""
TOP_DB = 4.0  # the peak is the middle of what lies within this of the loudest
MAX_ROWS = 900  # an hour of steps
SURE_S = 8.0  # Doppler that gives the time this well outranks the level, which a vessel's aspect skews
_TIME, _SHIFT, _POWER = range(3)


@dataclass(frozen=True)
class Passage:
    """Times are in the seconds that the detector was given."""

    first_heard: float
    peak: float
    last_heard: float
    heard_s: float
    """Leaves out what was not recorded, and where it was not heard."""
    peak_power: float
    """The mean square of its own sound at the peak, in the samples' units."""
    closest: ClosestApproach | None = None


@dataclass
class PassageRecord:
    """Gathers a contact's passage as it is heard."""

    passage: Passage | None = None
    rows: list[list[float]] = field(default_factory=list)
    """Time, Doppler shift, power, and other levels that may show its rise and fall, best first."""
    rest_hz: list[float] = field(default_factory=list)
    shift: float = 0.0
    steps: int = 0

    def hear(self, start: float, end: float, recorded_s: float) -> None:
        """It was heard from `start` to `end`, of which `recorded_s` were recorded."""
        old = self.passage or Passage(start, (start + end) / 2, start, 0.0, 0.0)
        heard_s = old.heard_s + max(min(recorded_s, end - max(start, old.last_heard)), 0)
        last = max(end, old.last_heard)
        self.passage = Passage(old.first_heard, old.peak, last, heard_s, old.peak_power, old.closest)

    def measure(
        self, time: float, power: float, tonals_hz: Sequence[float], levels: Sequence[float] = ()
    ) -> None:
        """Once a step, after `hear`. A level of 0 is unknown."""
        shift = common_shift(tonals_hz, self.rest_hz, self.shift) if tonals_hz else None
        self.shift = self.shift if shift is None else shift
        self.rows.append([time, math.nan if shift is None else shift, power, *levels])
        self.steps += 1
        if self.steps % min(1 + self.steps // 8, 4) == 0:
            self.find_peak()

    def state(self) -> State:
        return vars(self) | {
            "passage": self.passage and asdict(self.passage),
            "rows": np.array(self.rows),
            "rest_hz": list(self.rest_hz),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        saved = state["passage"]
        closest = saved and saved["closest"] and ClosestApproach(**saved["closest"])
        passage = saved and Passage(**saved | {"closest": closest})
        return cls(passage, state["rows"].tolist(), list(state["rest_hz"]), state["shift"], state["steps"])

    def find_peak(self) -> None:
        assert self.passage
        passage, rows = self.passage, np.array(self.rows)
        time, closest = rows[:, _TIME], passage.closest
        level = next((one for one in rows.T[_POWER + 1 :] if one.any()), rows[:, _POWER])
        peak = _peak(time[level > 0], level[level > 0]) if level.any() else passage.peak
        if self.steps % 8 == 0 and self.rest_hz:
            shifted = rows[np.isfinite(rows[:, _SHIFT])]
            closest = closest_approach(shifted[:, _TIME], shifted[:, _SHIFT]) or closest
        if closest and closest.time_sd_s < SURE_S:
            peak = closest.time
        nearest = int(np.abs(time - peak).argmin())
        if abs(time[nearest] - peak) > STEP_S / 2:  # never in what was not recorded
            peak = time[nearest]
        powers = sorted(rows[max(nearest - 1, 0) : nearest + 2, _POWER].tolist())
        peak = min(max(float(peak), passage.first_heard), passage.last_heard)
        self.passage = replace(passage, peak=peak, peak_power=powers[len(powers) // 2], closest=closest)
        if len(rows) > MAX_ROWS:
            near = np.abs(np.arange(len(rows)) - nearest) < MAX_ROWS // 4
            near[-MAX_ROWS // 4 :] = True
            self.rows = rows[near].tolist()


class PassageLog:
    """The passages of any detector's contacts, from what it says of them each second."""

    def __init__(self) -> None:
        self._records: dict[int, PassageRecord] = {}
        self._powers: dict[int, list[float]] = {}
        self._unbroken_s = 0.0
        self._end = 0.0

    def push(self, contacts: Iterable[Contact], start: float, end: float) -> dict[int, Passage]:
        """By the number of each contact that the second from `start` to `end` gave."""
        second_s = end - start
        self._unbroken_s = second_s + self._unbroken_s * (abs(start - self._end) < second_s / 2)
        self._end = end
        records, powers = {}, {}
        for contact in contacts:
            record = records[contact.number] = self._records.get(contact.number) or PassageRecord()
            step = powers[contact.number] = self._powers.get(contact.number, [])
            if record.passage is None:
                before_s = min(max(contact.found_after_s, second_s), self._unbroken_s)
                record.hear(end - before_s, end, before_s)
            elif contact.heard:
                record.hear(start, end, second_s)
            else:
                step.clear()
                continue
            step.append(contact.power)
            if len(step) == STEP_S or not record.rows:
                middle = end - min(len(step) * second_s, self._unbroken_s) / 2
                record.measure(middle, sum(step) / len(step), contact.tonals_hz)
                step.clear()
        self._records, self._powers = records, powers
        return {number: one.passage for number, one in records.items() if one.passage}

    def state(self) -> State:
        records = [[key, one.state(), list(self._powers[key])] for key, one in self._records.items()]
        return {"records": records, "unbroken_s": self._unbroken_s, "end": self._end}

    def restore(self, state: State) -> None:
        self._records = {key: PassageRecord.from_state(saved) for key, saved, _ in state["records"]}
        self._powers = {key: list(step) for key, _, step in state["records"]}
        self._unbroken_s, self._end = state["unbroken_s"], state["end"]


def _peak(time: Floats, level: Floats) -> float:
    """The middle of the top. Where both flanks were seen, it is cut at a level that both reach."""
    level_db = 10 * np.log10(np.concatenate([level[:1], level, level[-1:]]))
    smooth_db = (level_db[:-2] + level_db[1:-1] + level_db[2:]) / 3
    top = smooth_db.max()
    depth_db = min(max(top - max(smooth_db[0], smooth_db[-1]), TOP_DB / 4), TOP_DB)
    weights = np.minimum(np.maximum(smooth_db - (top - depth_db), 0), 0.7 * depth_db)
    return float(time[0] + weights @ (time - time[0]) / weights.sum())
