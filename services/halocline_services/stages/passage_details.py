"""A contact's passage, as the keys of its alarm."""

import math
from typing import Any

from halocline.sonar.passages.passage import Passage
from halocline.wire.times import iso


def passage_details(passage: Passage, full_scale_db: float | None) -> dict[str, Any]:
    keys: dict[str, Any] = {
        "first_heard_time": iso(round(passage.first_heard, 3)),
        "peak_time": iso(round(passage.peak, 3)),
        "last_heard_time": iso(round(passage.last_heard, 3)),
        "heard_s": round(passage.heard_s, 1),
    }
    if passage.peak_power > 0:
        level_db = 10 * math.log10(passage.peak_power)
        keys["level_dbfs"] = round(level_db, 1)
        keys["level_db_re_1upa"] = None if full_scale_db is None else round(level_db + full_scale_db, 1)
    if closest := passage.closest:
        keys["speed_m_s"], keys["speed_sd_m_s"] = round(closest.speed_m_s, 2), round(closest.speed_sd_m_s, 2)
        keys["closest_range_m"] = round(closest.range_m, 1)
        keys["closest_range_sd_m"] = round(closest.range_sd_m, 1)
    return keys
