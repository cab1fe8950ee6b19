"""A stage's declaration. Routing, health, settings, the gateway's paths and AsyncAPI all follow from it."""

import pkgutil
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from halocline.stages.protocol import Stage
from halocline.wire.details import Details
from halocline.wire.findings import Confirmation
from halocline.wire.ingested import FeedEnded
from halocline.wire.message import Message
from halocline.wire.queries import Query
from halocline.wire.topics import RAW, SensorKind


class Section(BaseModel):
    """The base of a stage's settings. Its fields become keys of the settings file, and variables."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """A path under `/api/sensors/{id}/`, or `/api/site/`, that the stage answers as a `Query`."""

    path: str
    query: str
    """The query's name."""
    summary: str
    method: Literal["GET", "POST", "PUT", "DELETE"] = "GET"
    """Only an operator may use any but GET."""
    parameters: type[BaseModel] | None = None
    """Its fields are read from the path where it names them, and otherwise from the query string.

    With `after` and `record`, a subscriber gets only what follows the `time` and `record` of its last answer.
    """
    body: type[BaseModel] | None = None
    """Its fields join the query's parameters."""
    max_body_bytes: int | None = None
    """For a body that may be larger than the gateway's usual 64 KiB."""
    answer: type[BaseModel] | None = None
    download: tuple[str, str] | None = None
    """A media type and a file name, in which `{id}` and numeric parameters are filled in.

    The answer's `file` is then served as that file.
    """
    changes_with: type[Message] | None = None
    """A picture after which subscribers get a new answer; otherwise they get one each second."""
    settled: bool = False
    """The answer is about the past, so subscribers get it once."""


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """A class may be given as `"module:Class"`, so that only the processes that need it import it."""

    name: str
    stage: type[Stage] | str
    starts_on: tuple[type[Message] | str, ...] = ()
    """The messages, or channels such as `findings/detect`, of which the first creates a sensor's stage."""
    also_hears: tuple[type[Message] | str, ...] = ()
    publishes: tuple[type[Message], ...] = ()
    """The gateway serves those that are pictures."""
    finds: tuple[type[Details], ...] = ()
    """The kinds of finding in its reports."""
    endpoints: tuple[Endpoint, ...] = ()
    settings: type[Section] | str | None = None
    """Set at the top level for all sensors, or in `[sensors.<id>]` for one."""
    site_settings: type[Section] | str | None = None
    """Set at the top level only."""
    enabled: Callable[[Any], bool] = lambda settings: True
    """Whether it runs, given a sensor's settings or the site's."""
    scope: Literal["sensor", "site"] = "sensor"
    """There is one stage for each sensor, or one that hears them all and exists from the start."""
    feed: SensorKind | None = None
    """The kind of sensor that has its pictures and endpoints; None for any."""
    runs_with: str = "ingest"
    """The service of `halocline run` that starts it. A site's stage runs with `alarms`."""
    judges: bool = False
    """A sensor of its `feed` is all clear only while this stage reports on it."""
    gives_way: bool = False
    """Under overload its input is skipped, so that detection keeps up."""
    needed_for_health: bool = False
    """`/healthz` fails without it. Needed or not, a stage that does not work raises a fault."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", self.name):
            raise ValueError(f"the name {self.name!r} must be a letter and up to 31 of a-z 0-9 _ -")
        if self.scope == "sensor" and not self.starts_on:
            raise ValueError(f"{self.name} would never start: name a message in starts_on")

    @cached_property
    def starting_channels(self) -> frozenset[str]:
        return frozenset(map(_channel, self.starts_on))

    @cached_property
    def channels(self) -> frozenset[str]:
        """All that it hears."""
        own = [Confirmation.CHANNEL] * bool(self.finds) + [f"{Query.CHANNEL}/{self.name}"]
        if self.scope == "sensor" and RAW not in self.starting_channels:
            own.append(FeedEnded.CHANNEL)
        return self.starting_channels.union(map(_channel, self.also_hears), own)


def resolved(named: type[Any] | str) -> type[Any]:
    found: type[Any] = pkgutil.resolve_name(named) if isinstance(named, str) else named
    return found


def _channel(heard: type[Message] | str) -> str:
    return heard if isinstance(heard, str) else heard.CHANNEL
