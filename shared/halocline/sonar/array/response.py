"""The array's response to a plane wave, from its geometry.

A hydrophone at r hears a wave from the direction u early by τ = r·u/c, so its steering vector is
a = exp(2πifτ). The beam pattern is ρ = |aᴴb|²/M². Near its top it is exp(−d²), where d² is the variance,
over the hydrophones, of the difference in phase. Lobes, grating lobes and bearing errors all follow.
"""

import math
from functools import cached_property, lru_cache

import numpy as np

from halocline.arrays import Complexes, Floats, Mask
from halocline.sonar.array.directions import ELEVATION_STEP_DEG, WIDEST_STEP, BeamAxis, DirectionGrid
from halocline.sonar.array.geometry import Geometry, towards
from halocline.sonar.array.layout import Layout

FIRST_NULL = 1.9  # d, of an even line. The grid is no coarser at the highest frequency.
MAX_STEERING_VALUES = 1_500_000  # directions × cells × hydrophones; it bounds time and memory
COARSEST_ROW = 4.0  # beams
STEEPEST_DEG = 80.0
ALIASED_SHARE = 0.45  # of the sample rate; anti-alias filters let some sound fold back above it
DUCT_SINE = (
    0.5  # of sand's critical angle: flatter rays are trapped between surface and seabed, and arrive as a fan
)
SOURCE_WIDTH_DEG = 2.2  # from a ship's engine to its propeller, 30 m, at 800 m
PHASE_ERROR = 0.1  # radians at each hydrophone, from gain, phase and position together
SLOWNESS_ERROR = 0.01  # from the speed of sound, and from the slant of the rays that reach a line


class ArrayResponse:
    """Frequencies are the middles of the cells unless they are given. Arrays start with their axis."""

    def __init__(self, layout: Layout, cell_hz: tuple[float, ...]) -> None:
        self._geometry = geometry = Geometry(layout.element_xyz_m or ())
        self.slowness = geometry.centred_m.T / layout.sound_speed_m_s
        self.elements = len(geometry.centred_m)
        self.cell_hz: Floats = np.array(cell_hz)
        self.axis = BeamAxis(layout.channels, layout.circular)
        self.dimensions = 1 if geometry.rank == 1 else 2
        if geometry.is_vertical_line:
            self._along = geometry.axes[0] * np.sign(geometry.axes[0, 2])
        else:
            self._along = towards((layout.bearings_deg or (0,))[-1])
        self.source_width = SOURCE_WIDTH_DEG * layout.channels / (360 if layout.circular else math.degrees(2))
        """In beams. Those of a line are finest at broadside, and elsewhere its echoes spread a source."""
        self.grid = self._grid()
        self._grid_delays_s = self.delays_s(self.grid.positions)
        self.grid_steering = self.steering(self.cell_hz, self.grid.positions)

    def delays_s(self, positions: Floats) -> Floats:
        """(positions, elements)."""
        if self.dimensions == 1:
            return np.asarray(self._sine(positions) * (self._along @ self.slowness))
        up = np.radians(positions[:, 1] * ELEVATION_STEP_DEG)
        if self.axis.circular:
            turn = positions[:, 0] * (2 * np.pi / self.axis.count)
            level = np.outer(np.sin(turn), self.slowness[0]) + np.outer(np.cos(turn), self.slowness[1])
        else:
            level = np.outer(self._sine(positions[:, 0]), self._along @ self.slowness)
        return np.asarray(np.cos(up)[:, None] * level + np.outer(np.sin(up), self.slowness[2]))

    def steering(self, frequency_hz: Floats, positions: Floats) -> Complexes:
        """(frequencies, positions, elements): rows of aᴴ."""
        return _phasors(frequency_hz, self.delays_s(positions))

    def pattern(
        self, position: Floats, others: Floats | None = None, blur: float = 0.0
    ) -> tuple[Floats, Floats]:
        """(cells, directions): ρ and d² between a position and the others, by default the grid's."""
        steering = self.grid_steering if others is None else self.steering(self.cell_hz, others)
        sums = (steering @ _phasors(self.cell_hz, -self.delays_s(position[None])).swapaxes(1, 2))[..., 0]
        return np.square(np.abs(sums) / self.elements), self.distance2(position, others, blur)

    def distance2(self, position: Floats, others: Floats | None, blur: float) -> Floats:
        """d², from the nearest place within `blur` beams of the position or of a line's grating lobe."""
        delays_s = self._grid_delays_s if others is None else self.delays_s(others)
        delays_s = delays_s - self.delays_s(position[None])
        per_hz = 2 * np.pi * np.sqrt(np.vecdot(delays_s, delays_s) / self.elements)
        hz = self.cell_hz.astype(np.float32)[:, None]
        distance = hz * per_hz.astype(np.float32)
        if period := self._grating_period:
            distance = np.abs(distance - period * np.rint(distance / period))
        if blur > 0.1:
            distance = np.maximum(distance - hz * float(blur * self.metric(position)[0] ** 0.5), 0)
        return np.asarray(np.square(distance))

    @cached_property
    def _grating_period(self) -> float:
        """The d at which an evenly spaced line hears a source again, or 0 for any other array."""
        along = np.sort(self._geometry.centred_m @ self._geometry.axes[0])
        steps = np.diff(along) / (step := np.median(np.diff(along)) + 1e-9)
        even = self.dimensions == 1 and np.abs(steps - np.rint(steps)).max() < 0.1
        return float(2 * np.pi * along.std() / step * even)

    def aliased(self, position: Floats, sample_rate_hz: float) -> Floats:
        """(the top cells, directions): ρ for sound from just above half the sample rate."""
        top = self.cell_hz > ALIASED_SHARE * sample_rate_hz
        folded = _phasors(sample_rate_hz - self.cell_hz[top], self.delays_s(position[None]))
        sums = (self.grid_steering[top] @ folded.transpose(0, 2, 1))[..., 0]
        return np.asarray(np.abs(sums / self.elements) ** 2)

    @cached_property
    def duct(self) -> Mask | None:
        """(cells, directions): those that a vertical line hears distant sources in."""
        lobes = 1 / (self.cell_hz[:, None] * self.metric(self.grid.positions[0])[0] ** 0.5)
        inside = np.abs(self._sine(self.grid.positions[:, 0])) < DUCT_SINE + lobes / 32
        return inside if self._geometry.is_vertical_line else None

    def metric(self, position: Floats) -> Floats:
        """C for each axis, such that a small step Δ along it has d² = f²·Δ²·C."""
        if self.dimensions == 1:
            return self._line_metric
        # A level array's slope vanishes at the horizon, so it is taken over a step away from it.
        up = math.copysign(WIDEST_STEP if self._geometry.is_level else 0.01, position[1])
        here_s, *there_s = self.delays_s(position + np.array([[0, 0], [0.01, 0], [0, up]]))
        return np.asarray(np.square(2 * np.pi * (there_s - here_s)).mean(axis=1) / np.square([0.01, up]))

    def bias_variance(self, position: Floats, lobe: float) -> float:
        """Of a source's beam, from what is not known of the array and the water."""
        slowness_error = SLOWNESS_ERROR * self.off_broadside(position)
        return float((PHASE_ERROR * lobe) ** 2 / self.elements + slowness_error**2)

    def off_broadside(self, position: Floats) -> float:
        """In beams. A line's errors of scale grow with it, and those of other arrays keep the bearing."""
        return 0.0 if self.axis.circular else float(position[0] - (self.axis.count - 1) / 2)

    def in_duct(self, position: Floats, lobe: float = 0.0) -> bool:
        """A vertical line hears all distant sources in one flat fan, which a wide lobe widens."""
        return self._geometry.is_vertical_line and bool(abs(self._sine(position[0])) < DUCT_SINE + lobe / 20)

    def may_be_one_path(self, position: Floats, other: Floats) -> bool:
        """A level line also hears a steep arrival nearer to broadside, and on the same side of it."""
        if self.dimensions == 2:
            return self.axis.distance(position[0], other[0]) < 4 * self.source_width
        return self._geometry.is_vertical_line or bool(self._sine(position[0]) * self._sine(other[0]) > 0)

    @cached_property
    def _line_metric(self) -> Floats:
        step_s = np.diff(self.delays_s(np.array([[0.0], [1.0]])), axis=0)
        return np.asarray(np.square(2 * np.pi * step_s).mean(axis=1))

    def _sine(self, beams: Floats) -> Floats:
        return beams * (2 / (self.axis.count - 1)) - 1

    def _grid(self) -> DirectionGrid:
        beams = [self.axis.count * share for share in (0.5, 0.625, 0.75)]
        metric = np.max([self.metric(np.array([beam, 0.0][: self.dimensions])) for beam in beams], axis=0)
        per_step = self.cell_hz[-1] * np.sqrt(metric)
        most = max(1, MAX_STEERING_VALUES // (len(self.cell_hz) * self.elements * self.axis.count))
        per_beam = min(math.ceil(per_step[0] / FIRST_NULL), most)
        if self.dimensions == 1:
            return DirectionGrid(self.axis, per_beam)
        if self._geometry.is_level:  # it hears the cosine of the elevation
            wanted = max(2, math.ceil(per_step[0] / math.radians(ELEVATION_STEP_DEG) / 1.4))
            rows = max(2, min(wanted, most // per_beam))
            # Too few rows are kept close where most ships are, near the horizon.
            cosines = 1 - (np.arange(rows) / rows) ** min(wanted / rows, 2)
            elevations = np.degrees(np.arccos(cosines)) / ELEVATION_STEP_DEG
            return DirectionGrid(self.axis, per_beam, tuple(elevations.tolist()))
        steepest = STEEPEST_DEG / ELEVATION_STEP_DEG
        rows = math.ceil(steepest * max(per_step.max() / FIRST_NULL, 1 / COARSEST_ROW))
        rows = max(1, min(rows, (most - 1) // 2))
        elevations = np.arange(-rows, rows + 1) * steepest / (rows + 0.25)
        return DirectionGrid(self.axis, 1, tuple(elevations.tolist()))


def _phasors(frequency_hz: Floats, delays_s: Floats) -> Complexes:
    phase = (-2 * np.pi * frequency_hz).astype(np.float32)[:, None, None] * delays_s.astype(np.float32)
    phasors = np.empty(phase.shape, np.complex64)
    phasors.real, phasors.imag = np.cos(phase), np.sin(phase)
    return phasors


response_of = lru_cache(maxsize=4)(ArrayResponse)
"""It never changes, so sensors of one design share it."""
