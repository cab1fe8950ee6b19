"""What mt_metadata would refuse in an EDI file's text, or silently read as zero."""

import re

_NAMES = re.compile(r"^([ \t]*(?:DATAID|SECTID)[ \t]*=).*", re.IGNORECASE | re.MULTILINE)
_NUMBERS = re.compile(r"^[ \t]*[-+.\d][-+.,\dDE* \t]*$", re.IGNORECASE | re.MULTILINE)
_PART = r"(\d+(?:\.\d*)?(?:e[-+]\d+)?|\.\d+)"
_ANGLE = re.compile(rf"([-+]?){_PART}(?::{_PART})?(?::{_PART})? *([NSEW]?)", re.IGNORECASE)


def tidied(text: str) -> str:
    """With a plain station name, a space before each block's `//`, and numbers that `float` reads."""
    text = _NAMES.sub(r"\1station", text).replace("//", " //")
    return _NUMBERS.sub(lambda line: _plain_numbers(line[0]), text)


def _plain_numbers(line: str) -> str:
    """Fortran writes D for E, and leaves no space before the minus of a number that fills its field."""
    line = line.upper().replace("D", "E").replace(",", " " if "." in line else ".")
    return re.sub(r"(?<=\d)-", " -", line)


def position_deg(text: str) -> tuple[float, float]:
    """Latitude and longitude: the header's, or else the reference point's, or else zero."""
    return _angle_deg(text, "LAT(?:ITUDE)?", 90), _angle_deg(text, "LON(?:G|GITUDE)?", 360)


def _angle_deg(text: str, key: str, most_deg: float) -> float:
    text = re.sub(r">\s*INFO[^>]*", "", text, flags=re.IGNORECASE)
    pattern = rf'(?:^|\s)((?:REF)?{key})[ \t]*=[ \t"]*([^"\n]*?)[ \t"]*(?=$|\s\w+=)'
    for name, written in re.findall(pattern, text, re.IGNORECASE | re.MULTILINE):
        if written.lower() in ("", "none"):
            continue
        if not (angle := _ANGLE.fullmatch(written.replace(",", "."))) or float(angle[2]) > most_deg:
            raise ValueError(f"{name}={written[:30]} is not an angle such as -12.5 or -12:30:00")
        sign, degrees, minutes, seconds, hemisphere = angle.groups()
        if size_deg := float(degrees) + float(minutes or 0) / 60 + float(seconds or 0) / 3600:
            return -size_deg if sign == "-" or hemisphere.upper() in ("S", "W") else size_deg
    return 0.0
