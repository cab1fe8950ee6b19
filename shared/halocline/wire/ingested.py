"""What ingest hands to the other services."""

from typing import NamedTuple

from halocline.em.snapshot import Snapshot
from halocline.sonar.array.layout import Layout
from halocline.wire.message import Array, Message, Picture
from halocline.wire.resending import Receipt
from halocline.wire.topics import SensorKind, Source

FEED_ENDED = "its feed ended"
FEED_REPLACED = "another stream took over its sensor"


class Origin(NamedTuple):
    session: str
    """Changes with the source, and with each replay or simulation. A live sensor has one for good."""
    sender: str | None = None
    serial: int = 0
    """As on the slip of the frame that completed the data."""


class FeedData(Message):
    """A piece of a feed, as ingest passes it on."""

    BULK = True

    time: float
    source: Source
    origin: Origin | None = None


class SampleBlock(FeedData):
    """One second of a sonar feed: round(sample_rate_hz) finite samples a channel, with no gap inside."""

    index: int
    """Rises by one while blocks join end to end. Any other step marks a gap, a restart or a new layout."""
    time: float
    """Unix seconds of the first sample."""
    sample_rate_hz: float
    samples: Array
    """float32, (channels, samples)."""
    layout: Layout
    heading_deg: float | None = None
    """The mean over the second."""
    dead_channels: tuple[int, ...] = ()
    """Rows that hold nothing usable. They are zero."""
    clipping_channels: tuple[int, ...] = ()
    bridged_share: float = 0.0
    """How much of the last few blocks is a stand-in for lost frames. Levels are that much less steady."""

    @property
    def end_time(self) -> float:
        return float(self.time + self.samples.shape[1] / self.sample_rate_hz)


class Beams(SampleBlock):
    """Unfiltered channels, for detection and evidence."""

    CHANNEL = "beams"

    hydrophones: Array | None = None
    """Behind beams that ingest formed: the same second as (elements, samples), each the right way round."""
    unused_hydrophones: tuple[int, ...] = ()
    """Rows that are zero, because they are dead, stuck, faint or clipping."""
    reversed_hydrophones: tuple[int, ...] = ()
    array_mismatch: bool = False
    """The sound contradicts the positions, so no bearing can be trusted."""
    full_rate_hz: float | None = None
    upper_power: Array | None = None
    """Where hydrophones with no geometry were resampled from `full_rate_hz`: the power above 8 kHz, as
    (channels, half octaves, moments)."""


class FilteredBeams(SampleBlock):
    """ICA-filtered channels, for the maps. None are sent until the sensor has a filter."""

    CHANNEL = "filtered"

    filter_version: int


class Sound(SampleBlock):
    """The feed's own channels at its full rate, neither resampled nor formed into beams.

    Ingest makes it only if a stage hears it.
    """

    CHANNEL = "sound"


class FeedEnded(Message):
    """The feed has ended on purpose, so a stage may finish what it holds. It can be said more than once."""

    CHANNEL = "ended"
    BULK = True  # so that it follows the data that came before it

    time: float
    source: Source
    judged: bool = False
    """All of it has been judged, so its alarms may clear. Only a live host says this."""


class Sounding(FeedData):
    """An accepted EM snapshot: receivers and frequencies ascending, phases near +45°."""

    CHANNEL = "sounding"

    snapshot: Snapshot


class FilterInUse(Picture):
    """The sensor's fixed ICA filter. `time` is when it came into use."""

    CHANNEL = "filter"

    version: int
    """Rises each time a filter is given or learned."""
    sample_rate_hz: float
    taps: Array
    """Symmetric, odd in length. A filter that found no lines to learn passes everything."""
    lines_hz: list[float]
    """The lines that it was trained on."""
    passbands_hz: list[tuple[float, float]] = []
    """Every band in which it takes off less than 20 dB."""
    learning: bool = False
    """A new version is being learned."""
    not_learned: str | None = None
    """Why the last request for a new version was given up."""


class SensorStatus(Message):
    """A feed's counters, once a second."""

    CHANNEL = "status"
    RETAINED = True

    kind: SensorKind
    source: Source
    time: float | None
    """Unix seconds, by the data's clock, of the newest accepted sample."""
    frames_received: int
    frames_lost: int
    frames_rejected: int
    frames_repeated: int
    frames_reordered: int
    frames_ignored: int = 0
    """From other streams under the same id."""
    restarts: int
    clock_jumps: int
    format_changes: int
    last_rejection: str | None
    lag_s: float
    """How old the newest frame was when it was processed."""
    idle_s: float
    """Since the last accepted frame."""
    silent: bool
    """Frames are overdue, or the stream has ended."""
    ended: bool
    """The silence is on purpose: a replay, or a stream that marked its last frame."""
    channels: int | None = None
    """Beams, hydrophones or receivers."""
    channel_kind: str | None = None
    channel_kind_assumed: bool = False
    """Nothing said what the channels are, so their kind was taken from their number."""
    sample_rate_hz: float | None = None
    """The rate at which the feed is analysed."""
    receipts: dict[str, Receipt] | None = None
    """For the publishers that keep their frames, by the `sender` on their slips."""
    ignored_senders: list[str] = []
