"""What a stage imports, ours and a plug-in alike: the protocol, and the declaration that hosts read.

An entry point in the group `halocline.stages` names a `Declaration`, or a tuple of them.
"""

from halocline.stages.declaration import Declaration, Endpoint, Section
from halocline.stages.protocol import (
    RECENT,
    Arrival,
    Checkpoint,
    Context,
    Input,
    Job,
    JobDone,
    Output,
    Report,
    Stage,
    Tick,
)
from halocline.wire.details import Details
from halocline.wire.ingested import Beams, FeedEnded, Sound, Sounding
from halocline.wire.message import Picture
from halocline.wire.queries import Query

__all__ = [
    "RECENT",
    "Arrival",
    "Beams",
    "Checkpoint",
    "Context",
    "Declaration",
    "Details",
    "Endpoint",
    "FeedEnded",
    "Input",
    "Job",
    "JobDone",
    "Output",
    "Picture",
    "Query",
    "Report",
    "Section",
    "Sound",
    "Sounding",
    "Stage",
    "Tick",
]
