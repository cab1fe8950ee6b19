"""Passive sonar numerics. Sample arrays here are float32, shaped (channels, samples).

`detector.Detector` is the way in. Sound goes through `spectra`, `detection` and `tracking`, which know the
`array`; hydrophones with no geometry go to `passages`. `propeller` and `signatures` describe a contact.
`conditioning` mends a feed, `levels` measures it, and `ica` filters it for the maps.
"""
