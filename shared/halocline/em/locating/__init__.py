"""Finding and tracking submerged bodies in EM snapshots. `locate` and `Locator` are what users call.

A scene is `layers`, a `background` of relief, fronts and gain errors, and `bodies`. `fitting` fits one to a
`reading`, `search` chooses between `proposals` by their `evidence`, and `tracking` carries the chosen one
through time.
"""

from halocline.em.locating.interpretation import Interpretation, LocatedBody
from halocline.em.locating.locator import Locator, locate

__all__ = ["Interpretation", "LocatedBody", "Locator", "locate"]
