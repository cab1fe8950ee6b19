"""Dates and times as recorders write them into names, and as users type them."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

from halocline.errors import InputError

DateOrder = Literal["year, month, day", "day, month, year", "month, day, year"]
DATE_ORDERS: tuple[DateOrder, ...] = ("year, month, day", "day, month, year", "month, day, year")

_MONTH_DAY = r"[-_.]?(?P<month>\d\d)[-_.]?(?P<day>\d\d)"
_DATE = rf"(?<!\d)(?P<year>(?:19|20)\d\d){_MONTH_DAY}"
_MINUTE = r"(?P<hour>\d\d)[-_.:h]?(?P<minute>\d\d)"
_CLOCK = rf"{_MINUTE}[-_.:m]?(?P<second>\d\d)"
_HOURS, _QUARTERS = r"(?:0\d|1[0-4])", r"(?:[:_-]?(?:00|30|45))?"
_ZONE = (
    rf"(?P<zone>Z|[_ ]?(?:UTC|GMT)(?:[-+](?:{_HOURS}|\d){_QUARTERS})?"
    rf"|[_ ]?[-+]{_HOURS}{_QUARTERS}(?![A-Za-z]|\.\d))"
)
_END = rf"(?P<fraction>\.\d{{1,9}})?(?:{_ZONE}|T$)?(?!\d)"
# ISO 8601, basic or extended, with what file systems put for its colons; AudioMoth; Song Meter
_FULL = re.compile(rf"{_DATE}(?:(?P<iso>T)|[-_ .$])?{_CLOCK}{_END}")
# SoundTrap: SERIAL.yymmddHHMMSS
_RUN_TOGETHER = re.compile(rf"(?<=[._])(?P<year>\d\d)(?=\d{{10}}(?![\d])){_MONTH_DAY}{_CLOCK}(?P<zone>Z)?")
# WISPR, HARP, NOAA's Noise Reference Stations
_SHORT_YEAR = re.compile(
    rf"(?<!\d)(?P<year>\d\d)(?P<mark>[-.]?)(?P<month>\d\d)(?P=mark)(?P<day>\d\d)"
    rf"(?:(?P<iso>T)|[-_ ]){_CLOCK}{_END}"
)
# Four bare digits after a date are more often a counter.
_TO_THE_MINUTE = re.compile(rf"{_DATE}(?:(?P<iso>T)|[-_ ](?=\d\d[-.:h])){_MINUTE}{_ZONE}?(?!\d)")
_FIRST_YEAR = 1969  # of the century that a two-digit year lies in, as POSIX has it


@dataclass(frozen=True)
class Stamp:
    """A date and time in a name. Some can be read in several ways, which `names` settles."""

    found: re.Match[str]

    @property
    def any_order(self) -> bool:
        return self.found.re is _SHORT_YEAR

    @property
    def is_soundtraps(self) -> bool:
        return self.found.re is _RUN_TOGETHER

    @property
    def zone(self) -> str:
        return self.found["zone"] or ""

    @property
    def zone_may_be_a_number(self) -> bool:
        """A minus sign also joins the parts of a name."""
        return self.zone.startswith("-")

    @property
    def is_iso(self) -> bool:
        return bool(self.found.groupdict().get("iso"))

    def rest(self, *, zoned: bool) -> str:
        """The name without it."""
        name, (start, end) = self.found.string, self.found.span()
        return f"{name[:start]}_{'' if zoned else self.zone}{name[end:]}"

    def moment(self, order: DateOrder = DATE_ORDERS[0], *, zoned: bool = True) -> datetime | None:
        """Naive if it names no zone. None for digits that only look like a date."""
        parts = self.found.groupdict()
        date = dict(zip(order.split(", "), map(int, self.found.group("year", "month", "day")), strict=True))
        year = date["year"] if date["year"] > 99 else _FIRST_YEAR + (date["year"] - _FIRST_YEAR) % 100
        clock = [int(parts.get(name) or 0) for name in ("hour", "minute", "second")]
        microsecond = int(float(parts.get("fraction") or 0) * 1e6)
        zone = re.sub(r"(?<=\d)[-_:]|^[_ ]", "", self.zone) if zoned else ""
        try:
            given = parse_timezone(zone) if zone else None
            return datetime(
                year, date["month"], date["day"], clock[0], clock[1], clock[2], microsecond, given
            )
        except (ValueError, InputError):
            return None

    def orders(self) -> list[DateOrder]:
        """Those in which it is a date, and not one that is still to come."""
        if not self.any_order:
            return [DATE_ORDERS[0]] if self.moment() else []
        moments = {order: moment for order in DATE_ORDERS if (moment := self.moment(order))}
        past = [order for order, moment in moments.items() if is_past(moment.replace(tzinfo=UTC).timestamp())]
        return past or list(moments)[:1]


def find_stamp(name: str) -> Stamp | None:
    patterns = (_FULL, _RUN_TOGETHER, _SHORT_YEAR, _TO_THE_MINUTE)
    stamps = (Stamp(found) for pattern in patterns for found in pattern.finditer(name))
    return next((stamp for stamp in stamps if stamp.orders()), None)


def is_past(unix_s: float) -> bool:
    return unix_s < time.time() + 86_400  # in any zone


def unix_time(moment: datetime, timezone: tzinfo, origin: object) -> float:
    """A naive `moment` is in `timezone`."""
    zoned = moment.replace(tzinfo=moment.tzinfo or timezone)
    if zoned.astimezone(UTC).astimezone(zoned.tzinfo).hour != zoned.hour:
        raise InputError(
            f"{origin} names a time that {timezone} skipped, so its clock ignores summer time; "
            f"give that clock's offset, such as --timezone {zoned:%z}"
        )
    return zoned.timestamp()


def happened_twice(moment: datetime, timezone: tzinfo) -> bool:
    """As an hour does when summer time ends."""
    return not moment.tzinfo and timezone.utcoffset(moment) != timezone.utcoffset(moment.replace(fold=1))


def parse_timezone(text: str) -> tzinfo:
    if offset := re.fullmatch(r"(?:UTC|GMT)?([-+])(\d\d?):?(\d\d)?", text, re.IGNORECASE):
        with suppress(ValueError):
            return datetime.strptime(f"{offset[1]}{offset[2]:0>2}{offset[3] or '00'}", "%z").tzinfo or UTC
    try:
        return UTC if text.upper() in ("UTC", "GMT", "Z") else ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise InputError(f"unknown time zone {text!r}; give one like Europe/Oslo, UTC or +02:00") from None


def parse_time(text: str, timezone: tzinfo) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"the time {text!r} should look like 2024-05-01T12:00:00Z") from None
    return moment.replace(tzinfo=moment.tzinfo or timezone).timestamp()
