"""Nothing is held back unless all of it is explained."""

import numpy as np
import pytest
from scipy import signal

from halocline.sonar.signatures.listener import HeldContact, Listener
from halocline.sonar.signatures.verdict import Claim
from tests.sonar.signatures.sounds import FERRY, calls, rain, sea, ship, tones

RATE_HZ, BEFORE_S, FOR_S = 16_000, 16, 24
HUM_HZ = (60.0, 180.0, 300.0)
HUM, CALLS, RAIN = tones(HUM_HZ, FOR_S, 25, RATE_HZ), calls(FOR_S, RATE_HZ) / 2, rain(FOR_S, RATE_HZ)
SHIP, WEAK = ship(FERRY, FOR_S, rate_hz=RATE_HZ), tones([317.4], FOR_S, 3, RATE_HZ)
RUMBLE = signal.lfilter([2], [1, -0.9], sea(FOR_S, 5, RATE_HZ))


def classes(sound, claim, steady=0, later=None, directional=False):
    """In each second, for a contact that is raised 8 s after the sound begins."""
    listener, said = Listener(RATE_HZ, directional=directional), []
    samples = sea(BEFORE_S + FOR_S, 1, RATE_HZ) + steady
    samples[BEFORE_S * RATE_HZ :] += sound
    for second, block in enumerate(samples.reshape(-1, 1, RATE_HZ), -BEFORE_S - 7):
        listener.push(
            block, {"a": HeldContact(later if later and second > 3 else claim, 0)} if second >= 0 else {}
        )
        said += [hearing.verdict.sound_class for hearing in listener.hearings.values()]
    return said


def hum_all_along():
    return tones(HUM_HZ, BEFORE_S + FOR_S, 25, RATE_HZ)


def test_hum_calls_and_rain_are_known_from_their_first_second():
    assert set(classes(0, Claim(HUM_HZ), hum_all_along())) == {"hum"}
    assert set(classes(CALLS, Claim(broadband_hz=(180, 420)))) == {"animal"}
    assert set(classes(RAIN, Claim(broadband_hz=(2000, 7000)))) == {"weather"}


@pytest.mark.parametrize("cover", [0, HUM, CALLS, RAIN], ids=["alone", "hum", "calls", "rain"])
@pytest.mark.parametrize(
    ("sound", "claim"),
    [
        (WEAK, Claim((317.4,))),
        (WEAK, Claim((317.4,), (180, 7000))),
        (SHIP, Claim(FERRY, (30, 7000))),
        (SHIP, Claim((), (30, 7000))),
        (RUMBLE, Claim((), (30, 7000))),
    ],
    ids=["weak tonal", "weak tonal in a rise", "ship", "ship's rise", "featureless rise"],
)
def test_what_is_not_explained_is_never_held_back(sound, claim, cover):
    assert set(classes(sound + cover, claim)) <= {"vessel", "unknown"}


def test_a_new_line_ends_hum_in_the_second_in_which_it_is_found():
    said = classes(WEAK, Claim(HUM_HZ), hum_all_along(), later=Claim((*HUM_HZ, 317.4)))
    assert said[:5] == ["hum"] * 4 + ["unknown"]


@pytest.mark.parametrize("lines_hz", [(60.0,), (59.4, 178.2, 297.0), HUM_HZ, (100.0, 200.0)])
def test_a_generator_that_arrives_is_no_hum_even_on_the_grid(lines_hz):
    assert set(classes(tones(lines_hz, FOR_S, 20, RATE_HZ), Claim(lines_hz))) <= {"vessel", "unknown"}


def test_a_hiss_with_a_bearing_is_no_weather():
    assert set(classes(RAIN, Claim(broadband_hz=(2000, 7000)), directional=True)) <= {"vessel", "unknown"}


def test_an_unsteady_sound_that_has_only_just_begun_is_no_call():
    time_s = np.arange(FOR_S * RATE_HZ) / RATE_HZ
    surging = signal.sosfilt(
        signal.butter(4, (150, 600), "band", fs=RATE_HZ, output="sos"), sea(FOR_S, 6, RATE_HZ)
    )
    surging *= 20 * (time_s > 4) * (1.3 + np.sin(2 * np.pi * time_s / 3))
    assert set(classes(surging, Claim(broadband_hz=(150, 600)))) <= {"vessel", "unknown"}


def test_a_recorders_buzz_is_hum_but_a_rise_under_it_is_not():
    time_s = np.arange((BEFORE_S + FOR_S) * RATE_HZ) / RATE_HZ
    steady = hum_all_along() + sea(BEFORE_S + FOR_S, 8, RATE_HZ) * (1 + np.sin(2 * np.pi * 60 * time_s))
    claim = Claim(HUM_HZ, (1000, 7000), blade_rate_hz=60.0)
    assert set(classes(0, claim, steady)) == {"hum"}
    assert set(classes(2 * RUMBLE, claim, steady)) <= {"vessel", "unknown"}


def test_a_weak_tonal_in_gusts_is_not_taken_for_them():
    gusts = RUMBLE * (np.sin(2 * np.pi * np.arange(len(RUMBLE)) / RATE_HZ / 4) > 0.3)
    assert set(classes(gusts + WEAK, Claim((317.4,)))) <= {"vessel", "unknown"}


def test_a_faint_tonal_under_calls_is_not_taken_for_them():
    faint = tones([317.4], FOR_S, 2, RATE_HZ)
    assert set(classes(CALLS + faint, Claim((317.4,), snr_db=2))) == {"unknown"}
    assert "animal" in classes(CALLS, Claim((317.4,), snr_db=8))


@pytest.mark.parametrize(("hz", "snr_db"), [(420.2, 5), (5042.0, 25)])
def test_a_new_line_that_happens_to_lie_on_the_grid_is_no_hum(hz, snr_db):
    said = classes(tones([hz], FOR_S, snr_db, RATE_HZ), Claim((*HUM_HZ, hz)), hum_all_along())
    assert "hum" not in said
