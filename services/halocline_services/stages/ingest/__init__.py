"""Ingest: the only reader of raw feeds. It validates, orders, marks gaps, beamforms and filters."""

from halocline_services.stages.ingest.stage import IngestStage

__all__ = ["IngestStage"]
