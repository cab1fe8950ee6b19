"""Which samples of a multi-channel stream depart from what it usually holds."""

import numpy as np

from halocline.arrays import Floats
from halocline.packing import State

_FRAMES = 64
# Power is averaged over each of these numbers of frames: the shortest for a click, the longest for a hum.
_SPANS = np.array([2, 8, 24])
_LEVEL_BLOCKS = 16
_SCORE_BLOCKS = 30
# What is usual is read at these low ranks, which a target that is on half of the time leaves alone.
_LOW, _QUIET = 0.05, 0.3
# No channel's level counts as less than this share of the loudest moment, and no spread as less than this.
_LEAST_LEVEL = 1e-9
_LEAST_SPREAD = 0.005


class Novelty:
    """How far the most unusual direction stands above its own recent level, in spreads of quiet moments.

    The directions are each channel and each sum of two neighbours, where a target between beams is loudest.
    A burst therefore stands out from its first moment, even beside a louder target that is steady.
    """

    THRESHOLD = 5.0
    """A steady scene passes this in fewer than one sample of a hundred."""

    def __init__(self) -> None:
        self._levels: Floats | None = None
        self._peaks: Floats | None = None

    def update(self, block: Floats) -> Floats:
        """Learn from about a second of (samples, channels), and score each of its samples."""
        frames = min(_FRAMES, len(block))
        length = len(block) // frames
        power = _frame_power(block[: frames * length].T.reshape(-1, frames, length))
        if not power.any():
            return np.zeros(len(block), np.float32)
        averaged = _averaged(power)
        self._levels = _appended(self._levels, averaged[-1, :: _SPANS[-1]], _LEVEL_BLOCKS)
        level = np.maximum(_ranked(self._levels, _QUIET), _LEAST_LEVEL * power.max())
        # The cube root of a power is close to Gaussian (Wilson and Hilferty).
        peaks = np.cbrt((averaged / level).max(axis=2)).T
        self._peaks = _appended(self._peaks, peaks, _SCORE_BLOCKS)
        quiet = _ranked(self._peaks, _QUIET)
        spread = np.maximum(quiet - _ranked(self._peaks, _LOW), _LEAST_SPREAD)
        scores = np.maximum(((peaks - quiet) / spread).mean(axis=1), 0)
        each: Floats = np.interp(np.arange(len(block)), (np.arange(frames) + 0.5) * length, scores)
        return each.astype(np.float32)

    def state(self) -> State:
        return {"levels": self._levels, "peaks": self._peaks}

    def restore(self, state: State) -> None:
        self._levels, self._peaks = state["levels"], state["peaks"]


def _frame_power(frames: Floats) -> Floats:
    """(frames, directions) from (channels, frames, samples)."""
    own = np.vecdot(frames, frames).astype(float)
    summed = own[:-1] + own[1:] + 2 * np.vecdot(frames[:-1], frames[1:])
    power: Floats = np.vstack([own, np.maximum(summed, 0)])
    return power.T


def _averaged(power: Floats) -> Floats:
    """(spans, frames, directions). At a block's ends a span moves inwards, and so keeps its length."""
    spans = np.minimum(_SPANS, len(power))[:, None]
    starts = np.clip(np.arange(len(power)) - spans // 2, 0, len(power) - spans)
    running = np.vstack([np.zeros(power.shape[1]), power.cumsum(axis=0)])
    averaged: Floats = (running[starts + spans] - running[starts]) / spans[..., None]
    return averaged


def _appended(history: Floats | None, rows: Floats, blocks: int) -> Floats:
    return rows if history is None else np.vstack([history, rows])[-blocks * len(rows) :]


def _ranked(history: Floats, share: float) -> Floats:
    rank = int(share * len(history))
    ranked: Floats = np.partition(history, rank, axis=0)[rank]
    return ranked
