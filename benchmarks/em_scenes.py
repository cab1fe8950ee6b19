"""Random scenes for judging the EM forward model."""

from typing import Any

import numpy as np

from halocline.em import Body, Layer

KINDS = (
    "open sea",
    "tops 2 m down",
    "seabed and layers",
    "receivers on edges",
    "odd surveys",
    "close bodies",
)


def random_scene(kind: str, random: np.random.Generator) -> dict[str, Any]:
    """The arguments of `forward`: one to four bodies of 1–40 m and 0.001–1000 Ωm, in a sea of 0.15–1 Ωm."""

    def spread(low: float, high: float) -> float:
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    bodies: list[Body] = []
    count = random.integers(2 if kind == "close bodies" else 1, 5)
    while len(bodies) < count:
        width_m, height_m, x_m = spread(1, 40), spread(1, 40), random.uniform(-60, 60)
        top_m = 2.0 if kind in ("tops 2 m down", "receivers on edges") else spread(2, 150)
        if kind == "close bodies" and bodies:
            x_m = bodies[-1].right_m + width_m / 2 + random.choice([0, spread(0.1, 3)])
            top_m = max(2.0, bodies[-1].top_m + random.uniform(-height_m, bodies[-1].height_m))
        body = Body(x_m, top_m + height_m / 2, width_m, height_m, spread(1e-3, 1e3))
        if all(body.gap_m(other) > -1e-12 for other in bodies):
            bodies.append(body)
    scene: dict[str, Any] = {"bodies": bodies, "sea_resistivity_ohm_m": spread(0.15, 1)}
    if kind in ("seabed and layers", "odd surveys"):
        scene["layers"] = [Layer(spread(10, 300), spread(0.3, 100)) for _ in range(random.integers(1, 4))]
    if kind in ("receivers on edges", "close bodies"):
        edges_m = [edge for body in bodies for edge in (body.left_m, body.x_m, body.right_m)]
        scene["receiver_x_m"] = np.add.outer(edges_m, [-2, -0.5, 0, 0.5, 2]).ravel()
    if kind == "odd surveys":
        scene["receiver_x_m"] = random.normal(0, spread(10, 1000), random.integers(1, 60))
        scene["frequency_hz"] = [spread(1e-3, 1e5) for _ in range(int(spread(1, 100)))]
    return scene
