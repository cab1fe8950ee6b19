import numpy as np
import pytest

from halocline.wire.live_clock import LiveClock

START, BLOCK_S = 1.8e9, 0.125


def errors_s(ends_s, arrivals_s, clock_error_s=0.0):
    """Each stamp less the true time of its first sample. Both are in seconds from the start."""
    clock = LiveClock(START)
    arrivals_s = np.maximum.accumulate(arrivals_s + np.random.default_rng(0).exponential(0.004, len(ends_s)))
    walls = START + arrivals_s + clock_error_s
    stamps = [clock.stamp(BLOCK_S, wall, arrival) for wall, arrival in zip(walls, arrivals_s, strict=True)]
    return stamps - (START + ends_s - BLOCK_S)


def ends(seconds):
    return np.arange(1, seconds / BLOCK_S + 1) * BLOCK_S


@pytest.mark.parametrize("drift", [200e-6, -200e-6])
def test_a_sound_cards_drift_is_steered_out(drift):
    true = ends(1800) * (1 + drift)  # 0.36 s by the end
    assert np.abs(errors_s(true, true)).max() < 0.05


def test_a_stall_that_lost_its_sound_leaves_no_error():
    true = ends(120) + 20 * (ends(120) > 60)
    assert np.abs(errors_s(true, true)[ends(120) > 62]).max() < 0.05


def test_a_stall_whose_sound_was_buffered_moves_nothing():
    true = ends(120)
    assert np.abs(errors_s(true, np.where((true > 60) & (true < 80), 80, true))).max() < 0.05


def test_ten_second_bursts_are_stamped_end_to_end():
    true = ends(600)
    assert np.abs(errors_s(true, np.ceil(true / 10) * 10)).max() < 0.05


@pytest.mark.parametrize("wrong_for_s", [0.2, 4])
def test_a_machine_clock_that_was_briefly_wrong_leaves_no_trace(wrong_for_s):
    true = ends(120)
    wrong = 40 * 86400 * ((true > 60) & (true <= 60 + wrong_for_s))
    assert np.abs(errors_s(true, true, wrong)[true > 66]).max() < 0.05
