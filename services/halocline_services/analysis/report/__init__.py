"""`halocline analyze --report`: one page that needs no server, drawn by the console's own modules."""

from halocline_services.analysis.report.collector import FeedReport, ReportCollector
from halocline_services.analysis.report.page import write_report

__all__ = ["FeedReport", "ReportCollector", "write_report"]
