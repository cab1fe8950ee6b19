"""The classifier's numbers. `python -m benchmarks.recognition_fit` writes this file."""

MEAN = [1.202, 0.323, 2.792, 1.324, -0.211, 1.57, -1.505]
SCALE = [1.083, 0.218, 0.527, 0.826, 1.077, 0.721, 0.495]
SCATTER = [0.422, 0.057, 0.254, 0.381, 0.306, 0.248, 0.126]
WEIGHTS = [  # for vessel, animal, weather, other
    [1.09, -0.27, -0.52, -0.3],  # lines
    [0.85, 0.16, -0.33, -0.68],  # texture
    [1.09, -0.2, -0.38, -0.51],  # rhythm
    [-0.42, -0.39, 0.52, 0.29],  # swing
    [-0.22, 0.51, -0.31, 0.02],  # pulses
    [-0.43, 0.65, -1.06, 0.83],  # humps
    [0.53, 0.24, -0.87, 0.1],  # ripple
]
BIAS = [0.6, 1.14, -1.1, -0.63]
