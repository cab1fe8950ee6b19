"""How one sound has risen and fallen. The sounds of one vessel rise and fall together."""

from dataclasses import dataclass, field

MEMORY_S = 300
ONSET_VALUES = 4  # steps that give the level of a sound that was switched on


@dataclass
class Trend:
    """Levels are powers, and are only ever compared with each other."""

    before: float
    """The highest level before those that are remembered."""
    abrupt: bool = False
    """It was switched on, or was there when the recording began, so it has not been seen to grow."""
    level: float = 0.0
    top: float = 0.0
    top_time: float = 0.0
    values: int = 0
    records: list[list[float]] = field(default_factory=list)
    """The time and level of each new top."""

    def add(self, time: float, power: float) -> None:
        self.values += 1
        starting = self.abrupt and self.values <= ONSET_VALUES
        # The first step may hold only a part of a sound that was switched on.
        self.level += (power - self.level) / (max(self.values - 1, 1) if starting or self.values == 1 else 3)
        if starting:
            self.before, self.top, self.records = max(self.level, self.before * (self.values == 1)), 0.0, []
        if self.level > self.top:
            self.top, self.top_time = self.level, time
            self.records.append([time, self.level])
        while self.records and self.records[0][0] < time - MEMORY_S:
            self.before = max(self.before, self.records.pop(0)[1])

    def growth(self, since: float) -> float:
        """The level now, over the highest that it had reached by then."""
        for time, level in reversed(self.records):
            if time <= since:
                return self.level / max(level, self.before)
        return self.level / self.before

    @property
    def fall(self) -> float:
        """The highest level, over the level now."""
        return self.top / self.level
