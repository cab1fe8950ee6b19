"""What a sonar scene holds. Build one in Python, or read it from TOML with `load_scene`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    ValidationInfo,
    model_validator,
)

from halocline.arrays import Floats
from halocline.wire.feeds import MAX_CHANNELS
from halocline_simulators.scene_file import read_scene

PAPER_SCENE = Path(__file__).with_name("paper.toml")
MAX_DELAY_SAMPLES = 2048
"""From an array's origin to its furthest element: the margin that `PlaneWave` keeps around a block."""


def _beside_the_scene(path: Path, info: ValidationInfo) -> Path:
    path = Path((info.context or {}).get("folder", "")) / path
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


def _rising(band_hz: tuple[float, float]) -> tuple[float, float]:
    if band_hz[0] >= band_hz[1]:
        raise ValueError("a band is [lowest, highest]")
    return band_hz


ClipPath = Annotated[Path, AfterValidator(_beside_the_scene)]
Band = Annotated[tuple[NonNegativeFloat, PositiveFloat], AfterValidator(_rising)]
Decibels = Annotated[float, Field(ge=-120, le=120)]
Fraction = Annotated[float, Field(ge=0, le=1)]
SHIP_BAND_HZ = (32.0, 1900.0)


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Timed(Part):
    start_s: NonNegativeFloat = 0.0
    end_s: PositiveFloat | None = None

    def present(self, time_s: ArrayLike) -> Any:
        return np.greater_equal(time_s, self.start_s) & np.less(time_s, self.end_s or np.inf)


class Tonal(Part):
    frequency_hz: PositiveFloat
    snr_db: Decibels
    """Tone power over the noise power in 1 Hz, on a beam's axis or on one element."""
    wander_hz: NonNegativeFloat = 0.0
    """Standard deviation. A target's lines wander together, as they follow one engine."""
    fade_db: float = Field(0.0, ge=0, le=20)
    """Standard deviation. Each line fades by itself, and keeps its mean power."""


class Broadband(Part):
    snr_db: Decibels
    """Over the noise in the band, whose colour it shares."""
    band_hz: Band = SHIP_BAND_HZ
    shaft_rate_hz: NonNegativeFloat = 0.0
    blades: int = Field(4, ge=1)
    shaft_modulation: Fraction = 0.15
    blade_modulation: Fraction = 0.3


class Recording(Part):
    path: ClipPath
    snr_db: Decibels
    """The whole clip's power over the noise's, in the band."""
    band_hz: Band = SHIP_BAND_HZ
    offset_s: NonNegativeFloat = 0.0
    """The place in the clip that plays at the target's start."""


class Target(Timed):
    """Placed by `beam` in a scene of beams and by `bearing_deg` in one of elements, as at `start_s`."""

    name: str = "target"
    beam: float | None = None
    beam_rate_per_s: float = 0.0
    bearing_deg: float | None = None
    bearing_rate_deg_s: float = 0.0
    turn_after_s: PositiveFloat | None = None
    """It retraces its path, to and fro, with legs this long."""
    tonals: list[Tonal] = []
    variation_time_s: PositiveFloat = 20.0
    """The correlation time of wander and fade."""
    broadband: Broadband | None = None
    recording: Recording | None = None

    def travel_s(self, time_s: ArrayLike) -> Floats:
        elapsed_s = np.asarray(time_s, dtype=float) - self.start_s
        return _to_and_fro(elapsed_s, self.turn_after_s) if self.turn_after_s else elapsed_s


class Noise(Part):
    rms: PositiveFloat = 0.02
    """Of full scale."""
    slope_db_per_octave: float = Field(0.0, ge=-12, le=12)
    """Above `corner_hz`. The sea's is about −5."""
    corner_hz: PositiveFloat = 100.0
    clip: ClipPath | None = None
    recipe: Literal["diffuse", "time_shifted"] = "diffuse"
    """Each channel gets the clip's smoothed spectrogram with its own fine structure, or the clip shifted."""


class Beams(Part):
    count: int = Field(64, ge=1, le=MAX_CHANNELS)
    span_deg: float = Field(180.0, gt=0, le=360)
    """Beam i points at i × span / count. At 360 the beams close a circle."""
    width: PositiveFloat = 1.5
    """Of the main lobe at −3 dB, in beams."""
    sidelobe_db: float = Field(-25.0, ge=-80, le=-13.26)
    """The highest sidelobe; −13.26 is an unshaded array."""


class Elements(Part):
    xy_m: list[tuple[float, float]] = Field(min_length=1, max_length=MAX_CHANNELS)
    sound_speed_m_s: PositiveFloat = 1500.0
    surveyed: bool = True
    """If not, the frames leave the positions out."""


class ChannelTrouble(Timed):
    channels: list[NonNegativeInt] | None = None
    """All of them by default."""


class GainStep(ChannelTrouble):
    kind: Literal["gain_step"] = "gain_step"
    gain_db: Decibels = 6.0


class Rain(ChannelTrouble):
    kind: Literal["rain"] = "rain"
    snr_db: Decibels = 6.0
    """Over the noise in the band. Rain is white there, and independent on each channel."""
    band_hz: Band = (500.0, 2048.0)
    rise_s: PositiveFloat = 5.0


class CommonLines(ChannelTrouble):
    """Mains hum, or the machinery of one's own ship."""

    kind: Literal["common_lines"] = "common_lines"
    frequencies_hz: list[PositiveFloat] = [50.0, 100.0, 150.0, 250.0, 350.0, 450.0]
    snr_db: Decibels = 20.0


class Shrimp(ChannelTrouble):
    kind: Literal["shrimp"] = "shrimp"
    snaps_per_s: float = Field(10.0, gt=0, le=1000)
    """On each channel."""
    peak_db: Decibels = 26.0
    """The median snap over the noise's RMS. Snaps spread by 6 dB."""
    together: bool = False
    """Each snap reaches all channels at once."""


class ChannelFault(ChannelTrouble):
    """Zeros, a constant, NaN once at `start_s`, or clipping at half the noise's RMS."""

    kind: Literal["dead", "stuck", "nan", "clipping"]


Trouble = Annotated[GainStep | Rain | CommonLines | Shrimp | ChannelFault, Field(discriminator="kind")]


class Scene(Part):
    version: Literal[1] = 1
    sample_rate_hz: float = Field(4096.0, ge=256, le=384_000)
    beams: Beams = Beams()
    elements: Elements | None = None
    """If given, the channels are these hydrophones instead of beams."""
    heading_deg: float | None = None
    gain_spread_db: float = Field(0.0, ge=0, le=20)
    """The standard deviation of the channels' fixed gains."""
    noise: Noise = Noise()
    targets: list[Target] = []
    troubles: list[Trouble] = []

    @property
    def channels(self) -> int:
        return len(self.elements.xy_m) if self.elements else self.beams.count

    @property
    def bearings_deg(self) -> list[float]:
        return [beam * self.beams.span_deg / self.beams.count for beam in range(self.beams.count)]

    def beam_of(self, target: Target, time_s: ArrayLike) -> Floats:
        """The true fractional beam. At the edge of a sector a target turns back."""
        beam = (target.beam or 0.0) + target.beam_rate_per_s * target.travel_s(time_s)
        if self.beams.span_deg == 360:
            return beam % self.beams.count
        return _to_and_fro(beam, max(self.beams.count - 1, 1))

    def bearing_of(self, target: Target, time_s: ArrayLike) -> Floats:
        """Degrees clockwise from the array's +y."""
        if self.elements is None:
            return self.beam_of(target, time_s) * self.beams.span_deg / self.beams.count
        return ((target.bearing_deg or 0.0) + target.bearing_rate_deg_s * target.travel_s(time_s)) % 360

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        nyquist_hz = self.sample_rate_hz / 2
        for target in self.targets:
            if self.elements and (target.bearing_deg is None or target.beam_rate_per_s):
                raise ValueError(f"{target.name}: among elements, give bearing_deg and bearing_rate_deg_s")
            if not self.elements and (target.beam is None or target.bearing_rate_deg_s):
                raise ValueError(f"{target.name}: among beams, give beam and beam_rate_per_s")
            if not self.elements and not 0 <= (target.beam or 0) < self.channels:
                raise ValueError(f"{target.name}: beams run from 0 to {self.channels - 1}")
        for trouble in self.troubles:
            if max(trouble.channels or [0]) >= self.channels:
                raise ValueError(f"{trouble.kind}: channels run from 0 to {self.channels - 1}")
        sounds = [part for target in self.targets for part in (target.broadband, target.recording) if part]
        lowest_hz = [
            *(tonal.frequency_hz for target in self.targets for tonal in target.tonals),
            *(hz for part in self.troubles if isinstance(part, CommonLines) for hz in part.frequencies_hz),
            *(part.band_hz[0] for part in self.troubles if isinstance(part, Rain)),
            *(part.band_hz[0] for part in sounds),
        ]
        if max(lowest_hz, default=0) >= nyquist_hz:
            raise ValueError(f"{max(lowest_hz):g} Hz is not below half the sample rate")
        if self.elements:
            reach_m = MAX_DELAY_SAMPLES * self.elements.sound_speed_m_s / self.sample_rate_hz
            if np.linalg.norm(self.elements.xy_m, axis=1).max() > reach_m:
                raise ValueError(f"elements must lie within {reach_m:.0f} m of the origin at this rate")
        return self


def load_scene(path: Path | str | None = None) -> Scene:
    """The paper's scene by default. Clips are found relative to the scene's file."""
    return read_scene(Scene, Path(path or PAPER_SCENE))


def _to_and_fro(distance: Floats, leg: float) -> Floats:
    folded: Floats = leg - np.abs(distance % (2 * leg) - leg)
    return folded
