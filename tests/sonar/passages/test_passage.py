import pytest

from halocline.packing import pack, unpack
from halocline.sonar.passages.passage import PassageLog
from halocline.sonar.tracking.contact import Contact


def follow(log, seconds, silent=()):
    """A contact that is loudest at 100 s, and was found 6 s after it began."""
    for now in seconds:
        power = 1 / (1 + ((now + 0.5 - 100) / 20) ** 2)
        told = {"heard": now not in silent, "power": power, "found_after_s": 6}
        contacts = [Contact(1, 3.0, [3], None, [], [], 10.0, None, None, **told)] * (now >= 25)
        passages = log.push(contacts, now, now + 1)
    return passages.get(1)


def test_a_passage_starts_at_the_sound_and_peaks_where_it_was_loudest():
    passage = follow(PassageLog(), range(200), silent=range(180, 200))
    assert (passage.first_heard, passage.last_heard, passage.heard_s) == (20, 180, 160)
    assert (passage.peak, passage.peak_power) == (pytest.approx(100, abs=1), pytest.approx(1, abs=0.05))


def test_time_that_was_not_recorded_is_neither_heard_nor_the_peak():
    passage = follow(PassageLog(), [0, *range(23, 80), *range(120, 180)])
    assert (passage.first_heard, passage.heard_s) == (23, 117)
    assert not 80 < passage.peak < 120


def test_a_restored_log_continues_identically():
    log, restored = PassageLog(), PassageLog()
    follow(log, range(90))
    restored.restore(unpack(pack(log.state())))
    assert follow(restored, range(90, 200)) == follow(log, range(90, 200))
