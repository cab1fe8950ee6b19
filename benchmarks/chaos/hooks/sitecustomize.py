"""Loaded by Halocline's processes under chaos, and by no others.

They get a clock that can be set, and note the checksum of each frame's worth of sound that was judged.
"""

import os
import sys
import time
import zlib
from pathlib import Path

FOLDER, FRAME_SAMPLES = Path(os.environ["CHAOS_FOLDER"]), int(os.environ["CHAOS_FRAME_SAMPLES"])

true_time = time.time
time.time = lambda: true_time() + float((FOLDER / "clock").readlink().name)

if "forkserver" in " ".join(sys.orig_argv):  # the workers' parent
    from halocline.wire.ingested import Beams
    from halocline_services.pipeline.chain import Chain

    untapped = Chain.run

    def run(chain, service, message):
        yield from untapped(chain, service, message)
        if service == "detect" and isinstance(message, Beams):
            sound = message.samples.T
            frames = (sound[first : first + FRAME_SAMPLES] for first in range(0, len(sound), FRAME_SAMPLES))
            with (FOLDER / "judged").open("a") as judged:
                judged.write("".join(f"{zlib.crc32(frame.tobytes())}\n" for frame in frames))

    Chain.run = run
