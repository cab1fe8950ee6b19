"""Several feeds in time order, for the stages that hear every sensor."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import orjson

from halocline.files.feed import Feed
from halocline.wire.alarm_events import Event
from halocline.wire.feeds import Frame
from halocline.wire.findings import Findings
from halocline.wire.site import AisHeard, Placement
from halocline.wire.topics import SYSTEM
from halocline_services.analysis import site_log
from halocline_services.analysis.coverage import note_service_faults
from halocline_services.analysis.logbook import Logbook
from halocline_services.analysis.offline import Offline, Results
from halocline_services.analysis.one_feed import Analysis, Request
from halocline_services.analysis.outcome import FeedOutcome
from halocline_services.analysis.report.collector import ReportCollector
from halocline_services.analysis.summary import counted


def analyse_site(
    site: Offline,
    feeds: Sequence[Feed],
    request: Request,
    emit: Callable[[Event], object],
    on_progress: Callable[[int, float], object],
) -> list[FeedOutcome]:
    """An outcome for each feed, and a last one for the site."""
    from halocline.files.ais_log import AisLog  # its libraries take 0.2 s, which one feed alone never needs

    analyses = [Analysis(feed, replace(request, bookmarks=None, heard_by_site=True), emit) for feed in feeds]
    logbook = Logbook(None)
    collector = ReportCollector(site, logbook.is_clearest, can_excerpt=False) if request.report else None

    charts, ais = site_log.SiteLog(), AisLog(request.ais) if request.ais else None

    def take(results: Results) -> None:
        charts.take(results.messages, keeps_charts=request.report)
        logbook.take_events(results.events, 0.0)
        if collector:
            collector.collect(*results)
        for event in results.events:
            emit(event)

    turns = heapq.merge(*map(_turns, range(len(analyses)), analyses), key=lambda turn: turn[0])
    for time, index, frame in turns:
        messages = analyses[index].step(frame) if frame else analyses[index].end()
        for found in (message for message in messages if isinstance(message, Findings)):
            for key in (
                one.key for one in found.findings if not site.others_ids.get((found.sensor, one.key))
            ):
                site.others_ids[found.sensor, key] = analyses[index].alarm_id(key)
        heard = [AisHeard(reports=list(ais.until(time)))] if ais else []
        # Ships can be placed only once the site is, and must be before its contacts are judged.
        take(site.hear(time, sorted([*heard, *messages], key=lambda one: not isinstance(one, Placement))))
        on_progress(index, feeds[index].progress)
    take(site.finish())
    logbook.close()
    outcomes = [analysis.tally().outcome(feed) for analysis, feed in zip(analyses, feeds, strict=True)]
    whole = FeedOutcome(SYSTEM, "site", f"the site's {counted(len(feeds), 'feed')}", alarms=logbook.alarms)
    whole.judged, whole.whole = any(one.judged for one in outcomes), all(one.whole for one in outcomes)
    whole.pictures = collector.finish() if collector else None
    whole.remarks, whole.warnings = charts.checks(), ais.notes if ais else []
    if request.settings.has_positions:
        placed = {sensor.id for sensor in charts.sensors}
        for sensor in (feed.sensor for feed in feeds if feed.sensor not in placed):
            whole.falls_short(f"{sensor} is in no track, since [sensors.{sensor}] gives it no position")
        if whole.pictures:
            whole.pictures.updates["/api/site/charts"] = {"data": charts.charts()}
        if request.tables:
            request.tables[site_log.FILE].write_bytes(orjson.dumps(charts.geojson(logbook.alarms)))
    note_service_faults(whole)
    return [*outcomes, whole]


def _turns(index: int, analysis: Analysis) -> Iterator[tuple[float, int, Frame | None]]:
    """Each frame with its time, and then None for the feed's end."""
    frame = None
    for frame in analysis.frames():
        yield frame.time, index, frame
    if frame:
        yield frame.time, index, None
