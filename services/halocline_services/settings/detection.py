"""Settings for the sonar detector."""

from pydantic import PositiveFloat

from halocline_services.settings.section import Section


class DetectionSettings(Section):
    false_contacts_per_hour: PositiveFloat = 1.0
    """The one sensitivity setting."""
    band_hz: tuple[float, float] | None = None
    """The band to search."""
