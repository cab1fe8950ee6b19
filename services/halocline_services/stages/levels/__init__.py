"""The levels stage, the archive in which it keeps its minutes, and the same levels straight from files."""

from halocline_services.stages.levels.stage import LevelsStage

__all__ = ["LevelsStage"]
