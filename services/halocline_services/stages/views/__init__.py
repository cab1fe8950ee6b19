"""The views service: the beam dissimilarity map, pictures and sound on request, and evidence for alarms."""

from halocline_services.stages.views.stage import ViewsStage

__all__ = ["ViewsStage"]
