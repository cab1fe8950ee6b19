"""Self-organising maps and NeuroScale, as scikit-learn estimators that keep learning from a stream.

The estimators load on first use, so that a process that needs only the numerics never imports scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from halocline.maps.novelty import Novelty
from halocline.maps.quality import movement, stress

if TYPE_CHECKING:
    from halocline.maps.neuroscale import NeuroScale
    from halocline.maps.som import SelfOrganizingMap

__all__ = ["NeuroScale", "Novelty", "SelfOrganizingMap", "movement", "stress"]

_ESTIMATOR_MODULES = {"NeuroScale": "neuroscale", "SelfOrganizingMap": "som"}


def __getattr__(name: str) -> object:
    if name not in _ESTIMATOR_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_ESTIMATOR_MODULES[name]}"), name)
