"""Prometheus metrics, worked out when they are scraped from what the services last reported."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from fastapi import HTTPException
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from halocline.wire.message import Model
from halocline_services.gateway.pipeline import Pipeline
from halocline_services.gateway.sensors import SensorState
from halocline_services.gateway.subscriptions import Subscriptions

# Field: metric. A name that ends in _total is a counter.
SENSOR_METRICS = {
    "lag_s": ("lag_seconds", "Age of the newest frame when it was processed."),
    "idle_s": ("idle_seconds", "Time since the last accepted frame."),
    "frames_received": ("frames_received_total", "Frames received."),
    "frames_lost": ("frames_lost_total", "Frames that never came."),
    "frames_rejected": ("frames_rejected_total", "Malformed frames."),
    "frames_repeated": ("frames_repeated_total", "Frames that came twice."),
    "frames_reordered": ("frames_reordered_total", "Frames that came out of order."),
    "frames_dropped": ("frames_dropped_total", "Frames that a full queue turned away."),
    "restarts": ("restarts_total", "Restarts of the publisher."),
    "clock_jumps": ("clock_jumps_total", "Jumps of the feed's clock."),
    "format_changes": ("format_changes_total", "Changes of shape or rate."),
}
SERVICE_METRICS = {
    "lag_s": ("lag_seconds", "How long its newest input waited."),
    "cpu_s": ("cpu_seconds_total", "Processor time spent in its stages."),
    "messages": ("messages_total", "Messages handled."),
    "errors": ("errors_total", "Messages on which it failed."),
    "updates_skipped": ("updates_skipped_total", "Map updates that gave way under overload."),
    "inputs_lost": ("inputs_lost_total", "Seconds of sound, or snapshots, lost on the way from ingest."),
}


class PipelineMetrics(Collector):
    def __init__(self, pipeline: Pipeline, subscriptions: Subscriptions) -> None:
        self._pipeline = pipeline
        self._subscriptions = subscriptions

    def collect(self) -> Iterator[Metric]:
        health, sensors = self._pipeline.health(), self._pipeline.sensors()
        yield GaugeMetricFamily("halocline_healthy", "1 if the whole pipeline works.", int(health.healthy))
        yield GaugeMetricFamily(
            "halocline_websocket_clients", "Open WebSockets.", len(self._subscriptions.clients)
        )
        yield CounterMetricFamily(
            "halocline_alarm_events_total", "Heard on the alarm topic.", self._pipeline.alarm_events_heard
        )
        yield from _table("sensor", "id", SENSOR_METRICS, sensors)
        yield from _table("service", "name", SERVICE_METRICS, health.services)

        up = GaugeMetricFamily("halocline_service_up", "1 if the service works.", labels=["service"])
        for service in health.services:
            up.add_metric([service.name], int(service.problem is None))
        yield up

        states = GaugeMetricFamily("halocline_sensor_state", "1 for its state.", labels=["sensor", "state"])
        for sensor in sensors:
            for state in get_args(SensorState):
                states.add_metric([sensor.id, state], int(sensor.state == state))
        yield states

        active = GaugeMetricFamily("halocline_alarms_active", "Active alarms.", labels=["sensor", "kind"])
        with contextlib.suppress(HTTPException):  # halocline_service_up tells of that
            alarms = Counter((alarm["sensor"], alarm["kind"]) for alarm in self._pipeline.active_alarms(None))
            for labels, count in alarms.items():
                active.add_metric(labels, count)
        yield active


def _table(
    label: str, key: str, metrics: dict[str, tuple[str, str]], rows: Sequence[Model]
) -> Iterator[Metric]:
    for field, (name, meaning) in metrics.items():
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family = kind(f"halocline_{label}_{name}", meaning, labels=[label])
        for row in rows:
            if (value := getattr(row, field)) is not None:
                family.add_metric([getattr(row, key)], value)
        yield family
