"""One second's evidence on a known source: where it is now, and how loud in each of its sounds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from halocline.arrays import Floats
from halocline.sonar.array.directions import Patch
from halocline.sonar.detection.detections import KnownSource, Measurement
from halocline.sonar.detection.receiver import MASKING, Receiver, clear_of
from halocline.sonar.spectra.frames import power_of

LINE_COUNT = 1.5  # independent values of a line in a second's two frames
LOUDEST = 30.0  # a strength beyond it places no better, since the response is not known that well
STEADIEST = 0.03  # d: the least that one second's position scatters
SHOWS = 0.4  # a strength two deviations over one cell's noise
FADING, STOPPED = 0.75, 0.25  # of its log level


class Look:
    """The receiver aimed around where a source is expected. `source` becomes what this second shows."""

    def __init__(self, receiver: Receiver, source: KnownSource, others: Sequence[KnownSource]) -> None:
        self._receiver, self._expected = receiver, source.position
        axis, others = receiver.grid.axis, [one for one in others if one.audible and one.spectrum.any()]
        self._clear = clear_of(receiver, source, others)
        strengths = np.concatenate([source.spectrum, source.line_strengths])
        counts = np.concatenate([receiver.counts, np.full(len(source.line_bins), LINE_COUNT)])
        sharpness, metric = receiver.lobes(source)
        lobes = _lobes(_heights(strengths, counts)[1] + 1e-9 * (strengths + 1e-9), sharpness, metric)
        patch = Patch(source.position, np.sqrt(source.variance).clip(lobes / 4, 0.8 * lobes))
        aim = receiver.aim(source, patch.positions, others)

        strengths[: len(aim.placing)] *= aim.placing
        counts[: len(aim.placing)] *= aim.placing
        tempered, heights = _heights(strengths, counts)
        height, lobes = float(heights.sum()), _lobes(heights + 1e-9 * (strengths + 1e-9), sharpness, metric)
        scale = 1 / (1 + 2 * height * (STEADIEST + 0.1 * source.blur / lobes[0]) ** 2)
        self._variance = lobes**2 / (2 * scale * height) if height > 0.02 else None
        information = (heights * sharpness)[: len(aim.placing)] / (heights @ sharpness + 1e-30)
        self.lobe = float(lobes[0])
        self._bias_variance = receiver.bias_variance(source.position, self.lobe)
        self._bias_variance += receiver.pitch_variance(source.position, information)
        # The logarithm makes a loud source's lobe a parabola, and leaves a weak one's as it is.
        pedestal = 2 + np.minimum(strengths, np.maximum(aim.excess.max(axis=0), LOUDEST))
        posterior = np.log(np.maximum(pedestal + aim.excess, 0.3)) @ (2 * scale * counts * tempered)
        posterior -= 0.5 * (patch.offsets**2 / source.variance).sum(axis=1)
        for other in others:  # a louder neighbour must not draw the track onto itself
            if (
                receiver.may_mask(other, source.position)
                and MASKING * other.spectrum.sum() > source.spectrum.sum()
            ):
                theirs = np.square(axis.difference(patch.positions, other.position)).sum(axis=1)
                posterior[theirs < np.square(patch.offsets).sum(axis=1)] = -np.inf
        step = patch.peak(posterior)
        if self._variance is not None:  # the tracker applies its prior itself, so it is taken out again
            reach = np.maximum(np.abs(step), 2.5 * np.sqrt(self._variance + source.variance))
            self._expected = source.position + (step * (1 + self._variance / source.variance)).clip(
                -reach - lobes / 2, reach + lobes / 2
            )
        cells = len(source.spectrum)
        self._line_offsets = _line_offsets(
            receiver,
            source,
            patch.offsets[:, 0],
            aim.excess[:, cells:],
            metric[0] * sharpness[cells:],
            step[0],
        )
        # Noise alone has a best direction too, so a weak source is measured where it was expected.
        best = int(posterior.argmax()) if height > 3 else patch.middle
        now, spectrum = np.maximum(aim.excess[best, :cells], 0), source.spectrum
        if (louder := now > np.maximum(spectrum, 1.5)).any() and spectrum.any():
            spectrum = np.where(louder & (self._clear == 1), now, spectrum)
        # To take out a loud sound that has stopped would leave a hollow, in which noise passes for it.
        level, expected = np.log1p(now).sum() + cells / 10, np.log1p(source.spectrum * aim.placing).sum()
        if level < (STOPPED if receiver.has_gains else FADING) * expected:  # nor can such a second place it
            spectrum = np.minimum(spectrum, now / np.maximum(aim.placing, 0.1))
            best, step, self._variance = patch.middle, 0 * step, None
        if level < STOPPED * expected:
            aim = receiver.aim(replace(source, spectrum=spectrum), patch.positions, others)
        if not (receiver.has_gains or source.spectrum.any()):
            # What cannot be learned behind a neighbour still has sidelobes. It is bounded, since taking out
            # too much would lower the background, and so raise it further.
            shows = (self._clear < 1) & (now > SHOWS) & (receiver.contrast[0] > 0.5)
            spectrum = np.minimum(now, 5 * SHOWS) * shows
        self.frames, self._gains = aim.signal(best)
        self.aimed_at = patch.positions[best]
        """Between two beams with unequal gains, it says which one's noise is in `frames`."""
        self.source = replace(source, position=source.position + step, spectrum=spectrum)

    def measurement(self, log_noise: Floats, precision: Floats, bias_sd: Floats) -> Measurement:
        """Against the background in its direction, by cell."""
        receiver, power = self._receiver, power_of(self.frames)
        return Measurement(
            position=self._expected,
            variance=self._variance,
            bias_variance=self._bias_variance,
            line_offsets=self._line_offsets,
            frames=self.frames,
            bins=receiver.kept,
            noise=np.exp(log_noise) / self._gains,
            floor=receiver.level_of(power[0] + power[-1]) / 2,
            precision=precision * self._clear,
            clear=self._clear,
            bias_sd=bias_sd,
        )


def _line_offsets(
    receiver: Receiver, source: KnownSource, across: Floats, excess: Floats, sharpness: Floats, step: float
) -> Floats:
    """A line's log power has the slope 2·offset/lobe² along the beams."""
    rises, offsets = across @ np.log1p(np.maximum(excess, 0)) / (across @ across), []
    for slope, sharp, strength in zip(
        rises.tolist(), sharpness.tolist(), source.line_strengths.tolist(), strict=True
    ):
        known = strength + 1e-3
        allowed = receiver.source_width + ((1 + known) / (2 * LINE_COUNT * sharp)) ** 0.5 / known
        offsets.append((slope / (2 * sharp) * (1 + 1 / known) - step) / allowed)
    return np.array(offsets)


def _heights(strengths: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """A sound of strength s over n values has the log likelihood n·s²/(1 + s)·exp(−d²)."""
    tempered = strengths / (1 + strengths / LOUDEST)
    return tempered, counts * tempered**2 / (1 + tempered)


def _lobes(weights: Floats, sharpness: Floats, metric: Floats) -> Floats:
    return np.asarray(1 / np.sqrt(metric * (weights @ sharpness / weights.sum()) + 1e-6))
