"""What an estimator's parameters may be."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from halocline.errors import InputError


@dataclass(frozen=True)
class Rule:
    wording: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.wording} or {other.wording}", lambda value: self.accepts(value) or other.accepts(value)
        )


NONE = Rule("None", lambda value: value is None)
NOT_NEGATIVE = Rule(
    "a number of 0 or more", lambda value: isinstance(value, Real) and 0 <= float(value) < math.inf
)


def whole(least: int, most: float = math.inf) -> Rule:
    span = f"of {least} or more" if most == math.inf else f"from {least} to {most}"
    return Rule(
        f"a whole number {span}", lambda value: isinstance(value, Integral) and least <= int(value) <= most
    )


def one_of(*names: str) -> Rule:
    return Rule(
        f"one of {', '.join(map(repr, names))}", lambda value: isinstance(value, str) and value in names
    )


def check(estimator: object, rules: Mapping[str, Rule]) -> None:
    for name, rule in rules.items():
        if not rule.accepts(value := getattr(estimator, name)):
            raise InputError(f"{type(estimator).__name__}'s {name} must be {rule.wording}, not {value!r}")
