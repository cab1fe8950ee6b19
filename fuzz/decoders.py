"""Fuzzes all that reads bytes from the broker: `python -m fuzz.decoders FOLDER -max_total_time=120`.

FOLDER keeps the corpus, and is seeded with good frames. Other arguments go to libFuzzer.
"""

import logging
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import atheris
import msgpack
import numpy as np

with atheris.instrument_imports(include=["halocline", "halocline_services"]):
    from halocline.errors import InputError
    from halocline.packing import pack, unpack
    from halocline.stages import Arrival, Context, Job, JobDone, Tick
    from halocline.wire.feeds import EmFrame, SonarFrame
    from halocline.wire.ingested import SampleBlock, SensorStatus, Sounding
    from halocline_services.settings import SensorSettings
    from halocline_services.stages.ingest import IngestStage

SEPARATOR = b"\xc1\xc1\xc1"  # between the messages of one input; msgpack never uses this code
CONTEXT = Context("fuzz", SensorSettings(), "run")


def seeds() -> list[bytes]:
    sound = np.random.default_rng(0).standard_normal((110, 2))
    feeds = [
        [
            SonarFrame.from_samples(samples, seq=seq, time=1.1 * seq, sample_rate_hz=100, **keys).encode()
            for seq in order
        ]
        for samples, order, keys in [
            (sound, (0, 2, 1, 1), {"bearings_deg": [0, 90], "stream_id": "a", "source": "replay"}),
            (sound, (0, 1, 2), {"element_xy_m": [(0, 0), (1, 0)], "heading_deg": 5, "sound_speed_m_s": 343}),
            ((99 * sound[:, :1]).astype(np.int16), range(10), {"channels": "beams", "end": False}),
        ]
    ]
    table = {"apparent_resistivity_ohm_m": [[0.2, None], [1, 2]], "phase_deg": [[45, -135], [40, 50]]}
    places = {"receiver_x_m": [5, 0], "frequency_hz": [10, 1], "receiver_depth_m": [0, 1]}
    feeds.append([EmFrame(seq=seq, time=seq, **table, **places).encode() for seq in range(3)])
    feeds.append([pack({"array": sound[:2], "nested": [{"ext": msgpack.ExtType(1, b"x")}]})])
    return [SEPARATOR.join(feed) for feed in feeds]


def check(data: bytes) -> None:
    """Only InputError may come from a decoder, and nothing at all from the stage."""
    payloads = data.split(SEPARATOR)
    for decode in unpack, SensorStatus.decode, Sounding.decode:
        with suppress(InputError):
            decode(payloads[0])
    stage = IngestStage(CONTEXT)
    for payload in payloads:
        for message in Arrival("em" if b"phase_deg" in payload else "sonar", payload, 0.0), Tick(3.0):
            for output in list(stage.handle(message)):
                if isinstance(output, Job):
                    list(stage.handle(JobDone(output.name, output.work())))
                elif isinstance(output, SampleBlock):
                    assert np.isfinite(output.samples).all()
                    assert output.samples.shape == (output.layout.channels, round(output.sample_rate_hz))
    stage.status.encode()
    IngestStage(CONTEXT).restore(unpack(pack(stage.state())))


def main() -> None:
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    atheris.Setup([*sys.argv, f"-artifact_prefix={corpus}/"], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
