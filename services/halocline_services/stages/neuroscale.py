"""The NeuroScale service: every filtered sample of a sonar feed as a point in three dimensions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from halocline.arrays import Floats
from halocline.errors import InputError
from halocline.maps.dissimilarities import NAMED
from halocline.maps.learner import Learned, Learner
from halocline.maps.novelty import Novelty
from halocline.packing import State
from halocline.stages import Context, Input, Output, Tick
from halocline.wire.ingested import FilteredBeams
from halocline.wire.maps import NeuroScaleMap
from halocline.wire.message import Unavailable
from halocline_services.settings import SensorSettings

COMPONENTS = 3
WARM_UP_BLOCKS = 3
# On sonar, more centres cost time and gain nothing.
_CENTRES = 32
_WINDOW_POINTS = 2048
# A steady scene is followed well enough by a step every few seconds. A change is learned at once.
_STEADY_INTERVAL = 12
# Fewer channels than this are delayed until they make as many features.
_DELAY_FEATURES = 32
# One hydrophone's delay vector then spans 8 ms, most of a cycle of a ship's low lines.
_DELAY_S = 1 / 4096
# A second holds few cycles of a narrow line's envelope, so lines swell and fade by this much by chance.
# That turns no axis of the delay vectors, whereas a target that crosses beams does.
_TOLERATED_DELAY_DRIFT = 0.15


class NeuroScaleStage:
    def __init__(self, context: Context[SensorSettings]) -> None:
        self._sensor = context.sensor
        self._dissimilarity = context.settings.neuroscale
        measure = NAMED[self._dissimilarity]
        self._learner = Learner(
            measure,
            measure.OBJECTIVE,
            centres=_CENTRES,
            window=_WINDOW_POINTS,
            steady_interval=_STEADY_INTERVAL,
        )
        self._delay_learner = replace(self._learner, tolerated_drift=_TOLERATED_DELAY_DRIFT)
        self._restored = False
        self._begin([])

    def _begin(self, feed: list[object]) -> None:
        self._feed = feed
        self._learned: Learned | None = None
        self._novelty = Novelty()
        self._picture: NeuroScaleMap | None = None
        self._gathered: list[Floats] = []
        self._previous: tuple[int, Floats] | None = None

    def handle(self, message: Input) -> Iterator[Output]:
        if isinstance(message, FilteredBeams):
            self._restored = False
            try:
                yield from self._map(message)
            except InputError:
                # The level has risen further than single precision can follow.
                self._begin([])
                yield from self._map(message)
        elif isinstance(message, Tick) and self._restored and self._picture:
            self._restored = False
            yield self._picture

    def state(self) -> State:
        if not (self._learned and self._picture):
            return {}
        return {
            "feed": self._feed,
            "learned": self._learned.state(),
            "novelty": self._novelty.state(),
            "picture": self._picture.model_dump(),
        }

    def restore(self, state: State) -> None:
        if not state or state["picture"]["dissimilarity"] != self._dissimilarity:
            return
        self._feed, self._learned = state["feed"], Learned.from_state(state["learned"])
        self._novelty.restore(state["novelty"])
        self._picture, self._restored = NeuroScaleMap(**state["picture"]), True

    def _map(self, block: FilteredBeams) -> Iterator[Output]:
        # Another filter, rate or layout gives the samples another meaning and another scale.
        feed: list[object] = [
            block.filter_version,
            block.sample_rate_hz,
            block.layout.kind,
            len(block.samples),
        ]
        if feed != self._feed:
            self._begin(feed)
        points = self._points(block)
        novelty = self._novelty.update(block.samples.T)
        if self._learned:
            yield self._draw(block, points, novelty, self._learned)
            learner = self._learner if _delays(block) == 1 else self._delay_learner
            self._learned = learner.update(self._learned, points)
            return
        order = np.random.default_rng(len(self._gathered)).permutation(len(points))
        self._gathered.append(points[np.sort(order[: _WINDOW_POINTS // WARM_UP_BLOCKS])])
        if len(self._gathered) < WARM_UP_BLOCKS:
            reason = f"learning the map: {len(self._gathered)} of {WARM_UP_BLOCKS} s of filtered data"
            yield Unavailable(sensor=self._sensor, picture=NeuroScaleMap.CHANNEL, unavailable=reason)
            return
        self._learned, self._gathered = self._learner.fit(np.concatenate(self._gathered)), []
        yield self._draw(block, points, novelty, self._learned)

    def _points(self, block: FilteredBeams) -> Floats:
        """(samples, features): each sample across the channels; of hydrophones, with those before it."""
        delays = _delays(block)
        if delays == 1:
            return block.samples.T
        lag = max(round(block.sample_rate_hz * _DELAY_S), 1)
        reach, samples = lag * (delays - 1), block.samples.shape[1]
        if self._previous and self._previous[0] + 1 == block.index:
            joined = np.hstack([self._previous[1], block.samples])
        else:
            joined = np.pad(block.samples, [(0, 0), (reach, 0)], mode="reflect")
        self._previous = block.index, joined[:, -reach:].copy()
        return sliding_window_view(joined, samples, axis=1)[:, ::lag].reshape(-1, samples).T

    def _draw(self, block: FilteredBeams, points: Floats, novelty: Floats, learned: Learned) -> NeuroScaleMap:
        features = points.shape[1]
        # The variance across the features, times n/m: the same total uncertainty in the map's three axes.
        spread = np.einsum("ij,ij->i", points, points) - points.sum(axis=1) ** 2 / features
        self._picture = NeuroScaleMap(
            sensor=self._sensor,
            time=block.end_time,
            source=block.source,
            dissimilarity=self._dissimilarity,
            points=self._learner.project(learned, points),
            variance=np.maximum(spread, 0) / COMPONENTS,
            novelty=novelty,
            novelty_threshold=Novelty.THRESHOLD,
        )
        return self._picture


def _delays(block: FilteredBeams) -> int:
    """How many samples of each channel make one point."""
    channels = len(block.samples)
    if block.layout.kind == "beams" and channels > COMPONENTS:
        return 1
    return -(-_DELAY_FEATURES // channels)
