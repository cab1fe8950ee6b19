"""Times as events give them."""

from datetime import UTC, datetime


def iso(time: float) -> str:
    """
    >>> iso(1e9)
    '2001-09-09T01:46:40.000000Z'
    """
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
