"""Who passed, and when.

`detector.PassageDetector` finds the contacts of hydrophones with no geometry. `passage.PassageLog` follows an
array's. Both give a `Passage` for each contact, with the closest approach that `doppler` finds.
"""
