"""What a recording's file name says: its recorder, its start and its channel.

A name by itself can be ambiguous, so it is read together with the like names in its folder.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from halocline.files.stamps import DATE_ORDERS, DateOrder, Stamp, find_stamp, is_past

_MILLISECONDS = re.compile(r"(.*\d{8}_\d{6})_(\d{3}Z?)")  # PAMGuard, and AudioMoth's split files
_OLD_AUDIOMOTH = re.compile(r"(?=.*[A-F])[56][0-9A-F]{7}")  # Unix seconds in hexadecimal
_UNIX_TIME = re.compile(r"(?<![0-9A-Za-z])([12]\d{9})(?:\.(\d{1,9})|(\d{3}))?(?![0-9A-Za-z])")
_YEAR_FIRST = re.compile(r"WISPR|NRS|.*\.x$", re.IGNORECASE)
_CHANNEL = re.compile(
    r"(?<![a-z])(?:channel|chan|ch|hydrophone|hydro|hyd|h|element|elem|el|beam|mic|tr)"
    r"[-_ ]?(\d{1,3})(?![a-z\d])",
    re.IGNORECASE,
)
_AMAR_CHANNEL = re.compile(r"(AMAR[^.]*)\.(\d{1,2})(\..*)", re.IGNORECASE)  # SERIAL.CHANNEL.TIME
# A battery's voltage, a temperature, and HARP's mark: none tells one recorder from another.
_NO_IDENTITY = re.compile(r"(?<![\d.])\d\d?(?:[.p]\d+)?V\d*(?![a-z])|\d{4}mV|\d\d?\.\d+C(?![a-z])|\.x$", re.I)
_COUNTER = re.compile(r"(?<![0-9A-Za-z])\d{3,6}(?![0-9A-Za-z])")
_ZONE_LETTERS = re.compile(r"[-_ ]?((?:[A-Z]{1,2}[SD]|[CEW]E)T)(?![A-Za-z])")
_LARGEST_OFFSET_S = 14 * 3600


@dataclass(frozen=True, slots=True)
class Name:
    recorder: str
    """What remains without the time, the channel and the numbers that change from file to file."""
    start: datetime | None = None
    """Naive if the name gives no zone."""
    channel: int | None = None
    doubt: str | None = None
    """How a time that can be read in several ways was read."""


def parse_names(is_mono: Mapping[Path, bool]) -> dict[Path, Name]:
    """Only a mono file's name can give a channel."""
    stems = {path: path.stem for path in is_mono}
    finer = {path: found for path in stems if (found := _MILLISECONDS.fullmatch(path.stem))}
    # Where files share a second, the three digits after it number them instead.
    seconds = {(path.parent, found[1]) for path, found in finer.items()}
    if len(seconds) == len({path.with_suffix("") for path in finer}):
        stems |= {path: found.expand(r"\1.\2") for path, found in finer.items()}
    alike: dict[tuple[Path, str], dict[Path, str]] = defaultdict(dict)
    for path, stem in stems.items():
        alike[path.parent, re.sub(r"\d+", "0", stem)][path] = stem
    names: dict[Path, Name] = {}
    for group in alike.values():
        stamps = {path: stamp for path, stem in group.items() if (stamp := find_stamp(stem))}
        timed = dict(_stamped(stamps)) | dict(_unstamped({p: s for p, s in group.items() if p not in stamps}))
        names |= _without_counter({path: _tidied(name, mono=is_mono[path]) for path, name in timed.items()})
    return names


def natural_order(path: Path) -> list[str | int]:
    """A sort key by which part2 comes before part10."""
    return [int(piece) if piece.isdecimal() else piece.lower() for piece in re.split(r"(\d+)", str(path))]


def differ_by_a_zone(first_s: float, second_s: float) -> bool:
    """Zones are whole quarters of an hour, and recorders take a few seconds to open a file."""
    difference_s = abs(first_s - second_s) + 5
    return difference_s % 900 <= 10 and difference_s <= _LARGEST_OFFSET_S + 10


def _stamped(stamps: Mapping[Path, Stamp]) -> Iterator[tuple[Path, Name]]:
    if not stamps:
        return
    order, order_doubt = _date_order(list(stamps.values()))
    zoned = _suffixes_are_zones(list(stamps.values()))
    for path, stamp in stamps.items():
        has_zone, doubt = zoned or not stamp.zone_may_be_a_number, order_doubt
        start = stamp.moment(order if order in stamp.orders() else stamp.orders()[0], zoned=has_zone)
        assert start
        rest = stamp.rest(zoned=has_zone)
        if has_zone and stamp.zone_may_be_a_number and not stamp.is_iso and len(stamp.zone) == len("-07"):
            doubt = f"{stamp.zone} after the time is read as an offset from UTC; if it is none, give --start"
        elif not start.tzinfo and (letters := _ZONE_LETTERS.match(stamp.found.string, stamp.found.end())):
            doubt = f"{letters[1]} is not read as a zone, since such letters are not unique; see --timezone"
        # A SoundTrap's serial number can look like a Unix time.
        if not stamp.is_soundtraps and (unix := _UNIX_TIME.search(rest)):
            unix_s, clock_s = _unix_s(unix), start.replace(tzinfo=start.tzinfo or UTC).timestamp()
            if abs(unix_s - clock_s) <= _LARGEST_OFFSET_S:
                rest = rest.replace(unix[0], "_")
                if not start.tzinfo and differ_by_a_zone(unix_s, clock_s):
                    start, doubt = datetime.fromtimestamp(unix_s, UTC), None
        yield path, Name(rest, start, doubt=doubt)


def _date_order(stamps: list[Stamp]) -> tuple[DateOrder, str | None]:
    """Of the orders that fit every name, the one that puts the files closest together."""
    if not stamps[0].any_order or _YEAR_FIRST.match(stamps[0].found.string):
        return DATE_ORDERS[0], None
    spans: dict[DateOrder, int] = {}
    for order in DATE_ORDERS:
        if all(order in stamp.orders() for stamp in stamps):
            days = [moment.toordinal() for stamp in stamps if (moment := stamp.moment(order))]
            spans[order] = max(days) - min(days)
    closest = [order for order, span in spans.items() if span == min(spans.values())]
    if closest == [DATE_ORDERS[0]]:
        return closest[0], None
    order = closest[0] if closest else DATE_ORDERS[0]
    return order, f"the date is read as {order}; if that is wrong, give --start"


def _suffixes_are_zones(stamps: list[Stamp]) -> bool:
    """A recorder has one offset, or two with summer time. Numbers that count files or channels vary more."""
    signed = [stamp for stamp in stamps if stamp.zone_may_be_a_number]
    zones = {stamp.zone for stamp in signed}
    if len(zones) < 2:
        return "-00" not in zones
    if len(zones) > 2 or zones & {"-00", "-01"}:
        return False
    return len({(stamp.moment(zoned=False), stamp.zone) for stamp in signed}) < 2 * len(
        {stamp.moment(zoned=False) for stamp in signed}
    )


def _unstamped(stems: Mapping[Path, str]) -> Iterator[tuple[Path, Name]]:
    numbers = {path: found for path, stem in stems.items() if (found := _UNIX_TIME.search(stem))}
    # A number that all the files share is a serial number, unless they are the channels of one moment.
    is_shared = len(numbers) > 1 and len({found[0] for found in numbers.values()}) == 1
    may_be_dates = all(find_stamp(f"_{found[1]}00") for found in numbers.values())
    for path, stem in stems.items():
        unix = numbers.get(path)
        if _OLD_AUDIOMOTH.fullmatch(stem):
            yield path, Name("", datetime.fromtimestamp(int(stem, 16), UTC))
        elif not unix or not is_past(_unix_s(unix)) or (is_shared and not _CHANNEL.search(stem)):
            yield path, Name(stem)
        else:
            doubt = (
                "the ten digits are read as Unix time, not as yymmddHHMM; if that is wrong, rename the files"
            )
            start = datetime.fromtimestamp(_unix_s(unix), UTC)
            yield path, Name(stem.replace(unix[0], "_"), start, doubt=doubt if may_be_dates else None)


def _unix_s(found: re.Match[str]) -> float:
    return float(f"{found[1]}.{found[2] or found[3] or 0}")


def _tidied(name: Name, *, mono: bool) -> Name:
    rest, channel = _NO_IDENTITY.sub("_", name.recorder) if name.start else name.recorder, None
    if mono and (amar := _AMAR_CHANNEL.fullmatch(rest)):
        rest, channel = amar[1] + amar[3], int(amar[2])
    elif mono and (found := list(_CHANNEL.finditer(rest))):
        rest, channel = rest[: found[-1].start()] + rest[found[-1].end() :], int(found[-1][1])
    return replace(name, recorder=_squeezed(rest), channel=channel)


def _without_counter(names: dict[Path, Name]) -> dict[Path, Name]:
    """A padded number that is new for each file, and that rises with their times, only counts them."""
    dated = sorted((name.start.replace(tzinfo=None), name.recorder) for name in names.values() if name.start)
    if len(dated) < max(len(names), 3) or max(Counter(start for start, _ in dated).values()) > 1:
        return names
    for numbers in zip(*(_COUNTER.findall(recorder) for _, recorder in dated), strict=False):
        if numbers[0].startswith("0") and list(numbers) == sorted(set(numbers), key=int):
            counters = {recorder: number for (_, recorder), number in zip(dated, numbers, strict=True)}
            return {
                path: replace(name, recorder=_squeezed(name.recorder.replace(counters[name.recorder], "_")))
                for path, name in names.items()
            }
    return names


def _squeezed(text: str) -> str:
    return re.sub(r"[-_. ]{2,}", "_", text).strip("-_. ")
