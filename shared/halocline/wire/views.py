"""The beam dissimilarity map, and the views of a sonar feed that are drawn only when asked for."""

from pydantic import Field

from halocline.sonar.array.layout import ChannelKind
from halocline.wire.message import Array, Model, Picture
from halocline.wire.topics import Source


class BeamDissimilarity(Model):
    points: Array
    """(beams, 3): 10·log(1 + d) in dB, for the RMS difference d from each prototype's levelled spectrum."""
    prototypes: list[int]
    """Three beams found by mode seeking. With fewer live channels, the last axes are 0."""


class DissimilarityMap(BeamDissimilarity, Picture):
    """The beams' unfiltered spectra of the last eight seconds, compared with three prototypes."""

    CHANNEL = "maps/dissimilarity"

    alarm_beams: list[int]
    """The main lobes of the detector's contacts."""
    dead_beams: list[int]
    """Their points are at the centre of the main cluster, and mean nothing."""
    filtered: BeamDissimilarity | None
    """The same after the ICA filter; null until the sensor has one."""


class View(Model):
    time: float
    """Unix seconds, by the data's clock, at the end of the data shown. It is the next `after`."""
    source: Source
    record: str
    """Changes when the feed's format changes, its clock goes back or the service restarts: start afresh."""


class Waterfall(View):
    times: Array
    """(rows,): the end of each one-second row, ascending. A step above 1.5 s is a gap."""
    levels: Array
    """uint8, (rows, columns). 0 is a dead channel; 1 to 255 span `level_range` evenly."""
    level_range: tuple[float, ...] = Field(min_length=2, max_length=2)
    level_unit: str
    row_s: int | None = None
    """The seconds in each row of a past picture, which comes whole; a step above 1.5 rows is then a gap."""


class ContactTrack(Model):
    key: str
    """The same for the life of one contact."""
    times: list[float]
    beams: list[float]


class BearingTime(Waterfall):
    """Up to ten minutes, a column a beam: the detector's statistic, for its lines or its broadband level."""

    threshold_level: float
    """In `level_unit`: what a new contact must reach."""
    channel_kind: ChannelKind
    bearings_deg: list[float] | None
    """One per beam; true bearings, by the newest heading, if the feed gives one."""
    elevations_deg: list[float] | None
    """One per beam of a vertical line."""
    circular: bool
    tracks: list[ContactTrack]


class Lofargram(Waterfall):
    """Two minutes or less of one unfiltered beam, in dB over its noise floor. Column k is at k × `bin_hz`."""

    beam: int
    bin_hz: float
    averaged_s: int | None = None
    """In a past lofargram, the seconds that each value is the mean of."""


class Spectrum(View):
    """The last eight seconds, in dB re 1 unit²/Hz. Element k is at k × `bin_hz`."""

    beam: int | None
    """Null for the mean over all beams."""
    bin_hz: float
    level_db: Array
    peak_db: Array | None
    """The loudest beam at each frequency; null for a single beam."""
    filter_db: Array | None
    """The ICA filter's gain; null until the sensor has a filter."""


class Demon(View):
    """The spectrum of one beam's envelope, in which a propeller's shaft and blade rates stand out."""

    beam: int
    aimed: bool
    frequency_hz: Array
    level_db: Array


class Audio(View):
    """One beam's sound, with no gap inside. It ends at `time`."""

    beam: int
    filtered: bool
    aimed: bool
    """It is the signal aimed at the contact on this beam."""
    sample_rate_hz: float
    samples: Array
    """int16; it may be empty."""
    scale: float
    """A sample times this is in the feed's units. It differs from one answer to the next."""
