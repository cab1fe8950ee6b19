"""The array: where its hydrophones are, what its channels mean, and how it hears a plane wave.

`geometry` and `layout` describe it, and `response` is the model that the detector uses, over the
`directions` that `bearings` turns into degrees. `sea_noise` is how the sea looks through it. `beamformer` and
`aiming` make sound for the operator, and `self_check` tests the sound against the positions.
"""
