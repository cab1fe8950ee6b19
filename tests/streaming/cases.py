"""The streaming classes, each with input for it. test_streaming.py runs the same checks on all."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from halocline.maps.novelty import Novelty
from halocline.sonar.conditioning.fir import StreamingFir
from halocline.sonar.levels.meter import LevelMeter
from halocline.sonar.passages.detector import PassageDetector
from halocline.sonar.propeller.rates import PropellerRates
from halocline.sonar.signatures import Catalogue, Signature
from halocline.sonar.signatures.atlas import Atlas
from halocline.sonar.signatures.listener import HeldContact, Listener
from halocline.sonar.signatures.sound_map import SoundMap
from halocline.sonar.signatures.verdict import Claim
from halocline.stages import Arrival, Context, Job, JobDone, Tick
from halocline.wire.feeds import SonarFrame
from halocline.wire.findings import Findings
from halocline.wire.ingested import SampleBlock
from halocline.wire.message import Picture
from halocline.wire.queries import Query
from halocline.wire.site import AisHeard, SiteLayers
from halocline_services.analysis.offline import Offline
from halocline_services.pipeline.chain import create_stage
from halocline_services.pipeline.registry import STAGES
from halocline_services.settings import SensorSettings, Settings
from halocline_services.stages.detect import DetectStage
from halocline_services.stages.sound_map.stage import REDRAW_S
from halocline_simulators import em, sonar
from tests.site import drawn
from tests.sonar.passages import scenes
from tests.sonar.signatures.sounds import FERRY, sea, ship
from tests.system.feeds import small_scene, vessel

RATE_HZ = 1000


@dataclass
class Case:
    make: Callable
    push: Callable
    """Takes the object, one input and how many samples or inputs came before; returns a list."""
    inputs: Callable = None
    """Returns the inputs, for a class that takes them whole."""
    samples: Callable = None
    """Returns an array, for a class that takes blocks of any length along its last axis."""
    restores: bool = True


def noise(*shape):
    return np.random.default_rng(7).standard_normal(shape, np.float32)


def propeller_noise():
    turns = 2 * np.pi * 3 * np.arange(22 * RATE_HZ) / RATE_HZ
    return list(((1 + 0.3 * np.sin(turns) + 0.5 * np.sin(4 * turns)) * noise(len(turns))).reshape(22, -1))


def passing_boat():
    """A restart is a gap, so there is one where the state is saved: while the boat is at its closest."""
    sound = scenes.sea(300) + scenes.tone(300, 50, 15) + scenes.boat(300, 170, tonals_hz=(211,), blade_hz=39)
    return [(second, 15 * (index == 180)) for index, second in enumerate(np.hsplit(sound[None], 300))]


def push_after_gap(detector, given, _):
    second, gap_s = given
    if gap_s:
        detector.skip(gap_s)
    return [detector.push(second), detector.passages]


@cache
def messages():
    """All that the stages say of a sonar feed and of an EM feed."""
    said = []
    for frames, count in (
        (sonar.frames(small_scene(vessel(9)), 1, 1e9, frame_samples=1024), 30),
        (em.frames(em.load_scene()), 8),
    ):
        offline = Offline("pier", Settings())
        said += [message for _ in range(count) for message in offline.feed(next(frames)).messages]
    return said


def handle(stage, message, _=None):
    """Its pictures, blocks and findings, without the keys that name a run."""
    results = []
    for output in stage.handle(message):
        if isinstance(output, Job):
            results += handle(stage, JobDone.of(output))
        elif isinstance(output, Findings):
            results.append([(found.since, found.ended, found.details) for found in output.findings])
        elif isinstance(output, Picture | SampleBlock):
            results.append(output)
    return results


def stage(name, restores=True):
    return Case(
        lambda: create_stage(name, Context("pier", SensorSettings(), "run")),
        handle,
        inputs=lambda: [message for message in messages() if message.channel in STAGES[name].channels],
        restores=restores,
    )


def push_frame(ingest, block, before):
    ingest.frames = getattr(ingest, "frames", 0) + 1
    frame = SonarFrame.from_samples(block.T, seq=ingest.frames, time=before / RATE_HZ, sample_rate_hz=RATE_HZ)
    results = handle(ingest, Arrival("sonar", frame, frame.time))
    return [result.samples for result in results if isinstance(result, SampleBlock)]


def push_for_the_record(views, message, _):
    """Of a running feed, only the bearing-time record outlives a restart."""
    handle(views, message)
    (answer,) = views.handle(Query(sensor="pier", service="views", name="bearing_time"))
    return [answer.data | {"record": None}]


def signatures():
    return [Signature.of(sea(4, seed) + seed % 3 * ship(FERRY, 4, seed), 2000) for seed in range(24)]


def push_sounds(stage, message, _):
    """What is on show. A restored stage draws at once, so the pictures' own times differ."""
    drawn = handle(stage, message) + handle(stage, Tick(REDRAW_S))
    stage.shown = getattr(stage, "shown", {}) | {one.CHANNEL: vars(one) | {"time": 0} for one in drawn}
    return [sorted(stage.shown.items())]


def push_contact(listener, second, _):
    listener.push(second, {"a": HeldContact(Claim(FERRY), 0)})
    return [listener.hearings["a"].verdict]


def site_messages():
    ferry, boat = (
        drawn.DrawnBoat((-300, 700), (5, 0), (147, 294), mmsi=7),
        drawn.DrawnBoat((300, 450), (-4, 1), (263, 526)),
    )
    said = []
    for second, scans in drawn.scans([drawn.WEST, drawn.EAST], [ferry, boat], 40):
        said += [AisHeard(reports=[ferry.report(second)]), *map(drawn.as_findings, scans)]
    return said


def site_stage():
    sensors = tomllib.loads(drawn.site_toml(drawn.WEST, drawn.EAST))
    return create_stage("tracks", Context("system", Settings(**sensors), "run"))


CASES = {
    # The layers are drawn anew after a restart.
    "tracks": Case(
        site_stage,
        lambda site, one, _: [said for said in handle(site, one) if not isinstance(said, SiteLayers)],
        inputs=site_messages,
    ),
    "Atlas": Case(Atlas, lambda atlas, one, _: [atlas.learn(one), atlas.shares()], inputs=signatures),
    "SoundMap": Case(
        SoundMap, lambda map_, one, _: [map_.learn(one), map_.place(one.row[None])], inputs=signatures
    ),
    "Catalogue": Case(
        lambda: Catalogue(10),
        lambda known, one, at: [known.search(one), known.put(str(at), one)],
        inputs=signatures,
    ),
    # A restart is a gap, so the verdicts are kept and the sound is measured anew.
    "Listener": Case(
        lambda: Listener(2000, directional=False),
        push_contact,
        inputs=lambda: list((sea(20) + ship(FERRY, 20)).reshape(20, 1, -1)),
        restores=False,
    ),
    "sound_map": replace(stage("sound_map"), push=push_sounds),
    "StreamingFir": Case(
        lambda: StreamingFir(noise(101)),
        lambda fir, block, _: list(fir.process(block).T),
        samples=partial(noise, 2, 3000),
        restores=False,
    ),
    "LevelMeter": Case(
        lambda: LevelMeter(RATE_HZ),
        lambda meter, block, before: meter.push(block, before / RATE_HZ),
        samples=partial(noise, 130 * RATE_HZ),
    ),
    "PropellerRates": Case(
        lambda: PropellerRates(RATE_HZ),
        lambda rates, second, _: [rates.push(second), rates.rates()],
        inputs=propeller_noise,
    ),
    "PassageDetector": Case(lambda: PassageDetector(scenes.RATE_HZ), push_after_gap, inputs=passing_boat),
    "Novelty": Case(
        Novelty, lambda novelty, block, _: [novelty.update(block)], inputs=lambda: list(noise(12, 512, 8))
    ),
    # A restart is a gap in the feed, so ingest keeps no part of a second.
    "ingest": Case(stage("ingest").make, push_frame, samples=partial(noise, 3, 11 * RATE_HZ), restores=False),
    "detect": replace(stage("detect"), make=lambda: DetectStage(Context("pier", SensorSettings(), "run"))),
    # Recognition keeps its verdicts over a restart, and measures each contact's sound anew.
    "detect with recognition": stage("detect", restores=False),
    "locate": stage("locate"),
    "views": replace(stage("views"), push=push_for_the_record),
    "som": stage("som"),
    "neuroscale": stage("neuroscale"),
}
