"""How NeuroScale learns: from nothing, and then from batch to batch."""

from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from halocline.arrays import Floats
from halocline.maps.change import change, weigh
from halocline.maps.descent import descend
from halocline.maps.dissimilarities import Euclidean, Sample
from halocline.maps.network import Features, Network
from halocline.maps.objectives import OBJECTIVES, Loss
from halocline.maps.pairs import draw_blocks
from halocline.maps.training_set import Cloud, TrainingSet, place_centres
from halocline.packing import State

_FIT_POINTS = 8192
# Small sets of points are paired in several rounds of blocks, to make up this many pairs.
_FIT_PAIRS = 2**18
_UPDATE_PAIRS = 2**15
# Steps that gain less than these shares of the loss fit only the sample at hand.
_FIT_LEAST_GAIN = 2e-3
_CATCH_UP_LEAST_GAIN = 0.01
_FIT_STEPS = 100
_CATCH_UP_STEPS = 16
# While the data stays as it is, an update moves the map by at most this share of its radius,
_STEADY_MOVEMENT = 0.025
# and each centre by this share of the way to the mean of its points.
_STEADY_CENTRE_SHARE = 0.05
# A map whose loss is this many times a flat map's has lost the data.
_LOST = 2.0
# Any other map takes this share of the flat one, since descent is slow to find a direction that it lacks.
_FLAT_SHARE = 0.5
# A map this many radii from zero is brought back, before single precision blurs it.
_FURTHEST_RADII = 1e3


@dataclass(frozen=True, eq=False)
class Learned:
    """A map, and the window of points from which it goes on learning, oldest first."""

    network: Network
    inputs: Floats
    extra: Floats
    updates: int = 0
    evidence: float = 0.0
    """That the data is changing, from 0 to 1."""

    def state(self) -> State:
        return vars(self) | {"network": asdict(self.network)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        network = state["network"] | {"features": Features(**state["network"]["features"])}
        fields: State = state | {"network": Network(**network)}
        return cls(**fields)


@dataclass(frozen=True)
class Learner:
    dissimilarity: Euclidean
    objective: str = "stress"
    basis: str = "multiquadric"
    components: int = 3
    centres: int = 128
    window: int = 2048
    seed: int = 0
    steady_interval: int = 1
    """While the data stays as it is, one update in this many moves the map."""

    def project(self, learned: Learned, inputs: Floats) -> Floats:
        return learned.network.project(self.dissimilarity.chart(inputs))

    def fit(self, inputs: Floats, variance: Floats | None = None) -> Learned:
        rng = np.random.default_rng(self.seed)
        points, extra = self._draw(inputs, variance, _FIT_POINTS, rng)
        cloud = self._cloud(points)
        training = TrainingSet(cloud, self.basis, place_centres(cloud, self.centres, rng))
        loss = self._loss(training, points, extra, _FIT_PAIRS, rng)
        weights = descend(loss, training.regression, self._flat_start(training), _FIT_STEPS, _FIT_LEAST_GAIN)
        network = training.network(weights, np.zeros(self.components), loss.targets.unit)
        points, extra = self._draw(inputs, variance, self.window, rng)
        # Each quarter of the window gets a sample of the whole, as if that had come in four like batches.
        dealt = np.argsort(np.arange(len(points)) % 4, kind="stable")
        return Learned(network, points[dealt], extra[dealt])

    def update(self, learned: Learned, inputs: Floats, variance: Floats | None = None) -> Learned:
        """While the window's points stay alike, take one short step on all of them.

        Once the newest differ from the rest, learn from those alone, for as long as it pays.
        """
        rng = np.random.default_rng([self.seed, learned.updates + 1])
        quarter = self.window // 4
        new, new_extra = self._draw(inputs, variance, quarter, rng)
        points = np.concatenate([learned.inputs, new])[-self.window :]
        extra = np.concatenate([learned.extra, new_extra])[-self.window :]
        cloud = self._cloud(points)
        young = len(learned.inputs) < quarter
        evidence = 0.0 if young else weigh(learned.evidence, change(cloud.normalised))
        steady = not young and evidence < 1
        updated = Learned(learned.network, points, extra, learned.updates + 1, evidence)
        if steady and updated.updates % self.steady_interval:
            return updated
        if not steady:
            points, extra = points[-quarter:], extra[-quarter:]
            if len(inputs) > quarter:
                points, extra = self._draw(inputs, variance, self.window, rng)
            cloud = self._cloud(points)
        share = _STEADY_CENTRE_SHARE if steady else 1.0
        centres = place_centres(cloud, self.centres, rng, learned.network.features, share)
        training = TrainingSet(cloud, self.basis, centres)
        loss = self._loss(training, points, extra, _UPDATE_PAIRS, rng)

        unit = loss.targets.unit
        images = self.project(learned, points).T.astype(float, order="C")
        middle = images.mean(axis=1)
        before = ((images - middle[:, None]) / unit).astype(np.float32)
        weights = self._creep(training, loss, before) if steady else self._catch_up(training, loss, before)
        if np.abs(middle).max() > _FURTHEST_RADII * unit:
            middle[:] = 0
        return replace(updated, network=training.network(weights, middle, unit))

    def _creep(self, training: TrainingSet, loss: Loss, before: Floats) -> Floats:
        regression = training.regression
        start = regression.closest_weights(before)
        step = descend(loss, regression, start, steps=1, least_gain=1.0) - start
        moved, allowed = np.linalg.norm(regression.forward(step)), _STEADY_MOVEMENT * np.linalg.norm(before)
        return start + step * (allowed / moved if moved > allowed else 1)

    def _catch_up(self, training: TrainingSet, loss: Loss, before: Floats) -> Floats:
        """From the old map, or from a flat one turned to match it if the old one has lost the data."""
        regression = training.regression
        start, flat = regression.shrunk_weights(before), self._flat_start(training)
        overlap = before.astype(float) @ regression.forward(flat).T
        if loss.targets.signature is not None:
            overlap *= np.equal.outer(loss.targets.signature, loss.targets.signature)
        left, _, right = np.linalg.svd(overlap)
        flat = (left @ right @ flat).astype(np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            if not loss(regression.forward(start))[0] < _LOST * loss(regression.forward(flat))[0]:
                start = flat
        start += _FLAT_SHARE * (flat - start)
        return descend(loss, regression, start, _CATCH_UP_STEPS, _CATCH_UP_LEAST_GAIN)

    def _flat_start(self, training: TrainingSet) -> Floats:
        return training.linear_weights(
            self.dissimilarity.starting_axes(training.cloud.normalised, self.components)
        )

    def _draw(
        self, inputs: Floats, variance: Floats | None, count: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """At most `count` of the points, in their order."""
        chosen = np.sort(rng.choice(len(inputs), min(count, len(inputs)), replace=False, shuffle=False))
        return self.dissimilarity.pick(inputs, variance, chosen)

    def _cloud(self, points: Floats) -> Cloud:
        return Cloud.of(self.dissimilarity.chart(points))

    def _loss(
        self, training: TrainingSet, points: Floats, extra: Floats, pairs: int, rng: np.random.Generator
    ) -> Loss:
        blocks = draw_blocks(len(points), pairs, rng)
        sample = Sample(points, extra, training.cloud.normalised, training.cloud.radius, blocks)
        return Loss(OBJECTIVES[self.objective], self.dissimilarity.targets(sample, self.components), blocks)
