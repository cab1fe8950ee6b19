import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from halocline.errors import InputError
from halocline.sonar.signatures import Catalogue, Signature, classify, dissimilarity
from halocline.sonar.signatures.imitation import imitate
from halocline.sonar.signatures.names import NamedSound, likest_name
from tests.sonar.signatures.sounds import FERRY, RATE_HZ, TUG, drumming, sea, ship, tones


def heard(lines_hz, seed, seconds=16, **options):
    return Signature.of(sea(seconds, seed) + ship(lines_hz, seconds, seed, **options), RATE_HZ)


def stranger(seed):
    return heard(np.sort(np.random.default_rng(seed).uniform(30, 480, 6)), seed, seconds=8)


def named(id, signature, alarm=False):
    return NamedSound(id, id, None, alarm, signature, (), True)


def test_it_gives_the_lines_within_their_deviations_and_the_blade_rate():
    signature = heard(FERRY, 1)
    order = signature.lines_hz.argsort()
    assert (np.abs(signature.lines_hz[order] - FERRY) < 3 * signature.lines_sd_hz[order]).all()
    assert signature.lines_sd_hz.max() < 0.5
    assert signature.rhythms_hz[0] == pytest.approx(FERRY[0] / 4, abs=0.05)


@given(st.floats(-120, 120))
def test_gain_changes_nothing(gain_db):
    sound = sea(8) + ship(FERRY, 8)
    louder = Signature.of(sound * 10 ** (gain_db / 20), RATE_HZ)
    assert dissimilarity(Signature.of(sound, RATE_HZ), louder) < 0.01


@pytest.mark.parametrize(("speed", "most"), [(1.005, 0.05), (0.995, 0.05), (1.15, 0.35)])
def test_doppler_and_a_change_of_speed_are_forgiven(speed, most):
    ferry, again = heard(FERRY, 1), heard(FERRY, 2, speed=speed)
    assert dissimilarity(ferry, again) == pytest.approx(dissimilarity(again, ferry), rel=0.05)
    assert dissimilarity(ferry, again) < most
    assert dissimilarity(heard(TUG, 3), again) > 0.55


@pytest.mark.parametrize("onset_s", [3.5, 4, 4.5])
def test_an_onset_of_plain_noise_has_no_lines(onset_s):
    signature = Signature.of(sea(8) * np.where(np.arange(8 * RATE_HZ) > onset_s * RATE_HZ, 10, 1), RATE_HZ)
    assert not len(signature.lines_hz)
    assert classify(signature).vessel_probability < 0.15


def test_range_is_forgiven():
    far = signal.lfilter([0.12], [1, -0.7], ship(FERRY, 16, 2)) + sea(16, 2)
    assert dissimilarity(heard(FERRY, 1), Signature.of(far, RATE_HZ)) < 0.05


def test_a_sites_own_lines_do_not_make_two_ships_alike():
    def at_the_site(lines_hz, seed, **options):
        return Signature.of(sea(16, seed) + pump + ship(lines_hz, 16, seed), RATE_HZ, **options)

    pump = tones((93.3, 147.7, 222.2, 287.1, 355.5), 16, 28)
    site = sea(16, 9) + pump
    assert dissimilarity(at_the_site(FERRY, 1), at_the_site(TUG, 2)) < 0.05
    apart = dissimilarity(at_the_site(FERRY, 1, background=site), at_the_site(TUG, 2, background=site))
    assert apart == pytest.approx(dissimilarity(heard(FERRY, 1), heard(TUG, 2)), abs=0.25)


def test_a_ship_is_a_vessel_and_a_drumming_fish_is_none():
    fish = Signature.of(sea(16) + drumming(16), RATE_HZ)
    assert fish.rhythms_hz[0] == pytest.approx(9, abs=0.1)
    assert classify(fish).sound_class != "vessel"
    assert classify(heard(FERRY, 1)).sound_class == "vessel"


def test_no_stranger_surely_matches_a_name_and_the_ship_itself_does():
    names = [named("ferry", heard(FERRY, 1))]
    matches = [likest_name(stranger(seed), names) for seed in range(100)]
    assert not any(match and match.sureness == "sure" for match in matches)
    assert likest_name(heard(FERRY, 2, speed=1.004), names)[:2] == ("ferry", "sure")


def test_another_engine_with_nearly_the_same_harmonics_is_never_sure():
    ours, theirs = (heard(hz * np.arange(2, 9), seed) for seed, hz in enumerate((41.3, 41.8)))
    assert likest_name(theirs, [named("ours", ours)]).sureness == "likely"


def test_a_match_is_not_sure_while_a_name_that_alarms_fits_as_well():
    sisters = [named("ours", heard(FERRY, 1)), named("theirs", heard(FERRY, 1), alarm=True)]
    assert likest_name(heard(FERRY, 2), sisters).sureness == "likely"


def test_a_large_catalogue_finds_a_shifted_ship_and_forgets_its_oldest():
    catalogue, others = Catalogue(capacity=400), [stranger(seed) for seed in range(20)]
    for number in range(450):
        catalogue.put(str(number), heard(FERRY, 1) if number == 77 else others[number % 20])
    best = catalogue.search(heard(FERRY, 2, speed=1.005))[0]
    assert (best.id, best.sureness) == ("77", "sure")
    assert (len(catalogue), "49" in catalogue, "50" in catalogue) == (400, False, True)


def test_an_imitation_matches_what_it_imitates():
    ferry = heard(FERRY, 1)
    assert dissimilarity(ferry, Signature.of(imitate(ferry, 16, RATE_HZ), RATE_HZ)) < 0.05


@given(st.integers(100, 20_000), st.integers(2, 9), st.sampled_from([0.0, 1e-30, 1.0, 1e30]))
def test_any_rate_and_level_gives_a_valid_signature(rate_hz, seconds, gain):
    signature = Signature.checked(Signature.of(gain * sea(seconds, 0, rate_hz), rate_hz).row)
    assert dissimilarity(signature, signature) == 0


@pytest.mark.parametrize(
    ("sound", "cause"), [(sea(1), "2 s"), (np.zeros((2, 8000)), "one channel"), (sea(4) * np.nan, "NaN")]
)
def test_unusable_sound_is_refused_with_the_cause(sound, cause):
    with pytest.raises(InputError, match=cause):
        Signature.of(sound, RATE_HZ)
