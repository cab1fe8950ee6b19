import random

from hypothesis import given
from hypothesis import strategies as st

from halocline.wire.resending import PATIENCE_S, WINDOW_BYTES, Inbox, Outbox, Slip


def drained(outbox, now):
    return list(iter(lambda: outbox.take(now), None))


@given(st.integers(0, 2**32), st.floats(0, 0.3))
def test_every_item_arrives_once_and_in_order_over_a_link_that_loses_repeats_and_shuffles(seed, loss):
    chance, outbox, inbox, arrived = random.Random(seed), Outbox(), Inbox(), []
    for second in range(400):
        for item in range(4 * second, 4 * second + 4) if second < 20 else ():
            outbox.put(item, 100)
        sent = [one for one in drained(outbox, second) * 2 if chance.random() > loss]
        for item, slip in chance.sample(sent, len(sent)):
            arrived += inbox.take(item, slip, 100)
        inbox.tick(1.0)
        if chance.random() > loss:
            outbox.hear(inbox.receipts().get(outbox.sender), second)
    assert (arrived, len(outbox), inbox.lost) == (list(range(80)), 0, 0)


def test_a_receiver_that_restarts_gets_all_that_it_had_not_confirmed():
    outbox, inbox = Outbox(), Inbox()
    for item in range(10):
        outbox.put(item, 100)
    for item, slip in drained(outbox, 0):
        inbox.take(item, slip, 100)
    outbox.hear(inbox.receipts()[outbox.sender]._replace(confirmed=6), 1)
    for second in (5, 6):
        outbox.hear(None, second)
    assert [item for item, _ in drained(outbox, 6)] == [6, 7, 8, 9]


def test_no_more_than_a_window_is_on_its_way_to_a_receiver_that_answers():
    outbox = Outbox()
    for item in range(10):
        outbox.put(item, WINDOW_BYTES // 4)
    outbox.hear(None, 0)
    assert len(drained(outbox, 0)) == 4


def test_what_the_sender_gave_up_is_counted_and_not_waited_for():
    inbox = Inbox()
    inbox.take(0, Slip("a", 0, 0, 0), 1)
    assert (inbox.take(5, Slip("a", 5, 5, 1), 1), inbox.lost) == ([5], 4)


def test_a_sender_that_cannot_hear_its_receipts_holds_up_its_feed_only_briefly():
    inbox, arrived = Inbox(), []
    for serial in range(1, round(PATIENCE_S) + 3):
        arrived += inbox.take(serial, Slip("a", serial, 0, 0), 1)
        inbox.tick(1.0)
    assert (arrived, inbox.lost) == (list(range(1, round(PATIENCE_S) + 3)), 1)
