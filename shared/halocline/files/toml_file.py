"""Settings and scenes as users type them."""

import re
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel

from halocline.errors import InputError

MAX_BYTES = 4 * 2**20
MAX_DEPTH = 32
# The parser's time and memory grow with the square of a key's length.
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){{{MAX_DEPTH}}}""")

Words = dict[str, dict[str, str]]


def read_toml(path: Path, what: str) -> dict[str, Any]:
    """`what` names the content in an error, as "the settings"."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 2**20} MiB")
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        if _LONG_KEY.search(text) or _depth(stored := tomllib.loads(text)) > MAX_DEPTH:
            raise RecursionError
    except RecursionError:
        raise InputError(f"cannot read {what} in {path}: it is nested over {MAX_DEPTH} levels deep") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {what} in {path}: {error}") from error
    return stored


def respelled(values: dict[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    """Where the model, or one inside it, offers a choice of words, any letter case will do."""
    words: Words = defaultdict(dict)
    _gather_words(model, "", words, set())
    return {key: _respell(value, key, words) for key, value in values.items()}


def _depth(value: object) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + max(map(_depth, inner), default=0)


def _gather_words(annotation: Any, key: str, words: Words, seen: set[type]) -> None:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        words[key] |= {word.casefold(): word for word in arguments if isinstance(word, str)}
    elif origin is not None:
        for argument in arguments[:1] if origin is Annotated else arguments:
            _gather_words(argument, key, words, seen)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel) and annotation not in seen:
        seen.add(annotation)
        for name, field in annotation.model_fields.items():
            _gather_words(field.annotation, name, words, seen)


def _respell(value: Any, key: str, words: Words) -> Any:
    if isinstance(value, dict):
        return {name: _respell(inner, name, words) for name, inner in value.items()}
    if isinstance(value, list):
        return [_respell(inner, key, words) for inner in value]
    return words[key].get(value.strip().casefold(), value) if isinstance(value, str) else value
