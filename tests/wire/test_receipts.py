from types import SimpleNamespace

from halocline.wire.receipts import Receipts

MIB = 2**20


def status(received, lost=0):
    return SimpleNamespace(frames_received=received, frames_lost=lost, frames_rejected=0, frames_repeated=0)


def test_frames_wait_until_the_status_counts_them():
    receipts = Receipts()
    receipts.hear(status(500), 0, retained=True)
    for _ in range(10):
        receipts.sent(MIB, 0)
    receipts.hear(status(500), 0.5, retained=False)
    assert receipts.waiting_bytes(1) == 10 * MIB
    receipts.hear(status(503, lost=1), 1, retained=False)
    assert receipts.waiting_bytes(10) == 6 * MIB
    assert receipts.waiting_bytes(20) == 0


def test_only_a_feed_that_nobody_receives_is_warned_of_and_it_never_waits_for_long():
    heard, unheard, warnings = Receipts(), Receipts(), []
    for second in range(60):
        heard.hear(status(second), second, retained=False)
        for receipts in (heard, unheard):
            receipts.sent(MIB, second)
            warnings += [receipts] * receipts.needs_warning(second)
    assert warnings == [unheard]
    assert (heard.waiting_bytes(59), unheard.waiting_bytes(59)) == (MIB, 0)
