"""What the two searches hand to the tracker, and the checks that they share."""

from dataclasses import dataclass

import numpy as np

from halocline.arrays import Floats, Integers, Mask
from halocline.sonar.search_space import SearchSpace

OVERLAPPING = 0.5  # beams this correlated come from a beamformer, whose grating lobes are no second target
WIDE_LOBE_BEAMS = 5
UNPLACED_STRENGTH = 30.0  # 15 dB
LOBE_SHARE = 0.4  # of the peak: −4 dB, so that a target halfway between two beams is in both


@dataclass(frozen=True)
class Sighting:
    beam: float
    rate: float
    """Beams a second."""
    window_s: int
    """How far back the evidence reaches."""
    profile: Floats
    """Its power on every beam, as a share of that at `beam`."""
    lobe: Integers
    """The beams of its main lobe, or the hydrophones that hear it."""
    strength: float
    """Its power over the noise's, in one bin or in its band."""

    @property
    def is_fresh(self) -> bool:
        """It comes from the short window, so the target is there now."""
        return self.window_s <= 8


@dataclass(frozen=True)
class LineSighting(Sighting):
    bin: float
    snr: float
    """Its power over the noise in one bin's width, without the losses of window and whitening."""


@dataclass(frozen=True)
class BroadbandSighting(Sighting):
    view: int
    band: int


@dataclass(frozen=True)
class Known:
    """What the tracker already has, so that the searches spend nothing on it. Masks are over beams."""

    beams: Mask
    """In a contact's main lobe."""
    open_beams: Mask
    """Of those, where another line is welcome."""
    broadband: Mask
    """Near a contact whose broadband sound is known."""
    lines: list[tuple[Mask, Floats]]
    """For each contact, the beams near it and the bins of its lines."""


def locate(space: SearchSpace, profile: Floats, start: int, live: Mask) -> tuple[float, Integers]:
    """The fractional beam and the lobe of the peak that lies uphill from `start`."""
    if not space.directional:
        return float(start), np.flatnonzero(profile >= min(LOBE_SHARE / 2 * profile[start], profile[start]))
    profile = bridged(space, profile, live)
    peak = start
    while (
        profile[higher := max(space.nearest(peak - 1), space.nearest(peak + 1), key=profile.item)]
        > profile[peak]
    ):
        peak = higher
    ends = []
    for step in (-1, 1):
        end = peak
        while (abs(end - peak) < (space.beams - 1) // 2 or not space.circular) and (
            space.circular or 0 <= end + step < space.beams
        ):
            if profile[(end + step) % space.beams] < LOBE_SHARE * profile[peak]:
                break
            end += step
        ends.append(end)
    lobe = np.arange(ends[0], ends[1] + 1)
    if len(lobe) >= WIDE_LOBE_BEAMS and (space.circular or 0 < ends[0] <= ends[1] < space.beams - 1):
        # The top of a wide lobe is too flat to place, but its flanks are not.
        above = profile[lobe % space.beams] - profile[lobe % space.beams].min()
        if above.any():
            return float(lobe @ above / above.sum()) % space.beams, space.fold(lobe)
    if len(lobe) >= WIDE_LOBE_BEAMS and not space.circular and peak in (0, space.beams - 1):
        return float(peak), lobe
    around = peak + np.arange(-1, 2)
    weights = np.maximum(profile[space.fold(around)], 0) * (space.circular | (space.fold(around) == around))
    beam = peak + (weights[2] - weights[0]) / max(weights.sum(), 1e-30)
    return float(beam % space.beams), space.fold(lobe)


def is_unplaced(space: SearchSpace, lobe_beams: float, strength: float) -> bool:
    """A weak sound too low for the array to resolve peaks wherever the noise tilts it."""
    return space.directional and lobe_beams > 0.9 * space.beams and strength < UNPLACED_STRENGTH


def bridged(space: SearchSpace, profile: Floats, live: Mask) -> Floats:
    """With dead beams filled in from their neighbours, so that none splits a lobe."""
    if live.all():
        return profile
    beams = np.arange(space.beams)
    return np.interp(beams, beams[live], profile[live], period=space.beams if space.circular else None)


def persists(excess: Floats, sigma: float) -> bool:
    """Whether an excess, second by second, is a sound that lasts and is still there. `sigma` is its noise.

    A call or a gust has all its power in a few seconds, and a target that has gone has none in the last.
    """
    mean = excess.mean()
    quieter = np.sort(excess)[: len(excess) * 5 // 8]
    newest = excess[-max(1, len(excess) // 4) :]
    return bool(
        quieter.mean() > 0.3 * mean - 0.7 * sigma
        and newest.mean() > 0.4 * mean - 1.5 * sigma / len(newest) ** 0.5
    )
