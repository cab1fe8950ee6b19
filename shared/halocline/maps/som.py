"""Kohonen's self-organising map, as a scikit-learn estimator."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from typing import Any, Literal, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from halocline.arrays import Floats, Integers
from halocline.errors import InputError
from halocline.maps.estimator import SEEDS, MapEstimator, has_gaps, one_thread
from halocline.maps.grid import Grid, Topology
from halocline.maps.kohonen import Baseline, Kohonen
from halocline.maps.matching import Matcher
from halocline.maps.parameters import NONE, NOT_NEGATIVE, check, one_of, whole
from halocline.packing import State

Found = TypeVar("Found")

_WINDOW_POINTS_PER_UNIT = 10
# Points are matched this many at a time, so that memory does not grow with their number.
_POINTS_AT_ONCE = 2**14
# An epoch of fewer multiplications than this takes a few milliseconds, and is left to one thread.
_THREADED_PRODUCTS = 10**8
_PARAMETERS = {
    "rows": whole(1, 1000),
    "columns": whole(1, 1000),
    "epochs": whole(1),
    "sigma_start": NOT_NEGATIVE | NONE,
    "sigma_end": NOT_NEGATIVE,
    "topology": one_of("rectangular", "hexagonal"),
    "rule": one_of("batch", "sequential"),
    "window": whole(1) | NONE,
    "random_state": SEEDS,
}


class SelfOrganizingMap(MapEstimator):
    """A grid of units that spreads itself over the data, with neighbours on the grid close in the data.

    Distances are Euclidean in the input's units, so scale unlike features first. NaN marks a missing value.

    Parameters
    ----------
    rows, columns
        The grid. Units are numbered row by row.
    epochs
        Passes over the data in `fit`.
    sigma_start, sigma_end
        The width of the Gaussian neighbourhood, in grid steps. It shrinks geometrically, by default from
        half the grid's longer side. A smaller `sigma_end` fits more closely and less smoothly.
    topology
        "rectangular" or "hexagonal".
    rule
        How `fit` learns: "batch", from a flat sheet across the principal axes, or "sequential", one random
        point at a time on Haykin's schedule, with σ held at `sigma_end` once it gets there.
    window
        `partial_fit` learns from its whole batch, made up to this many points with the newest earlier ones.
        By default, ten for each unit.
    random_state
        Seeds the sequential rule. The batch rule draws nothing.

    Attributes
    ----------
    weights_
        (rows, columns, features), in the input's units.
    """

    _SAVED = "halocline.SelfOrganizingMap"

    def __init__(
        self,
        rows: int = 10,
        columns: int = 10,
        *,
        epochs: int = 46,
        sigma_start: float | None = None,
        sigma_end: float = 1.0,
        topology: Topology = "rectangular",
        rule: Literal["batch", "sequential"] = "batch",
        window: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.rows = rows
        self.columns = columns
        self.epochs = epochs
        self.sigma_start = sigma_start
        self.sigma_end = sigma_end
        self.topology = topology
        self.rule = rule
        self.window = window
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Order a new map. The cost is epochs × points × units × features."""
        check(self, _PARAMETERS)
        points = self._points(X, reset=True)
        if has_gaps(points):
            if (absent := np.isnan(points).all(axis=0)).any():
                raise InputError(f"feature {absent.argmax()} is NaN in every sample: leave it out")
            points = _without_empty_rows(points)
        grid = Grid(self.rows, self.columns, self.topology)
        self._kohonen = kohonen = Kohonen(grid, self.epochs, self.sigma_start, self.sigma_end)
        with self._threads_for(points):
            if self.rule == "batch":
                weights = kohonen.fit_batch(points)
            else:
                weights = kohonen.fit_sequential(points, np.random.default_rng(self._seed()))
        self._keep(weights, points, None)
        return self

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Move the map towards new points by a few batch epochs, without starting again."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        points = self._points(X)
        if has_gaps(points):
            points = _without_empty_rows(points)
        if len(points) < self._window:
            points = np.concatenate([self._recent, points])[-self._window :]
        with self._threads_for(points):
            baseline = self._baseline or Baseline.of(self._kohonen.match(self._units, self._recent))
            weights, _, baseline = self._kohonen.follow(self._units, points, baseline)
        self._keep(weights, points, baseline)
        return self

    def predict(self, X: ArrayLike) -> Integers:
        """The number of each point's nearest unit; `divmod(number, columns)` gives its row and column."""
        return np.concatenate(self._search(X, lambda matcher: matcher.nearest(self._units)))

    def transform(self, X: ArrayLike) -> Floats:
        """(points, 2): where each point's nearest unit sits on the grid, down the rows and along them."""
        units = self.predict(X)
        return self._kohonen.grid.positions[units]

    def hits(self, X: ArrayLike) -> Integers:
        """(rows, columns): how many of the points are nearest to each unit."""
        return np.bincount(self.predict(X), minlength=len(self._units)).reshape(self.weights_.shape[:2])

    def u_matrix(self) -> Floats:
        """(rows, columns): each unit's mean distance to those that touch it. Ridges divide clusters."""
        self._require_fitted()
        return self._kohonen.grid.u_matrix(self._units)

    def quantisation_error(self, X: ArrayLike) -> float:
        """The mean distance from a point to its nearest unit."""
        return self._errors(X)[0]

    def topographic_error(self, X: ArrayLike) -> float:
        """The share of points whose two nearest units do not touch, by a side or a corner."""
        return self._errors(X)[1]

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Minus the quantisation error, since scikit-learn takes greater as better."""
        return -self.quantisation_error(X)

    @property
    def _units(self) -> Floats:
        return self.weights_.reshape(-1, self.weights_.shape[2])

    @property
    def _window(self) -> int:
        return self.window or _WINDOW_POINTS_PER_UNIT * self._kohonen.grid.size

    @property
    def _n_features_out(self) -> int:
        return len(self._kohonen.grid.positions.T)

    def _threads_for(self, points: Floats) -> AbstractContextManager[None]:
        return one_thread() if points.size * self._kohonen.grid.size < _THREADED_PRODUCTS else nullcontext()

    def _keep(self, weights: Floats, points: Floats, baseline: Baseline | None) -> None:
        self.weights_: Floats = weights.reshape(self._kohonen.grid.rows, self._kohonen.grid.columns, -1)
        self._recent: Floats = points[-self._window :].copy()
        self._baseline = baseline

    def _search(self, X: ArrayLike, ask: Callable[[Matcher], Found]) -> list[Found]:
        points = self._points(X)
        if has_gaps(points) and (empty := np.isnan(points).all(axis=1)).any():
            raise InputError(f"sample {empty.argmax()} is all NaN, so no unit is nearest to it")
        parts = np.split(points, range(_POINTS_AT_ONCE, len(points), _POINTS_AT_ONCE))
        with self._threads_for(points):
            return [ask(Matcher(part, self._units, np.float64)) for part in parts]

    def _errors(self, X: ArrayLike) -> list[float]:
        matches = self._search(X, lambda matcher: matcher.match(self._units, self._kohonen.grid))
        errors = [(match.quantisation_error, match.topographic_error) for match in matches]
        return list(map(float, np.average(errors, axis=0, weights=[len(match.units) for match in matches])))

    def _state(self) -> State:
        return {
            "schedule": asdict(self._kohonen),
            "weights": self.weights_,
            "recent": self._recent,
            "baseline": self._baseline and asdict(self._baseline),
        }

    def _restore(self, state: State) -> None:
        schedule: State = state["schedule"] | {"grid": Grid(**state["schedule"]["grid"])}
        self._kohonen = Kohonen(**schedule)
        self._keep(
            state["weights"].copy(), state["recent"], state["baseline"] and Baseline(**state["baseline"])
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _without_empty_rows(points: Floats) -> Floats:
    empty = np.isnan(points).all(axis=1)
    return points[~empty] if empty.any() else points
