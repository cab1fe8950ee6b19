"""What a sensor tells the site."""

from typing import Any, NamedTuple


class Sighted(NamedTuple):
    """One sonar contact at one time. A lone hydrophone's has no bearing."""

    key: str
    """The same for the contact's life, and used by no other sensor."""
    bearing: float | None = None
    mirror: float | None = None
    sd: float = 0.0
    tonals_hz: tuple[float, ...] = ()
    rhythms_hz: tuple[float, ...] = ()
    """Its shaft and blade rates."""
    peak_time: float | None = None
    """When it was loudest so far."""
    is_heard: bool = True
    """Otherwise the sensor only expects it there."""
    snr_db: float = 0.0


class Sensed(NamedTuple):
    """One EM body at one time."""

    key: str
    position_m: tuple[float, float]
    covariance: tuple[tuple[float, float], tuple[float, float]]
    depth_m: float
    depth_sd_m: float
    velocity_m_s: tuple[float, float] | None = None


class Scan(NamedTuple):
    """All that one sensor holds at one time."""

    sensor: str
    time: float
    position_m: tuple[float, float]
    contacts: tuple[Sighted, ...] = ()
    bodies: tuple[Sensed, ...] = ()
    takes_bearings: bool = False
    """It is an array that is listening, so its silence in a direction counts."""
    bias_sd: float = 0.0
    """How far its bearings may be off all together, as by an error in its heading."""

    @classmethod
    def restored(cls, saved: list[Any]) -> "Scan":
        sensor, time, position_m, contacts, bodies, *rest = _tuples(saved)
        sighted, sensed = tuple(map(Sighted._make, contacts)), tuple(map(Sensed._make, bodies))
        return cls(sensor, time, position_m, sighted, sensed, *rest)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list | tuple) else value
