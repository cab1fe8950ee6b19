import tracemalloc
from functools import reduce

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from halocline.errors import InputError
from halocline.wire.feeds import EmFrame, SonarFrame
from tests.stages.ingest.driver import em_frame, noise, sonar_frames

SONAR, EM = sonar_frames(noise(1))[0], em_frame()


def decode(fields):
    return (EmFrame if "phase_deg" in fields else SonarFrame).decode(msgpack.packb(fields))


@pytest.mark.parametrize(
    "extra",
    [
        {"serial": {"board": [1, 2]}},
        {"seq": 3.0, "time": 1_800_000_000, "shape": [128.0, 4.0]},
        dict.fromkeys(["source", "end", "stream_id", "channels", "bearings_deg", "sound_speed_m_s"]),
        {"heading_deg": float("nan")},
    ],
)
def test_publishers_may_differ_in_harmless_ways(extra):
    frame = decode(SONAR | extra)
    assert (frame.source, frame.end, frame.heading_deg) == ("live", False, None)
    np.testing.assert_array_equal(frame.samples, noise(1)[:128])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (SONAR | {"version": 2}, "version"),
        ({key: value for key, value in SONAR.items() if key != "version"}, "version"),
        (SONAR | {"seq": -1}, "seq"),
        (SONAR | {"time": 1.8e12}, "Unix seconds"),
        (SONAR | {"time": float("nan")}, "time"),
        (SONAR | {"sample_rate_hz": 0}, "sample_rate_hz"),
        (SONAR | {"dtype": "float64"}, "'float32' or 'int16'"),
        (SONAR | {"shape": [1, 512]}, "256 channels"),
        (SONAR | {"shape": [-128, -4]}, "shape"),
        (SONAR | {"shape": [2**40, 4]}, "shape"),
        (SONAR | {"shape": [2, 256], "sample_rate_hz": 96000}, "limit"),
        (SONAR | {"shape": [127, 4]}, "2048 bytes, but 127 × 4 float32 is 2032"),
        (SONAR | {"data": [0.0] * 32768}, "as bytes"),
        (SONAR | {"bearings_deg": [0, 1]}, "2 entries for 4 channels"),
        (SONAR | {"element_xy_m": [[0, float("inf")]] * 4}, "element_xy_m"),
        (SONAR | {"extra": reduce(lambda inner, _: [inner], range(8), 0)}, "nested 8 deep"),
        (EM | {"phase_deg": [[45] * 2] * 3}, "2 lists .receivers. of 3 values"),
        (EM | {"frequency_hz": [0, 1, 2]}, "frequency_hz"),
        (EM | {"frequency_hz": [1, 1, 2]}, "twice"),
        (EM | {"receiver_x_m": [0, 0]}, "same place"),
        (EM | {"receiver_x_m": []}, "receiver_x_m"),
        (EM | {"receiver_depth_m": [1]}, "1 entries for 2"),
        (EM | {"receiver_x_m": list(range(400)), "frequency_hz": list(range(1, 400))}, "cells"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_frame_is_refused_with_its_cause(fields, cause):
    with pytest.raises(InputError, match=cause):
        decode(fields)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "map"),
        (lambda: b'{"version": 1}', "not JSON"),
        (lambda: msgpack.packb(SONAR)[:-9], "not valid msgpack"),
        (lambda: msgpack.packb(SONAR, use_bin_type=False), "as bytes"),
        (lambda: b"\x81\xa1a\xdd\x7f\xff\xff\xff", "list"),
        (lambda: b"\x81\xa1a" + b"\xdc\x08\x00" * 50_000, "not valid msgpack"),
        (lambda: b"\x81\xa1a" + b"\x91" * 2**20, "nested"),
        (lambda: b"\x81\xa1a\xdc\x08\x00" + (b"\xdc\x08\x00" + b"\x80" * 2048) * 2048, "values"),
        (lambda: b"\x81" + bytes(2**25), "over the limit"),
    ],
)
def test_a_bad_message_is_refused_in_little_memory(make, cause):
    payload = make()
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            SonarFrame.decode(payload)
        assert tracemalloc.get_traced_memory()[1] < 24 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("dtype", "sent"), [(">i2", "int16"), (">f8", "float32")])
def test_samples_of_any_byte_order_or_size_survive(dtype, sent):
    samples = (np.arange(300_000) % 999).astype(dtype).reshape(3, -1).T
    frame = SonarFrame.decode(SonarFrame.from_samples(samples, seq=0, time=0, sample_rate_hz=8000).encode())
    assert frame.dtype == sent
    np.testing.assert_array_equal(frame.samples, samples)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.text() | st.binary(), st.lists
)


@given(st.sampled_from([SONAR, EM]), st.sampled_from([*SonarFrame.model_fields, *EM]), VALUES)
def test_any_value_under_any_key_decodes_or_gets_one_line(fields, key, value):
    try:
        frame = decode(fields | {key: value})
    except InputError as error:
        cause = str(error)
    else:
        cause = "accepted"
        assert type(frame).decode(frame.encode()).encode() == frame.encode()
    assert len(cause.splitlines()) == 1
