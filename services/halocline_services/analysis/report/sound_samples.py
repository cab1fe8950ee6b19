"""The sounds behind the points of a report's sound map."""

from halocline.packing import State
from halocline.wire.sounds import SoundMapPicture
from halocline_services.analysis.offline import Offline

MOST_SAMPLES = 100  # of one feed, at about 40 kB each


def sound_samples(offline: Offline, sound_map: SoundMapPicture) -> dict[str, State]:
    """By path: the atlas's typical sounds, then the contacts, newest first."""
    points = sorted(sound_map.points, key=lambda point: (not point.background, -point.time))
    return {
        f"sounds/{point.id}": offline.ask("sound_map", "sample", sound=point.id).data
        for point in points[:MOST_SAMPLES]
    }
