"""Settings for the live maps."""

from typing import Literal

from halocline_services.settings.section import Section


class MapSettings(Section):
    neuroscale: Literal["euclidean", "kl"] = "kl"
    """The dissimilarity that the NeuroScale map preserves."""
