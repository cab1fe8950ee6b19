"""From seconds of sound to spectra.

`band` says which bins are searched, `frames` cuts sound into spectral frames and joins them again, `clicks`
blanks snapping shrimp, `whitening` scales beams to unit noise, and `history` keeps the last half minute.
"""
