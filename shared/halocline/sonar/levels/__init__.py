"""Sound levels for each minute, in the bands that ocean-noise monitoring uses.

`LevelMeter` turns samples into `Levels`. `bands` defines the decidecade and hybrid millidecade bands.
"""

from halocline.sonar.levels.meter import LevelMeter, Levels

__all__ = ["LevelMeter", "Levels"]
