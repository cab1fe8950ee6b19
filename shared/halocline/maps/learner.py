"""How NeuroScale learns: from nothing, and then from batch to batch."""

from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from halocline.arrays import Floats
from halocline.maps.change import BatchHistory
from halocline.maps.descent import descend
from halocline.maps.dissimilarities import Euclidean, Sample
from halocline.maps.network import Features, Network
from halocline.maps.objectives import OBJECTIVES, Loss
from halocline.maps.pairs import draw_blocks
from halocline.maps.training_set import Cloud, TrainingSet, new_features, nudged_features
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
_STEADY_MOVEMENT = 0.02
# and its centres and their axes by this share of the way to where the data would have them.
_STEADY_FEATURE_SHARE = 0.05
# A map whose loss is this many times a flat map's has lost the data.
_LOST = 2.0
# Any other map takes this share of the flat one, since descent is slow to find a direction that it lacks.
_FLAT_SHARE = 0.5
# A map this many radii from zero is brought back, before single precision blurs it.
_FURTHEST_RADII = 1e3
# Data that has moved, grown or shrunk by this factor is beyond the old map, and gets a new one.
_REACH = 1e5


@dataclass(frozen=True, eq=False)
class Learned:
    """A map, and the window of points from which it goes on learning, oldest first."""

    network: Network
    inputs: Floats
    extra: Floats
    history: BatchHistory
    updates: int = 0
    unjudged: int = 0
    """How many of the newest points the history has yet to see."""

    def state(self) -> State:
        return vars(self) | {"network": asdict(self.network), "history": vars(self.history)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        network = state["network"] | {"features": Features(**state["network"]["features"])}
        fields: State = state | {"network": Network(**network), "history": BatchHistory(**state["history"])}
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
    tolerated_drift: float = 0.0
    """The relative squared difference between batches that is not worth following."""

    def project(self, learned: Learned, inputs: Floats) -> Floats:
        return learned.network.project(self.dissimilarity.chart(inputs))

    def fit(self, inputs: Floats, variance: Floats | None = None) -> Learned:
        rng = np.random.default_rng(self.seed)
        network = self._new_network(*self._draw(inputs, variance, _FIT_POINTS, rng), rng)
        points, extra = self._draw(inputs, variance, self.window, rng)
        return Learned(network, points, extra, BatchHistory.of(self.dissimilarity.chart(points)))

    def update(self, learned: Learned, inputs: Floats, variance: Floats | None = None) -> Learned:
        """While the data stays as it is, take one short step on the whole window.

        Once it changes, learn from the newest points alone, for as long as it pays.
        """
        learned = replace(learned, updates=learned.updates + 1)
        rng = np.random.default_rng([self.seed, learned.updates])
        young = len(learned.inputs) < self._quarter
        learned = self._admit(learned, *self._draw(inputs, variance, self._quarter, rng))
        steady = not (young or learned.history.changing)
        if steady and learned.updates % self.steady_interval:
            return learned
        if steady:
            points, extra = learned.inputs, learned.extra
        elif len(inputs) > self._quarter:
            points, extra = self._draw(inputs, variance, self.window, rng)
        else:
            points, extra = learned.inputs[-self._quarter :], learned.extra[-self._quarter :]
        cloud = self._cloud(points)
        if _out_of_reach(cloud, learned.network.features):
            return replace(learned, network=self._new_network(points, extra, rng))
        if steady:
            features = nudged_features(learned.network.features, cloud, _STEADY_FEATURE_SHARE, rng)
        else:
            features = new_features(cloud, self.basis, self.centres, rng)
        training = TrainingSet(cloud, features)
        loss = self._loss(training, points, extra, _UPDATE_PAIRS, rng)

        unit = loss.targets.unit
        middle, before = self._images(learned.network, points, unit)
        if steady:
            weights = self._creep(training, loss, before, training.carried_weights(learned.network, unit))
        else:
            weights = self._catch_up(training, loss, before)
        if np.abs(middle).max() > _FURTHEST_RADII * unit:
            middle[:] = 0
        return replace(learned, network=training.network(weights, middle, unit))

    def revise(self, network: Network | None, points: Floats) -> Network:
        """One short step on points that the caller keeps, in place of a window. With no map, a new one."""
        rng = np.random.default_rng(self.seed)
        points, extra = self._draw(points, None, len(points), rng)
        if network is None:
            return self._new_network(points, extra, rng)
        cloud = self._cloud(points)
        training = TrainingSet(cloud, nudged_features(network.features, cloud, _STEADY_FEATURE_SHARE, rng))
        loss = self._loss(training, points, extra, _UPDATE_PAIRS, rng)
        unit = loss.targets.unit
        middle, before = self._images(network, points, unit)
        weights = self._creep(training, loss, before, training.carried_weights(network, unit))
        return training.network(weights, middle, unit)

    def _images(self, network: Network, points: Floats, unit: float) -> tuple[Floats, Floats]:
        """Their middle, and (components, points) about it in this unit."""
        images = network.project(self.dissimilarity.chart(points)).T.astype(float, order="C")
        middle = images.mean(axis=1)
        return middle, ((images - middle[:, None]) / unit).astype(np.float32)

    @property
    def _quarter(self) -> int:
        return self.window // 4

    def _new_network(self, points: Floats, extra: Floats, rng: np.random.Generator) -> Network:
        cloud = self._cloud(points)
        training = TrainingSet(cloud, new_features(cloud, self.basis, self.centres, rng))
        loss = self._loss(training, points, extra, _FIT_PAIRS, rng)
        weights = descend(loss, training.regression, self._flat_start(training), _FIT_STEPS, _FIT_LEAST_GAIN)
        return training.network(weights, np.zeros(self.components), loss.targets.unit)

    def _admit(self, learned: Learned, inputs: Floats, extra: Floats) -> Learned:
        """Put new points in the window, and show the history each whole quarter of it."""
        points = np.concatenate([learned.inputs, inputs])[-self.window :]
        extra = np.concatenate([learned.extra, extra])[-self.window :]
        history, unjudged = learned.history, learned.unjudged + len(inputs)
        newest = self.dissimilarity.chart(points[-self._quarter :])
        if len(learned.inputs) < self._quarter:
            history, unjudged = BatchHistory.of(newest), 0
        elif unjudged >= self._quarter:
            history, unjudged = history.after(newest, self.tolerated_drift), 0
        return replace(learned, inputs=points, extra=extra, history=history, unjudged=unjudged)

    def _creep(self, training: TrainingSet, loss: Loss, before: Floats, old: Floats) -> Floats:
        regression = training.regression
        start = old + regression.weights_for(before - regression.forward(old))
        step = descend(loss, regression, start, steps=1, least_gain=1.0) - start
        moved, allowed = np.linalg.norm(regression.forward(step)), _STEADY_MOVEMENT * np.linalg.norm(before)
        return start + step * (allowed / moved if moved > allowed else 1)

    def _catch_up(self, training: TrainingSet, loss: Loss, before: Floats) -> Floats:
        """From the old map, or from a flat one turned to match it if the old one has lost the data."""
        regression = training.regression
        start, flat = regression.weights_for(before), self._flat_start(training)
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


def _out_of_reach(cloud: Cloud, old: Features) -> bool:
    farthest = float(np.abs(cloud.origin - old.origin).max()) + max(cloud.radius, old.radius)
    return farthest > _REACH * min(cloud.radius, old.radius)
