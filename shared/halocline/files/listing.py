"""What each file in the folders that a user names is: data, a known sidecar, or left out for a cause."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from halocline.errors import InputError
from halocline.files import audio, capture
from halocline.files.names import natural_order
from halocline.files.outputs import read_receipt
from halocline.files.soundings import is_sounding

_SIDECAR_SUFFIXES = {
    *(".xml", ".log", ".json", ".ini", ".toml", ".yaml", ".yml", ".cfg", ".md5", ".sha256", ".kml", ".gpx"),
    *(".geojson", ".nmea", ".ais"),
    *(".md", ".html", ".pdf", ".docx", ".png", ".jpg", ".jpeg", ".svg"),
    *(".bcl", ".dwv", ".ltsa", ".pgdf", ".pgdx", ".psfx"),  # what SoundTrap, Triton and PAMGuard derive
}
_SIDECAR_NAMES = re.compile(r"readme|licen[cs]e|config\b|thumbs\.db|.*_summary\.txt", re.IGNORECASE)
_HIDDEN = (".", "$", "System Volume Information", "lost+found", "__MACOSX")
_CAUSES = {
    ".sud": "a SoundTrap .sud file with no WAV; unpack it with SoundTrap Host",
    **dict.fromkeys((".xls", ".xlsx", ".ods"), "a spreadsheet; if it holds soundings, save it as CSV"),
    **dict.fromkeys((".zip", ".gz", ".tar", ".7z", ".xz"), "an archive; unpack it"),
}
_TABLE_HEAD_BYTES = 2**16
_OWN_EXPORTS = (b"offset_s,", b"file,file_offset_s,")  # those of 0.1.0 have no receipt
# By their first line: Raven tables, AIS tables, heading logs and array files. Soundings may have y too.
_OTHER_TABLES = re.compile(rb"\W*selection\t|.*\bmmsi\b|(?!.*(freq|hz|period|rho|pha)).*\b(heading|y(_m)?\b)")
_NUMBERS_ROW = re.compile(rb'(?:\d"?[,;|\t ]+"?-?[\d.]{0,20}){2}\d')


@dataclass
class Listing:
    data: dict[Path, bool] = field(default_factory=dict)
    """Each with whether it was met in a folder."""
    sidecars: list[Path] = field(default_factory=list)
    left_out: dict[Path, str] = field(default_factory=dict)
    """Each with the cause."""


def list_inputs(paths: Iterable[Path]) -> Listing:
    """Each file once, however many names and links lead to it. Only hidden files go unlisted."""
    listing, seen = Listing(), set[str]()
    files: dict[Path, bool] = {}
    given = list(paths)
    for path in given:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        is_folder = path.is_dir()
        files |= dict.fromkeys(_walk(path, seen, listing.left_out), is_folder)
    sounds = [path for path in files if path.suffix.lower() in audio.SUFFIXES]
    stems, recorders = {path.stem for path in sounds}, {path.parent for path in sounds}
    for path, in_folder in files.items():
        # A shell's `folder/*` names a recorder's other files too.
        if _holds_data(path) or not (in_folder or path.parent in recorders or path.suffix in _CAUSES):
            listing.data[path] = in_folder
        elif _is_sidecar(path, stems):
            listing.sidecars.append(path)
        elif is_sounding(path):
            listing.data[path] = in_folder  # so that its reader names the cause
        else:
            listing.left_out[path] = _CAUSES.get(path.suffix.lower(), "not a format that Halocline reads")
    holders = {folder for path in (*listing.data, *listing.left_out) for folder in path.resolve().parents}
    holders |= {folder.resolve() for path in listing.data for folder in path.parents}
    for path in given:
        if path.is_dir() and path.resolve() not in holders:
            listing.left_out[path] = (
                "no recordings (WAV, FLAC, MP3, NPY) and no soundings (CSV, EDI) are in it"
            )
    return listing


def _walk(path: Path, seen: set[str], left_out: dict[Path, str]) -> Iterator[Path]:
    if (real := os.path.realpath(path)) in seen:
        return
    seen.add(real)
    try:
        if not path.is_dir():
            path.stat()
            if path.is_file():
                yield path
            else:
                left_out[path] = "not a regular file"
            return
        inside = sorted(path.iterdir(), key=natural_order)
    except OSError as error:
        left_out[path] = "a link that leads nowhere" if path.is_symlink() else str(error.strerror)
        return
    for entry in inside:
        if not entry.name.startswith(_HIDDEN):
            yield from _walk(entry, seen, left_out)


def _holds_data(path: Path) -> bool:
    if path.suffix.lower() in (*audio.SUFFIXES, capture.SUFFIX, ".edi"):
        return True
    if not is_sounding(path) or _is_result(path):
        return False
    if (head := _head(path)) is None:
        return True  # so that its reader names the cause
    return b"resistivity" in head and not head.startswith(_OWN_EXPORTS) and not _is_prose(path, head)


def _is_sidecar(path: Path, stems: set[str]) -> bool:
    if path.suffix.lower() == ".sud":
        return path.stem in stems
    if path.suffix.lower() in _SIDECAR_SUFFIXES or _SIDECAR_NAMES.match(path.name) or _is_result(path):
        return True
    if not is_sounding(path):
        return False
    head = _head(path) or b""
    is_a_recordings = path.stem in stems or Path(path.stem).stem in stems  # a SoundTrap's NAME.temp.csv
    is_known = head.startswith(_OWN_EXPORTS) or _OTHER_TABLES.match(head.partition(b"\n")[0][:1000])
    return is_a_recordings or bool(is_known) or _is_prose(path, head)


def _is_result(path: Path) -> bool:
    receipt = read_receipt(path)
    return receipt is not None and receipt.command != "simulate"


def _is_prose(path: Path, head: bytes) -> bool:
    """A text file in which no line has several numbers for cells."""
    return path.suffix.lower() == ".txt" and not _NUMBERS_ROW.search(head)


def _head(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return file.read(_TABLE_HEAD_BYTES).lower().replace(b"\0", b"")  # which UTF-16 is full of
    except OSError:
        return None
