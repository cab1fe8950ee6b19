"""Kills services and the broker at random under a live feed, and audits the alarm history.

python -m benchmarks.chaos [--kills 100] [--broker mosquitto|embedded]
"""

import argparse
import logging
import random
import statistics
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass

import httpx
from rich.console import Console
from rich.table import Table

from halocline.wire.alarm_client import AlarmClient
from halocline.wire.status import ServiceStatus
from halocline_services.pipeline.health import HEARTBEATS
from halocline_services.pipeline.registry import runnable
from halocline_simulators import em
from tests.rig import Rig, wait_until
from tests.system.feeds import playing, small_scene, vessel

STAYING_BEAMS = (6, 16)
VISITED_BEAM = 26


@dataclass
class Outcome:
    events: int
    failures: dict[str, int]
    redelivered: int
    recovery_s: dict[str, list[float]]


def run_chaos(rig: Rig, victims: list[str], seed: int = 0) -> Outcome:
    chance = random.Random(seed)
    programs = {"broker": rig.start_broker()} | {service: rig.run(service) for service in runnable()}
    topic, beats = rig.subscribe(), rig.subscribe(HEARTBEATS)
    wait_until(rig.healthy)
    followed, done, follower = _follow(rig)
    visits = [vessel(VISITED_BEAM, start_s=start, end_s=start + 30) for start in range(30, 3000, 120)]
    scene = small_scene(*map(vessel, STAYING_BEAMS), *visits)
    recovery_s, notes = defaultdict(list), []
    with playing(rig, scene), playing(rig, em.frames(), "line", speed=1):
        acknowledged, shelved = wait_until(lambda: len(ids := _staying(topic.events())) == 2 and ids)
        wait_until(lambda: rig.http.post(f"/api/alarms/{acknowledged}/acknowledge").is_success)
        wait_until(lambda: rig.http.post(f"/api/alarms/{shelved}/shelve", json={"seconds": 86400}).is_success)
        for victim in victims:
            time.sleep(chance.uniform(0, 0.6))
            if newest := topic.events(event="raised")[-1:]:
                with suppress(httpx.TransportError):
                    answer = rig.http.post(f"/api/alarms/{newest[0]['id']}/note", json={"text": victim})
                    notes += [answer.json()] if answer.is_success else []
            programs[victim].kill()
            time.sleep(chance.uniform(0, 0.6))
            recovery_s[victim].append(_restart(programs[victim], victim, beats))
        count = len(rig.history())
        wait_until(lambda: len(_staying(rig.history()[count:])) >= 2, what="both targets to be updated")
        history = rig.history()
        wait_until(lambda: len(followed) >= len(history), what="the follower to catch up")
        done.set()
        follower.join()
        active = {alarm: rig.get(f"/api/alarms/{alarm}") for alarm in (acknowledged, shelved)}

    stored = {event["sequence"]: event for event in history}
    on_topic = [event for event in topic.events() if event["sequence"] <= len(history)]
    lives = Counter(
        (event["id"], event["event"]) for event in history if event["event"] in ("raised", "cleared")
    )
    failures = {
        "gaps in the history": len(set(range(1, max(stored) + 1)) - set(stored)),
        "events stored twice": len(history) - len(stored) + sum(count > 1 for count in lives.values()),
        "published events not in the history": sum(stored.get(one["sequence"]) != one for one in on_topic),
        "events that the client lost or repeated": sum(
            a != b for a, b in zip(followed, history, strict=False)
        ),
        "extra ids for two staying targets": len(_staying(history)) - 2,
        "false sonar contacts": sum(
            event["event"] == "raised"
            and event["kind"] == "sonar_contact"
            and round(event["beam"]) not in (*STAYING_BEAMS, VISITED_BEAM)
            for event in history
        ),
        "operators' actions lost": sum(stored[note["sequence"]]["notes"] != note["notes"] for note in notes)
        + (not active[acknowledged]["acknowledged"])
        + (active[shelved]["state"] != "shelved"),
    }
    return Outcome(
        len(history), failures, len(on_topic) - len({one["sequence"] for one in on_topic}), recovery_s
    )


def _staying(events: list[dict]) -> list[str]:
    sonar = [event for event in events if event["kind"] == "sonar_contact" and not event["stale"]]
    return sorted({event["id"] for event in sonar if round(event["beam"]) in STAYING_BEAMS})


def _follow(rig: Rig) -> tuple[list[dict], threading.Event, threading.Thread]:
    followed, done = [], threading.Event()

    def follow() -> None:
        with AlarmClient(rig.url) as client:
            for event in client.follow(after=0):
                followed.append(event)
                if done.is_set():
                    return

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    return followed, done, follower


def _restart(program, victim: str, beats) -> float:
    """Seconds until the victim, or after the broker every service, says that it works."""
    beats.messages.clear()
    started = time.time()
    program.start()

    def working() -> set[str]:
        statuses = [ServiceStatus.decode(message.payload) for message in list(beats.messages)]
        return {status.service for status in statuses if status.time > started and not status.problem}

    wait_until(
        lambda: working() >= (set(runnable()) if victim == "broker" else {victim}),
        what=f"{victim} to recover",
    )
    return time.time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--broker", choices=["mosquitto", "embedded"], default="mosquitto")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # the feeds and the follower would report every outage
    victims = random.Random(options.seed).choices([*runnable(), "broker"], k=options.kills)
    with tempfile.TemporaryDirectory() as folder, Rig(folder, options.broker) as rig:
        outcome = run_chaos(rig, victims, options.seed)
    audit = Table("measure", "count")
    counts = {"kills survived": len(victims), "events stored": outcome.events} | outcome.failures
    for name, count in (counts | {"repeats on the topic (at least once)": outcome.redelivered}).items():
        audit.add_row(name, str(count))
    recovery = Table("killed", "times", "median recovery, s", "longest, s")
    for victim, times in sorted(outcome.recovery_s.items()):
        recovery.add_row(victim, str(len(times)), f"{statistics.median(times):.1f}", f"{max(times):.1f}")
    Console().print(audit, recovery)
    raise SystemExit(any(outcome.failures.values()))


if __name__ == "__main__":
    main()
