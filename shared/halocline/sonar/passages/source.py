"""One source of sound, with the tonals, rhythms and swell that belong to it."""

import math
from dataclasses import asdict, dataclass, field, replace
from statistics import median
from typing import Self

from halocline.packing import State
from halocline.sonar.passages.broadband import Swell
from halocline.sonar.passages.lines import LONG_STEPS, Line
from halocline.sonar.passages.passage import STEP_S, Passage, PassageRecord
from halocline.sonar.propeller.rates import PropellerRates
from halocline.sonar.tracking.contact import Contact

YOUNG_S = STEP_S * (LONG_STEPS + 1)  # until then, a source's fainter sounds are still being found
APPROACH_S = 240  # a slow ship a kilometre off grows by a few decibels in this time
UNDER_WAY_S = 90  # from an engine's start until its propeller is heard
GROWN = 2.25  # more than a steady line's level wavers
ABEAM_S = (50, 120)  # after its peak, for about as long as it took to rise, a vessel may show new lines
FALLEN = 8.0
LEVEL = 1.2  # a loud line that has grown by less is not coming closer
MANY_LINES = 8
FADE_EXCESS = 100.0  # the fringes of a vessel that is still far off stay below this
FALL_S, TOGETHER_S, PASSED_SHIFT = 40, 16, 0.003
ENDS_S, FADED_ENDS_S = 20, 180


@dataclass(eq=False)
class Source:
    number: int
    onset: float
    found: float
    grew: float = -math.inf
    """When one of its lines was last seen to be coming closer."""
    expected: float = -math.inf
    """Until then it may be coming closer, though it has not been seen to grow."""
    swelled: bool = False
    peak: float = math.inf
    gone_by: float = math.inf
    """From then on it is drawing away, so whatever grows is another vessel."""
    silent_s: float = 0.0
    """Of recorded sound."""
    faded: bool = False
    """It sank into the noise, so it may well come back out."""
    doubted: int = 0
    """After a long gap, how many of its lines must be heard again to show that it is the same one."""
    record: PassageRecord = field(default_factory=PassageRecord)
    contact: Contact | None = None
    propeller: PropellerRates | None = None
    rhythm_steps: int = 0
    swell: Swell | None = None
    lines: list[Line] = field(default_factory=list)
    """Those that are heard now."""

    @property
    def passed(self) -> bool:
        return self.peak < math.inf

    @property
    def steady(self) -> bool:
        """Hum, a moored generator, or ships too distant to be told apart."""
        return not (self.swelled or self.passed)

    @property
    def sounding(self) -> bool:
        return not self.doubted and (self.swelling or bool(self.own_lines()))

    @property
    def swelling(self) -> bool:
        return self.swell is not None and self.swell.heard

    @property
    def ended(self) -> bool:
        return self.silent_s >= (FADED_ENDS_S if self.faded and not self.doubted else ENDS_S)

    def own_lines(self) -> list[Line]:
        return [one for one in self.lines if not one.guest]

    def nearing(self, now: float) -> bool:
        """Whether a line that grows now is likely to be its own."""
        if self.doubted:
            return False
        if self.passed:
            return now < self.gone_by
        if self.swell:
            return not self.swell.settled(now)
        return not self.swelled and (now - self.grew < APPROACH_S or now < self.expected)

    def getting_under_way(self, now: float) -> bool:
        """Its lines were switched on a moment ago, so more of its sound is still to come."""
        started = any(one.loud and one.trend.abrupt and not one.unheralded for one in self.own_lines())
        return started and now - self.found < UNDER_WAY_S

    def state(self, passage: Passage | None) -> State:
        """Its lines and its swell are saved with their trackers."""
        return {name: value for name, value in vars(self).items() if name not in ("swell", "lines")} | {
            "record": replace(self.record, passage=passage).state(),
            "contact": self.contact and asdict(self.contact),
            "propeller": self.propeller and self.propeller.state(),
        }

    @classmethod
    def from_state(cls, state: State, sample_rate_hz: float) -> Self:
        source = replace(cls(**state), record=PassageRecord.from_state(state["record"]))
        if saved := state["contact"]:
            families = [tuple(family) for family in saved["harmonic_families"]]
            band_hz = saved["broadband_hz"] and tuple(saved["broadband_hz"])
            source.contact = Contact(**saved | {"harmonic_families": families, "broadband_hz": band_hz})
        if state["propeller"]:
            source.propeller = PropellerRates(sample_rate_hz)
            source.propeller.restore(state["propeller"])
        return source

    def judge(self, now: float) -> None:
        """Whether it is still coming closer, or has passed."""
        for line in self.lines if self.steady else ():
            line.guest &= now - line.joined < APPROACH_S or line.trend.growth(now - APPROACH_S) > LEVEL
        members = self.own_lines()
        if self.sounding:
            self.faded = not (
                any(one.loud for one in members) or (self.swelling and self.swell and self.swell.stands_out)
            )
        if self.passed:
            return
        if self.swell and self.swell.fallen:
            top = self.swell.trend.top_time
            self.peak, self.gone_by = top, top + min(max(top - self.swell.onset, ABEAM_S[0]), ABEAM_S[1])
        elif not self.swelled and self.nearing(now):
            if any(one.clear and one.growth(now - APPROACH_S, now) > GROWN for one in members):
                self.grew = now
            elif math.isfinite(top := _fell_together(members, now)):
                self.peak, self.gone_by = top, top + FALL_S
        elif not self.swelled and self.growth(now) > GROWN:
            self.grew = now

    def may_hide(self, line: Line) -> bool:
        """A real ship's many tonals come and go by 10 dB, so one more is news only if it outdoes them."""
        others = [one.excess for one in self.lines if one.kind == "tonal" and one is not line]
        many = line.kind == "tonal" and len(others) >= MANY_LINES and not self.passed
        return many and line.excess < FALLEN * max(others)

    def growth(self, now: float) -> float:
        """Of most of the lines that it began with, or of its propeller's rhythm."""
        first = [one for one in self.own_lines() if one.clear and one.joined <= self.found + YOUNG_S]
        since = now - APPROACH_S
        # A faint line's level takes a while to learn.
        growths = [one.trend.growth(since if one.loud else max(since, one.joined + YOUNG_S)) for one in first]
        rhythms = [one.trend.growth(since) for one in first if one.kind == "rhythm" and one.loud]
        level = sum(one.loud and growth < LEVEL for one, growth in zip(first, growths, strict=True))
        if 2 * level >= len(first) and not rhythms:
            return 1.0
        return max(median(growths or [0]), median(rhythms or [0]))


def _fell_together(lines: list[Line], now: float) -> float:
    """When a vessel that has only lines passed, or infinity. One line's fall may be a mere fringe."""
    fallen = [
        one
        for one in lines
        if one.was_loud and one.trend.fall > FALLEN and one.joined < one.trend.top_time < now - FALL_S
    ]
    if not fallen:
        return math.inf
    best = max(fallen, key=lambda one: one.trend.top)
    together = sum(abs(one.trend.top_time - best.trend.top_time) <= TOGETHER_S for one in fallen)
    shifted = best.kind == "tonal" and best.first_hz - best.hz > max(PASSED_SHIFT * best.hz, 0.5)
    sure = together > 2 or shifted or best.excess * best.trend.fall > FADE_EXCESS
    return best.trend.top_time if sure else math.inf
