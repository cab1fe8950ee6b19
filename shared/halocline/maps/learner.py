"""How NeuroScale learns: from nothing, and then from batch to batch."""

from dataclasses import dataclass

import numpy as np

from halocline.arrays import Floats, Integers
from halocline.maps.descent import descend
from halocline.maps.dissimilarities import Euclidean, Sample, Targets
from halocline.maps.network import Features, Network
from halocline.maps.objectives import OBJECTIVES, Loss
from halocline.maps.pairs import draw_blocks
from halocline.maps.training_set import TrainingSet
from halocline.packing import State

_FIT_POINTS = 8192
_FIT_PAIRS = 2**18
_FIT_STEPS = 100
_FIT_LEAST_GAIN = 1e-3
_UPDATE_PAIRS = 2**15
_UPDATE_STEPS = 12
_UPDATE_LEAST_GAIN = 0.02
_BATCH_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Learned:
    """A map, and the window of points from which it goes on learning, oldest first."""

    network: Network
    inputs: Floats
    extra: Floats
    taken: int
    """How many points have ever entered the window."""
    loss: float

    def state(self) -> State:
        return vars(self) | {"network": vars(self.network) | {"features": _fields(self.network.features)}}

    @classmethod
    def from_state(cls, state: State) -> "Learned":
        network = state["network"] | {"features": Features(**state["network"]["features"])}
        return cls(**state | {"network": Network(**network)})


def _fields(features: Features) -> State:
    return {name: value for name, value in vars(features).items() if not name.startswith("_")}


@dataclass(frozen=True)
class Learner:
    dissimilarity: Euclidean
    objective: str = "stress"
    basis: str = "multiquadric"
    components: int = 3
    centres: int = 128
    window: int = 2048
    seed: int = 0

    def project(self, learned: Learned, inputs: Floats) -> Floats:
        return learned.network.project(self.dissimilarity.chart(inputs))

    def fit(self, inputs: Floats, variance: Floats | None = None) -> Learned:
        rng = np.random.default_rng(self.seed)
        chosen = rng.permutation(len(inputs))[:_FIT_POINTS]
        inputs, variance = self.dissimilarity.pick(inputs, variance, chosen)
        training, targets, loss = self._prepare(
            inputs, variance, np.arange(len(chosen))[-self.centres :], _FIT_PAIRS, rng
        )
        start = training.linear_weights(
            self.dissimilarity.starting_axes(training.normalised, self.components)
        )
        weights = descend(loss, training.regression, start, _FIT_STEPS, _FIT_LEAST_GAIN)
        network = training.network(weights, np.zeros(self.components), targets.unit)
        return Learned(network, inputs[-self.window :], variance[-self.window :], len(chosen), 0.0)

    def update(self, learned: Learned, inputs: Floats, variance: Floats | None = None) -> Learned:
        rng = np.random.default_rng([self.seed, learned.taken])
        chosen = rng.permutation(len(inputs))[: int(_BATCH_SHARE * self.window)]
        inputs, variance = self.dissimilarity.pick(inputs, variance, chosen)
        inputs = np.concatenate([learned.inputs, inputs])[-self.window :]
        variance = np.concatenate([learned.extra, variance])[-self.window :]
        taken = learned.taken + len(chosen)
        stride = max(len(inputs) // self.centres, 1)
        centres = np.arange((len(inputs) - taken) % stride, len(inputs), stride)[-self.centres :]
        training, targets, loss = self._prepare(inputs, variance, centres, _UPDATE_PAIRS, rng)
        before = self.project(learned, inputs)
        middle = before.mean(axis=0)
        start = training.regression.weights(((before - middle) / targets.unit).astype(np.float32))
        weights = descend(loss, training.regression, start, _UPDATE_STEPS, _UPDATE_LEAST_GAIN)
        return Learned(training.network(weights, middle, targets.unit), inputs, variance, taken, 0.0)

    def _prepare(
        self, inputs: Floats, variance: Floats, centres: Integers, pairs: int, rng: np.random.Generator
    ) -> tuple[TrainingSet, Targets, Loss]:
        training = TrainingSet(self.dissimilarity.chart(inputs), self.basis, centres)
        blocks = draw_blocks(len(inputs), pairs, rng)
        sample = Sample(inputs, variance, training.normalised, training.features.radius, blocks)
        targets = self.dissimilarity.targets(sample, self.components)
        return training, targets, Loss(OBJECTIVES[self.objective], targets, blocks)
