"""What both estimators share: checks of their input, their use of threads, and their file format."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data
from threadpoolctl import ThreadpoolController

from halocline.arrays import Floats
from halocline.errors import InputError
from halocline.maps.matching import largest
from halocline.maps.parameters import NONE, Rule, whole
from halocline.packing import State, pack, unpack

FORMAT_VERSION = 1
SEEDS = whole(0) | Rule("a RandomState", lambda value: isinstance(value, np.random.RandomState)) | NONE
# Squares of larger values overflow.
_LARGEST_VALUE = 1e150
_BLAS = ThreadpoolController().select(user_api="blas")


class MapEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    _SAVED: ClassVar[str]
    """Names the kind of map in its file."""
    random_state: Any
    n_features_in_: int

    def save(self, path: str | PathLike[str]) -> None:
        """Write the map as versioned msgpack, with all that `partial_fit` needs to go on."""
        self._require_fitted()
        parameters = self.get_params()
        # A function or a generator is no data. What the map has learned from them is in its state.
        plain = {
            name: value
            for name, value in parameters.items()
            if isinstance(value, str | int | float | np.generic | None)
        }
        names = getattr(self, "feature_names_in_", None)
        saved = {
            "format": self._SAVED,
            "version": FORMAT_VERSION,
            "parameters": plain,
            "features": self.n_features_in_,
            "feature_names": None if names is None else list(names),
            "state": self._state(),
        }
        Path(path).write_bytes(pack(saved))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read what `save` wrote. Nothing in the file is ever run."""
        try:
            saved = unpack(Path(path).read_bytes())
            if saved["format"] != cls._SAVED:
                raise InputError(f"it holds a {saved['format']}")
            if saved["version"] != FORMAT_VERSION:
                raise InputError(f"its format has version {saved['version']}, not {FORMAT_VERSION}")
            estimator = cls(**saved["parameters"])
            estimator.n_features_in_ = saved["features"]
            if saved["feature_names"] is not None:
                estimator.feature_names_in_ = np.array(saved["feature_names"], dtype=object)
            estimator._restore(saved["state"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"cannot load {path} as a {cls.__name__}: {error}") from error
        return estimator

    def _state(self) -> State:
        raise NotImplementedError

    def _restore(self, state: State) -> None:
        raise NotImplementedError

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} has no map yet: call fit or partial_fit")

    def _points(self, X: ArrayLike, *, reset: bool = False) -> Floats:
        """`X` as a table of floats. Its values are for the caller to check."""
        if not reset:
            self._require_fitted()
        # scikit-learn's checks take a fifth as long as an update, and such an array passes them.
        if (
            type(X) is np.ndarray
            and X.dtype in (np.float32, np.float64)
            and X.ndim == 2
            and X.size
            and (reset or X.shape[1] == self.n_features_in_)
            and not hasattr(self, "feature_names_in_")
        ):
            self.n_features_in_ = X.shape[1]
            return X
        if isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(float), np.nan)
        points: Floats = validate_data(
            self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False
        )
        return points

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))


@contextmanager
def one_thread() -> Iterator[None]:
    """For small products. Threads gain little there, and on a busy machine cost twenty times the work."""
    with _BLAS.limit(limits=1):
        yield


def has_gaps(points: Floats) -> bool:
    """Whether any value is NaN. Infinite ones are refused."""
    if largest(points) > _LARGEST_VALUE:
        raise InputError(f"the input holds infinity, or a value beyond {_LARGEST_VALUE:g}")
    return bool(np.isnan(points.min()))
