"""Settings for the live maps."""

from typing import Literal

from halocline.stages import Section


class MapSettings(Section):
    neuroscale: Literal["euclidean", "kl"] = "euclidean"
    """The dissimilarity that the NeuroScale map preserves. "kl" weighs samples by their uncertainty."""
