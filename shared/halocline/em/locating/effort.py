"""Counts work, so that a caller who must not wait can give up without reading a clock.

The unit is one step of one plain body's fit on a short line: about 3 ms.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf

CELLS_A_UNIT = 2000  # of a snapshot, to measure their noise and weigh them
RECEIVERS_A_UNIT = 30  # on a longer line, the receivers set the cost of a step

_left = ContextVar("effort_left", default=inf)


class TooMuchEffortError(Exception):
    """The work was given up half done."""


@contextmanager
def at_most(effort: float) -> Iterator[None]:
    """For this thread only."""
    token = _left.set(effort)
    try:
        yield
    finally:
        _left.reset(token)


def spend(effort: float) -> None:
    _left.set(_left.get() - effort)
    if _left.get() < 0:
        raise TooMuchEffortError
