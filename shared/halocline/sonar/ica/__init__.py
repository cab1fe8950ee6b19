"""The paper's methods. They serve the maps, and no alarm depends on them.

`ica_filter` learns the fixed single-channel filter with `fast_ica`.
`dissimilarity` places beams by their spectra.
"""
