"""Says what each contact is, which earlier ones it is like, and whether it is to alarm."""

from halocline_services.stages.recognise.stage import RecogniseStage

__all__ = ["RecogniseStage"]
