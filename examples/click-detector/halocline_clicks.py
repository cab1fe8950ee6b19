"""Finds trains of echolocation clicks, up to the feed's Nyquist frequency."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from halocline.stages import Context, Declaration, Details, Input, Report, Section, Sound, Stage

FRAME_S = 0.001  # a click is shorter than this
ECHOES_S = 0.005  # what follows a click so soon is its echo
RUN = 10  # intervals in a row that must keep a rhythm; clicks at random do so about once in a billion
RHYTHM = 1.15  # the most by which one interval differs from the one before
MEMORY_S = 15.0  # holds a run of a sperm whale's slow clicks
ENDS_AFTER_S = 5.0


class ClickSettings(Section):
    click_snr_db: PositiveFloat = 15.0
    """How far a click must stand above its band's noise."""


class ClickTrain(Details):
    """An echolocating animal."""

    kind: Literal["click_train"] = "click_train"
    summary: str
    interval_s: float
    peak_hz: float
    band_hz: tuple[float, float]


def find_clicks(samples: NDArray[np.float32], rate_hz: float, snr_db: float) -> list[tuple[float, float]]:
    """The offset in seconds and the peak frequency of each click."""
    length = max(round(FRAME_S * rate_hz), 16)
    frames = np.lib.stride_tricks.sliding_window_view(samples, length)[:: length // 2]
    power = np.abs(np.fft.rfft(frames * np.hanning(length))[:, 2:]) ** 2
    snr = power / np.maximum(np.median(power, axis=0), np.finfo(np.float32).tiny)
    height = snr.max(axis=1)
    reach = max(round(ECHOES_S * rate_hz / (length // 2)), 1)
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(height, reach), 2 * reach + 1).max(axis=1)
    peaks = np.flatnonzero((height == nearby) & (height > 10 ** (snr_db / 10)))
    return [(peak * (length // 2) / rate_hz, (2 + snr[peak].argmax()) * rate_hz / length) for peak in peaks]


class ClickStage(Stage):
    def __init__(self, context: Context[ClickSettings]) -> None:
        self._snr_db = context.settings.click_snr_db
        self._clicks = np.empty((0, 2))  # time and peak frequency

    def handle(self, message: Input) -> Iterator[Report]:
        if not isinstance(message, Sound):
            return
        channel = min(set(range(len(message.samples))) - set(message.dead_channels), default=0)
        found = find_clicks(message.samples[channel], message.sample_rate_hz, self._snr_db)
        ages_s = message.time - self._clicks[:, 0]
        recent = self._clicks[(ages_s > 0) & (ages_s < MEMORY_S)]
        self._clicks = np.vstack([recent, np.reshape(found, (-1, 2)) + np.array([message.time, 0])])
        train = self._newest_train(message.end_time, message.sample_rate_hz / 2)
        yield Report(message.end_time, message.source, {"train": train} if train else {})

    def _newest_train(self, now: float, nyquist_hz: float) -> ClickTrain | None:
        intervals_s = np.diff(self._clicks[:, 0])
        if len(intervals_s) <= RUN:
            return None
        steady = np.abs(np.diff(np.log(intervals_s))) < np.log(RHYTHM)
        starts = np.flatnonzero(np.convolve(steady, np.ones(RUN), "valid") == RUN)
        times, peaks_hz = self._clicks[starts[-1] :][: RUN + 2].T if len(starts) else ([], [])
        if not len(times) or now - times[-1] > ENDS_AFTER_S:
            return None
        interval_s, peak_hz = round(float(np.median(np.diff(times))), 4), float(np.median(peaks_hz))
        return ClickTrain(
            summary=f"{1 / interval_s:.1f} clicks a second at {peak_hz / 1000:.1f} kHz",
            interval_s=interval_s,
            peak_hz=peak_hz,
            band_hz=(peak_hz / 2, min(2 * peak_hz, nyquist_hz)),
        )


CLICKS = Declaration(
    name="clicks", stage=ClickStage, starts_on=(Sound,), finds=(ClickTrain,), settings=ClickSettings
)
