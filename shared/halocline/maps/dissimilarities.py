"""What NeuroScale preserves: how unlike two inputs are, D, and the same for their images, L."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from halocline.arrays import Floats, Integers
from halocline.errors import InputError
from halocline.maps.pairs import SOFTENING, squared_distances
from halocline.maps.principal import principal_axes

PairwiseFunction = Callable[[Floats, Floats], Floats]

# No point counts as more certain than this share of the mean variance: its divergences would swamp the rest.
_LEAST_VARIANCE_SHARE = 0.01


@dataclass(frozen=True)
class Sample:
    """The points to compare, and the blocks inside which they are paired."""

    inputs: Floats
    extra: Floats
    """What `pick` kept for each."""
    normalised: Floats
    """The inputs in their chart, centred and divided by `radius`."""
    radius: float
    blocks: Integers


@dataclass(frozen=True)
class Targets:
    """D for each pair of each block, and how L follows from the squared latent distance s."""

    values: Floats
    unit: float
    """The length, in the map, of one step in the coordinates that `values` suit."""
    symmetric: bool = True
    linear: tuple[Floats | float, Floats | float] | None = None
    """L = a + b·s for these (a, b). Otherwise L = √s."""
    signature: Floats | None = None
    """Each latent axis's sign in s."""


class Euclidean:
    """‖x_p − x_q‖."""

    OBJECTIVE = "stress"
    """The one that suits it, unless another is asked for."""

    def chart(self, inputs: Floats) -> Floats:
        """Coordinates in which the dissimilarity is Euclidean over short steps. The network works on them."""
        return inputs

    def pick(self, inputs: Floats, variance: Floats | None, chosen: Integers) -> tuple[Floats, Floats]:
        """The chosen inputs, and for each one more number, which some dissimilarities need."""
        return inputs[chosen], np.zeros(len(chosen))

    def starting_axes(self, normalised: Floats, components: int) -> Floats:
        """The linear map from which learning starts."""
        return principal_axes(normalised, components)

    def targets(self, sample: Sample, components: int) -> Targets:
        return Targets(np.sqrt(squared_distances(sample.normalised[sample.blocks])), sample.radius)


class GaussianKl(Euclidean):
    """KL(p‖q) per dimension, between spherical Gaussians of variance v in n dimensions.

    D = ½[g + ‖Δx‖²/(n·v_q)], with g = r − 1 − ln r and r = v_p/v_q. The images have the variance (n/m)·v
    in m dimensions, so L is the same with Δy for Δx. Unless it is given, v is the variance across a
    point's features, as in the sonar paper.
    """

    OBJECTIVE = "bregman"

    def pick(self, inputs: Floats, variance: Floats | None, chosen: Integers) -> tuple[Floats, Floats]:
        picked = inputs[chosen]
        return picked, picked.var(axis=1, dtype=float) if variance is None else variance[chosen].astype(float)

    def targets(self, sample: Sample, components: int) -> Targets:
        variance = sample.extra / sample.radius**2
        variance = np.maximum(variance, _LEAST_VARIANCE_SHARE * variance.mean() or 1.0)
        variance = variance.astype(sample.normalised.dtype)[sample.blocks]
        ratio = variance[:, :, None] / variance[:, None, :]
        offset = 0.5 * np.maximum(ratio - 1 - np.log(ratio), 0)
        slope = 0.5 / (sample.normalised.shape[1] * variance[:, None, :])
        values = offset + slope * squared_distances(sample.normalised[sample.blocks])
        return Targets(values, sample.radius, symmetric=False, linear=(offset, slope))


class Minkowski(Euclidean):
    """The interval ‖Δx‖² − Δt², where the first feature is t, and so is the map's first axis."""

    def starting_axes(self, normalised: Floats, components: int) -> Floats:
        axes = np.zeros((normalised.shape[1], components), normalised.dtype)
        axes[0, 0] = 1
        if len(axes) > 1:
            axes[1:, 1:] = principal_axes(normalised[:, 1:], components - 1)
        return axes

    def targets(self, sample: Sample, components: int) -> Targets:
        signature = np.ones(max(sample.normalised.shape[1], components), sample.normalised.dtype)
        signature[0] = -1
        values = squared_distances(sample.normalised[sample.blocks], signature[: sample.normalised.shape[1]])
        return Targets(values, sample.radius, linear=(0.0, 1.0), signature=signature[:components])


class Bregman(Euclidean):
    """√(2·d_F), with d_F(p, q) = F(p) − F(q) − ⟨p − q, ∇F(q)⟩, which grows as a squared distance."""

    def convex(self, inputs: Floats) -> tuple[Floats, Floats]:
        """F term by term, and ∇F."""
        raise NotImplementedError

    def targets(self, sample: Sample, components: int) -> Targets:
        inputs = sample.inputs.astype(float)
        terms, gradient = self.convex(inputs)
        # A divergence is unchanged by an affine part of F. Taking one out keeps offset inputs accurate.
        steps, mean_gradient = inputs - inputs.mean(axis=0), gradient.mean(axis=0)
        heights = (terms - terms.mean(axis=0) - steps * mean_gradient).sum(axis=1)[sample.blocks]
        steps, gradient = steps[sample.blocks], (gradient - mean_gradient)[sample.blocks]
        tangents = heights - np.einsum("bqi,bqi->bq", steps, gradient)
        divergences = heights[:, :, None] - tangents[:, None, :] - steps @ gradient.mT
        return _measured(np.sqrt(2 * np.maximum(divergences, 0)), sample)


class IDivergence(Bregman):
    """Σ p·ln(p/q) − p + q: Kullback-Leibler for counts and histograms."""

    # A zero counts as this share of the mean, since nothing is finitely far from a true zero.
    _LEAST_SHARE = 1e-3

    def chart(self, inputs: Floats) -> Floats:
        if inputs.min() < 0:
            raise InputError("the I-divergence needs values of zero or more")
        return np.sqrt(inputs)

    def convex(self, inputs: Floats) -> tuple[Floats, Floats]:
        logarithm = np.log(inputs / inputs.mean())
        return inputs * logarithm, logarithm + 1

    def targets(self, sample: Sample, components: int) -> Targets:
        floor = self._LEAST_SHARE * (sample.inputs.mean() or 1.0)
        floored = np.where(sample.inputs > 0, sample.inputs, floor)
        return super().targets(replace(sample, inputs=floored), components)


class ItakuraSaito(Bregman):
    """Σ p/q − ln(p/q) − 1: for power spectra, whatever their level."""

    def chart(self, inputs: Floats) -> Floats:
        if inputs.min() <= 0:
            raise InputError("the Itakura-Saito divergence needs values above zero")
        return np.log(inputs)

    def convex(self, inputs: Floats) -> tuple[Floats, Floats]:
        return -np.log(inputs), -1 / inputs


class Custom(Euclidean):
    """A function of two tables of points that gives the table of their dissimilarities."""

    def __init__(self, function: PairwiseFunction) -> None:
        self._function = function

    def targets(self, sample: Sample, components: int) -> Targets:
        tables = [np.asarray(self._function(block, block), float) for block in sample.inputs[sample.blocks]]
        members = sample.blocks.shape[1]
        if tables[0].shape != (members, members):
            raise InputError(
                "the dissimilarity function must take tables of a and b points and return an (a, b) table, "
                f"as scipy's cdist does; for {members} and {members} it gave the shape {tables[0].shape}"
            )
        return _measured(np.array(tables), sample)


class Precomputed(Euclidean):
    """A square table, which need not be symmetric or metric. Input i stands for its row i."""

    def __init__(self, table: Floats) -> None:
        self._table = table

    def pick(self, inputs: Floats, variance: Floats | None, chosen: Integers) -> tuple[Floats, Floats]:
        return inputs[chosen], chosen.astype(float)

    def targets(self, sample: Sample, components: int) -> Targets:
        rows = sample.extra.astype(int)[sample.blocks]
        return _measured(self._table[rows[:, :, None], rows[:, None, :]], sample)


NAMED: dict[str, Euclidean] = {
    "euclidean": Euclidean(),
    "kl": GaussianKl(),
    "i_divergence": IDivergence(),
    "itakura_saito": ItakuraSaito(),
    "minkowski": Minkowski(),
}


def _measured(distances: Floats, sample: Sample) -> Targets:
    """Distances in any unit, scaled as those of a cloud of radius 1."""
    if not (np.isfinite(distances).all() and distances.min() >= 0):
        raise InputError("a dissimilarity came out negative, infinite or NaN")
    unit = float(np.sqrt(np.mean(np.square(distances, dtype=float)) / 2)) or 1.0
    values = np.sqrt((distances / unit) ** 2 + SOFTENING)
    # A point is at no distance from itself, whatever a table's diagonal says.
    values[sample.blocks[:, :, None] == sample.blocks[:, None, :]] = np.sqrt(SOFTENING)
    return Targets(values.astype(sample.normalised.dtype), unit, symmetric=False)
