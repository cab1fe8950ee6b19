"""Whether one contact alarms. It is quick to alarm and slow to stop."""

from dataclasses import dataclass

FIRST_WAIT_S = 16  # two stretches of sound
LONGER_EACH_TIME = 4


@dataclass
class AlarmGate:
    """
    >>> gate = AlarmGate()
    >>> [gate.push(wanted) for wanted in (False, True, False)]
    [False, True, True]
    """

    alarming: bool = False
    unwanted_s: int = 0
    withdrawals: int = 0

    def push(self, wanted: bool, *, by_name: bool = False) -> bool:
        """Once a second. A sure name withdraws an alarm at once, but only the first time."""
        self.unwanted_s = 0 if wanted else self.unwanted_s + 1
        wait_s = 0 if by_name and not self.withdrawals else FIRST_WAIT_S * LONGER_EACH_TIME**self.withdrawals
        if wanted:
            self.alarming = True
        elif self.alarming and self.unwanted_s > wait_s:
            self.alarming, self.withdrawals = False, self.withdrawals + 1
        return self.alarming
