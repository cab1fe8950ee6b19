"""Rounds of trouble, and the audit that follows them."""

import random
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from benchmarks.chaos.victims import Victims
from benchmarks.chaos.world import FRAME_S, STAYING_BEAMS, VISIT_S, VISITED_BEAM, VISITS_S, World
from halocline.wire.alarm_client import AlarmClient
from halocline_services.alarms.webhook import is_posted
from halocline_simulators import em
from tests.rig import Rig, wait_until
from tests.system.feeds import playing

DAY_S = 86400
TROUBLES = ("clock steps", "doubled streams", "webhook stalls", "stray stamps")
LONGEST_LAG_S = 8.0  # a round waits until no older sound is unjudged


@dataclass
class Audit:
    counts: Counter[str] = field(default_factory=Counter)
    kills: Counter[str] = field(default_factory=Counter)
    failures: dict[str, float] = field(default_factory=dict)


def run_chaos(rig: Rig, kills: int, layout: str, seed: int = 0) -> Audit:
    chance, audit, notes = random.Random(seed), Audit(), []
    world = World(rig.folder, rig.broker_url)
    victims = Victims(rig, layout, world.environment)
    topic = rig.subscribe()
    wait_until(rig.healthy, 120)
    followed, done = _follow(rig)
    with world.running(), playing(rig, em.frames(), "line", speed=0.1):
        acknowledged, shelved = wait_until(lambda: len(ids := _staying(topic.events())) == 2 and ids)
        wait_until(lambda: rig.http.post(f"/api/alarms/{acknowledged}/acknowledge").is_success)
        wait_until(lambda: rig.http.post(f"/api/alarms/{shelved}/shelve", json={"seconds": DAY_S}).is_success)
        while audit.kills.total() < kills or audit.counts["rounds"] < len(TROUBLES):
            notes += _note(rig) if audit.counts["rounds"] % 3 == 0 else []
            audit.counts[_trouble(world, audit.counts, chance)] += 1
            audit.counts["rounds"] += 1
            for victim in chance.choices(list(victims.weights), list(victims.weights.values()), k=8):
                time.sleep(chance.uniform(0, 0.4))
                audit.kills[victim] += audit.kills.total() < kills and victims.kill(victim)
            victims.revive()
            _await_judgement(world, len(world.sent) - round(LONGEST_LAG_S / FRAME_S))
        world.set_clock(0)
        world.stall_webhook(0)
        sent = list(world.sent)
        _await_judgement(world, len(sent))
        count = rig.get("/api/alarms/log")["newest_sequence"]
        wait_until(lambda: len(_staying(followed[count:])) >= 2, what="both targets to be updated")
        history = rig.history()
        owed = {event["sequence"] for event in history if is_posted(event)}
        with suppress(TimeoutError):  # the audit says what is missing
            wait_until(lambda: owed <= {event["sequence"] for event in world.posted}, 90)
            wait_until(lambda: len(followed) >= len(history))
        done.set()
        judged = set(world.judged())

    stored = {event["sequence"]: event for event in history}
    on_topic, posted = (
        [one for one in all_ if one["sequence"] <= max(stored)] for all_ in (topic.events(), world.posted)
    )
    first_posts = list(dict.fromkeys(event["sequence"] for event in posted))
    audit.counts += {
        "events stored": len(history),
        "seconds of sound": round(len(sent) * FRAME_S),
        "repeats on the topic (at least once)": len(on_topic) - len({one["sequence"] for one in on_topic}),
        "repeats at the webhook (at least once)": len(posted) - len(first_posts),
    }
    audit.failures = {
        "events lost from the history": max(stored) - len(stored),
        "events stored twice": len(history) - len(stored) + _lives_repeated(history),
        "events sent out but not stored": sum(
            stored.get(one["sequence"]) != one for one in on_topic + posted
        ),
        "events that the follower lost or repeated": sum(
            a != b for a, b in zip(followed, history, strict=False)
        )
        + max(len(history) - len(followed), 0),
        "events that the webhook never got": len(owed - set(first_posts)),
        "posts out of order": sum(a != b for a, b in zip(first_posts, sorted(first_posts), strict=True)),
        "seconds of sound lost": len(set(sent) - judged) * FRAME_S,
        "seconds of an intruder's sound judged": len(judged - set(world.sent)) * FRAME_S,
        **_contact_failures(history, len(sent) * FRAME_S),
        "operators' actions lost": sum(stored[note["sequence"]]["notes"] != note["notes"] for note in notes)
        + _states_lost(history, acknowledged, shelved),
        "tracebacks": victims.tracebacks(),
    }
    return audit


def _trouble(world: World, counts: Counter[str], chance: random.Random) -> str:
    """Each kind in turn."""
    trouble = TROUBLES[counts["rounds"] % len(TROUBLES)]
    match trouble:
        case "clock steps":
            world.set_clock(chance.choice([40 * DAY_S, -3600, 90, 1000 - time.time(), 0]))
        case "doubled streams":
            world.intrude(chance.choice(["live", "replay", "simulated"]), chance.uniform(3, 12))
        case "webhook stalls":
            world.stall_webhook(chance.uniform(1, 12))
        case "stray stamps":
            world.stamp_wrongly(chance.choice([DAY_S, -DAY_S]))
    return trouble


def _await_judgement(world: World, frames: int) -> None:
    """Until the detector has come that far, whether or not it skipped any."""
    wait_until(lambda: not world.judged().isdisjoint(world.sent[max(frames, 0) :]), 120, "the detector")


def _note(rig: Rig) -> list[dict]:
    """On the newest alarm, once the gateway and the alarm service are back."""
    [newest] = rig.get("/api/alarms/history?limit=1", 120)
    answer = rig.http.post(f"/api/alarms/{newest['id']}/note", json={"text": "seen"})
    return [answer.json()] if answer.is_success else []


def _staying(events: list[dict]) -> list[str]:
    sonar = [event for event in events if event["kind"] == "sonar_contact" and not event["stale"]]
    return sorted({event["id"] for event in sonar if round(event["beam"]) in STAYING_BEAMS})


def _lives_repeated(history: list[dict]) -> int:
    lives = Counter((one["id"], one["event"]) for one in history if one["event"] in ("raised", "cleared"))
    return lives.total() - len(lives)


def _contact_failures(history: list[dict], sound_s: float) -> dict[str, int]:
    raised = [one for one in history if one["event"] == "raised" and one["kind"] == "sonar_contact"]
    beams = Counter(round(event["beam"]) for event in raised)
    over, begun = (sum(start + margin_s < sound_s for start in VISITS_S) for margin_s in (VISIT_S, -VISIT_S))
    return {
        "extra ids for two staying targets": len(_staying(history)) - 2,
        "visits missed or raised twice": max(over - beams[VISITED_BEAM], beams[VISITED_BEAM] - begun, 0),
        "false sonar contacts": beams.total() - sum(beams[beam] for beam in (*STAYING_BEAMS, VISITED_BEAM)),
    }


def _states_lost(history: list[dict], acknowledged: str, shelved: str) -> int:
    """A service that starts while its clock is a month ahead lets a shelving run out, and says so."""
    newest = {event["id"]: event for event in history}
    ran_out = any(event["id"] == shelved and event["event"] == "unshelved" for event in history)
    return (not newest[acknowledged]["acknowledged"]) + (
        newest[shelved]["state"] != "shelved" and not ran_out
    )


def _follow(rig: Rig) -> tuple[list[dict], threading.Event]:
    followed, done = [], threading.Event()

    def follow() -> None:
        with AlarmClient(rig.url) as client:
            for event in client.follow(after=0):
                followed.append(event)
                if done.is_set():
                    return

    threading.Thread(target=follow, daemon=True).start()
    return followed, done
