"""The manual's recipe, against a live HLS stream that the test serves."""

import re
import shlex
import shutil
import subprocess
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.rig import HALOCLINE, wait_until

SEGMENT_S, AT_FIRST = 10, 3


@pytest.fixture
def hls_url(tmp_path):
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed")
    sound = "anoisesrc=d=120:a=0.1:r=16000:seed=1"
    encode = f"ffmpeg -nostdin -v error -f lavfi -i {sound} -aac_coder fast -hls_time {SEGMENT_S} s.m3u8"
    subprocess.run(encode.split(), cwd=tmp_path, check=True)
    first_asked = []

    class Stream(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path.endswith(".m3u8"):
                first_asked.append(time.monotonic())
                oldest = int((time.monotonic() - first_asked[0]) / SEGMENT_S)
                segments = [f"#EXTINF:{SEGMENT_S},\ns{oldest + n}.ts\n" for n in range(AT_FIRST)]
                head = f"#EXTM3U\n#EXT-X-TARGETDURATION:{SEGMENT_S}\n#EXT-X-MEDIA-SEQUENCE:{oldest}\n"
                (tmp_path / "s.m3u8").write_text(head + "".join(segments))
            super().do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Stream, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/s.m3u8"
        server.shutdown()


def test_ten_second_bursts_lose_nothing_and_raise_no_silent_feed(embedded_rig, hls_url):
    rig = embedded_rig
    page = (Path(__file__).parents[2] / "docs" / "your-own-data.md").read_text(encoding="utf-8")
    recipe = re.search(r"```sh\n(ffmpeg .*?)```", page, re.DOTALL)[1].replace(
        "halocline", shlex.join(HALOCLINE)
    )
    rig.up("--no-simulators")
    environment = {"URL": hls_url, "HALOCLINE_BROKER": rig.broker_url, "no_proxy": "127.0.0.1"}
    rig.start("recipe", ["sh", "-c", recipe], environment)
    two_pauses_later = 8 * ((AT_FIRST + 2) * SEGMENT_S - 1)
    pier = wait_until(
        lambda: (one := rig.get("/api/sensors/pier"))["frames_received"] > two_pauses_later and one, 90
    )
    assert (pier["frames_lost"], pier["clock_jumps"], pier["restarts"]) == (0, 0, 0)
    assert pier["time"] == pytest.approx(time.time(), abs=2 * SEGMENT_S)
    assert [event for event in rig.history() if event.get("fault") == "silent_feed"] == []
