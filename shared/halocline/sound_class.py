"""The classes of contact. They stand apart so that a message can name them and import no numerics."""

from typing import Literal

SoundClass = Literal["vessel", "animal", "weather", "hum", "unknown"]
