"""Sorts sounds into sources: each tonal, rhythm and swell belongs to one.

A swell is one passage. A vessel's lines are heard before its swell and after it, and rise and fall with it.
So a new line joins a source that is coming closer. With none, a faint line is the guest of whatever is
sounding, and becomes a source of its own once it has grown. A line that is switched on is one at once.
"""

import math
from collections.abc import Sequence

from halocline.packing import State
from halocline.sonar.passages.broadband import Swell
from halocline.sonar.passages.lines import DOPPLER, Line
from halocline.sonar.passages.passage import STEP_S, Passage
from halocline.sonar.passages.source import APPROACH_S, FALLEN, GROWN, YOUNG_S, Source

MAX_SOURCES = 32
TOGETHER_S = 8  # sounds that begin this close together are one source's
NEW = {"tonal": 6.0, "rhythm": 3.0}
"""A line this much over all its past is another vessel's. Multipath moves a tonal by more than a rhythm."""
WITH_SWELL = 1.45  # the least that a vessel's lines have grown by when its swell is found
SUDDEN_EXCESS = 100.0  # no line of a passing vessel comes out of a fade to this within a step
OUTLASTING_S, QUIET_S = 240, 600
MAX_MULTIPLE = 7
RHYTHM_ERROR_HZ = 0.06


class SourceSorter:
    def __init__(self) -> None:
        self.sources: dict[int, Source] = {}
        self.issued = 0
        self._now = 0.0

    def sort(self, lines: Sequence[Line], swells: Sequence[Swell], now: float) -> None:
        """Gives each sound that is heard its owner. The earlier in `lines`, the sooner it is placed."""
        self._now = now
        heard = [one for one in lines if one.heard]
        self.gather(heard, swells)
        for source in self.sources.values():
            if source.doubted and len(source.own_lines()) >= source.doubted:
                source.doubted = 0
            if not source.doubted:
                source.judge(now)
        for swell in swells:
            if swell.owner is None:
                self._place_swell(swell)
        for source in list(self.sources.values()):
            if not source.doubted and not source.nearing(now):
                self._let_part(source)
        for line in heard:
            if line.owner is None:
                self._place(line, lines)
        masked = any(one.heard and not one.settled(now) for one in swells)
        for source in list(self.sources.values()):
            waiting = masked and source.steady and source.faded and not source.doubted
            source.silent_s = 0 if source.sounding else source.silent_s + STEP_S * (not waiting)
            if source.ended:
                self._end(source, lines, swells)

    def gather(self, lines: Sequence[Line], swells: Sequence[Swell]) -> None:
        for number, source in self.sources.items():
            source.lines = [one for one in lines if one.owner == number and one.heard]
            source.swell = next((one for one in swells if one.owner == number), None)

    def state(self, passages: dict[int, Passage]) -> State:
        sources = [one.state(passages.get(number)) for number, one in self.sources.items()]
        return {"issued": self.issued, "sources": sources}

    def restore(self, state: State, sample_rate_hz: float) -> None:
        self.issued = state["issued"]
        self.sources = {one["number"]: Source.from_state(one, sample_rate_hz) for one in state["sources"]}

    def doubt(self) -> None:
        """After a long gap, a source goes on only if most of the lines that it last had are heard again."""
        for source in self.sources.values():
            source.doubted, source.silent_s = source.doubted or len(source.own_lines()) // 2 + 1, 0
            source.grew = source.expected = -math.inf

    def _end(self, source: Source, lines: Sequence[Line], swells: Sequence[Swell]) -> None:
        del self.sources[source.number]
        for line in lines:
            if line.owner == source.number:
                spent = not (source.doubted or (source.steady and line.guest))
                line.owner, line.quiet_until = None, self._now + QUIET_S * spent
        for swell in swells:
            swell.fallen |= swell.owner == source.number

    def _place_swell(self, swell: Swell) -> None:
        def takes_it(source: Source) -> bool:
            if source.doubted or source.passed or source.swell:
                return False
            if source.swelled:  # before a gap, and its lines have shown that it is still there
                return swell.trend.abrupt and source.sounding
            began_together = abs(source.onset - swell.onset) <= TOGETHER_S
            cavitating = any(one.kind == "rhythm" and one.loud for one in source.lines)
            fresh = (cavitating or self._now < source.expected) and self._now - source.found <= 2 * YOUNG_S
            grew = self._now - source.grew < APPROACH_S or source.growth(self._now) > WITH_SWELL
            return began_together or fresh or grew

        source = max(filter(takes_it, self.sources.values()), key=lambda one: one.grew, default=None)
        source = source or self._found(swell.onset)
        source.swell, source.swelled, swell.owner = swell, True, source.number

    def _let_part(self, source: Source) -> None:
        now = self._now
        since = source.gone_by if source.passed else now - APPROACH_S
        for line in list(source.lines):
            if line.owner != source.number:
                continue
            growth = line.growth(since, now) * line.clear
            new = self._nearing() if growth > GROWN else None
            free = line.guest or source.passed or not source.swelling
            if new is None and free and line.loud and growth > NEW[line.kind] and not source.may_hide(line):
                if source.steady and (source.growth(now) > WITH_SWELL or source.getting_under_way(now)):
                    source.grew, line.guest = now, False
                    return
                new = self._found(now - STEP_S)
                new.grew = now
            if new:
                for one in [line, *(other for other in source.lines if _akin(other, line))]:
                    self._join(new, one)
            elif source.passed and not source.swelling:
                self._let_stay_behind(source, line)

    def _let_stay_behind(self, source: Source, line: Line) -> None:
        """A passage fades much as it grew. A line that outlasts it is the sea's, or a source of its own."""
        overdue = self._now - source.peak > max(OUTLASTING_S, 1.5 * (source.peak - source.onset))
        line.guest |= not line.was_loud or (overdue and not line.loud)
        level_s = self._now - max(line.joined, line.trend.top_time)
        if overdue and line.loud and line.trend.fall < NEW[line.kind] and level_s > OUTLASTING_S:
            steady = (one for one in self.sources.values() if one.steady and not one.doubted)
            self._join(self._nearing() or next(steady, None) or self._found(self._now - STEP_S), line)

    def _place(self, line: Line, lines: Sequence[Line]) -> None:
        now = self._now
        if 0 < line.quiet_until < now and line.trend.top > FALLEN * line.power:
            line.start_anew()
        for source in self.sources.values():
            kin = next((one for one in source.lines if _akin(one, line)), None)
            if kin and not source.doubted:
                line.trend.before = max(line.trend.before, kin.trend.top)
                return self._join(source, line, guest=kin.guest)
        switched_on = line.loud and line.trend.abrupt and now - line.onset <= YOUNG_S + TOGETHER_S
        if own := self._together(line, switched_on) or (None if switched_on else self._nearing()):
            return self._join(own, line)
        sounding = [one for one in reversed(self.sources.values()) if one.sounding]
        if switched_on:
            if own := self._changing(line, lines):
                return self._join(own, line)
            fading = [one for one in sounding if (one.swell and one.passed) or one.may_hide(line)]
            hosts = [] if line.unheralded or line.excess > SUDDEN_EXCESS else fading
        else:
            faded = [one for one in self.sources.values() if one.steady and one.faded and not one.doubted]
            hosts = [one for one in sounding if one.steady] + faded + sounding
        if hosts:
            return self._join(hosts[0], line, guest=True)
        growth = line.growth(now - APPROACH_S, now)
        if now < line.quiet_until and not (line.loud or growth > NEW[line.kind]):
            return None
        new = self._found(now - STEP_S if line.quiet_until else line.onset)
        new.faded = not line.loud
        if growth > GROWN and not line.trend.abrupt:
            new.expected = now + APPROACH_S
        return self._join(new, line)

    def _together(self, line: Line, switched_on: bool) -> Source | None:
        for source in reversed(self.sources.values()):
            young = self._now - source.found <= YOUNG_S and not switched_on
            if not source.doubted and (young or abs(source.onset - line.onset) <= TOGETHER_S):
                return source
        return None

    def _nearing(self) -> Source | None:
        """The newest source that is coming closer, or else the one that has only just passed."""
        near = [one for one in self.sources.values() if one.nearing(self._now)]
        return max(near, key=lambda one: (not one.passed, one.number), default=None)

    def _changing(self, line: Line, lines: Sequence[Line]) -> Source | None:
        """Whose line only seems switched on: a vessel's close by, or one's that has changed its speed."""
        source = None if line.unheralded else self._nearing()
        if source and line.excess < SUDDEN_EXCESS * (10 if source.swell else 1):
            return source
        for old in lines:
            stopped = old.loud and not old.heard and abs(old.last_heard - line.onset) <= TOGETHER_S
            if stopped and old.kind == line.kind and old.owner in self.sources and not line.unheralded:
                return self.sources[old.owner]
        return None

    def _found(self, onset: float) -> Source:
        """Past `MAX_SOURCES`, the newest source takes the sound, so that it is still listed."""
        if len(self.sources) >= MAX_SOURCES:
            return next(reversed(self.sources.values()))
        self.issued += 1
        source = self.sources[self.issued] = Source(self.issued, onset, self._now)
        return source

    def _join(self, source: Source, line: Line, *, guest: bool = False) -> None:
        if line.owner is not None:
            self.sources[line.owner].lines.remove(line)
        line.owner, line.joined, line.guest = source.number, self._now, guest
        source.lines.append(line)


def _akin(first: Line, second: Line) -> bool:
    """Tonals that are one wide or wavering line, or rhythms that are low multiples of one shaft rate."""
    if first is second or first.kind != second.kind:
        return False
    low_hz, high_hz = sorted((first.hz, second.hz))
    if first.kind == "tonal":
        return high_hz - low_hz < DOPPLER * low_hz and not (first.loud and second.loud)
    for turns in range(1, MAX_MULTIPLE + 1):
        multiple = round(high_hz / low_hz * turns)
        error_hz = abs(high_hz * turns - low_hz * multiple)
        if multiple <= MAX_MULTIPLE and error_hz < RHYTHM_ERROR_HZ * (turns + multiple):
            return turns == 1 or low_hz / turns > 10 * RHYTHM_ERROR_HZ * multiple
    return False
