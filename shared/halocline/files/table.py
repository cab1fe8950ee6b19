"""Tables of numbers in CSV files, as spreadsheets save them and as people type them."""

import csv
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from halocline.arrays import Floats
from halocline.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

# Five hours of the paper's snapshots at one a second.
MAX_BYTES = 1 << 30
MAX_TITLE_LINES = 100
CHUNK_ROWS = 50_000
SEPARATORS = ",;\t| "
EMPTY = {"", "nan", "na", "n/a", "#n/a", "null", "none", "nil", "-", "--", "–", "—"}
# 1,234 is a thousand or about one, depending on the language of the spreadsheet.
EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([^{mark}\d]\d*)?") for mark in ".,"}
# A spreadsheet's #N/A or #DIV/0! is a cell, not a comment.
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")
TYPOGRAPHY = str.maketrans("−", "-", "\u00a0\u202f'’")


def read_columns(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    may_be_empty: Collection[str] = (),
    spellings: Mapping[str, str] | None = None,
    parsers: Mapping[str, Callable[[str], float]] | None = None,
) -> dict[str, Floats]:
    """The named columns that the file has, in the order of its rows. Other columns are ignored.

    Names match whatever their case and punctuation: "X (m)" is `x_m`. An empty cell is NaN in the columns
    of `may_be_empty`, and an error elsewhere. An optional column with nothing in it counts as absent.
    `spellings` maps other names to those asked for. `parsers` read the columns that are not plain numbers.
    """
    parsers = parsers or {}
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than {MAX_BYTES >> 30} GiB; split it")
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            line, separator, header = _find_header(file, required, optional, spellings or {})
            names = [*required, *(name for name in optional if name in header)]
            rows = _rows(file, line, separator, header, names)
            parts: dict[str, list[Floats]] = {name: [] for name in names}
            mark = None
            while chunk := list(islice(rows, CHUNK_ROWS)):
                lines, *columns = zip(*chunk, strict=True)
                plain = [cells for name, cells in zip(names, columns, strict=True) if name not in parsers]
                mark = mark or _decimal_mark(plain, lines, separator)
                for name, cells in zip(names, columns, strict=True):
                    if name in parsers:
                        numbers = np.array([parsers[name](cell) if cell else math.nan for cell in cells])
                    else:
                        numbers = _numbers(name, cells, lines, mark or ".")
                    empty = np.isnan(numbers)
                    if empty.any() and name not in may_be_empty and (name in required or not empty.all()):
                        raise InputError(f"line {lines[empty.argmax()]}: {name} is empty")
                    parts[name].append(numbers)
        if not parts[names[0]]:
            raise InputError("it has a header but no rows")
        table = {name: np.concatenate(numbers) for name, numbers in parts.items()}
        return {
            name: column for name, column in table.items() if name in required or not np.isnan(column).all()
        }
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error


def read_header(
    path: Path, required: Sequence[str], optional: Sequence[str], *, spellings: Mapping[str, str]
) -> list[str]:
    """The names of all the columns of a file that `read_columns` has read."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return _find_header(file, required, optional, spellings)[2]


def _split(lines: Iterator[str] | list[str], separator: str) -> "Reader":
    trimmed = (line.strip() for line in lines) if separator == " " else lines
    return csv.reader(trimmed, delimiter=separator, skipinitialspace=True)


def _column_name(cell: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", cell.lower().replace("ω", "ohm_").replace("°", "deg")).strip("_")


def _find_header(
    file: TextIO, required: Sequence[str], optional: Sequence[str], spellings: Mapping[str, str]
) -> tuple[int, str, list[str]]:
    """The header's line number, its separator and its names."""
    missing = list(required)
    for line in range(1, MAX_TITLE_LINES + 1):
        text = file.readline(csv.field_size_limit())
        if "\0" in text:
            raise InputError("it is not UTF-8 text; save it as CSV UTF-8")
        for separator in SEPARATORS:
            header = [_column_name(cell) for cell in next(_split([text.lstrip("#")], separator), [])]
            header = [spellings.get(name, name) for name in header]
            absent = [name for name in required if name not in header]
            # A title may mention the columns among other words.
            if not absent and (
                separator != " " or all("_" in name or name in optional for name in header if name)
            ):
                return line, separator, header
            missing = min(missing, absent or missing, key=len)
    raise InputError(f"no column {', '.join(missing)}; a header line must name {', '.join(required)}")


def _rows(
    file: TextIO, header_line: int, separator: str, header: list[str], names: list[str]
) -> Iterator[tuple[Any, ...]]:
    """Each row's line number, then its cells under `names`."""
    for name in names:
        if header.count(name) > 1:
            raise InputError(f"line {header_line} has two columns named {name}")
    places = [header.index(name) for name in names]
    width = max(place for place, name in enumerate(header) if name or place in places) + 1
    reader, lines_read = _split(file, separator), 0
    for row in reader:
        line, spans_lines = header_line + lines_read + 1, reader.line_num > lines_read + 1
        lines_read = reader.line_num
        if spans_lines and any(map(partial(_holds_rows, separator), row)):
            raise InputError(
                f'line {line} opens a quote (") that swallows the rows after it; close or remove it'
            )
        if row and COMMENT.match(row[0]):
            continue
        if len(row) != width:
            if any(cell.strip() for cell in row[len(header) :]):
                raise InputError(
                    f"line {line} has {len(row)} cells and the header {len(header)}; "
                    "with decimal commas, separate the cells with semicolons"
                )
            row += [""] * (width - len(row))
        cells = [row[place].strip() for place in places]
        if any(cells) and (cells[0][-1:].isdigit() or not _repeats_header(cells, names)):
            yield line, *cells


def _holds_rows(separator: str, cell: str) -> bool:
    """A note may run over several lines, but those do not have numbers for cells."""
    lines = cell.splitlines()[1:]
    return any(sum(part.strip(' "')[-1:].isdigit() for part in line.split(separator)) >= 2 for line in lines)


def _repeats_header(cells: list[str], names: list[str]) -> bool:
    """A second header, or a row of the units that the names end in."""
    return all(
        name.replace("_", "").endswith(_column_name(cell).replace("_", ""))
        for name, cell in zip(names, cells, strict=True)
    )


def _decimal_mark(columns: Sequence[Sequence[str]], lines: Sequence[int], separator: str) -> str | None:
    """Taken from the first number that can be read in one way only."""
    doubt = None
    for cells in columns:
        for line, cell in zip(lines, cells, strict=True):
            marks = re.findall(r"[.,]", cell)
            if EITHER.fullmatch(cell):
                if marks == [","] or separator == ";":
                    doubt = doubt or (line, cell)
            elif marks and marks.count(marks[-1]) == 1:
                return str(marks[-1])
    if doubt:
        raise InputError(
            f"line {doubt[0]}: {doubt[1]} may have a decimal mark or a thousands separator; "
            "save the numbers without thousands separators, and with other than three decimals"
        )
    return None


def _numbers(name: str, cells: Sequence[str], lines: Sequence[int], mark: str) -> Floats:
    if mark == ".":
        with suppress(ValueError):
            plain = np.array(cells, dtype=float)
            if not np.isinf(plain).any():
                return plain
    thousands = "," if mark == "." else "."
    numbers = np.empty(len(cells))
    for index, cell in enumerate(cells):
        text = cell if cell.isascii() and "'" not in cell else cell.translate(TYPOGRAPHY)
        if thousands in text and GROUPED[thousands].fullmatch(text):
            text = text.replace(thousands, "")
        try:
            number = math.inf if thousands in text else float(text.replace(mark, "."))
        except ValueError:
            number = math.nan if text.lower() in EMPTY else math.inf
        if math.isinf(number):
            raise InputError(f"line {lines[index]}: {name} is {cell[:40]!r}, not a number such as 1{mark}5")
        numbers[index] = number
    return numbers
