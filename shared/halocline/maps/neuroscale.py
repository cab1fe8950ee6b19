"""NeuroScale, as a scikit-learn estimator."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import assert_all_finite, check_non_negative

from halocline.arrays import Floats
from halocline.errors import InputError
from halocline.maps.dissimilarities import NAMED, Custom, Euclidean, PairwiseFunction, Precomputed
from halocline.maps.estimator import SEEDS, MapEstimator, has_gaps, one_thread
from halocline.maps.landmarks import Landmarks
from halocline.maps.learner import Learned, Learner
from halocline.maps.network import BASES
from halocline.maps.objectives import OBJECTIVES
from halocline.maps.parameters import NONE, Rule, check, one_of, whole
from halocline.packing import State

_PARAMETERS = {
    "n_components": whole(1, 3),
    "dissimilarity": one_of(*NAMED, "precomputed") | Rule("a function", callable),
    "objective": one_of(*OBJECTIVES) | NONE,
    "basis": one_of(*BASES),
    "n_centres": whole(1, 4096),
    "window": whole(16),
    "random_state": SEEDS,
}


class NeuroScale(MapEstimator):
    """A smooth projection to one, two or three dimensions that keeps the dissimilarities between points.

    It is multidimensional scaling with a `transform`: a radial basis function network, started from PCA.

    Parameters
    ----------
    n_components
        1, 2 or 3.
    dissimilarity
        "euclidean"; "kl", between spherical Gaussians around the points; the Bregman divergences
        "i_divergence" and "itakura_saito"; "minkowski", the indefinite interval in which the first feature
        is time; a function like scipy's `cdist`, from tables of a and b points to an (a, b) table; or
        "precomputed", for which `fit` takes a square table and `transform` takes new rows of it.
    objective
        "stress", Σ(D − L)²; "sammon", Σ(D − L)²/D; or "bregman", Σ L·ln(L/D) − L + D. The last two favour
        near pairs. By default "bregman" for "kl", and otherwise "stress".
    basis
        "multiquadric", "thin_plate" or "gaussian".
    n_centres
        How many radial basis functions there are. The cost of `transform` grows with it.
    window
        `partial_fit` learns from this many of the newest points. One batch fills at most a quarter of it.
    random_state
        Seeds the choice of centres and pairs.
    """

    _SAVED = "halocline.NeuroScale"

    def __init__(
        self,
        n_components: int = 3,
        *,
        dissimilarity: str | PairwiseFunction = "euclidean",
        objective: Literal["stress", "sammon", "bregman"] | None = None,
        basis: Literal["multiquadric", "thin_plate", "gaussian"] = "multiquadric",
        n_centres: int = 128,
        window: int = 2048,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.dissimilarity = dissimilarity
        self.objective = objective
        self.basis = basis
        self.n_centres = n_centres
        self.window = window
        self.random_state = random_state

    @one_thread()
    def fit(self, X: ArrayLike, y: object = None, *, variance: ArrayLike | None = None) -> Self:
        """Learn a new map, from at most 8192 of the points.

        For "kl", `variance` is each point's uncertainty; by default, the variance across its features.
        """
        check(self, _PARAMETERS)
        inputs = self._finite(self._points(X, reset=True))
        variances = self._variances(variance, len(inputs))
        self._fit_seed = self._seed()
        self._landmarks: Landmarks | None = None
        if self.dissimilarity == "precomputed":
            check_non_negative(inputs, "NeuroScale")
            if inputs.shape[0] != inputs.shape[1]:
                raise InputError(f"a precomputed table must be square for fit, not {inputs.shape}")
            self._landmarks = Landmarks.of(inputs, np.random.default_rng(self._fit_seed))
            self._learned = self._learner(Precomputed(inputs)).fit(self._landmarks.coordinates(inputs))
        else:
            self._learned = self._learner(self._measure()).fit(inputs, variances)
        return self

    @available_if(lambda self: self.dissimilarity != "precomputed")  # type: ignore[untyped-decorator]
    @one_thread()
    def partial_fit(self, X: ArrayLike, y: object = None, *, variance: ArrayLike | None = None) -> Self:
        """Adapt the map to new points, and move it no more than they call for."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, variance=variance)
        if self.n_components != self._n_features_out:
            raise InputError("n_components has changed since the map was fitted: call fit")
        inputs = self._finite(self._points(X))
        variances = self._variances(variance, len(inputs))
        self._learned = self._learner(self._measure()).update(self._learned, inputs, variances)
        return self

    @one_thread()
    def transform(self, X: ArrayLike) -> Floats:
        """(points, n_components). A point's position does not depend on the points that come with it."""
        self._require_fitted()
        if self._landmarks:
            assert_all_finite(X)
            rows = self._points(X)
            return self._learned.network.project(self._landmarks.coordinates(rows)).astype(rows.dtype)
        return self._learned.network.project(self._measure().chart(self._points(X)))

    @property
    def centres_(self) -> Floats:
        """(centres, features). For a Bregman divergence they are roots or logarithms of the inputs."""
        return self._learned.network.features.centres_in_chart()

    @property
    def _n_features_out(self) -> int:
        return len(self._learned.network.weights)

    def _measure(self) -> Euclidean:
        return Custom(self.dissimilarity) if callable(self.dissimilarity) else NAMED[self.dissimilarity]

    def _learner(self, measure: Euclidean) -> Learner:
        objective = self.objective or measure.OBJECTIVE
        if self.dissimilarity == "minkowski" and objective != "stress":
            raise InputError("Minkowski intervals may be negative, so they need objective='stress'")
        return Learner(
            measure, objective, self.basis, self.n_components, self.n_centres, self.window, self._fit_seed
        )

    def _variances(self, variance: ArrayLike | None, points: int) -> Floats | None:
        if variance is None:
            return None
        if self.dissimilarity != "kl":
            raise InputError("a variance is used only with dissimilarity='kl'")
        variances = np.asarray(variance, float)
        if variances.shape not in ((), (points,)) or not (np.isfinite(variances) & (variances >= 0)).all():
            raise InputError(f"variance must be a finite number of zero or more for each of {points} points")
        return np.broadcast_to(variances, points)

    @staticmethod
    def _finite(inputs: Floats) -> Floats:
        if has_gaps(inputs):
            raise InputError("the input holds NaN: drop or impute those values first")
        return inputs

    def _state(self) -> State:
        return {
            "learned": self._learned.state(),
            "seed": self._fit_seed,
            "landmarks": self._landmarks and vars(self._landmarks),
            "custom": callable(self.dissimilarity),
        }

    def _restore(self, state: State) -> None:
        self._learned, self._fit_seed = Learned.from_state(state["learned"]), state["seed"]
        self._landmarks = state["landmarks"] and Landmarks(**state["landmarks"])
        if state["custom"]:
            self.dissimilarity = _unsaved_function

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_learned")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.dissimilarity == "precomputed"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _unsaved_function(first: Floats, second: Floats) -> Floats:
    raise InputError("a function is not saved: to go on learning, give it to set_params(dissimilarity=…)")
