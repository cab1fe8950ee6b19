"""The sounds behind the points of a report's sound map."""

from collections.abc import Mapping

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


def with_earlier_contacts(later: State, earlier: State) -> State:
    """From the states of two parts' sound maps. Either is empty if its part gave it nothing."""
    contacts = [*earlier.get("contacts", ()), *later.get("contacts", ())][-MOST_POINTS:]
    return later | {"contacts": contacts} if later else earlier


def joined_sound_map(offline: Offline, state: State, alarm_ids: Mapping[str, str | None]) -> State:
    """`alarm_ids` has the contacts that count, by their own ids. An overlap repeats others."""
    contacts = {
        id: kept | {"label": kept["label"] | {"alarm_id": alarm_ids[id]}}
        for kept in state["contacts"]
        if (id := kept["label"]["id"]) in alarm_ids
    }
    offline.restore_stage("sound_map", state | {"contacts": list(contacts.values())})
    views: dict[str, State] = {}
    for picture in offline.finish().messages:
        if isinstance(picture, SoundMapPicture):
            views = {picture.channel: picture.model_dump(), **sound_samples(offline, picture)}
    return {f"/api/sensors/{offline.sensor}/{path}": {"data": view} for path, view in views.items()}
