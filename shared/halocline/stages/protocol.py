"""What a stage is: a plain object that takes messages and returns messages.

A stage does no I/O and reads no clock. Time comes from the data, or from the ticks that its host sends.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from halocline.packing import State
from halocline.wire.details import Details
from halocline.wire.feeds import Frame
from halocline.wire.message import Message
from halocline.wire.topics import SensorKind, Source

SettingsT = TypeVar("SettingsT", covariant=True)

RECENT = "recent"


@dataclass(frozen=True)
class Context(Generic[SettingsT]):
    sensor: str
    """`system` for a stage whose scope is the site."""
    settings: SettingsT
    run_id: str
    """New each time a host creates the stage."""
    channels_heard: frozenset[str] | None = None
    """What the other stages listen to; None if that is not known."""
    folder: Path | None = None
    """The stage's own, for its jobs to keep what is too large for a checkpoint; None offline."""
    skips: Callable[[type[Message]], bool] = lambda message: False
    """Whether all who hear it give way under overload, and would skip one that was made now."""

    def wants(self, message: type[Message]) -> bool:
        """Whether any stage would hear it. What none hears need not be made."""
        return self.channels_heard is None or message.CHANNEL in self.channels_heard


@dataclass(frozen=True)
class Arrival:
    """Something on a raw topic, or a frame read from a file."""

    kind: SensorKind
    payload: bytes | Frame
    now: float
    """Unix seconds by the host's clock, as it is handed to the stage. Offline, the frame's own time."""
    waited_s: float = 0.0
    """Spent in the host's queue."""
    unjudged: int = 0
    """Seconds of sound, or snapshots, that a detector in another process has yet to confirm."""


@dataclass(frozen=True)
class Tick:
    """Sent about once a second by a live host, in order with the arrivals; never offline."""

    elapsed_s: float
    """Since the previous tick, by a clock that never jumps and that stands still while the broker is away."""
    now: float = 0.0
    """Unix seconds by the host's clock."""
    unjudged: int = 0
    """As in an `Arrival`."""


@dataclass(frozen=True)
class Job:
    """Slow work. A live host runs it on another thread, so it must share nothing that the stage changes."""

    name: str
    work: Callable[[], Any]
    gives_way: bool = False
    """No alarm and no answer waits for it, so under overload it may be put off."""


@dataclass(frozen=True)
class JobDone:
    name: str
    result: Any = None
    error: Exception | None = None

    @classmethod
    def of(cls, job: Job) -> "JobDone":
        """Does the work."""
        try:
            return cls(job.name, job.work())
        except Exception as error:
            return cls(job.name, error=error)


@dataclass(frozen=True)
class Checkpoint:
    """Asks the host to store the stage's state before it passes on the outputs that follow."""


@dataclass(frozen=True)
class Report:
    """All that the stage now finds. Each finding is an alarm until a report leaves it out."""

    time: float
    """Unix seconds, by the data's clock."""
    source: Source
    found: Mapping[str, Details]
    """Keyed by any name that stays with a thing for as long as it lasts."""
    warming_up: str | None = None
    """Why finding nothing does not yet mean all clear."""
    reason: str | None = None
    """Why what it leaves out is over, if that is not because the data says so."""


Input = Message | Arrival | Tick | JobDone
Output = Message | Report | Job | Checkpoint


class Stage(Protocol):
    """A stage with nothing to save may inherit `state` and `restore`."""

    def __init__(self, context: Context[Any]) -> None: ...

    def handle(self, message: Input) -> Iterable[Output]:
        """Never changes its input. Outputs are passed on as they are yielded, so yield before slow work."""

    def state(self) -> State:
        """What outlives a gap in the feed, since a restart is one: filters, maps, floors and tracks.

        It is stored every few seconds, so it leaves out sample buffers and stays near 1 MB or less.
        Buffers that only an unbroken feed can use go under the key `RECENT`, which a live host leaves out.
        """
        return {}

    def restore(self, state: State) -> None:
        """Called before any input. The arrays are read-only. An exception sets the checkpoint aside."""
        return
