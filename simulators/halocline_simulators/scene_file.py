"""Scenes are TOML files."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from halocline.errors import InputError, first_problem
from halocline.files.toml_file import read_toml, respelled

SceneT = TypeVar("SceneT", bound=BaseModel)


def read_scene(model: type[SceneT], path: Path) -> SceneT:
    """Validators find the file's folder in their context, for paths that are relative to it."""
    stored = respelled(read_toml(path, "the scene"), model)
    try:
        return model.model_validate(stored, context={"folder": path.parent})
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}") from error
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the scene in {path}: {error}") from error
