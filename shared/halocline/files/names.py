"""What a recording's file name says: its recorder, its start and its channel."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from halocline.errors import InputError

_MONTH_DAY = r"[-_.]?(?P<month>\d\d)[-_.]?(?P<day>\d\d)"
_DATE = rf"(?<!\d)(?P<year>(?:19|20)\d\d){_MONTH_DAY}"
_MINUTE = r"(?P<hour>\d\d)[-_.:h]?(?P<minute>\d\d)"
_CLOCK = rf"{_MINUTE}[-_.:m]?(?P<second>\d\d)"
# A minus sign also joins the parts of a name, so only a stamp with ISO's T may have a negative offset.
_ZONE = r"(?P<zone>Z|_?UTC|(?:\+|(?(iso)-|(?!)))(?:0\d|1[0-4])[:_-]?(?:00|30|45))"
_STAMPS = (
    # ISO 8601, basic or extended, with what file systems put for its colons; AudioMoth; Song Meter
    re.compile(rf"{_DATE}(?:(?P<iso>T)|[-_ .$])?{_CLOCK}(?P<fraction>\.\d{{1,9}})?(?:{_ZONE}|T$)?(?!\d)"),
    # SoundTrap: SERIAL.yymmddHHMMSS
    re.compile(rf"(?<=[._])(?P<year>\d\d)(?=\d{{10}}(?![\d])){_MONTH_DAY}{_CLOCK}(?P<zone>Z)?"),
    # To the minute. Four bare digits after a date are more often a counter.
    re.compile(rf"{_DATE}(?:(?P<iso>T)|[-_ ](?=\d\d[-.:h])){_MINUTE}{_ZONE}?(?!\d)"),
)
_MILLISECONDS = re.compile(r"(.*\d{8}_\d{6})_(\d{3}Z?)")  # PAMGuard, and AudioMoth's split files
_OLD_AUDIOMOTH = re.compile(r"(?=.*[A-F])[56][0-9A-F]{7}")  # Unix seconds in hexadecimal
_CHANNEL = re.compile(
    r"(?<![a-z])(?:channel|chan|ch|hydrophone|hydro|hyd|h|element|elem|el|beam|mic|tr)"
    r"[-_ ]?(\d{1,3})(?![a-z\d])",
    re.IGNORECASE,
)
_AMAR_CHANNEL = re.compile(r"(AMAR[^.]*)\.(\d{1,2})(\..*)", re.IGNORECASE)  # SERIAL.CHANNEL.TIME


@dataclass(frozen=True)
class Name:
    recorder: str
    """What remains without the time and the channel."""
    start_time: float | None
    channel: int | None


def parse_names(is_mono: Mapping[Path, bool], timezone: tzinfo = UTC) -> dict[Path, Name]:
    """A time with no zone of its own is in `timezone`. Only a mono file's name can give a channel."""
    stems = {path: path.stem for path in is_mono}
    finer = {path: found for path in stems if (found := _MILLISECONDS.fullmatch(path.stem))}
    # Where files share a second, the three digits after it number them instead.
    seconds = {(path.parent, found[1]) for path, found in finer.items()}
    if len(seconds) == len({path.with_suffix("") for path in finer}):
        stems |= {path: found.expand(r"\1.\2") for path, found in finer.items()}
    return {path: _parse_stem(stem, timezone, mono=is_mono[path]) for path, stem in stems.items()}


def _parse_stem(stem: str, timezone: tzinfo, *, mono: bool) -> Name:
    rest, start_time = _take_time(stem, timezone)
    channel = None
    if mono and (amar := _AMAR_CHANNEL.fullmatch(rest)):
        rest, channel = amar[1] + amar[3], int(amar[2])
    elif mono and (found := list(_CHANNEL.finditer(rest))):
        rest, channel = rest[: found[-1].start()] + rest[found[-1].end() :], int(found[-1][1])
    return Name(re.sub(r"[-_. ]{2,}", "_", rest).strip("-_. "), start_time, channel)


def natural_order(path: Path) -> list[str | int]:
    """A sort key by which part2 comes before part10."""
    return [int(piece) if piece.isdecimal() else piece.lower() for piece in re.split(r"(\d+)", str(path))]


def parse_timezone(text: str) -> tzinfo:
    if offset := re.fullmatch(r"(?:UTC|GMT)?([-+])(\d\d?):?(\d\d)?", text, re.IGNORECASE):
        with suppress(ValueError):
            return datetime.strptime(f"{offset[1]}{offset[2]:0>2}{offset[3] or '00'}", "%z").tzinfo or UTC
    try:
        return UTC if text.upper() in ("UTC", "Z") else ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise InputError(f"unknown time zone {text!r}; give one like Europe/Oslo, UTC or +02:00") from None


def parse_time(text: str, timezone: tzinfo) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"the time {text!r} should look like 2024-05-01T12:00:00Z") from None
    return moment.replace(tzinfo=moment.tzinfo or timezone).timestamp()


def _take_time(stem: str, timezone: tzinfo) -> tuple[str, float | None]:
    if _OLD_AUDIOMOTH.fullmatch(stem):
        return "", float(int(stem, 16))
    for stamp in _STAMPS:
        for found in stamp.finditer(stem):
            parts = found.groupdict()
            year, month, day, hour, minute = map(int, found.group("year", "month", "day", "hour", "minute"))
            zone = parts["zone"] and re.sub(r"(?<!^)-|[_:]", "", parts["zone"])
            try:
                moment = datetime(
                    year if year > 99 else 2000 + year,
                    *(month, day, hour, minute, int(parts.get("second", 0))),
                    tzinfo=parse_timezone(zone) if zone else timezone,
                )
            except ValueError:  # digits that only look like a date
                continue
            if moment.astimezone(UTC).astimezone(moment.tzinfo).hour != hour:
                raise InputError(
                    f"{stem} names a time that {timezone} skipped, so its clock ignores summer time; "
                    f"give that clock's offset, such as --timezone {moment:%z}"
                )
            rest = f"{stem[: found.start()]}_{stem[found.end() :]}"
            return rest, moment.timestamp() + float(parts.get("fraction") or 0)
    return stem, None
