"""The simulated sensors of `halocline up`."""

import shutil
import time
from contextlib import closing
from pathlib import Path

from halocline_services.host.checkpoints import sensor_folder
from halocline_services.settings import Settings

SENSORS = {"sonar": "sonar-sim", "em": "em-sim"}
_MARK = "demo"


def play_scenes(settings: Settings) -> None:
    from halocline_simulators import em, sonar
    from halocline_simulators.playback import play_together

    play_together({SENSORS["sonar"]: sonar.frames(), SENSORS["em"]: em.frames()}, settings.mqtt())


def remember(data_dir: Path) -> None:
    (data_dir / _MARK).touch()


def forget(data_dir: Path) -> None:
    """Retires them if the folder was last used with them, so that their silence raises no fault."""
    if not (data_dir / _MARK).exists():
        return
    from halocline_services.alarms.book import AlarmBook
    from halocline_services.alarms.history_file import open_history

    with closing(open_history(data_dir)) as history:
        book = AlarmBook(history)
        for sensor in SENSORS.values():
            book.retire(sensor, time.time())
            shutil.rmtree(sensor_folder(data_dir, sensor), ignore_errors=True)
        book.commit()
    (data_dir / _MARK).unlink()
