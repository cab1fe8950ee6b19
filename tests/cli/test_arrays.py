"""Arrays from their files to their alarms, pictures and evidence."""

import io

import numpy as np
import pytest
import soundfile

from halocline.wire.findings import Evidence
from halocline_services.analysis.offline import Offline
from halocline_services.settings import Settings
from halocline_simulators.sonar import (
    Beams,
    Broadband,
    Elements,
    Scene,
    Target,
    Tonal,
    Turn,
    frames,
)
from halocline_simulators.sonar.recording import write_recording
from tests.cli.test_analyze import analyze, events

RATE = 2048
RING = [(2 * np.sin(turn), 2 * np.cos(turn)) for turn in np.arange(8) * np.pi / 4]
BAND_HZ = (50, 950)


def boat(bearing_deg, snr_db=0, **propeller):
    return Target(bearing_deg=bearing_deg, broadband=Broadband(snr_db=snr_db, band_hz=BAND_HZ, **propeller))


def recorded(folder, seconds, **scene):
    sound, _, *tables = write_recording(folder / "pier.wav", Scene(sample_rate_hz=RATE, **scene), 1, seconds)
    return sound, *tables


def last_of_each(found, kind):
    return list({event["id"]: event for event in found if event["kind"] == kind}.values())


def watched(scene, seconds):
    offline, feed = Offline("pier", Settings()), frames(scene, 1, 1e9, frame_samples=RATE)
    return offline, [message for _ in range(seconds) for message in offline.feed(next(feed)).messages]


def record_db(offline):
    view = offline.ask("views", "bearing_time").data
    return np.interp(view["levels"], (1, 255), view["level_range"])


def test_a_heading_log_gives_true_bearings_through_a_turn(tmp_path):
    turn = Turn(start_s=8, end_s=23, rate_deg_s=2)
    sound, array, log = recorded(
        tmp_path, 30, elements=Elements(xy_m=RING), heading_deg=100, turns=[turn], targets=[boat(60)]
    )
    contacts = [one for one in events(sound, "--array", array, "--heading-log", log) if "beam" in one]
    assert len({one["id"] for one in contacts}) == 1
    assert [one["bearing_deg"] for one in contacts] == pytest.approx([100 + 60] * len(contacts), abs=2)


def test_channels_in_another_order_give_a_fault_and_no_bearing_until_the_file_says_so(tmp_path):
    sound, array = recorded(tmp_path, 12, elements=Elements(xy_m=RING), targets=[boat(60, 6)])
    order = [3, 0, 6, 1, 4, 7, 2, 5]
    soundfile.write(sound, soundfile.read(sound)[0][:, order], RATE, "FLOAT")
    found = events(sound, "--array", array)
    assert [one["fault"] for one in last_of_each(found, "sensor_fault")] == ["array_mismatch"]
    assert {one["bearing_deg"] for one in found if one["kind"] == "sonar_contact"} == {None}
    rows = [f"{x},{y},{order.index(element) + 1}" for element, (x, y) in enumerate(RING)]
    array.write_text("\n".join(["x_m,y_m,channel", *rows]))
    (contact,) = {event["id"]: event for event in events(sound, "--array", array)}.values()
    assert contact["bearing_deg"] == pytest.approx(60, abs=2)


def test_a_contacts_propeller_rates_are_withheld_or_right_for_all_its_life(tmp_path):
    target = boat(200, 3, shaft_rate_hz=4.5, blades=5)
    sound, array = recorded(tmp_path, 40, elements=Elements(xy_m=RING), targets=[target])
    contacts = [one for one in events(sound, "--array", array) if one["kind"] == "sonar_contact"]
    assert contacts[0]["blade_rate_hz"] is None
    assert all(one["blade_rate_hz"] in (None, pytest.approx(22.5, abs=0.2)) for one in contacts)
    assert contacts[-1]["shaft_rate_hz"] == pytest.approx(4.5, abs=0.05)


def test_a_real_ship_keeps_one_blade_rate_on_a_hydrophone_and_on_an_array(shared_data, tmp_path):
    (ship,) = shared_data.glob("ships/*HI03_01_vessel*")
    target = Target.model_validate({"bearing_deg": 60, "recording": {"path": ship, "snr_db": 10}})
    scene = Scene(elements=Elements(xy_m=RING), targets=[target])
    sound, _, array = write_recording(tmp_path / "pier.wav", scene, 1, 45)
    for found in events(ship), events(sound, "--array", array):
        rates_hz = [one["blade_rate_hz"] for one in found if one.get("blade_rate_hz")]
        assert rates_hz
        assert max(rates_hz) < 1.05 * min(rates_hz)


def test_a_boats_evidence_is_the_boat_and_not_the_merchant_beside_it():
    line = Elements(xy_m=[(0.75 * number, 0) for number in range(24)])
    merchant = Target(bearing_deg=-20, broadband=Broadband(snr_db=30, band_hz=BAND_HZ))
    small = Target(bearing_deg=15, start_s=4, broadband=Broadband(snr_db=-5, band_hz=(500, 700)))
    offline, said = watched(Scene(sample_rate_hz=RATE, elements=line, targets=[merchant, small]), 16)
    _, clip = (one for one in said if isinstance(one, Evidence))
    plain = offline.ask("views", "audio", beam=clip.beam, after=0).data["samples"]

    def contrast_db(sound):
        power = np.abs(np.fft.rfft(sound[-2 * RATE :] * np.hanning(2 * RATE))) ** 2
        return 10 * np.log10(power[1040:1360].mean() / power[400:900].mean())

    assert contrast_db(soundfile.read(io.BytesIO(clip.wav))[0]) > 8 > 3 > contrast_db(plain)


def test_a_fourth_ship_does_not_dim_the_other_three():
    ships = [
        Target(beam=beam, start_s=start_s, broadband=Broadband(snr_db=3, band_hz=BAND_HZ))
        for beam, start_s in [(3, 0), (9, 0), (15, 0), (21, 25)]
    ]
    level_db = record_db(watched(Scene(sample_rate_hz=RATE, beams=Beams(count=24), targets=ships), 45)[0])
    before, after = level_db[18:24, [3, 9, 15]].mean(axis=0), level_db[-6:, [3, 9, 15]].mean(axis=0)
    assert before.min() > 15
    assert (after > before - 2).all()


def test_a_loud_tonal_stands_out_on_its_own_beam_of_the_record():
    target = Target(beam=5, tonals=[Tonal(frequency_hz=517, snr_db=25)])
    level_db = record_db(watched(Scene(sample_rate_hz=RATE, beams=Beams(count=24), targets=[target]), 14)[0])[
        -4:
    ]
    assert level_db[:, 5].mean() > 25
    assert level_db[:, 9:].mean() < 10


def test_a_lone_hydrophones_level_record_tells_loud_from_louder():
    def level_db(snr_db):
        lines = [Tonal(frequency_hz=hz, snr_db=snr_db) for hz in (120, 310)]
        scene = Scene(
            sample_rate_hz=RATE,
            elements=Elements(xy_m=[(0, 0)]),
            targets=[Target(bearing_deg=0, tonals=lines)],
        )
        return record_db(watched(scene, 24)[0])[-4:].mean()

    assert level_db(45) - level_db(30) == pytest.approx(15, abs=3)


def test_the_vertical_line_off_elba_gives_elevations_and_names_its_reversed_hydrophone(shared_data):
    folder = shared_data / "underwater-arrays"
    found = events(folder / "elba.wav", "--array", folder / "elba.csv")
    (fault,) = last_of_each(found, "sensor_fault")
    assert (fault["fault"], fault["channels"]) == ("reversed_channels", [23])
    contacts = last_of_each(found, "sonar_contact")
    assert 1 <= len(contacts) <= 3
    assert all(one["bearing_deg"] is None and one["elevation_deg"] is not None for one in contacts)
    assert any(
        one["broadband_hz"] and one["broadband_hz"][0] < 170 < one["broadband_hz"][1] for one in contacts
    )


def test_elba_without_its_array_file_is_said_to_be_assumed(shared_data):
    assert "assumed to be beams" in analyze(shared_data / "underwater-arrays" / "elba.wav").stderr


def test_the_xav_folder_is_one_array_in_three_dimensions(shared_data):
    folder = shared_data / "underwater-arrays"
    found = events(folder / "xav", "--array", folder / "xav.csv")
    assert {(one["sensor"], one["kind"]) for one in found} == {("AMAR173", "sonar_contact")}
    assert all(one["bearing_deg"] is not None and one["elevation_deg"] is not None for one in found)
