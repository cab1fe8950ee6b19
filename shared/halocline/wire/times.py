"""Times as events give them."""

from datetime import UTC, datetime
from functools import lru_cache


@lru_cache(256)  # events repeat most of their times
def iso(time: float) -> str:
    """
    >>> iso(1e9)
    '2001-09-09T01:46:40.000000Z'
    """
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
