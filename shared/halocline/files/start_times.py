"""When a file starts, by its name and its header. A wrong time is worse than none, so doubts are said."""

from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

from halocline.files.audio import AudioFile
from halocline.files.names import Name, differ_by_a_zone
from halocline.files.stamps import happened_twice, unix_time

_AGREEMENT_S = 2.0  # both are cut to whole seconds, and read at slightly different moments
_UNSET_BEFORE_YEAR = 1981  # a clock that was never set starts in 1970, or with FAT in 1980


class StartTime(NamedTuple):
    time: float | None
    doubt: str | None = None
    """The same text for all files with the same doubt, so that it is said once."""
    detail: str = ""


def settle_start(file: AudioFile, name: Name, timezone: tzinfo) -> StartTime:
    """A header wins where it explains the name as local time. Else the name does: editors copy headers."""
    timing = file.timing
    if not timing.start or (timing.start.year < _UNSET_BEFORE_YEAR and not name.start):
        return _alone(name.start, name.doubt, file, timezone)
    if not name.start:
        return _alone(timing.start, None, file, timezone)
    header_s = unix_time(timing.start, timezone, file.path)
    name_s = name.start.replace(tzinfo=name.start.tzinfo or timezone).timestamp()
    if abs(header_s - name_s) <= _AGREEMENT_S:
        return StartTime(header_s if timing.outranks_name or header_s % 1 else name_s)
    detail = f"name {_shown(name_s)}, {timing.source} {_shown(header_s)}"
    is_local = timing.start.tzinfo and not name.start.tzinfo and differ_by_a_zone(header_s, name_s)
    if timing.outranks_name or is_local:
        return StartTime(
            header_s, f"name and {timing.source} disagree, and the {timing.source} is used", detail
        )
    doubt = f"name and {timing.source} disagree, and the name is used"
    return StartTime(unix_time(name.start, timezone, file.path), doubt, detail)


def _alone(moment: datetime | None, doubt: str | None, file: AudioFile, timezone: tzinfo) -> StartTime:
    if not moment:
        return StartTime(None)
    time = unix_time(moment, timezone, file.path)
    if happened_twice(moment, timezone):
        doubt = (
            f"{timezone} had that time twice, and the first is used; give the clock's offset as --timezone"
        )
    return StartTime(time, doubt, _shown(time) if doubt else "")


def _shown(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%SZ}"
