"""What each part of a scene must gain in χ² to be believed."""

import numpy as np

from halocline.em.locating.fitting import Fit
from halocline.em.locating.scattering import Rectangle
from halocline.em.locating.water import numbers_of

BODY_PRICE = 36.0  # six deviations, for the best of some hundreds of places
WORTH_A_LOOK = 25.0  # the least that the dictionary promises for a body that then pays its price
KNOWN_BODY_PRICE = -4.0  # a tracked body stays unless the data speaks against it
LAYER_PRICE, TILT_PRICE = 40.0, 25.0
# One layer, the seabed, is expected and pays half, unless |ln rise| is below this: a deep body looks so.
FAINT_LAYER = 0.1
# A body or a layer must also give this share of the norm of the bodies' signal, or it may be model error.
GHOST_SHARE, CLOSE_GHOST_SHARE = 0.01, 0.04
OFF_THE_LINE_M, MOST_OFF_THE_LINE = 20.0, 20.0  # the distance that costs 1, and the most that any costs


def price(fit: Fit) -> float:
    """What a scene's complexity costs. The scene with the least cost plus price is believed."""
    rectangles, rises = fit.prediction.rectangles, numbers_of(fit.prediction.water)[2::2]
    norms, expected = np.sqrt(fit.energies), bool((np.abs(rises) > FAINT_LAYER).any())
    layer_price = max(LAYER_PRICE, float(np.square(GHOST_SHARE * norms).sum()))
    total = LAYER_PRICE / 2 * expected + layer_price * (len(rises) - expected)
    for track, own, norm in zip(fit.prior.tracks, rectangles, norms, strict=True):
        ghosts = [
            (CLOSE_GHOST_SHARE if _close(own, other) else GHOST_SHARE) * other_norm
            for other, other_norm in zip(rectangles, norms, strict=True)
            if other_norm > norm
        ]
        total += KNOWN_BODY_PRICE if track.confirmed else max(BODY_PRICE, float(np.square(ghosts).sum()))
    total += TILT_PRICE * sum(track.tilted for track in fit.prior.tracks)
    return total + sum(off_the_line_price(fit, body) for body in range(len(norms)))


def off_the_line_price(fit: Fit, body: int) -> float:
    """A deep body under the line looks much like one of the other contrast far beyond its end."""
    line_m, x_m = fit.reading.grid.receiver_x_m, fit.prediction.rectangles[body].x_m
    beyond_m = max(line_m[0] - x_m, x_m - line_m[-1], 0.0)
    return float(min((beyond_m / OFF_THE_LINE_M) ** 2, MOST_OFF_THE_LINE))


def score(fit: Fit) -> float:
    return fit.cost + price(fit)


def _close(body: Rectangle, other: Rectangle) -> bool:
    return bool(np.hypot(body.x_m - other.x_m, body.depth_m - other.depth_m) < other.depth_m)
