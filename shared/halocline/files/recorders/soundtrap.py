"""The log that SoundTrap Host writes beside each file: its start in UTC, and any dropped samples."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from halocline.files.recorders.timing import SampleRun, Timing

_START = re.compile(r'SamplingStartTimeUTC="(\d{4}-[^"]*)"')  # older hosts use the PC's own date format
_START_FRACTION = re.compile(r'SamplingStartTimeSubS="(\d{1,6}) ?us"')
# If the host was told to fill dropouts, a second entry counts its zeros.
_DROPOUT = re.compile(
    r"Sampling Gap (\d{1,15}) ?us at sample (\d{1,15})|added (\d{1,15}) zeros", re.IGNORECASE
)
_ALL_DROPOUTS = re.compile(r'CumulativeSamplingGap="(\d{1,15}) ?us"')


def timing(path: Path, samples: int, sample_rate_hz: float) -> Timing | None:
    log = path.with_suffix(".log.xml")
    if not log.is_file():
        return None
    # Not parsed as XML, since the log of a recorder that lost power has no end.
    text = log.read_text("utf-8", errors="replace")
    stretches, first, dropped_s, filled_s = [], 0, 0.0, 0.0
    for gap_us, at_sample, zeros in _DROPOUT.findall(text):
        if zeros:
            first, filled_s = first + int(zeros), filled_s + int(zeros) / sample_rate_hz
            continue
        end = min(max(int(at_sample), first), samples)
        stretches.append(SampleRun(first, end - first, first / sample_rate_hz + dropped_s - filled_s))
        first, dropped_s = end, dropped_s + int(gap_us) / 1e6
    stretches.append(SampleRun(first, samples - first, first / sample_rate_hz + dropped_s - filled_s))
    unplaced_s = int(total[1]) / 1e6 - dropped_s if (total := _ALL_DROPOUTS.search(text)) else 0.0
    doubt = (
        "its log counts over a second of dropped samples without saying where, so later times may be early"
    )
    return Timing(
        _start(text),
        "SoundTrap log",
        stretches=tuple(stretch for stretch in stretches if stretch.samples > 0) if dropped_s else None,
        doubt=doubt if unplaced_s > 1 else None,
    )


def _start(text: str) -> datetime | None:
    if found := _START.search(text):
        microsecond = int(fraction[1]) if (fraction := _START_FRACTION.search(text)) else 0
        with suppress(ValueError):
            return datetime.fromisoformat(found[1]).replace(tzinfo=UTC, microsecond=microsecond)
    return None
