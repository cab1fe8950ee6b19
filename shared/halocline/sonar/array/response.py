"""The array's response to a plane wave, from its geometry.

A hydrophone at r hears a wave from the direction u early by τ = r·u/c, so its steering vector is
a = exp(2πifτ). The beam pattern is ρ = |aᴴb|²/M². Near its top it is exp(−d²), where d² is the variance,
over the hydrophones, of the difference in phase. Lobes, grating lobes and bearing errors all follow.
"""

import math
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from halocline.arrays import Complexes, Floats, Mask
from halocline.sonar.array.directions import ELEVATION_STEP_DEG, BeamAxis, DirectionGrid
from halocline.sonar.array.geometry import Geometry, towards
from halocline.sonar.array.layout import Layout

FIRST_NULL = 1.9  # d, of an even line. The grid is no coarser at the highest frequency.
MAX_STEERING_VALUES = 1_500_000  # directions × cells × hydrophones; it bounds time and memory
COARSEST_ROW = 4.0  # beams
STEEPEST_DEG = 80.0
BACKGROUND_WIDTH = 3.0  # d at the highest frequency: a lobe and a half
NARROWEST_BACKGROUND = 0.2  # radians; the sea's noise changes over no smaller an angle
WEATHER_CONCENTRATION = 4.0  # of a von Mises–Fisher lobe of noise, 30° in standard deviation
ALIASED_SHARE = 0.45  # of the sample rate; anti-alias filters let some sound fold back above it
FIT_ERROR = 0.3  # of the shape of noise from all around
DUCT_SINE = (
    0.5  # of sand's critical angle: flatter rays are trapped between surface and seabed, and arrive as a fan
)
SOURCE_WIDTH_DEG = 2.2  # from a ship's engine to its propeller, 30 m, at 800 m
PHASE_ERROR = 0.1  # radians at each hydrophone, from gain, phase and position together
SLOWNESS_ERROR = 0.01  # from the speed of sound, and from the slant of the rays that reach a line
_STEPS = 0.005 * np.vstack([np.eye(2), -np.eye(2)])


class ArrayResponse:
    """Frequencies are the middles of the cells unless they are given. Arrays start with their axis."""

    def __init__(self, layout: Layout, cell_hz: tuple[float, ...]) -> None:
        self._geometry = geometry = Geometry(layout.element_xyz_m or ())
        self._slowness = geometry.centred_m.T / layout.sound_speed_m_s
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
        up = np.radians(positions[:, 1:].sum(axis=1) * ELEVATION_STEP_DEG)
        if self.axis.circular:
            turn = positions[:, 0] * (2 * np.pi / self.axis.count)
            level = np.outer(np.sin(turn), self._slowness[0]) + np.outer(np.cos(turn), self._slowness[1])
        else:
            level = np.outer(self._sine(positions[:, 0]), self._along @ self._slowness)
        return np.asarray(np.cos(up)[:, None] * level + np.outer(np.sin(up), self._slowness[2]))

    def steering(self, frequency_hz: Floats, positions: Floats) -> Complexes:
        """(frequencies, positions, elements): rows of aᴴ."""
        return _phasors(frequency_hz, self.delays_s(positions))

    def pattern(
        self, position: Floats, others: Floats | None = None, blur: float = 0.0
    ) -> tuple[Floats, Floats]:
        """(cells, directions): ρ and d² between a position and the others, by default the grid's.

        d is taken from the nearest place within `blur` beams of it, or of one of a line's grating lobes.
        """
        own_s = self.delays_s(position[None])
        if others is None:
            delays_s = self._grid_delays_s - own_s
            sums = (self.grid_steering @ _phasors(self.cell_hz, -own_s).transpose(0, 2, 1))[..., 0]
        else:
            delays_s = self.delays_s(others) - own_s
            sums = _phasors(self.cell_hz, delays_s).sum(axis=2)
        hz = self.cell_hz.astype(np.float32)[:, None]
        distance = hz * (2 * np.pi * np.sqrt(np.vecdot(delays_s, delays_s) / self.elements)).astype(
            np.float32
        )
        if period := self._grating_period:
            distance = np.abs(distance - period * np.rint(distance / period))
        if blur > 0.1:
            distance = np.maximum(distance - hz * float(blur * self.metric(position)[0] ** 0.5), 0)
        return np.square(np.abs(sums) / self.elements), np.square(distance)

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
        delays_s = self.delays_s(position + _STEPS)
        return np.asarray(np.square(2 * np.pi * (delays_s[:2] - delays_s[2:])).mean(axis=1) * 1e4)

    def bias_variance(self, position: Floats, lobe: float) -> float:
        """Of a source's beam, from what is not known of the array and the water."""
        off_broadside = 0 if self.axis.circular else position[0] - (self.axis.count - 1) / 2
        return float((PHASE_ERROR * lobe) ** 2 / self.elements + (SLOWNESS_ERROR * off_broadside) ** 2)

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

    def background(self, levels: Floats, weight: Floats, doubt: Floats | float = 0.0) -> Floats:
        """(cells, directions): what the directions around each one lead one to expect.

        Noise from all around, or from the horizon, has a shape of its own, which is fitted over nearby cells.
        """
        smooth, shapes = self._smoothed(levels, weight), self._weather_shapes[:2]
        weighted = shapes * (weight / (1 + np.square(10 * doubt)))
        normal = np.vecdot(weighted[:, None], shapes) @ self._nearby_cells
        target = np.vecdot(weighted, levels - smooth) @ self._nearby_cells
        shares = (
            np.linalg.solve(normal.T + 0.01 * np.eye(2), target.T[..., None]).clip(-1, 3).astype(np.float32)
        )
        return np.asarray(smooth + shares[:, 0] * shapes[0] + shares[:, 1] * shapes[1])

    @cached_property
    def weather(self) -> Floats:
        """(fields, cells, directions): how far kinds of sea noise stand over their background."""
        even = np.ones_like(self._weather_shapes[0])
        unfitted = [shape - self.background(shape, even) for shape in self._weather_shapes[2:]]
        # At frequencies that it hardly resolves, adaptive weights make much of any unevenness.
        unresolved = 0.3 * (1 - self.contrast[0][:, None]) ** 4 * even
        by_octave = [
            unresolved * near[:, None]
            for near in self._nearby_cells[2 ** np.arange(len(even).bit_length()) - 1] ** 4
        ]
        return np.array([*unfitted, *(FIT_ERROR * self._weather_shapes[:2]), *by_octave])

    def _smoothed(self, levels: Floats, weight: Floats) -> Floats:
        """What one smoothing leaves is smoothed again, so that a slope or a gentle bend leaves nothing."""
        weight = weight * self.inland
        total = weight @ self._smoothing.T
        once = (weight * levels) @ self._smoothing.T / total
        return np.asarray(once + (weight * (levels - once)) @ self._smoothing.T / total)

    @cached_property
    def _nearby_cells(self) -> Floats:
        octaves = np.log2(self.cell_hz[:, None] / self.cell_hz)
        return np.asarray(np.exp(-np.minimum(2 * octaves**2, 30)), np.float32)

    @cached_property
    def inland(self) -> Floats:
        """(cells, directions): low near a line's ends, where the noise from all around stops."""
        beams = self.grid.positions[:, 0]
        lobes = (
            np.outer(self.cell_hz, np.minimum(beams, self.axis.count - 1 - beams))
            * self.metric(self.grid.positions[0])[0] ** 0.5
        )
        return np.asarray(((lobes - 1) / 2).clip(0.03 if self.dimensions == 1 else 1, 1) ** 2, np.float32)

    @cached_property
    def gain(self) -> Floats:
        """(cells,): the array's gain in noise from all around, over its best."""
        rows = self.grid_steering[:, self.grid.beams[self.axis.count // 2], None]
        gain = 1 / np.vecdot(rows, rows @ self._even_noise).real[:, 0]
        return np.asarray(gain / gain.max(), np.float32)

    @property
    def _phases(self) -> Floats:
        """(cells, elements, elements, 3)."""
        apart = self._slowness.T[:, None] - self._slowness.T
        return np.asarray(2 * np.pi * self.cell_hz[:, None, None, None] * apart, np.float32)

    @property
    def _even_noise(self) -> Floats:
        return np.asarray(
            0.7 * np.sinc(np.linalg.norm(self._phases, axis=3) / np.pi) + 0.3 * np.eye(self.elements)
        )

    @cached_property
    def _smoothing(self) -> Floats:
        """(directions, directions): the weights that make a direction's background from those around it."""
        delays_s = self._grid_delays_s
        squares = np.square(delays_s).mean(axis=1)
        spread = squares[:, None] + squares - 2 * delays_s @ delays_s.T / self.elements
        extent_s = np.linalg.norm(self._geometry.axes[0] @ self._slowness) / self.elements**0.5
        width_s = max(BACKGROUND_WIDTH / (2 * np.pi * self.cell_hz[-1]), NARROWEST_BACKGROUND * extent_s)
        area = np.cos(np.radians(self.grid.positions[:, 1:].sum(axis=1) * ELEVATION_STEP_DEG))
        weights = np.exp(-0.5 * np.minimum(spread / width_s**2, 40)) * area
        return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)

    @cached_property
    def contrast(self) -> tuple[Floats, Floats]:
        """(cells,): the shares of a source's level, and of the noise's variance, that are left once the
        background is taken off. Both vanish at frequencies that the array does not resolve."""
        shares = []
        for direction in self.grid.beams[[self.axis.count // 2, self.axis.count * 5 // 16]]:
            once = self._smoothing[direction]
            weights = (np.arange(len(once)) == direction) - 2 * once + once @ self._smoothing
            rows = self.grid_steering
            form = (rows.conj().transpose(0, 2, 1) * weights) @ rows / self.elements
            signal = self.pattern(self.grid.positions[direction])[0] @ weights
            shares.append((signal, np.square(np.abs(form)).sum(axis=(1, 2))))
        signal, variance = np.maximum(np.mean(shares, axis=0), 1e-3).astype(np.float32)
        return signal, variance + 0.1 * np.sqrt(variance) * (
            1 - variance
        )  # adaptive beams are a little sharper

    @cached_property
    def _weather_shapes(self) -> Floats:
        """(fields, cells, directions): what smoothing leaves of the log level of kinds of sea noise.

        It is even, or half of it comes from the horizon, or less from one sector or from the surface.
        """
        phases, even = self._phases, self._even_noise
        squared = np.vecdot(phases, phases)
        fields = [even, special.j0(np.hypot(phases[..., 0], phases[..., 1]))]
        kappa = WEATHER_CONCENTRATION
        for centre in [*towards(np.arange(10, 360, 60)), towards(0, 90)]:
            root = np.sqrt(kappa**2 - squared + 2j * kappa * (phases @ centre.astype(np.float32)) + 1e-6j)
            fields.append(np.sinh(root) / root * (kappa / math.sinh(kappa)) / (4 - self.dimensions))
        rows = self.grid_steering
        levels = []
        for field in fields:
            weights = rows @ np.linalg.inv(even + field + 2 * np.eye(self.elements)).astype(np.complex64)
            output = np.vecdot(weights, weights @ (even + field).astype(np.complex64))
            levels.append(np.log(output.real / np.vecdot(weights, weights).real))
        return np.asarray(levels - self._smoothed(np.array(levels), np.ones_like(levels[0])), np.float32)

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
