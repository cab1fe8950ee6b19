"""Follows a gateway's alarm events with no gap and no duplicate, through outages of either side."""

import logging
import ssl
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import httpx

from halocline.errors import InputError
from halocline.wire.alarm_events import AlarmLog, Event
from halocline.wire.proxy import proxy_for
from halocline.wire.topics import check_sensor_id

log = logging.getLogger(__name__)

POLL_S = 0.25
TIMEOUT_S = 10.0


class GatewayAwayError(InputError):
    """The gateway or the alarm service cannot be reached just now."""


class _PastRetentionError(InputError):
    pass


class AlarmClient:
    """Reads the history by `sequence`, so nothing rests on the broker having delivered an event.

    ```python
    with AlarmClient("http://127.0.0.1:8000") as client:
        for event in client.follow(after=0):
            print(event["sequence"], event["event"], event["id"])
    ```

    To go on where an earlier run stopped, pass its last event's `sequence` as `after`, and its `log_id`.
    If events are lost for good (the history was wiped, or they are past retention), a warning is logged
    and reading goes on from the oldest event kept. After a restore, it goes on from the end of the backup.
    """

    def __init__(
        self, url: str = "http://127.0.0.1:8000", *, token: str | None = None, ca_file: Path | None = None
    ) -> None:
        if "@" in url or not url.startswith(("http://", "https://")):
            raise InputError("the gateway's URL should look like http://host:8000, with no login in it")
        try:
            trust = ssl.create_default_context(cafile=ca_file)
            self._http = httpx.Client(
                base_url=url,
                headers={"Authorization": f"Bearer {token}"} if token else {},
                transport=httpx.HTTPTransport(proxy=proxy_for(httpx.URL(url)), verify=trust),
                timeout=TIMEOUT_S,
            )
        except (httpx.InvalidURL, ValueError, OSError) as error:
            raise InputError(
                f"cannot use {ca_file if isinstance(error, OSError) else url}: {error}"
            ) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._http.close()

    def active(self) -> list[Event]:
        alarms: list[Event] = self._get("/api/alarms")
        return alarms

    def health(self) -> dict[str, Any]:
        return dict(self._get("/api/health"))

    def submit(self, sensor: str, detection: dict[str, Any]) -> Event:
        """The alarm that it raised or updated. It needs the operator's token."""
        return dict(
            self._request("POST", f"/api/sensors/{check_sensor_id(sensor)}/detections", json=detection)
        )

    def events(self, after: int = 0, log_id: str | None = None) -> Iterator[Event]:
        """Up to the present. It raises `GatewayAwayError` in an outage."""
        return self._catch_up(_Position(after, log_id))

    def follow(self, after: int | None = None, log_id: str | None = None) -> Iterator[Event]:
        """For ever, waiting out outages. Without `after`, it starts at the present."""
        position, away = _Position(after, log_id), False
        while True:
            try:
                yield from self._catch_up(position)
                away = False
            except GatewayAwayError as error:
                if not away:
                    log.warning("%s; still trying", error)
                away = True
            time.sleep(POLL_S)

    def _catch_up(self, position: "_Position") -> Iterator[Event]:
        while True:
            kept = AlarmLog.model_validate(self._get("/api/alarms/log"))
            after = position.place_in(kept)
            if after == kept.newest_sequence:
                return
            try:
                events = self._get("/api/alarms/events", after=after)
            except _PastRetentionError:
                log.warning("events after %d are past retention: going on from the oldest kept", after)
                position.sequence = 0
                continue
            if not events:
                return
            if events[0]["log_id"] in (kept.log_id, *kept.earlier_logs):
                yield from events
                position.sequence = events[-1]["sequence"]

    def _get(self, path: str, **parameters: int) -> Any:
        return self._request("GET", path, params=parameters)

    def _request(self, method: str, path: str, **parts: Any) -> Any:
        url = self._http.base_url
        try:
            response = self._http.request(method, path, **parts)
        except httpx.TransportError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise InputError(
                    f"the certificate of {url} is not trusted: name its authority's file"
                ) from error
            raise GatewayAwayError(f"no gateway answers at {url} ({error})") from error
        is_json = response.headers.get("content-type") == "application/json"
        if response.is_success and is_json:
            return response.json()
        cause = response.json().get("detail") if is_json else "is it a Halocline gateway?"
        kind = GatewayAwayError if response.is_server_error else InputError
        raise (_PastRetentionError if response.status_code == 410 else kind)(
            f"{url} answered {response.status_code}: {cause}"
        )


class _Position:
    def __init__(self, sequence: int | None, log_id: str | None) -> None:
        self.sequence = sequence
        self.log_id = log_id

    def place_in(self, kept: AlarmLog) -> int:
        reached = kept.newest_sequence if self.sequence is None else self.sequence
        self.sequence, setback = kept.resume(self.log_id, reached)
        if setback:
            log.warning(setback)
        self.log_id = kept.log_id
        return self.sequence
