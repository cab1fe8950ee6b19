"""The installed stages, found through entry points, and what follows from their declarations."""

import logging
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import wraps
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any

from halocline.stages import Declaration, Section
from halocline.stages.declaration import resolved
from halocline.wire.details import BEHAVIOUR, Details
from halocline.wire.findings import Confirmation, Findings
from halocline.wire.message import Message, Picture
from halocline.wire.queries import Query
from halocline.wire.topics import RAW
from halocline_services.pipeline.deadline import within

if TYPE_CHECKING:  # the settings are made of what the stages declare
    from halocline_services.settings import Settings

log = logging.getLogger(__name__)

GROUP = "halocline.stages"
IMPORT_WITHIN_S = 20.0  # a cold start of a large library, such as PyTorch, takes about half of it
ANSWER_WITHIN_S = 3.0  # for a method of a plug-in's kind; the alarm service waits for it
SINGLETONS = {
    "alarms": "halocline_services.alarms.service:serve",
    "gateway": "halocline_services.gateway.service:serve",
}
"""The services that are no stage. One of each covers every sensor and shard."""

STAGES: dict[str, Declaration] = {}
"""Ours first. A message reaches its stages in this order."""
PLUG_INS: set[str] = set()
"""The stages that came from other packages."""
BROKEN: dict[str, str] = {}
"""The plug-ins that cannot be used, or only in part, each with the cause."""


def _discover() -> None:
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: (not _is_ours(entry), entry.name)):
        if _is_ours(entry):
            STAGES.update({declaration.name: declaration for declaration in entry.load()})
            continue
        try:
            loaded = within(IMPORT_WITHIN_S, entry.load)
            for declaration in loaded if isinstance(loaded, tuple) else [loaded]:
                _check_plug_in(declaration)
                STAGES[declaration.name] = _contained(declaration)
                PLUG_INS.add(declaration.name)
        except Exception as error:
            set_aside(entry.name if entry.name not in {*STAGES, *SINGLETONS} else entry.value, error)


def _is_ours(entry: EntryPoint) -> bool:
    return entry.dist is not None and entry.dist.name == "halocline"


def _check_plug_in(declaration: object) -> None:
    if not isinstance(declaration, Declaration):
        raise TypeError(f"its entry point names a {type(declaration).__name__}, not a Declaration")
    if declaration.name in STAGES or declaration.name in SINGLETONS:
        raise ValueError(f"the name {declaration.name!r} is taken")
    if declaration.runs_with not in runnable():
        raise ValueError(f"it runs with {declaration.runs_with!r}, which is no service")
    if taken := {message.CHANNEL for message in declaration.publishes} & message_types().keys():
        raise ValueError(f"another stage publishes on {min(taken)!r}")


def _contained(plug_in: Declaration) -> Declaration:
    """Its stage gets a process of its own, but its kinds' methods and `enabled` run in ours."""
    for kind in plug_in.finds:
        for name in BEHAVIOUR:
            if not (method := getattr(kind, name)).__module__.startswith("halocline."):
                setattr(kind, name, _guarded(plug_in.name, name, method, getattr(Details, name)))
    return replace(plug_in, enabled=_guarded(plug_in.name, "enabled", plug_in.enabled, lambda _: False))


def _guarded(plug_in: str, name: str, own: Callable[..., Any], usual: Callable[..., Any]) -> Any:
    """Once its `own` function has failed or hung, the `usual` one stands in."""
    has_failed = False

    @wraps(own)
    def call(*arguments: Any, **keywords: Any) -> Any:
        nonlocal has_failed
        if not has_failed:
            try:
                return within(ANSWER_WITHIN_S, lambda: own(*arguments, **keywords))
            except Exception as error:
                has_failed, BROKEN[plug_in] = True, f"the plug-in's `{name}` failed: {error!r:.200}"
                log.warning("%s: %s", plug_in, BROKEN[plug_in])
        return usual(*arguments, **keywords)

    return call


def set_aside(name: str, error: Exception) -> None:
    """Leaves out a plug-in, and keeps the cause for the fault that names it."""
    if name in PLUG_INS:
        PLUG_INS.remove(name)
        del STAGES[name]
    BROKEN[name] = f"the plug-in cannot be loaded: {error!r:.200}"


def runnable() -> list[str]:
    """What `halocline run` takes. Every other stage starts with one of these."""
    return [name for name, stage in STAGES.items() if _service_of(stage) == name] + list(SINGLETONS)


def enabled(settings: "Settings") -> list[str]:
    """The stages that run for the site or for any sensor."""
    sensors = [settings, *map(settings.for_sensor, settings.sensors)]
    return [
        name
        for name, stage in STAGES.items()
        if any(map(stage.enabled, sensors if stage.scope == "sensor" else [settings]))
    ]


def is_off(service: str, sensor: str, settings: "Settings") -> bool:
    """Whether it is an installed stage that the settings leave off for this sensor."""
    stage = STAGES.get(service)
    if stage is None or service in BROKEN:
        return False
    return not stage.enabled(settings if stage.scope == "site" else settings.for_sensor(sensor))


def services(settings: "Settings") -> list[str]:
    """All that should send a heartbeat."""
    return [*enabled(settings), *SINGLETONS]


def process_groups(named: Collection[str], settings: "Settings") -> list[tuple[str, ...]]:
    """The stages that start with the `named` services, by the workers that they share.

    A plug-in shares none, so that it can hang or crash and stop nothing else.
    """
    groups: dict[str, tuple[str, ...]] = {}
    for name in enabled(settings):
        if _service_of(STAGES[name]) in named:
            group = name if name in PLUG_INS else f"our {STAGES[name].scope} stages"
            groups[group] = (*groups.get(group, ()), name)
    return list(groups.values())


def channels_heard(stages: Collection[str]) -> frozenset[str]:
    return frozenset(channel for name in stages for channel in STAGES[name].channels)


def channels_made(stages: Collection[str]) -> frozenset[str]:
    published = {message.CHANNEL for name in stages for message in STAGES[name].publishes}
    return frozenset(published | {f"{Findings.CHANNEL}/{name}" for name in stages})


def message_types() -> dict[str, type[Message]]:
    """By channel. A channel with a suffix, such as `findings/detect`, stands under its first part."""
    declared: list[type[Message]] = [Findings, Confirmation, Query]
    declared += [
        message
        for stage in STAGES.values()
        for message in (*stage.publishes, *stage.starts_on, *stage.also_hears)
        if not isinstance(message, str)
    ]
    return {message.CHANNEL: message for message in declared}


def pictures() -> list[tuple[Declaration, type[Picture]]]:
    published = ((stage, message) for stage in STAGES.values() for message in stage.publishes)
    return [(stage, message) for stage, message in published if issubclass(message, Picture)]


def data_channels() -> frozenset[str]:
    """Those that carry a feed's data from stage to stage: large, frequent and never retained."""
    bulk = {name for name, message in message_types().items() if message.BULK and not message.RETAINED}
    return frozenset({RAW} | bulk & channels_heard(STAGES))


def declared_sections(taken: set[str]) -> tuple[list[type[Section]], list[type[Section]]]:
    """The stages' settings for each sensor, and for the site. A plug-in with a taken key is set aside."""
    found: tuple[list[type[Section]], list[type[Section]]] = [], []
    for name, stage in list(STAGES.items()):
        try:
            for sections, declared in zip(found, (stage.settings, stage.site_settings), strict=True):
                if declared and (section := resolved(declared)) not in sections:
                    if clash := taken & section.model_fields.keys():
                        raise ValueError(f"the setting {min(clash)!r} is taken")
                    section()  # every setting needs a default
                    taken |= section.model_fields.keys()
                    sections.append(section)
        except Exception as error:
            if name not in PLUG_INS:
                raise
            set_aside(name, error)
    return found


def _service_of(stage: Declaration) -> str:
    return "alarms" if stage.scope == "site" else stage.runs_with


_discover()
