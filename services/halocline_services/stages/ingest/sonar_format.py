"""What a sonar feed's channels are, and how a window of them becomes a second of beams."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import soxr

from halocline.arrays import Floats, Mask
from halocline.errors import InputError
from halocline.sonar.array.beamformer import Beamformer, closes_circle
from halocline.sonar.array.geometry import Positions, as_positions
from halocline.sonar.array.layout import ChannelKind, Layout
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
    element_xyz_m: Positions | None
    sound_speed_m_s: float
    assumed: bool

    @classmethod
    def of(cls, frame: SonarFrame, settings: IngestSettings) -> Self:
        channels = frame.shape[1]
        elements = settings.array or frame.element_xyz_m or frame.element_xy_m
        kind = settings.channels or frame.channels
        assumed = channels > 1 and not (kind or elements or frame.bearings_deg)
        if kind is None:
            is_beams = not elements and (frame.bearings_deg or channels >= MIN_BEAMS)
            kind = "beams" if is_beams else "hydrophones"
        if kind == "beams":
            bearings = tuple(frame.bearings_deg) if frame.bearings_deg else None
            return cls(
                frame.sample_rate_hz, channels, frame.dtype, kind, bearings, None, SOUND_SPEED_M_S, assumed
            )
        if elements and len(elements) != channels:
            raise InputError(
                f"the array has {len(elements)} hydrophones, but the feed has {channels} channels"
            )
        positions = as_positions(elements) if elements and channels > 1 else None
        speed = settings.sound_speed_m_s or frame.sound_speed_m_s or SOUND_SPEED_M_S
        return cls(frame.sample_rate_hz, channels, frame.dtype, kind, None, positions, speed, assumed)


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
        if form.element_xyz_m:
            self._beamformer = Beamformer(form.element_xyz_m, self.sample_rate_hz, form.sound_speed_m_s)
            self.layout = self._beamformer.layout
        elif form.bearings_deg:
            bearings = tuple(bearing % 360 for bearing in form.bearings_deg)
            self.layout = Layout("beams", form.channels, bearings, closes_circle(bearings))
        else:
            self.layout = Layout(form.kind, form.channels, assumed=form.assumed)
        self._margin = (
            self._beamformer.margin if self._beamformer else 0
        ) + RESAMPLER_MARGIN * self._resampled
        self.lead_s = self._margin / self.sample_rate_hz
        """From the start of a window to the start of its second."""
        self.window = self.hop + math.ceil(2 * self._margin * self.hop / self._length)

    def resample(self, window: Floats) -> Floats:
        """The second at the rate of analysis, between the beamformer's margins."""
        if not self._resampled:
            return window
        end = self._length + 2 * self._margin - RESAMPLER_MARGIN
        resampled: Floats = soxr.resample(window.T, self.hop, self._length)[RESAMPLER_MARGIN:end].T
        return resampled

    def second_of(self, resampled: Floats) -> Floats:
        first = self._beamformer.margin if self._beamformer else 0
        return resampled[:, first : first + self._length]

    def form_beams(self, resampled: Floats, unused: Mask) -> Floats:
        assert self._beamformer, "only a feed with positions has beams to form"
        return np.ascontiguousarray(self._beamformer.form(resampled, np.flatnonzero(unused).tolist()))
