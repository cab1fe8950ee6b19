"""Times searches among 100,000 alarms, from request to answer, through a real gateway and alarm service."""

import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from halocline.wire.findings import Finding, Findings
from halocline.wire.sonar_contact import SonarContact
from halocline_services.alarms.book import AlarmBook
from halocline_services.alarms.history_file import open_history
from tests.gateway.site import Site
from tests.rig import Rig

ALARMS = 100_000
START = 1.8e9
SEARCHES = (
    "",
    "sensor=pier-7",
    "since=2027-01-16T00:00&until=2027-01-16T01:00",
    "sound_class=animal",
    "name=ferry",
    "frequency_hz=517",
    "frequency_hz=5170",
    "note=dredger",
    "find=517 Hz",
    "find=nothing has this",
    "state=active",
)


def fill(data_dir: Path) -> None:
    rng = np.random.default_rng(0)
    data_dir.mkdir(exist_ok=True)
    with closing(open_history(data_dir)) as history:
        book = AlarmBook(history)
        for number in range(ALARMS):
            at = START + 25 * number
            details = SonarContact(
                beam=rng.uniform(0, 63),
                beams=[],
                bearing_deg=rng.uniform(0, 360),
                tonals_hz=sorted(rng.uniform(20, 2000, 6).round(1)),
                snr_db=rng.uniform(5, 30),
                band_hz=(10, 2000),
                name="morning ferry" if number % 5000 == 0 else None,
            )
            found = [Finding(key=str(number), since=at, ended=at + 20, details=details)]
            sensor = f"pier-{number % 20}"
            book.take(Findings(sensor=sensor, service="detect", time=at, source="live", findings=found), at)
        book.commit()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
        fill(rig.data_dir)
        site = Site(rig)
        for path in (*(f"history?{search}" for search in SEARCHES), "summary"):
            times_ms = []
            for _ in range(9):
                start = time.perf_counter()
                found = site.http.get(f"/api/alarms/{path}").raise_for_status().json()
                times_ms.append(1000 * (time.perf_counter() - start))
            print(f"{path:58} {len(found):4} found {statistics.median(times_ms):6.0f} ms")


if __name__ == "__main__":
    main()
