"""Finding and tracking submerged bodies in EM snapshots."""

from halocline.em.locating.locator import Locator, locate
from halocline.em.locating.outcome import LocatedBody, Outcome

__all__ = ["LocatedBody", "Locator", "Outcome", "locate"]
