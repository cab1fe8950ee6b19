"""What a sonar scene holds. Build one in Python, or read it from TOML with `load_scene`."""

from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from halocline.arrays import Floats
from halocline.sonar.array.geometry import towards
from halocline.wire.feeds import MAX_CHANNELS
from halocline_simulators.scene_file import read_scene
from halocline_simulators.sonar.part import Band, ClipPath, Decibels, Fraction, Part, Timed
from halocline_simulators.sonar.setting import Elements, NoiseLobe, Sea, Turn
from halocline_simulators.sonar.target import Target, to_and_fro

PAPER_SCENE = Path(__file__).with_name("paper.toml")
MAX_DELAY_SAMPLES = 2**16  # from an array's origin to its furthest element


class Noise(Part):
    rms: PositiveFloat = 0.02
    """Of full scale."""
    slope_db_per_octave: float = Field(0.0, ge=-12, le=12)
    """Above `corner_hz`. The sea's is about −5."""
    corner_hz: PositiveFloat = 100.0
    clip: ClipPath | None = None
    recipe: Literal["diffuse", "time_shifted"] = "diffuse"
    """Each channel gets the clip's smoothed spectrogram with its own fine structure, or the clip shifted."""
    isotropic_share: Fraction = 0.0
    """Of the power, arriving equally from all directions. What no direction claims is each element's own."""
    lobes: list[NoiseLobe] = []

    @property
    def directional_share(self) -> float:
        return self.isotropic_share + sum(lobe.share for lobe in self.lobes)


class BeamFan(Part):
    count: int = Field(64, ge=1, le=MAX_CHANNELS)
    span_deg: float = Field(180.0, gt=0, le=360)
    """Beam i points at i × span / count. At 360 the beams close a circle."""
    width: PositiveFloat = 1.5
    """Of the main lobe at −3 dB, in beams."""
    sidelobe_db: float = Field(-25.0, ge=-80, le=-13.26)
    """The highest sidelobe; −13.26 is an unshaded array."""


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
    """Zeros, a constant, NaN once at `start_s`, clipping at half the noise's RMS, or the wires swapped."""

    kind: Literal["dead", "stuck", "nan", "clipping", "reversed"]


Trouble = Annotated[GainStep | Rain | CommonLines | Shrimp | ChannelFault, Field(discriminator="kind")]


class Scene(Part):
    version: Literal[1] = 1
    sample_rate_hz: float = Field(4096.0, ge=256, le=384_000)
    beams: BeamFan = BeamFan()
    elements: Elements | None = None
    """If given, the channels are these hydrophones instead of beams."""
    heading_deg: float | None = None
    """At the start."""
    turns: list[Turn] = []
    sea: Sea | None = None
    """Without one, only the direct path arrives."""
    gain_spread_db: float = Field(0.0, ge=0, le=20)
    """The standard deviation of the channels' fixed gains."""
    noise: Noise = Noise()
    targets: list[Target] = []
    troubles: list[Trouble] = []

    @property
    def channels(self) -> int:
        return len(self.elements.nominal_m) if self.elements else self.beams.count

    @property
    def bearings_deg(self) -> list[float]:
        return [beam * self.beams.span_deg / self.beams.count for beam in range(self.beams.count)]

    def beam_of(self, target: Target, time_s: ArrayLike) -> Floats:
        """The true fractional beam. At the edge of a sector a target turns back."""
        beam = (target.beam or 0.0) + target.beam_rate_per_s * target.travel_s(time_s)
        if self.beams.span_deg == 360:
            return beam % self.beams.count
        return to_and_fro(beam, max(self.beams.count - 1, 1))

    def bearing_of(self, target: Target, time_s: ArrayLike) -> Floats:
        """Degrees clockwise from the array's +y."""
        if self.elements is None:
            return self.beam_of(target, time_s) * self.beams.span_deg / self.beams.count
        return (self.true_bearing_of(target, time_s) - self.heading_at(time_s)) % 360

    def heading_at(self, time_s: ArrayLike) -> Floats:
        start_deg = np.full(np.shape(time_s), self.heading_deg or 0.0)
        return sum((turn.turned_deg(time_s) for turn in self.turns), start_deg) % 360

    def true_bearing_of(self, target: Target, time_s: ArrayLike) -> Floats:
        """Degrees clockwise from north, among elements."""
        east, north, _ = np.moveaxis(self.offset_of(target, time_s), -1, 0)
        bearing_deg: Floats = np.degrees(np.arctan2(east, north)).round(9) % 360
        return bearing_deg

    def elevation_of(self, target: Target, time_s: ArrayLike) -> Floats:
        """Of the direct path, in degrees above the horizontal."""
        offset = self.offset_of(target, time_s)
        elevation_deg: Floats = np.degrees(
            np.arctan2(offset[..., 2], np.linalg.norm(offset[..., :2], axis=-1))
        )
        return elevation_deg

    def offset_of(self, target: Target, time_s: ArrayLike) -> Floats:
        """(..., 3): metres east, north and up from the array's origin. For a plane wave, a unit vector."""
        assert self.elements, "only a scene of elements has places"
        travel_s, up_m = target.travel_s(time_s), self.elements.depth_m - target.depth_m
        if target.position_m is not None:
            start_m = np.append(np.subtract(target.position_m, self.elements.position_m), up_m)
            return np.asarray(start_m + target.speed_m_s * travel_s[..., None] * towards(target.course_deg))
        bearing_deg = (
            (self.heading_deg or 0) + (target.bearing_deg or 0) + target.bearing_rate_deg_s * travel_s
        )
        if target.range_m is None:
            return towards(bearing_deg, target.elevation_deg)
        return np.asarray(target.range_m * towards(bearing_deg) + [0, 0, up_m])

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        nyquist_hz = self.sample_rate_hz / 2
        for target in self.targets:
            if self.elements and (problem := self._misplaced(target)):
                raise ValueError(f"{target.name}: {problem}")
            if not self.elements and (target.beam is None or target.bearing_rate_deg_s or target.is_point):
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
        if self.noise.directional_share > 1 + 1e-9:
            raise ValueError("the noise's shares add up to more than 1")
        if self.noise.directional_share and self.noise.clip and self.noise.recipe == "time_shifted":
            raise ValueError("time_shifted noise has no directions")
        if not self.elements and (self.sea or self.turns or self.noise.directional_share):
            raise ValueError("a sea, turns and the noise's directions need elements")
        if self.elements:
            depths_m = self.elements.depth_m - self.elements.nominal_m[:, 2]
            if self.sea and not 0 <= depths_m.min() <= depths_m.max() <= self.sea.depth_m:
                raise ValueError("the elements must lie between the surface and the bottom")
            reach_m = MAX_DELAY_SAMPLES * self.elements.sound_speed_m_s / self.sample_rate_hz
            if np.linalg.norm(self.elements.nominal_m, axis=1).max() > reach_m:
                raise ValueError(f"elements must lie within {reach_m:.0f} m of the origin at this rate")
        return self

    def _misplaced(self, target: Target) -> str | None:
        if (target.bearing_deg is None) == (target.position_m is None) or target.beam_rate_per_s:
            return "among elements, give bearing_deg and bearing_rate_deg_s, or position_m"
        if target.position_m is None and target.speed_m_s:
            return "a course and speed need position_m"
        if target.position_m is not None and (target.range_m or target.bearing_rate_deg_s):
            return "position_m leaves no room for range_m or bearing_rate_deg_s"
        if target.is_point and target.elevation_deg:
            return "a point's elevation follows from its depth_m"
        if target.is_point and self.sea and target.depth_m > self.sea.depth_m:
            return "it lies under the bottom"
        return None


def load_scene(path: Path | str | None = None) -> Scene:
    """The paper's scene by default. Clips are found relative to the scene's file."""
    return read_scene(Scene, Path(path or PAPER_SCENE))
