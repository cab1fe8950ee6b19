"""The schema of an alarm event: one model for each declared kind, and one for any other."""

from functools import reduce
from operator import or_
from typing import Any

from pydantic import create_model

from halocline.wire.alarm_events import EventHeader
from halocline.wire.details import Details, OtherDetails
from halocline_services.pipeline.registry import STAGES


def _event_model(kind: type[Details]) -> type[Any]:
    name = f"{kind.__name__.removesuffix('Details')}Event"
    return create_model(name, __base__=(kind, EventHeader), __doc__=kind.__doc__)


_DECLARED: dict[type[Details], None] = dict.fromkeys(
    kind for stage in STAGES.values() for kind in stage.finds
)

AlarmEvent: Any = reduce(or_, map(_event_model, _DECLARED | {OtherDetails: None}))
