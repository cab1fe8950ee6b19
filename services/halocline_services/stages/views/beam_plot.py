"""The live beam dissimilarity plot."""

import numpy as np

from halocline.arrays import Floats, Integers, Mask
from halocline.sonar.ica.dissimilarity import PROTOTYPES, choose_prototypes, dissimilarity_points
from halocline.wire.views import BeamDissimilarity

AVERAGE_S = 8


class BeamPlot:
    """Holds its prototypes for as long as the spectra are averaged, so that its axes do not flicker."""

    def __init__(self) -> None:
        self._prototypes: Integers = np.zeros(0, int)
        self._live: Mask = np.zeros(0, bool)
        self._age_s = 0

    def draw(self, live_spectra: Floats, live: Mask) -> BeamDissimilarity:
        self._age_s += 1
        if self._age_s >= AVERAGE_S or not np.array_equal(live, self._live):
            self._prototypes, self._live, self._age_s = choose_prototypes(live_spectra), live, 0
        live_points = 10 * np.log10(1 + dissimilarity_points(live_spectra, self._prototypes))
        points = np.zeros((len(live), PROTOTYPES), np.float32)
        axes = len(self._prototypes)
        if not live.all():
            points[~live, :axes] = np.median(live_points, axis=0)
        points[live, :axes] = live_points
        return BeamDissimilarity(points=points, prototypes=np.flatnonzero(live)[self._prototypes].tolist())
