"""One second's search: measure the known sources, take them out, and test what is left."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from halocline.arrays import Complexes, Floats, Mask
from halocline.restorable import Restorable
from halocline.sonar.detection.broadband import BroadbandSearch
from halocline.sonar.detection.detections import BroadbandDetection, Detection, KnownSource, Measurement
from halocline.sonar.detection.line_search import LineSearch
from halocline.sonar.detection.measurement import Look
from halocline.sonar.detection.receiver import Receiver, near_lines
from halocline.sonar.spectra.band import CELL_BINS
from halocline.sonar.spectra.display import Display
from halocline.sonar.spectra.whitening import WhitenedBeams, Whitener

LINE_SHARE, BROADBAND_SHARE = 0.3, 0.3
"""Of the false contacts allowed. The rest is margin, so that the setting is a ceiling and not a mean."""
LINE_AT_THRESHOLD = 3.0  # times the noise in its bin: about what the short window needs
MAX_SUDDEN = 5  # new sources in one second


class Search(Restorable):
    SAVED = ("_receiver", "_whitener", "broadband", "_lines")

    def __init__(self, receiver: Receiver, false_per_s: float) -> None:
        self._receiver, self._band, self._axis = receiver, receiver.band, receiver.grid.axis
        self._whitener = Whitener(self._band, self._axis.count, across_beams=receiver.tells_hum)
        self.broadband = BroadbandSearch(receiver, BROADBAND_SHARE * false_per_s)
        self._lines = LineSearch(receiver, LINE_SHARE * false_per_s)
        self._second: WhitenedBeams | None = None
        self._known: list[tuple[KnownSource, float, Measurement]] = []

    def push(
        self,
        frames: Complexes,
        live: Mask,
        sources: Sequence[KnownSource],
        *,
        clipping: Mask,
        steadiness: float,
        turn_deg: float,
    ) -> tuple[list[Measurement], list[Detection]]:
        """A measurement of each source, and what else was found."""
        receiver, broadband = self._receiver, self.broadband
        receiver.push(frames, live, self._without_lines(sources), broadband.log_gains)
        looks = [Look(receiver, one, [other for other in sources if other is not one]) for one in sources]
        found: list[BroadbandDetection] = []
        while True:
            known = [look.source for look in looks if look.source.audible and look.source.spectrum.any()]
            broadband.hear(receiver.residual(known, clipping), steadiness, again=bool(found))
            if len(found) == MAX_SUDDEN or not (sudden := broadband.loudest()):
                break
            look = Look(receiver, Look(receiver, sudden.source(), known).source, known)
            fix = replace(
                sudden.fix,
                positions=np.vstack([self._axis.confine(look.source.position), sudden.fix.positions[1:]]),
            )
            found.append(replace(sudden, fix=fix, spectrum=look.source.spectrum))
            looks.append(look)
        aimed = [(look.source, look.frames) for look in looks if look.source.audible]
        for faint in broadband.search(turn_deg):
            found.append(faint)
            looks.append(Look(receiver, faint.source(), known))
        heard = [look.measurement(*broadband.noise_towards(look.aimed_at)) for look in looks]
        self._known = [
            (look.source, look.lobe, one) for look, one in zip(looks, heard[: len(sources)], strict=False)
        ]
        beams, power, live_beams = receiver.beams(aimed)
        self._second = self._whitener.push(beams, power, live_beams)
        return heard[: len(sources)], [
            *(replace(one, heard=now) for one, now in zip(found, heard[len(sources) :], strict=True)),
            *self._lines.push(beams, self._second, sources, broadband.unsteady),
        ]

    def display(self) -> Display | None:
        if self._second is None:
            return None
        grid, band = self._receiver.grid, self._band
        statistic = np.maximum(self._lines.statistic, self.broadband.statistic[grid.beams])
        for source, lobe, heard in self._known:  # the search itself no longer sees them
            weights = heard.precision * np.log1p(source.spectrum) * source.audible
            sigmas = (
                weights
                @ np.log(heard.floor / heard.noise)
                / np.sqrt(weights @ np.log1p(source.spectrum) + 1e-9)
            )
            lines = source.line_strengths.max(initial=0) * source.audible / LINE_AT_THRESHOLD
            # Only its main lobe is drawn, or a small array's record would be bright all round.
            lobes = self._axis.offsets(np.arange(self._axis.count), source.position[0]) / max(lobe, 1)
            peak = max(sigmas * self.broadband.statistic_per_sigma, lines)
            statistic = np.maximum(statistic, peak * np.exp(-2 * lobes**2), dtype=np.float32)
        return Display(self._second.power, statistic, self._second.live, band.first_bin, band.bin_hz)

    def _without_lines(self, sources: Sequence[KnownSource]) -> Mask:
        """(bins,): those on which broadband sound is measured."""
        known: Floats = np.zeros(self._band.bins, np.float32)
        for source in sources:
            known[np.rint(source.line_bins).astype(np.intp)] = source.line_strengths + 1
        lines = near_lines(self._whitener.loudest, 3.0, known)
        return self._band.in_band & self._whitener.filled.repeat(CELL_BINS) & ~lines
