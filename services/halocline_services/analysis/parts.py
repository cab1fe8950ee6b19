"""A long feed, cut into parts for several cores.

A detector needs a past. So each part runs on into the next, until that one has heard enough to agree with it,
and only then hands over. `joining` makes one account of them. The cuts depend on the sound alone, so any
number of cores gives the same result.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate

from halocline.files.audio_feed import AudioFeed
from halocline.wire.feeds import Frame
from halocline_services.analysis.logbook import Logbook

SETTLE_S = 600.0  # of sound, in which a new detector learns the sea
LONGEST_PASSAGE_S = 1800.0  # no part waits for what has been sounding for longer, such as a generator
SHORTEST_CUT_S, USUAL_PART_S, MOST_PARTS = 7200.0, 8 * 3600.0, 64
_IN_STEP_S = 240  # every stage's rhythm divides it, so a part's sums cover the same seconds as the whole's


@dataclass(frozen=True)
class FeedPart:
    number: int = 0
    start: float = -math.inf
    next_start: float = math.inf
    settled_time: float = math.inf
    """By when the next part has had its past."""

    @property
    def log_id(self) -> str:
        return f"{self.number:04}" if self.number else "offline"

    @property
    def minutes(self) -> tuple[float, float]:
        """The span in which the minutes start whose levels are this part's."""
        return self.start + 1, self.next_start + 1

    def can_hand_over(self, frame: Frame, logbook: Logbook) -> bool:
        """Between passages, if there is such a time."""
        if frame.time < self.settled_time:
            return False
        earliest = self.next_start - LONGEST_PASSAGE_S
        return frame.end or not any(time > earliest for time in logbook.open_since().values())


WHOLE = FeedPart()


def split(feed: AudioFeed) -> list[tuple[AudioFeed, FeedPart]]:
    """Into 2, 4, 8… parts, which take about as long as each other."""
    runs = feed.runs()
    ends_s = list(accumulate(end - start for start, end in runs))
    if not (runs and feed.is_in_order and ends_s[-1] >= SHORTEST_CUT_S):
        return [(feed, WHOLE)]
    count = min(2 ** int(math.log2(max(ends_s[-1] / USUAL_PART_S, 2))), MOST_PARTS)

    def time_after(sound_s: float) -> float:
        index = min(bisect_left(ends_s, sound_s), len(runs) - 1)
        start, end = runs[index]
        return start + (min(end, end - ends_s[index] + sound_s) - start) // _IN_STEP_S * _IN_STEP_S

    parts, start = [], -math.inf
    for number in range(count - 1):
        seam_s = (number + 1) * (ends_s[-1] - SETTLE_S) / count
        part = FeedPart(number, start, time_after(seam_s), time_after(seam_s + SETTLE_S))
        end = max(time_after(seam_s + LONGEST_PASSAGE_S), part.settled_time + 2)
        parts.append((feed.between(start, end), part))
        start = part.next_start
    return [*parts, (feed.between(start, math.inf), FeedPart(count - 1, start))]
