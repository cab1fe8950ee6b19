"""The simulated sensors of `halocline up`."""

import shutil
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from halocline_services.host.checkpoints import sensor_folder
from halocline_services.settings import Settings

if TYPE_CHECKING:
    from halocline_simulators.harbour import Harbour

SENSORS = {"sonar": "sonar-sim", "em": "em-sim"}
_MARK = "demo"
"""It names the demo that the folder was last used with. That of 0.1.0 is empty."""


def play_papers(settings: Settings) -> None:
    from halocline_simulators import em, sonar
    from halocline_simulators.playback import play_together

    play_together({SENSORS["sonar"]: sonar.frames(), SENSORS["em"]: em.frames()}, settings.mqtt())


def play_harbour(
    settings: Settings,
    harbour: "Harbour | None" = None,
    seed: int = 0,
    duration_s: float | None = None,
    speed: float = 1.0,
) -> None:
    from halocline.site.ais import ais_sentences
    from halocline_simulators.harbour import Transponders, feeds, load_harbour
    from halocline_simulators.playback import play_together, with_ais

    harbour, start_time = harbour or load_harbour(), round(time.time())
    transponders = Transponders(harbour, seed, start_time)

    def ais_due(time: float) -> list[str]:
        return [line for report in transponders.until(time) for line in ais_sentences(report)]

    frames, mqtt = feeds(harbour, seed, start_time, duration_s=duration_s), settings.mqtt()
    with with_ais(frames, ais_due, mqtt) as accompanied:
        play_together(accompanied, mqtt, speed)


def harbour_settings() -> dict[str, Any]:
    from halocline.files.toml_file import read_toml
    from halocline_simulators.harbour import DEMO

    stored = read_toml(DEMO / "halocline.toml", "the demo's settings")
    return {key: DEMO / value if isinstance(value, str) else value for key, value in stored.items()}


def switch(data_dir: Path, demo: str | None) -> None:
    """Retires the sensors of another demo that used the folder, so that their silence is no fault."""
    mark = data_dir / _MARK
    earlier = (mark.read_text() or "papers") if mark.exists() else None
    if earlier and earlier != demo:
        from halocline_services.alarms.book import AlarmBook
        from halocline_services.alarms.history_file import open_history
        from halocline_simulators.harbour import load_harbour

        harbour = load_harbour()
        with closing(open_history(data_dir)) as history:
            book = AlarmBook(history)
            for sensor in (*harbour.sonars, *harbour.lines) if earlier == "harbour" else SENSORS.values():
                book.retire(sensor, time.time())
                shutil.rmtree(sensor_folder(data_dir, sensor), ignore_errors=True)
            book.commit()
        mark.unlink()
    if demo:
        mark.write_text(demo)
