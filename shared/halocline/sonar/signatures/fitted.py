"""The classifier's numbers. `python -m benchmarks.recognition_fit` writes this file."""

MEAN = [1.423, 0.373, 2.792, 1.324, -0.211, 1.57, -1.513]
SCALE = [1.028, 0.2, 0.527, 0.826, 1.077, 0.721, 0.502]
SCATTER = [0.41, 0.06, 0.254, 0.381, 0.306, 0.248, 0.142]
WEIGHTS = [  # for vessel, animal, weather, other
    [0.86, -0.43, -0.13, -0.29],  # lines
    [0.72, -0.13, -0.03, -0.56],  # texture
    [1.08, -0.16, -0.44, -0.49],  # rhythm
    [-0.55, -0.26, 0.4, 0.42],  # swing
    [-0.48, 0.54, -0.22, 0.17],  # pulses
    [-0.35, 0.71, -1.09, 0.73],  # humps
    [0.57, 0.33, -1.08, 0.18],  # ripple
]
BIAS = [0.51, 0.92, -0.88, -0.54]
