"""Fuzzes all that reads bytes from outside: `python -m fuzz.decoders FOLDER`.

FOLDER keeps the corpus, and is seeded with good inputs. An input's first byte chooses its decoder. Other
arguments go to libFuzzer; without `-max_total_time=SECONDS` it stops after 45 s.
"""

import json
import logging
import struct
import sys
import tempfile
import warnings
from contextlib import suppress
from datetime import UTC
from pathlib import Path

import atheris
import msgpack
import numpy as np
from pydantic import ValidationError

from tests.files.edi_files import write_profile

with atheris.instrument_imports(include=["halocline", "halocline_services"]):
    from halocline.errors import InputError
    from halocline.files import audio, capture, edi, em_table
    from halocline.files.ais_log import AisLog
    from halocline.files.array_file import read_array_file
    from halocline.files.geojson import read_coastline, read_zones
    from halocline.files.heading_log import HeadingLog
    from halocline.files.names import parse_names
    from halocline.files.start_times import settle_start
    from halocline.packing import pack, unpack
    from halocline.site.ais import AisDecoder, AisReport, ais_sentences, checksum
    from halocline.sonar.signatures import Signature
    from halocline.stages import Arrival, Context, Job, JobDone, Tick
    from halocline.wire.feeds import EmFrame, SonarFrame
    from halocline.wire.ingested import SampleBlock, SensorStatus, Sounding
    from halocline.wire.sounds import Names, signature_text
    from halocline_services.alarms.book import AlarmBook
    from halocline_services.alarms.history import History
    from halocline_services.alarms.submissions import Submissions
    from halocline_services.links.home_assistant import summary
    from halocline_services.links.nmea_server import NmeaServer
    from halocline_services.settings import SensorSettings, Settings, load_settings
    from halocline_services.stages.ingest import IngestStage
    from halocline_services.stages.recognise.memory import ContactMemory

SEPARATOR = b"\xc1\xc1\xc1"  # between the messages of one input; msgpack never uses this code
CONTEXT = Context("fuzz", SensorSettings(), "run")
SITE = Settings(sensors={"pier": {"latitude_deg": 50, "longitude_deg": -4}})
SCRATCH = tempfile.TemporaryDirectory()


def frame_seeds() -> list[bytes]:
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


def check_frames(data: bytes) -> None:
    """No error at all may come from the stage."""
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


def submission_seeds() -> list[bytes]:
    contact = {"beam": 1, "beams": [1], "bearing_deg": 5, "tonals_hz": [90], "snr_db": 9, "band_hz": [5, 250]}
    kinds = {
        "diver": {"summary": "two divers", "tonals_hz": [5]},
        "sonar_contact": contact,
        "em_body": {"x_m": 1, "depth_m": 9, "x_sd_m": 1, "depth_sd_m": 1, "contrast": "resistive"},
        "track": {"track_number": 1, "latitude_deg": 50, "longitude_deg": -4, "speed_m_s": 3, "mmsi": 7},
        "sensor_fault": {"fault": "leak", "cause": "Water."},
    }
    return [
        SEPARATOR.join(as_json({"kind": kind, "time": 5, "hold_s": s, "details": details}) for s in (9, 0))
        for kind, details in kinds.items()
    ]


def check_submissions(data: bytes) -> None:
    """Whatever is taken can be stored, read back and passed on."""
    book = AlarmBook(history := History(":memory:"))
    held = Submissions(book, 1)
    for payload in data.split(SEPARATOR):
        held.take_packet("pier", payload, 1e9)
        held.tick(1e9 + 5)
        book.commit()
        held.stored()
        book.reload()
        summary(book.active())
        list(NmeaServer(SITE, book.active).sentences())
        for alarm in book.active():
            alarm.details.where(alarm.details, "beam"), alarm.details.what()
    assert not history.damaged


def ais_seeds() -> list[bytes]:
    sentences = ais_sentences(AisReport(1.7e9, 235000001, 50.1, -4.2, 9.5, 80, "MARY", 40))
    table = b"MMSI,BaseDateTime,LAT,LON,SOG,VesselName\n235000001,2024-05-01T12:00:00,50.1,-4.2,9.5,MARY\n"
    return ["\n".join(sentences).encode(), table]


def check_ais(data: bytes) -> None:
    """Checksums are put right, or few changed sentences would be read at all."""
    decoder = AisDecoder()
    for line in data.decode("latin-1").splitlines():
        decoder.push(0.0, line)
        if (body := line.rpartition("!")[2].partition("*")[0]).isascii():
            decoder.push(0.0, f"!{body}*{checksum(body)}")
    AisLog([as_file("ais.log", data)]).until(1.7e9)


def zone_seeds() -> list[bytes]:
    area = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1], [0, 0]]]}
    rules = {"name": "berth", "dark": "yes", "max_speed_kn": 5}
    zone = {"type": "Feature", "geometry": area, "properties": rules}
    return [as_json(area), as_json({"type": "FeatureCollection", "features": [zone]})]


def check_zones(data: bytes) -> None:
    path = as_file("zones.geojson", data)
    read_coastline(path)
    read_zones(path)


def recording_seeds() -> list[bytes]:
    """Each is a WAV file, and perhaps a SoundTrap's log."""

    def chunk(name: bytes, content: bytes) -> bytes:
        return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)

    def wave(header: bytes) -> bytes:
        form = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, 100, 200, 2, 16))
        return chunk(b"RIFF", b"WAVE" + form + header + chunk(b"data", bytes(200)))

    raw_file = struct.pack("<6BHIIIIB7x", 24, 5, 1, 12, 0, 0, 0, 140, 200, 1, 100, 1)
    moth = b"Recorded at 12:00:00 01/05/2024 (UTC+1) by AudioMoth 24F3. Amplitude threshold was 512."
    log = b'SamplingStartTimeUTC="2024-05-01T12:00:00" Sampling Gap 900 us at sample 50 added 9 zeros'
    return [
        wave(chunk(b"harp", struct.pack("<B35xH18x", 1, 1) + raw_file)),
        wave(chunk(b"guan", b"GUANO|Version: 1.0\nTimestamp: 2024-05-01T12:00:00+01:00\n")),
        wave(chunk(b"bext", (bytes(320) + b"2024-05-0112:00:00").ljust(602, b"\0"))),
        wave(chunk(b"LIST", b"INFO" + chunk(b"ICMT", moth))),
        wave(b"") + SEPARATOR + log,
    ]


def check_recording(data: bytes) -> None:
    sound, _, log = data.partition(SEPARATOR)
    log_file = as_file("take.log.xml", log)
    if not log:
        log_file.unlink()
    file = audio.probe(path := as_file("take.wav", sound))
    settle_start(file, parse_names({path: True})[path], UTC)
    assert file.sample_rate_hz > 0


def name_seeds() -> list[bytes]:
    tone = np.sin(np.arange(20_000)) + np.random.default_rng(0).standard_normal(20_000)
    signature = signature_text(Signature.of(tone, 1000).row)
    one = {"id": "a", "name": "Ferry", "tonals_hz": [159.2], "broadband": False, "signature": signature}
    return [as_json({"names": [one]})]


def check_names(data: bytes) -> None:
    with suppress(ValidationError):
        names = Names.model_validate_json(data)
        memory = ContactMemory(10)
        memory.take(names)
        pack(memory.state())


def heading_seeds() -> list[bytes]:
    return [
        b"time,heading\n2024-05-01T12:00:00Z,359\n2024-05-01T12:00:02Z,2\n",
        b"time_s;heading_deg\n0;1,5\n1;\n",
    ]


def check_headings(data: bytes) -> None:
    log = HeadingLog.read(as_file("heading.csv", data))
    assert 0 <= (log.at(1.7e9 + 1, 1.7e9) or 0) <= 360


def array_seeds() -> list[bytes]:
    return [b"channel,x_m,y_m,depth_m\n2,0,0,5\n1,1.5,0,6\n", b"x\ty\tz\n0\t0\t0\n0\t2\t-1\n"]


def check_array(data: bytes) -> None:
    assert np.isfinite(read_array_file(as_file("array.csv", data))).all()


def table_seeds() -> list[bytes]:
    header = (
        "time_s,x_m,y_m,receiver_depth_m,frequency_hz,apparent_resistivity_ohm_m,phase_deg,relative_error"
    )
    rows = [f"{time},{x},0,2,{hz},0.3,45,0.02" for time in (0, 1) for x in (0, 9) for hz in (1, 10)]
    return ["\n".join([header, *rows]).encode()]


def check_table(data: bytes) -> None:
    em_table.read_tables([as_file("line.csv", data)], [])


def station_seeds() -> list[bytes]:
    paths = write_profile(Path(SCRATCH.name), frequency_hz=np.array([10.0, 1.0]))
    return [SEPARATOR.join(path.read_bytes() for path in paths[:2])]


def check_stations(data: bytes) -> None:
    files = enumerate(data.split(SEPARATOR)[:4])
    edi.read_profile([as_file(f"{number}.edi", content) for number, content in files], "tm", [])


def capture_seeds() -> list[bytes]:
    frames = frame_seeds()[0].split(SEPARATOR)
    return [capture.encode_header("sonar", "bow") + b"".join(map(capture.encode_payload, frames))]


def check_capture(data: bytes) -> None:
    header = capture.read_header(path := as_file("bow.feed", data))
    list(capture.CaptureFeed(header.sensor, header.kind, [path], {}).frames())


def settings_seeds() -> list[bytes]:
    sensor = b'[sensors.bow]\nlatitude_deg = 50\nlongitude_deg = 0\nchannels = "Beams"\nband_hz = [5, 900]\n'
    return [b'retention_days = 9\nbroker = "mqtt://localhost:1883"\n' + sensor]


def check_settings(data: bytes) -> None:
    settings = load_settings(as_file("halocline.toml", data))
    for sensor in settings.sensors:
        settings.for_sensor(sensor)


def as_json(value: object) -> bytes:
    return json.dumps(value).encode()


def as_file(name: str, content: bytes) -> Path:
    (path := Path(SCRATCH.name, name)).write_bytes(content)
    return path


DECODERS = (
    (check_frames, frame_seeds),
    (check_submissions, submission_seeds),
    (check_ais, ais_seeds),
    (check_zones, zone_seeds),
    (check_recording, recording_seeds),
    (check_names, name_seeds),
    (check_headings, heading_seeds),
    (check_array, array_seeds),
    (check_table, table_seeds),
    (check_stations, station_seeds),
    (check_capture, capture_seeds),
    (check_settings, settings_seeds),
)
NEVER_REFUSING = check_frames, check_submissions


def check(data: bytes) -> None:
    """A file may be refused with an InputError, and nothing else may be raised."""
    decode, _ = DECODERS[sum(data[:1]) % len(DECODERS)]
    with suppress(*[InputError] * (decode not in NEVER_REFUSING)):
        decode(data[1:])


def main() -> None:
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for choice, (decode, seeds) in enumerate(DECODERS):
        for number, seed in enumerate(seeds()):
            decode(seed)  # one that is refused would lead the search nowhere
            (corpus / f"seed-{choice}-{number}").write_bytes(bytes([choice]) + seed)
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    atheris.Setup([sys.argv[0], "-max_total_time=45", f"-artifact_prefix={corpus}/", *sys.argv[1:]], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
