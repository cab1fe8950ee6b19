import numpy as np
import pytest

from halocline.em import Body, Layer, forward
from halocline.em.forward.layered import LayeredModel
from halocline.em.forward.rectangle import Rectangle, Scatterer

X_M, FREQUENCY_HZ = np.arange(-50.0, 51, 10), np.geomspace(1, 1e4, 13)


@pytest.mark.parametrize(
    ("body", "layers"),
    [
        (Body(3, 10, 5, 8, 0.066), []),
        (Body(-25, 60, 10, 8, 10), []),
        (Body(5, 6, 10, 8, 10), []),
        (Body(-25, 16, 10, 8, 10), [Layer(30, 2)]),
        (Body(5, 30, 20, 6, 0.02), [Layer(50, 0.05)]),
        (Body(5, 30, 10, 8, 10), [Layer(40, 0.7), Layer(55, 20)]),
        (Body(5, 30, 10, 8, 10), [Layer(8, 0.1), Layer(20, 0.15), Layer(45, 2)]),
        (Body(5, 30, 5, 8, 0.066), [Layer(29, 0.22)]),
    ],
)
def test_the_fast_model_agrees_with_finite_elements(body, layers):
    exact = forward([body], 0.2, layers=layers, receiver_x_m=X_M, frequency_hz=FREQUENCY_HZ)
    water = LayeredModel.of(0.2, layers)
    around_ohm_m = water.mixed(body.top_m, body.bottom_m).resistivity_at(body.depth_m)
    rectangle = Rectangle(
        body.x_m, body.depth_m, body.width_m / 2, body.height_m / 2, body.resistivity_ohm_m / around_ohm_m
    )
    anomaly = Scatterer(rectangle, np.outer(X_M, [1, 0, 0]), FREQUENCY_HZ).anomaly(rectangle, water)
    expected = np.log(exact.apparent_resistivity_ohm_m) / 2 + 1j * np.radians(exact.phase_deg - 45)
    error = anomaly + water.log_impedance(FREQUENCY_HZ) - expected
    assert np.linalg.norm(error) < 0.01 * np.linalg.norm(anomaly)
