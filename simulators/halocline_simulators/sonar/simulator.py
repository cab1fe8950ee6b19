"""A scene as samples, and as the frames of a feed."""

import itertools
import time
import uuid
from collections.abc import Iterator

import numpy as np

from halocline.arrays import Floats
from halocline.wire.feeds import SonarFrame
from halocline_simulators.sonar.arrivals import ThroughBeams
from halocline_simulators.sonar.noise import BLOCK, AmbientNoise
from halocline_simulators.sonar.noise_field import NoiseField
from halocline_simulators.sonar.propagation import Paths, ThroughWater, TrueArray
from halocline_simulators.sonar.scene import ChannelFault, GainStep, Scene, load_scene
from halocline_simulators.sonar.sources import Emitter
from halocline_simulators.sonar.troubles import Disturbance


class Simulator:
    """An endless, seeded scene. Reads of any sizes give the same samples.

    Each part draws from its own random stream, so a seed gives the same noise with or without a target.

    >>> Simulator(Scene(), seed=1).read(512).shape
    (512, 64)
    """

    def __init__(self, scene: Scene | None = None, seed: int = 0, *, target_seed: int | None = None) -> None:
        """Scenes with the same targets and `target_seed` hear the same sounds, each in its own noise."""
        self.scene = scene = scene or load_scene()
        noise_rng, gain_rng, target_rng, trouble_rng, array_rng = _streams(seed)
        if target_seed is not None:
            target_rng = _streams(target_seed)[2]
        rate_hz, background = scene.sample_rate_hz, AmbientNoise(scene, noise_rng)
        array = TrueArray.drawn(scene.elements, rate_hz, array_rng) if scene.elements else None
        self._noise: AmbientNoise | NoiseField = background
        if array and scene.noise.directional_share:
            self._noise = NoiseField(scene, array, background, noise_rng)
        self._gains = (10 ** (gain_rng.normal(0, scene.gain_spread_db, scene.channels) / 20)).astype("f4")
        self._arrivals: list[ThroughWater | ThroughBeams] = []
        for target, rng in zip(scene.targets, target_rng.spawn(len(scene.targets)), strict=True):
            if array:
                paths = Paths(scene, array, target)
                source = Emitter(target, rate_hz, background, rng, paths.power_gain)
                self._arrivals.append(ThroughWater(scene, paths, target, source))
            else:
                self._arrivals.append(ThroughBeams(scene, target, Emitter(target, rate_hz, background, rng)))
        self._in_the_sea: list[Disturbance] = []
        self._in_the_receiver: list[Disturbance] = []
        troubles = zip(scene.troubles, trouble_rng.spawn(len(scene.troubles)), strict=True)
        for trouble, rng in troubles:
            place = (
                self._in_the_receiver if isinstance(trouble, GainStep | ChannelFault) else self._in_the_sea
            )
            place.append(Disturbance(trouble, scene, background, rng))
        self._made = 0
        self._unread: Floats = np.empty((0, scene.channels), np.float32)

    def read(self, samples: int) -> Floats:
        """The next (samples, channels), as float32."""
        pieces = []
        while samples > len(self._unread):
            if len(self._unread):
                pieces.append(self._unread)
            samples -= len(self._unread)
            self._unread = self._block()
        last, self._unread = self._unread[:samples], self._unread[samples:]
        return np.concatenate([*pieces, last]) if pieces else last

    def _block(self) -> Floats:
        samples = self._noise.block(self._made)
        for arrival in self._arrivals:
            arrival.add(samples, self._made)
        for disturbance in self._in_the_sea:
            disturbance.apply(samples, self._made)
        if self.scene.gain_spread_db:
            samples *= self._gains
        for disturbance in self._in_the_receiver:
            disturbance.apply(samples, self._made)
        self._made += BLOCK
        return samples


def _streams(seed: int) -> list[np.random.Generator]:
    return np.random.Generator(np.random.SFC64(seed)).spawn(5)


def frames(
    scene: Scene | None = None,
    seed: int = 0,
    start_time: float | None = None,
    *,
    duration_s: float | None = None,
    frame_samples: int = 512,
    target_seed: int | None = None,
) -> Iterator[SonarFrame]:
    """A feed, endless unless it has a duration. It holds nothing that a real sensor would not know.

    Without `start_time` it starts when its first frame is taken.
    """
    return _frames(Simulator(scene, seed, target_seed=target_seed), start_time, duration_s, frame_samples)


def _frames(
    simulator: Simulator, start_time: float | None, duration_s: float | None, frame_samples: int
) -> Iterator[SonarFrame]:
    scene = simulator.scene
    fields: dict[str, object] = {"channels": "beams", "bearings_deg": scene.bearings_deg}
    if elements := scene.elements:
        fields = {"channels": "hydrophones"}
        if elements.surveyed and scene.channels > 1:
            fields |= {
                "element_xy_m": elements.xy_m,
                "element_xyz_m": elements.xyz_m,
                "sound_speed_m_s": elements.sound_speed_m_s,
            }
    fields |= {"stream_id": uuid.uuid4().hex, "source": "simulated"}
    start_time = time.time() if start_time is None else start_time
    total = float("inf") if duration_s is None else max(1, round(duration_s * scene.sample_rate_hz))
    for seq in itertools.count():
        first = seq * frame_samples
        if first >= total:
            return
        if scene.heading_deg is not None or scene.turns:
            fields["heading_deg"] = float(
                scene.heading_at((first + frame_samples / 2) / scene.sample_rate_hz)
            )
        yield SonarFrame.from_samples(
            simulator.read(int(min(frame_samples, total - first))),
            seq=seq,
            time=start_time + first / scene.sample_rate_hz,
            sample_rate_hz=scene.sample_rate_hz,
            end=first + frame_samples >= total,
            **fields,
        )
