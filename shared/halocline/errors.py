"""The errors that users are meant to read."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and, where there is one, the remedy."""


def first_problem(error: ValidationError) -> str:
    """Pydantic's report as one short line, without the offending value, which may be huge or secret."""
    problem = error.errors(include_url=False, include_input=False)[0]
    place = ".".join(str(part)[:64] for part in problem["loc"])
    cause = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {cause}" if place else cause
