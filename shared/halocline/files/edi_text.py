"""The blocks of a SEG EDI file, as the various programs write them."""

import re
from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats

# The format's mark for an empty value is 1e32, whether or not the header declares it.
EMPTY_FROM = 1e30

_OPTION = re.compile(
    r'(?<![\w.])([A-Z]\w*)[ \t]*=[ \t]*("[^"\n]*"|(?:(?![ \t]*(?<![\w.])[A-Z]\w*[ \t]*=)[^\n]){0,80})'
)
_PART = r"(\d+(?:\.\d*)?(?:e[-+]\d+)?|\.\d+)"
_ANGLE = re.compile(rf"([-+]?){_PART}(?:: *{_PART})?(?:: *{_PART})? *([NSEW]?)", re.IGNORECASE)


class EdiBlock(NamedTuple):
    name: str
    options: dict[str, str]
    data: str
    """What follows `// count`."""

    def number(self, option: str) -> float:
        """NaN if it is absent or is no number."""
        try:
            return float(_plain(self.options.get(option, "").removesuffix("M")))
        except ValueError:
            return np.nan

    def numbers(self) -> Floats:
        return np.array([float(word) for line in self.data.splitlines() for word in _plain(line).split()])


def read_blocks(text: str) -> list[EdiBlock]:
    """In upper case, without comments and free text."""
    blocks = []
    for part in re.split(r"^[ \t]*>[ \t]*", text.upper().lstrip("\ufeff"), flags=re.MULTILINE)[1:]:
        if (name := re.match(r"=?[\w.]+", part)) and name[0] != "INFO":
            head, *data = re.split(r"//[ \t]*\d+", part[name.end() :], maxsplit=1)
            if not data and not name[0].endswith(("HEAD", "MEAS", "SECT")):
                head, *data = head.split("\n", 1)
            options = {key: value.strip(' \t"') for key, value in _OPTION.findall(head)}
            blocks.append(EdiBlock(name[0], options, "".join(data)))
    return blocks


def _plain(line: str) -> str:
    """Fortran writes D for E, stars for an overflow, and no space before a minus that fills its field."""
    line = line.replace("D", "E").replace(",", " " if "." in line else ".")
    return re.sub(r"\*+", " nan ", re.sub(r"(?<=\d)-", " -", line))


def angle_deg(options: dict[str, str], names: tuple[str, ...], most_deg: float) -> float:
    """The first of those options that is given and not zero, or else zero."""
    for name in names:
        if (written := options.get(name, "")) in ("", "NONE"):
            continue
        if not (angle := _ANGLE.fullmatch(written.replace(",", "."))) or float(angle[2]) > most_deg:
            raise ValueError(f"{name}={written[:30].lower()} is not an angle such as -12.5 or -12:30:00")
        sign, degrees, minutes, seconds, hemisphere = angle.groups()
        if size_deg := float(degrees) + float(minutes or 0) / 60 + float(seconds or 0) / 3600:
            return -size_deg if sign == "-" or hemisphere in ("S", "W") else size_deg
    return 0.0
