"""The default scenes, as `halocline up` plays them."""

from halocline.wire.topics import SensorKind
from halocline_services.settings import Settings
from halocline_simulators import em, sonar
from halocline_simulators.playback import play


def play_scene(settings: Settings, kind: SensorKind) -> None:
    frames = sonar.frames if kind == "sonar" else em.frames
    play(frames(), f"{kind}-sim", settings.mqtt(), 1.0)
