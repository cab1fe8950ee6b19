"""The sounds behind the points of a report's sound map."""

from collections.abc import Mapping, Sequence

from halocline.packing import State
from halocline.wire.sounds import SoundMapPicture
from halocline_services.analysis.offline import Offline
from halocline_services.stages.sound_map.stage import MOST_POINTS

MOST_SAMPLES = 100  # of one feed, at about 40 kB each


def sound_samples(offline: Offline, sound_map: SoundMapPicture) -> dict[str, State]:
    """By path: the atlas's typical sounds, then the contacts, newest first."""
    points = sorted(sound_map.points, key=lambda point: (not point.background, -point.time))
    return {
        f"sounds/{point.id}": offline.ask("sound_map", "sample", sound=point.id).data
        for point in points[:MOST_SAMPLES]
    }


def joined_sound_map(offline: Offline, states: Sequence[State], alarm_ids: Mapping[str, str | None]) -> State:
    """The last part's map with the contacts of all parts. `alarm_ids` has those that count, by their ids."""
    contacts = {
        id: kept | {"label": kept["label"] | {"alarm_id": alarm_ids[id]}}
        for state in states
        for kept in state["contacts"]
        if (id := kept["label"]["id"]) in alarm_ids
    }
    offline.restore_stage("sound_map", states[-1] | {"contacts": list(contacts.values())[-MOST_POINTS:]})
    views: dict[str, State] = {}
    for picture in offline.finish().messages:
        if isinstance(picture, SoundMapPicture):
            views = {picture.channel: picture.model_dump(), **sound_samples(offline, picture)}
    return {f"/api/sensors/{offline.sensor}/{path}": {"data": view} for path, view in views.items()}
