"""Whose a new sound is."""

from collections.abc import Sequence

import numpy as np

from halocline.arrays import Floats
from halocline.sonar.detection.detections import Detection, LineDetection
from halocline.sonar.detection.receiver import Receiver
from halocline.sonar.tracking.track import SonarTrack

ELEVATION_WIDTH = 1.2  # steps; a source and its image in the surface
GATE_SIGMAS = 3.5
DECISIVE = 3.0  # in log likelihood, between two tracks


class Association:
    """How a detection fits a track. Arrays are (the track's aliases, the detection's modes)."""

    def __init__(self, receiver: Receiver, track: SonarTrack, found: Detection) -> None:
        self.track, self._found = track, found
        fix, motion, axis = found.fix, track.motion, receiver.grid.axis
        width = np.array([receiver.source_width, ELEVATION_WIDTH][: len(motion.position)])
        places = motion.position + track.aliases
        places[:, 0] -= motion.rate * fix.age_s
        self._offsets = axis.difference(fix.positions[None], places[:, None])
        variance = motion.variance + fix.variances + track.bias_variance + fix.bias_variance
        # A window places a moving source anywhere along its path.
        smear = abs(motion.rate - found.rate) * max(2 * fix.age_s, found.window_s * bool(found.rate), 1.5) / 2
        beyond = np.maximum(np.abs(self._offsets) - width - smear - 0.7 * fix.lobe * track.echoes, 0)
        # A line's echo has its bearing, and no sound of its own to be followed by.
        axes = slice(1 if isinstance(found, LineDetection) else None)
        self.fits = bool((np.square(beyond) / variance)[..., axes].sum(axis=2).min() < GATE_SIGMAS**2)
        variance = variance + ((width + smear) / 2.5) ** 2
        self._log_likelihoods: Floats = (
            track.alias_log_odds[:, None]
            + fix.log_odds
            - 0.5 * (np.square(self._offsets) / variance + np.log(variance)).sum(axis=2)
        )
        self.log_likelihood = float(self._log_likelihoods.max())

    def place(self) -> None:
        """A new sound may rule out some of the track's aliases, or place it better."""
        track, fix, log_odds = self.track, self._found.fix, self._log_likelihoods.max(axis=1)
        if (fix.variances[0, 0] + fix.bias_variance) * 4 < track.motion.variance[0] and len(
            fix.log_odds
        ) == 1:
            track.move_to(self._found)
        elif len(log_odds) > 1:
            order = np.argsort(-log_odds)[: (log_odds > log_odds.max() - 2 * DECISIVE).sum()]
            if order[0]:
                motion = track.motion
                motion.start(motion.position + track.aliases[order[0]], motion.variance, 0.0, 0.15, 0.0)
            track.aliases = track.aliases[order] - track.aliases[order[0]]
            track.alias_log_odds = log_odds[order] - log_odds.max()


def matches(receiver: Receiver, tracks: Sequence[SonarTrack], found: Detection) -> list[Association]:
    """Those that fit about as well as the best, best first. With more than one, it is too soon to say."""
    fitting = [match for track in tracks if (match := Association(receiver, track, found)).fits]
    fitting.sort(key=lambda match: -match.log_likelihood)
    return [match for match in fitting if match.log_likelihood > fitting[0].log_likelihood - DECISIVE]
