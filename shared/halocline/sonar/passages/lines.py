"""Finds and follows narrow lines in whitened spectra: tonals in the sound, and rhythms in its envelope.

Under noise, the mean of M independent looks is gamma distributed, which gives each threshold.
"""

import copy
import math
from collections import deque
from dataclasses import asdict, dataclass, field

import numpy as np
from scipy import special

from halocline.arrays import Complexes, Floats, Integers, Mask
from halocline.packing import State
from halocline.sonar.passages import second_look
from halocline.sonar.passages.passage import STEP_S
from halocline.sonar.passages.spectra import EDGE, RhythmSpectra, SoundSpectra, Whitened
from halocline.sonar.passages.trend import Trend

SHORT_STEPS, LONG_STEPS, PAST_STEPS = 2, 8, 64
SHORTEST_S = 5  # a shorter sound is a call
FOLLOWED_S = 20  # a line unheard for longer must be found anew
REMEMBERED_S = 3600
MAX_LINES = 96
FADED, FADED_GAP_S = 8.0, 60  # a line that has fallen so far before such a gap comes back as a new sound
DOPPLER = 0.02  # the most that a line's frequency falls as a vessel passes, at 15 m/s
SWEEP = 0.003  # the most that it is followed in one step
CLEAR_CHANCE, HOLD_CHANCE = 1e-4, 1e-3  # that noise passes for a known line, in one step and in the long mean
NOMINEES = 2  # that noise gives in a step for the second look
ABRUPT = 2.5  # times the least excess found in the short mean; a line that grew would have been found sooner
_SHOULDERS = np.array([[-8, -6, -4], [4, 6, 8]])  # half bins


@dataclass(eq=False)
class Line:
    kind: str
    """`tonal` or `rhythm`."""
    hz: float
    row: int
    excess: float
    """Its power over the noise in its bin, when it was last heard."""
    power: float
    onset: float
    """When it began, as far as the spectra reach back."""
    last_heard: float
    trend: Trend
    heard: bool = True
    """In the newest step."""
    owner: int | None = None
    """The number of the source that it belongs to."""
    joined: float = 0.0
    guest: bool = False
    """It is with its owner only for want of a better one."""
    quiet_until: float = 0.0
    """It belonged to a source that has ended, so until then its traces start no other."""
    unheralded: bool = False
    """It was there when the recording began or resumed."""
    first_hz: float = 0.0
    excesses: list[float] = field(default_factory=lambda: [1.0])
    """On each hydrophone."""
    clear: bool = False
    """Heard in this one step, and not only in the long mean."""
    loud: bool = False
    """Well past any threshold."""
    was_loud: bool = False
    scale: float = math.inf
    """The noise in its bin, averaged as the long mean is."""

    def start_anew(self) -> None:
        """Forgets the top of an earlier passage, which would hide the growth of the next."""
        self.trend, self.was_loud, self.first_hz = Trend(self.power), self.loud, self.hz
        self.trend.add(self.last_heard, self.power)

    def growth(self, since: float, now: float) -> float:
        """How far it stands over all its levels before `since`; 0 unless it is at its highest."""
        return self.trend.growth(since) if self.trend.top_time > now - STEP_S else 0.0


class LineTracker:
    def __init__(self, spectra: SoundSpectra | RhythmSpectra, rows: int, false_per_s: float) -> None:
        frequency_hz, looks = spectra.frequency_hz, spectra.INDEPENDENT_LOOKS
        tries = max(rows * int(spectra.in_band.sum()), 1)
        self._kind, self._exponent = spectra.LINES, spectra.POWER_EXPONENT
        self.lines: list[Line] = []
        self._first_hz, self._spacing_hz = float(frequency_hz[0]), float(frequency_hz[1] - frequency_hz[0])
        shapes = looks * np.arange(1, LONG_STEPS + 1)

        def thresholds(chance: float) -> list[float]:
            """For the mean of 1, 2, 3… steps."""
            return list((special.gammainccinv(shapes, chance) / shapes).tolist())

        self._found = thresholds(min(false_per_s * STEP_S / (3 * tries), CLEAR_CHANCE))
        self._band = spectra.band if isinstance(spectra, SoundSpectra) else None
        self._nominated = thresholds(min(NOMINEES / tries, HOLD_CHANCE))[-1]
        self._evident = math.log(tries / false_per_s)
        self._frames: deque[tuple[Complexes, Floats]] = deque(maxlen=LONG_STEPS)
        self._held = thresholds(HOLD_CHANCE)
        self._clear = thresholds(CLEAR_CHANCE)[0]
        self.loud = ABRUPT * (self._found[SHORT_STEPS - 1] - 1)
        """An excess well past any threshold."""
        self._looks: deque[Floats] = deque(maxlen=LONG_STEPS)
        self._means: deque[Floats] = deque(maxlen=LONG_STEPS)
        self._past: Floats | None = None
        self._past_steps = 0
        self._unbroken = 0
        """Steps since the last gap."""

    def skip(self, gap_s: float, *, forget: bool) -> None:
        self._looks.clear()
        self._means.clear()
        self._frames.clear()
        self._unbroken = 0
        if forget:
            self.lines, self._past, self._past_steps = [], None, 0
        for line in self.lines:
            line.last_heard += gap_s  # only recorded time says that it is gone
            if gap_s > FADED_GAP_S and line.trend.fall > FADED:
                line.start_anew()

    def push(self, spectra: Whitened, searched: Mask, end: float, doubted: set[int]) -> None:
        """The step ends at `end`. The lines of `doubted` owners count only if found again where they were."""
        if len(self._means) == LONG_STEPS:
            self._past_steps = min(self._past_steps + 1, PAST_STEPS)
            oldest = self._means[0]
            self._past = (
                oldest if self._past is None else self._past + (oldest - self._past) / self._past_steps
            )
        self._unbroken += 1
        if spectra.frames is None:
            self._frames.clear()
        else:
            self._frames.append((spectra.frames, spectra.looks))
        self._looks.append(spectra.looks)
        self._means.append(spectra.looks.sum(axis=1) * np.float32(1 / spectra.looks.shape[1]))
        short = self._mean(SHORT_STEPS)
        long = self._mean(LONG_STEPS)
        taken = np.zeros(short.shape[1], bool)
        followed = [one for one in self.lines if end - one.last_heard <= FOLLOWED_S or one.heard]
        for line in sorted(followed, key=lambda one: (-one.last_heard, -one.excess)):
            line.heard = False
            if line.owner not in doubted:
                self._follow(line, short, long, spectra, taken, end)
        if len(self._means) >= SHORT_STEPS:
            self._search(short, SHORT_STEPS, searched, taken, spectra, end, doubted)
            if self._band:  # a tonal that began in the step before is diluted in the short mean
                self._search(self._means[-1], 1, searched, taken, spectra, end, doubted)
        if len(self._means) >= LONG_STEPS // 2:
            self._search(long, len(self._means), searched, taken, spectra, end, doubted)
        if self._unbroken % LONG_STEPS == 0:
            self.lines = [one for one in self.lines if end - one.last_heard < REMEMBERED_S]
        if len(self.lines) > MAX_LINES:
            self.lines = sorted(self.lines, key=lambda one: (one.last_heard, one.excess))[-MAX_LINES:]

    def statistic(self, searched: Mask) -> Floats:
        """For each row, the highest excess as a multiple of its threshold."""
        highest: Floats = np.zeros(len(searched))
        for steps in (min(SHORT_STEPS, len(self._means)), len(self._means)) if self._means else ():
            peaks = (self._mean(steps) * searched).max(axis=1)
            highest = np.maximum(highest, (peaks - 1) / (self._found[steps - 1] - 1))
        return highest

    def state(self) -> State:
        lines = [asdict(one) for one in self.lines]
        return {"lines": lines, "past": self._past, "past_steps": self._past_steps}

    def restore(self, state: State) -> None:
        self.lines = [Line(**one | {"trend": Trend(**one["trend"])}) for one in copy.deepcopy(state["lines"])]
        self._past, self._past_steps = state["past"], state["past_steps"]

    def _mean(self, steps: int) -> Floats:
        first, *others = list(self._means)[-steps:]
        return sum(others, first) * np.float32(1 / (1 + len(others)))

    def _place(self, line: Line) -> int:
        return round((line.hz - self._first_hz) / self._spacing_hz)

    def _follow(
        self, line: Line, short: Floats, long: Floats, spectra: Whitened, taken: Mask, end: float
    ) -> None:
        """A clear line is followed from step to step, and a faint one is held by the long mean."""
        place, now = self._place(line), self._means[-1][line.row]
        if not EDGE // 2 <= place < len(now) - EDGE // 2:
            return
        reach = 2 + int(SWEEP * line.hz / self._spacing_hz) * (line.excess > self._clear)
        first = max(place - reach, 1)
        near = slice(first, min(place + reach + 1, len(now) - 1))
        peak = first + int((now[near] * ~taken[near]).argmax())
        if now[peak] > self._clear and not taken[peak] and now[peak - 1] <= now[peak] >= now[peak + 1]:
            excess = float(now[peak]) - 1
            if excess < line.excess / 100:  # what is left of a loud line that stopped early in the step
                return
            looks = spectra.looks[line.row, :, peak]
            if excess > self.loud:
                end -= STEP_S * (1 - _sounding(looks, excess) / len(looks))
            self._hear(line, now, peak, excess, spectra, taken, end)
            return
        mean = long[line.row]
        peak = place - 1 + int(mean[place - 1 : place + 2].argmax())
        excess, recent = float(mean[peak]) - 1, float(short[line.row, peak]) - 1
        if excess + 1 > self._held[len(self._means) - 1] and not taken[peak] and excess < self.loud:
            if recent > excess / 4:
                self._hear(line, mean, peak, min(excess, 2 * recent), spectra, taken, end)
            taken[peak - 2 : peak + 3] = True

    def _hear(
        self, line: Line, mean: Floats, peak: int, excess: float, spectra: Whitened, taken: Mask, end: float
    ) -> None:
        near = slice(peak - 1, peak + 2)
        below, middle, above = map(
            math.log, (mean[near] * spectra.scale[line.row, near].astype(float) + 1e-60).tolist()
        )
        offset = (above - below) / (2 * max(2 * middle - below - above, abs(above - below) / 1.6, 1e-9))
        line.hz = self._first_hz + (peak + offset) * self._spacing_hz
        scale = float(spectra.scale[line.row, peak])
        line.scale = min(scale, line.scale + (scale - line.scale) / (LONG_STEPS / 2)) if line.power else scale
        line.loud, line.clear = excess > self.loud, excess + 1 > self._clear
        line.first_hz = line.first_hz or line.hz
        if len(spectra.looks) > 1 and self._band:
            line.excesses = (np.mean([one[:, peak] for one in self._means], axis=0) - 1).tolist()
        line.was_loud |= line.loud
        # A faint line's excess is an old one, and times a noise that is rising it would seem to grow.
        power = excess * (scale if line.clear else line.scale)
        scalloping = math.exp(min(offset * (above - below) / 4, 0.25))  # the top of the parabola
        line.excess, line.power = excess, (power * scalloping) ** self._exponent
        line.heard, line.last_heard = True, end
        line.trend.add(end, line.power)
        taken[max(peak - 3, 0) : peak + 4] = True

    def _search(
        self,
        mean: Floats,
        steps: int,
        searched: Mask,
        taken: Mask,
        spectra: Whitened,
        end: float,
        doubted: set[int],
    ) -> None:
        coherent = steps == len(self._frames) == LONG_STEPS
        found = self._found[steps - 1]
        cells = np.flatnonzero(mean > (min(self._nominated, found) if coherent else found))
        if not cells.size or not (cells := cells[searched.ravel()[cells] & ~taken[cells % len(taken)]]).size:
            return
        rows, places = np.divmod(cells, len(taken))
        level = mean[rows, places]
        shoulders = mean[rows[:, None, None], places[:, None, None] + _SHOULDERS].min(axis=2).max(axis=1)
        peaks = (level >= mean[rows, places - 1]) & (level >= mean[rows, places + 1])
        chosen = np.flatnonzero(peaks & (level - 1 > 3 * (shoulders - 1)))
        chosen = chosen[np.argsort(-level[chosen])][:MAX_LINES]
        if (doubtful := chosen[level[chosen] <= found]).size:
            chosen = np.append(
                chosen[: -len(doubtful)], doubtful[self._cohere(rows[doubtful], places[doubtful])]
            )
        for index in chosen.tolist():
            row, peak, excess = int(rows[index]), int(places[index]), float(level[index]) - 1
            if taken[peak]:
                continue
            looks = np.concatenate([step[row, :, peak] for step in self._looks])
            seconds = SHORTEST_S if steps <= SHORT_STEPS else steps * STEP_S
            window = looks[-math.ceil(seconds * spectra.looks.shape[1] / STEP_S) :]
            stopped = excess > self.loud and self._means[-1][row, peak] - 1 < excess / 8
            if stopped or not _lasts(window, excess):
                continue
            line = self._known(self._first_hz + peak * self._spacing_hz, row, end, doubted)
            if line is None:
                onset = end - _sounding(looks[::-1], excess) * STEP_S / spectra.looks.shape[1]
                before = (self._before(row, peak) * float(spectra.scale[row, peak])) ** self._exponent
                unheralded = self._unbroken <= LONG_STEPS and onset <= end - STEP_S * (self._unbroken - 1)
                trend = Trend(before, abrupt=excess > self.loud or self._unbroken <= LONG_STEPS)
                line = Line(self._kind, 0.0, row, excess, 0.0, onset, end, trend, unheralded=unheralded)
                self.lines.append(line)
            line.row = row
            self._hear(line, mean[row], peak, excess, spectra, taken, end)

    def _cohere(self, rows: Integers, places: Integers) -> Mask:
        assert self._band
        return second_look.log_evidence(self._band, list(self._frames), rows, places) > self._evident

    def _before(self, row: int, peak: int) -> float:
        """A line's excess in the minutes before it was found, or what noise would have hidden."""
        hidden = (self._held[-1] - 1) / 3
        return (
            hidden
            if self._past is None
            else max(float(self._past[row, peak - 1 : peak + 2].max()) - 1, hidden)
        )

    def _known(self, hz: float, row: int, end: float, doubted: set[int]) -> Line | None:
        """A line that has faded and come back, or that swept down too fast to be followed."""

        def is_it(line: Line) -> bool:
            if line.owner in doubted:
                return abs(line.hz - hz) <= self._spacing_hz
            swept_hz = DOPPLER * hz * (end - line.last_heard < (120 if line.trend.abrupt else 600))
            return -2 * self._spacing_hz <= line.hz - hz <= 2 * self._spacing_hz + swept_hz

        unheard = (
            one for one in self.lines if not one.heard and (self._band or one.row == row) and is_it(one)
        )
        return min(unheard, key=lambda one: abs(one.hz - hz), default=None)


def _sounding(looks: Floats, excess: float) -> int:
    """How many of the looks, from the first on, most likely hold a line of this excess."""
    excess = min(excess, 60)  # the first frames of a loud line are turned down, as a click's are
    return 1 + int(np.cumsum(np.minimum(looks - 1, excess) - excess / 3).argmax())


def _lasts(looks: Floats, excess: float) -> bool:
    """A call fills a part of the window, and a vessel all of it."""
    parts = min(4 + len(looks) % 4 // 2, len(looks))
    each = len(looks) // parts
    means = sorted((looks[-parts * each :].reshape(parts, each).sum(axis=1) / each - 1).tolist())
    return bool(means[0] > excess / 8 - 1 / each**0.5 and means[0] + means[1] > excess / 2)
