"""An online NeuroScale over the dissimilarity of signatures."""

from dataclasses import asdict

import numpy as np

from halocline.arrays import Floats
from halocline.maps.dissimilarities import Precomputed
from halocline.maps.learner import Learner
from halocline.maps.network import Features, Network
from halocline.packing import State
from halocline.sonar.signatures.classifier import MODEL, SoundModel
from halocline.sonar.signatures.comparison import character, compare
from halocline.sonar.signatures.signature import PART, ROW, Signature
from halocline.sonar.signatures.stretch import STRETCH_S, TRAITS

LANDMARKS = 96
_CENTRES = 24
_PROTOTYPE_DEVIATIONS = 1.5


class SoundMap:
    """Places any signature in a plane, and learns from each that it is shown.

    It learns from a few landmarks, and when they are too many it drops one of the closest pair, so that a
    thousand ferries do not push out one whale. It starts from the classifier's own prototypes, so the
    first sound already has a place, and later ones only bend the map.
    """

    def __init__(self, model: SoundModel = MODEL) -> None:
        self._model = model
        self._rows = _prototypes(model)
        self._table = np.array([compare(row, self._rows, model).dissimilarity for row in self._rows], "f4")
        self._updates = 0
        self._network = self._learner().revise(None, character(self._rows, model))

    def learn(self, signature: Signature) -> None:
        """Moves the map by at most a few hundredths of its radius."""
        distances = compare(signature.row, self._rows, self._model).dissimilarity
        self._rows, self._table = np.vstack([self._rows, signature.row]), np.pad(self._table, (0, 1))
        self._table[-1, :-1] = self._table[:-1, -1] = distances
        if len(self._rows) > LANDMARKS:
            apart = self._table + np.diag(np.full(len(self._rows), np.inf))
            kept = np.arange(len(self._rows)) != apart.min(axis=1).argmin()
            self._rows, self._table = self._rows[kept], self._table[np.ix_(kept, kept)]
        self._updates += 1
        self._network = self._learner().revise(self._network, character(self._rows, self._model))

    def place(self, rows: Floats) -> Floats:
        """(signatures, 2), from a table of their rows."""
        return self._network.project(character(rows, self._model))

    def uncertainty(self, rows: Floats) -> Floats:
        """How far each place would move, in the root mean square, if the sound were heard again as long."""
        moved = np.repeat(rows[:, None], len(TRAITS), axis=1)
        stretches = np.maximum(rows[:, PART["seconds"], None], 1) / STRETCH_S
        moved[..., PART["traits"]] += np.diag(self._model.scatter) / np.sqrt(stretches)
        steps = (
            self.place(moved.reshape(-1, ROW)).reshape(len(rows), len(TRAITS), 2) - self.place(rows)[:, None]
        )
        return np.asarray(np.sqrt((steps**2).sum(axis=(1, 2))))

    def state(self) -> State:
        network = asdict(self._network)
        return {"rows": self._rows, "table": self._table, "updates": self._updates, "network": network}

    def restore(self, state: State) -> None:
        self._rows, self._table, self._updates = state["rows"], state["table"], state["updates"]
        self._network = Network(**state["network"] | {"features": Features(**state["network"]["features"])})

    def _learner(self) -> Learner:
        return Learner(Precomputed(self._table), components=2, centres=_CENTRES, seed=self._updates)


def _prototypes(model: SoundModel) -> Floats:
    """Sounds with no lines: each class's own direction, and each trait high and low; then hum."""
    directions = model.weights.T / np.linalg.norm(model.weights, axis=0)[:, None]
    steps = np.vstack([directions, 2 * directions, np.eye(len(TRAITS)), -np.eye(len(TRAITS)), directions[:2]])
    rows = np.zeros((len(steps), ROW), np.float32)
    rows[:, PART["traits"]] = model.mean + _PROTOTYPE_DEVIATIONS * model.scale * steps
    rows[:, PART["bands_db"]] = np.nan
    rows[-2:, PART["hum"]] = 1
    return rows
