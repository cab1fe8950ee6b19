"""Settings for the sonar detector."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from halocline.stages import Section


def _rising(band_hz: tuple[float, float]) -> tuple[float, float]:
    if band_hz[0] >= band_hz[1]:
        raise ValueError("a band is [lowest, highest]")
    return band_hz


Band = Annotated[tuple[NonNegativeFloat, PositiveFloat], AfterValidator(_rising)]


class ExclusionSettings(Section):
    """A band in a sector that raises no contact. With no sector, it holds on all channels."""

    band_hz: Band
    beams: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    """First and last. On a ring, [60, 3] runs through beam 0."""
    bearings_deg: tuple[float, float] | None = None
    """Clockwise from the first to the second, and from north where the feed gives a heading."""

    @model_validator(mode="after")
    def _has_one_sector(self) -> Self:
        if self.beams and self.bearings_deg:
            raise ValueError("give the sector as beams or as bearings_deg, not both")
        return self


class DetectionSettings(Section):
    false_contacts_per_hour: float = Field(1.0, ge=1e-6, le=600)
    """The one sensitivity setting: a ceiling, for each sensor."""
    band_hz: Band | None = None
    """The band to search; by default from 10 Hz to 49% of the sample rate."""
    exclusions: tuple[ExclusionSettings, ...] = ()
    full_scale_db: float | None = Field(None, ge=0, le=300)
    """The calibration of contacts and levels: the pressure of a sample of 1.0, in dB re 1 µPa."""
