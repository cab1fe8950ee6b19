"""What a sound is, and whether it was heard before.

`Signature.of` describes a sound, `dissimilarity` compares two, and a `Catalogue` searches many.
`classify` gives a sound's class. `listener` does all this for a sensor's contacts as they are heard,
`names` learns an operator's names, and `sound_map` and `atlas` are the two maps.
"""

from halocline.sonar.signatures.catalogue import Catalogue, CatalogueMatch
from halocline.sonar.signatures.comparison import dissimilarity
from halocline.sonar.signatures.signature import Signature
from halocline.sonar.signatures.verdict import Verdict, classify

__all__ = ["Catalogue", "CatalogueMatch", "Signature", "Verdict", "classify", "dissimilarity"]
