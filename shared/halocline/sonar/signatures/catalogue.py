"""Many signatures, and a search for the likest."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats, Integers
from halocline.packing import State
from halocline.sonar.signatures.classifier import MODEL, SoundModel
from halocline.sonar.signatures.comparison import Sureness, character, compare, sureness
from halocline.sonar.signatures.signature import LINES, PART, ROW, Signature
from halocline.sonar.signatures.stretch import HIGHEST_LINE_HZ

_ALL_COMPARED = 192  # beyond so many, a coarse pass picks those that are compared in full
_BY_LINES, _BY_CHARACTER = 128, 64
_INDEXED_LINES = 10
_CELL = 0.002  # of ln f
_SHIFTS = np.arange(-8, 8)  # in cells: the Doppler shifts of the coarse pass
_CELLS = int(np.log(HIGHEST_LINE_HZ) / _CELL) + 2 * len(_SHIFTS)


class CatalogueMatch(NamedTuple):
    id: str
    similarity: float
    """1 / (1 + dissimilarity)."""
    sureness: Sureness
    """That it is the same source, and no mere look-alike."""


class Catalogue:
    """The newest `capacity` signatures, each under an id.

    >>> time_s, rng = np.arange(8 * 2000) / 2000, np.random.default_rng(0)
    >>> def engine(*lines_hz):
    ...     tones = sum(np.sin(2 * np.pi * hz * time_s) for hz in lines_hz)
    ...     return Signature.of(tones + 3 * rng.normal(size=time_s.size), 2000)
    >>> catalogue = Catalogue()
    >>> catalogue.put("ferry", engine(83, 197, 431))
    >>> catalogue.put("tug", engine(71, 266, 389))
    >>> [(match.id, match.sureness) for match in catalogue.search(engine(83.3, 197.8, 432.7))]
    [('ferry', 'sure'), ('tug', 'doubtful')]
    """

    def __init__(self, capacity: int = 100_000, model: SoundModel = MODEL) -> None:
        self._capacity, self._model = capacity, model
        self._slots: dict[str, int] = {}
        """The oldest first."""
        self._ids: list[str] = []
        self._rows: Floats = np.zeros((0, ROW), np.float32)
        self._characters: Floats = character(self._rows, model).astype(np.float32)
        self._cells: Integers = np.zeros((0, _INDEXED_LINES), np.int16)

    def __len__(self) -> int:
        return len(self._ids)

    def __contains__(self, id: str) -> bool:
        return id in self._slots

    def __getitem__(self, id: str) -> Signature:
        return Signature(self._rows[self._slots[id]].copy())

    def put(self, id: str, signature: Signature) -> None:
        """Adds or replaces one. A full catalogue forgets the one that was put longest ago."""
        if id in self._slots or len(self) >= self._capacity:
            slot = self._slots.pop(id if id in self._slots else next(iter(self._slots)))
        else:
            slot = len(self)
            self._ids.append(id)
        if slot == len(self._rows):
            more = ((0, min(slot + 16, self._capacity - slot)), (0, 0))
            self._rows, self._characters = np.pad(self._rows, more), np.pad(self._characters, more)
            self._cells = np.pad(self._cells, more)
        self._slots[id], self._ids[slot], self._rows[slot] = slot, id, signature.row
        self._characters[slot] = character(signature.row, self._model)
        hz, real = (signature.row[PART[part]][:_INDEXED_LINES] for part in ("hz", "sureness"))
        self._cells[slot] = np.rint(np.log(np.maximum(hz, 1)) / _CELL) * (real > 0.3)

    def search(
        self, signature: Signature, count: int = 3, *, but: Iterable[str] = ()
    ) -> list[CatalogueMatch]:
        """The likest, best first. Among more than 192, lines are followed through Doppler alone."""
        slots = np.arange(len(self)) if len(self) <= _ALL_COMPARED else self._shortlist(signature.row)
        left_out = [self._slots[id] for id in but if id in self]
        slots = np.setdiff1d(slots, left_out)
        if not len(slots):
            return []
        distances, evidence, shifts = compare(signature.row, self._rows[slots], self._model)
        others = len(self) - len(left_out)
        return [
            CatalogueMatch(
                self._ids[slots[at]],
                float(1 / (1 + distances[at])),
                sureness(evidence[at], others, shifts[at]),
            )
            for at in np.argsort(distances, kind="stable")[:count]
        ]

    def state(self) -> State:
        return {"ids": list(self._slots), "rows": self._rows[list(self._slots.values())]}

    def restore(self, state: State) -> None:
        for id, row in zip(state["ids"], state["rows"], strict=True):
            self.put(id, Signature(row))

    def _shortlist(self, row: Floats) -> Integers:
        hz, sd_hz, real = (row[PART[part]][:LINES] for part in ("hz", "sd_hz", "sureness"))
        worth = np.zeros(_CELLS, np.uint8)
        for at, spread, sure in zip(hz[real > 0.1], sd_hz[real > 0.1], real[real > 0.1], strict=True):
            cell, reach = round(np.log(at) / _CELL), 1 + int(2 * spread / at / _CELL)
            cells = worth[cell - reach : cell + reach + 1]
            np.maximum(cells, np.uint8(25 * sure / np.sqrt(reach)), out=cells)  # ten of them fit a byte
        by_shift = worth[np.clip(np.arange(_CELLS)[:, None] + _SHIFTS, 0, _CELLS - 1)]
        votes = np.zeros((len(self), len(_SHIFTS)), np.uint8)
        for cells_of_all in self._cells[: len(self)].T:
            votes += by_shift.take(cells_of_all, axis=0)
        steps = self._characters[: len(self)] - character(row, self._model).astype(np.float32)
        by_lines = np.argpartition(np.ascontiguousarray(votes.T).max(axis=0).astype(int), -_BY_LINES)
        by_character = np.argpartition(np.einsum("ij,ij->i", steps, steps), _BY_CHARACTER)
        return np.union1d(by_lines[-_BY_LINES:], by_character[:_BY_CHARACTER])
