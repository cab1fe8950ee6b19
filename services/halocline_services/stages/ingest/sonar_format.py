"""What a sonar feed's channels are, and how a window of them becomes a second of beams."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import soxr

from halocline.arrays import Floats
from halocline.errors import InputError
from halocline.sonar.array.beamformer import Beamformer, closes_circle
from halocline.sonar.array.layout import ChannelKind, Layout
from halocline.sonar.conditioning.channel_health import ChannelHealth
from halocline.wire.feeds import SonarFrame
from halocline_services.settings.ingest import IngestSettings

MIN_BEAMS = 24  # when nothing says what the channels are
MAX_OWN_RATE_HZ = 16_384
RESAMPLED_RATE_HZ = 16_000
RESAMPLER_MARGIN = 160  # output samples; soxr's filter has died away by then
SOUND_SPEED_M_S = 1500.0


@dataclass(frozen=True)
class SonarFormat:
    """All that must stay the same for frames to join. The operator's settings outrank the feed's keys."""

    sample_rate_hz: float
    channels: int
    dtype: str
    kind: ChannelKind
    bearings_deg: tuple[float, ...] | None
    element_xy_m: tuple[tuple[float, float], ...] | None
    sound_speed_m_s: float

    @classmethod
    def of(cls, frame: SonarFrame, settings: IngestSettings) -> Self:
        channels = frame.shape[1]
        elements = settings.array or frame.element_xy_m
        kind = settings.channels or frame.channels
        if kind is None:
            is_beams = not elements and (frame.bearings_deg or channels >= MIN_BEAMS)
            kind = "beams" if is_beams else "hydrophones"
        if kind == "beams":
            bearings = tuple(frame.bearings_deg) if frame.bearings_deg else None
            return cls(frame.sample_rate_hz, channels, frame.dtype, kind, bearings, None, SOUND_SPEED_M_S)
        if elements and len(elements) != channels:
            raise InputError(
                f"the array has {len(elements)} hydrophones, but the feed has {channels} channels"
            )
        positions = tuple(elements) if elements and channels > 1 else None
        speed = settings.sound_speed_m_s or frame.sound_speed_m_s or SOUND_SPEED_M_S
        return cls(frame.sample_rate_hz, channels, frame.dtype, kind, None, positions, speed)


class Converter:
    """Resamples and beamforms. It holds no past: each window has the margins that both steps use up."""

    def __init__(self, form: SonarFormat) -> None:
        self.form = form
        self.hop = round(form.sample_rate_hz)
        """Input samples from one window to the next."""
        self._resampled = form.sample_rate_hz > MAX_OWN_RATE_HZ
        self._length = RESAMPLED_RATE_HZ if self._resampled else self.hop
        self.sample_rate_hz = form.sample_rate_hz * self._length / self.hop
        self._beamformer = None
        if form.element_xy_m:
            self._beamformer = Beamformer(form.element_xy_m, self.sample_rate_hz, form.sound_speed_m_s)
            self.layout = self._beamformer.layout
        elif form.bearings_deg:
            bearings = tuple(bearing % 360 for bearing in form.bearings_deg)
            self.layout = Layout("beams", form.channels, bearings, closes_circle(bearings))
        else:
            self.layout = Layout(form.kind, form.channels)
        self._margin = (
            self._beamformer.margin if self._beamformer else 0
        ) + RESAMPLER_MARGIN * self._resampled
        self.lead_s = self._margin / self.sample_rate_hz
        """From the start of a window to the start of its second."""
        self.window = self.hop + math.ceil(2 * self._margin * self.hop / self._length)

    def convert(self, window: Floats, health: ChannelHealth) -> tuple[Floats, tuple[int, ...]]:
        """A second of output, and the rows of it that hold nothing."""
        if self._resampled:
            end = self._length + 2 * self._margin - RESAMPLER_MARGIN
            window = soxr.resample(window.T, self.hop, self._length)[RESAMPLER_MARGIN:end].T
        if self._beamformer is None:
            return np.ascontiguousarray(window), tuple(np.flatnonzero(health.unusable).tolist())
        skipped = health.unusable | health.faint
        # When most elements clip, the sea is loud, and clipped sound is better than none.
        if health.clipping.sum() < (~skipped).sum() / 4:
            skipped |= health.clipping
        beams = np.ascontiguousarray(self._beamformer.form(window, np.flatnonzero(skipped).tolist()))
        return beams, tuple(range(len(beams))) if skipped.all() else ()
