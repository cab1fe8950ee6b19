"""AIS sentences to reports of ships, and back."""

import re
from typing import NamedTuple

import pyais
from pyais.exceptions import AISBaseException
from pyais.messages import AISSentence

MAX_LINE = 1024
MOST_UNFINISHED = 256
_FINISH_WITHIN_S = 10.0
_SENTENCE = re.compile(r"[!$][A-Z]{2}VD[MO],[^*]*\*[0-9A-Fa-f]{2}")
_OTHER_NMEA = re.compile(r"\$[A-Z]{4,6},[^*]*(\*[0-9A-Fa-f]{2})?$")
_POSITIONS, _NAMES = {1, 2, 3, 18, 19, 27}, {5, 19, 24}
_NO_SPEED_KN = {27: 63.0}  # in the other types, 102.3


class AisReport(NamedTuple):
    """What one message says. One of a base station or a buoy says only that the receiver works."""

    time: float
    mmsi: int
    latitude_deg: float | None = None
    longitude_deg: float | None = None
    speed_kn: float | None = None
    course_deg: float | None = None
    name: str | None = None
    length_m: float | None = None


class AisDecoder:
    """Takes the lines of one receiver in order. A line may have a time or a tag block around its sentence.

    >>> AisDecoder().push(0.0, "!AIVDM,1,1,,A,14S:lr02j>1Tv?LDi:;5:D8F0H6L,0*79").mmsi
    305313000
    """

    def __init__(self) -> None:
        self.bad = 0
        """The lines that were dropped."""
        self._unfinished: dict[tuple[int | None, str, int], tuple[float, list[AISSentence]]] = {}

    def push(self, time: float, line: str) -> AisReport | None:
        found = _SENTENCE.search(line) if len(line) <= MAX_LINE else None
        if not found:
            self.bad += bool(line.strip()) and not _OTHER_NMEA.search(line[:MAX_LINE].strip())  # as of a GPS
            return None
        try:
            sentence = AISSentence(found[0].encode("ascii"))
            if not sentence.is_valid:
                raise ValueError("wrong checksum")
            whole = self._assembled(time, sentence)
            return _report(time, whole) if whole else None
        except (AISBaseException, ValueError, IndexError, TypeError):
            self.bad += 1
            return None

    def _assembled(self, time: float, part: AISSentence) -> AISSentence | None:
        if part.frag_cnt == 1:
            return part
        slot = part.seq_id, part.channel, part.frag_cnt
        began, parts = self._unfinished.pop(slot, (time, []))
        if part.frag_num != len(parts) + 1 or abs(time - began) > _FINISH_WITHIN_S:
            self.bad += len(parts)
            if part.frag_num != 1:
                raise ValueError("its first part is missing")
            began, parts = time, []
        parts.append(part)
        if len(parts) == part.frag_cnt:
            return AISSentence.assemble_from_iterable(parts)
        if len(self._unfinished) >= MOST_UNFINISHED:
            self.bad += len(self._unfinished.pop(next(iter(self._unfinished)))[1])
        self._unfinished[slot] = began, parts
        return None


def _report(time: float, sentence: AISSentence) -> AisReport:
    message = sentence.decode()
    kind, report = sentence.ais_id, AisReport(time, int(message.mmsi))
    if kind in _POSITIONS:
        latitude, longitude, speed, course = (
            getattr(message, name) for name in ("lat", "lon", "speed", "course")
        )
        if abs(latitude) <= 90 and abs(longitude) <= 180:  # 91 and 181 stand for unknown
            speed = speed if speed < _NO_SPEED_KN.get(kind, 102.25) else None
            report = AisReport(
                time, report.mmsi, latitude, longitude, speed, course if course < 360 else None
            )
    if kind in _NAMES:
        length_m = (getattr(message, "to_bow", 0) or 0) + (getattr(message, "to_stern", 0) or 0)
        name = (getattr(message, "shipname", "") or "").strip("@ ")
        report = report._replace(name=name or None, length_m=length_m or None)
    return report


def tag_block(time: float) -> str:
    r"""The time as NMEA 4 puts it before a sentence.

    >>> print(tag_block(1700000000))
    \c:1700000000*5F\
    """
    return f"\\c:{time:.0f}*{checksum(f'c:{time:.0f}')}\\"


def checksum(text: str) -> str:
    return f"{pyais.util.compute_checksum('$' + text):02X}"


def ais_sentences(report: AisReport) -> list[str]:
    """Its position and its name as a transponder would send them, each with its time."""
    messages: list[dict[str, int | float | str | bytes | bool]] = []
    if report.latitude_deg is not None and report.longitude_deg is not None:
        speed = 102.3 if report.speed_kn is None else round(min(report.speed_kn, 102.2), 1)
        course = 360 if report.course_deg is None else round(report.course_deg, 1) % 360
        place = {"lat": report.latitude_deg, "lon": report.longitude_deg, "speed": speed, "course": course}
        messages.append({"type": 1, "heading": 511, "second": int(report.time) % 60, **place})
    if report.name or report.length_m:
        name = re.sub(r"[^ -_]", "?", (report.name or "").upper())[:20]
        half_m = min(round((report.length_m or 0) / 2), 511)
        messages.append({"type": 5, "shipname": name, "to_bow": half_m, "to_stern": half_m})
    return [
        tag_block(report.time) + sentence
        for message in messages
        for sentence in pyais.encode_dict(message | {"mmsi": report.mmsi}, sentence_type="VDM")
    ]
