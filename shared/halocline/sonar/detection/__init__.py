"""From spectra to detections: what is left when the known sources have been explained.

`search` does one second's work. `hydrophones` and `supplied_beams` are the two kinds of `receiver`. They aim
at each known source, which `measurement` turns into evidence for the tracker, and take it out of the levels
that `broadband` searches with `band_sums`. `line_search` finds tonals with `path_sums`, the `coherent` tests
and `line_vetting`. Hydrophones keep `cross_spectra`, from which come `aimed_weights` and `line_bearings`.
"""
