"""Posts live alarms to a URL, in order, until each is taken."""

import asyncio
import logging
import ssl
import time
from functools import cached_property
from http import HTTPStatus

import httpx

from halocline.wire.alarm_events import Event
from halocline.wire.proxy import proxy_for
from halocline.wire.status import Condition
from halocline_services.host.troubles import Troubles

log = logging.getLogger(__name__)

RETRY_S = (0.5, 60.0)  # at first and at most
TIMEOUT_S = 10.0  # for a whole attempt, however the answer trickles
MAX_REDIRECTS = 5
_NEVER_ACCEPTED = {
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
}


class _TurnedDownError(Exception):
    """Posting the event again would only repeat it."""


class _NotTakenError(Exception):
    """It may be taken later."""


def is_posted(event: Event) -> bool:
    return bool(event["source"] == "live" and event["event"] != "updated")


class Webhook:
    """A URL may hold a secret, so neither it nor httpx's messages, which may repeat it, are ever shown."""

    def __init__(self, url: str) -> None:
        self._url = httpx.URL(url)
        self._notices = Troubles(keep_s=600)
        self._problem: str | None = None
        self._taken = self._failures = 0
        self._posting_since: float | None = None

    @property
    def condition(self) -> Condition:
        """A problem lasts until an event is taken."""
        return Condition(
            problem=self._problem,
            notices=self._notices.recent(),
            messages=self._taken,
            errors=self._failures,
            lag_s=time.monotonic() - self._posting_since if self._posting_since else 0.0,
        )

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        try:
            return httpx.create_ssl_context()
        except OSError as error:
            raise _NotTakenError(f"the certificates in SSL_CERT_FILE cannot be read ({error})") from None

    async def post(self, event: Event) -> None:
        """Returns once the event is taken, or turned down for good."""
        self._posting_since = time.monotonic()
        wait_s, longest_s = RETRY_S
        while not await self._is_settled(event):
            await asyncio.sleep(wait_s)
            wait_s = min(2 * wait_s, longest_s)
        self._posting_since = None

    async def _is_settled(self, event: Event) -> bool:
        try:
            async with asyncio.timeout(TIMEOUT_S):
                await self._deliver(event)
        except _TurnedDownError as refusal:
            self._fail(f"the webhook turned down event {event['sequence']}: {refusal}")
            return True
        except _NotTakenError as failure:
            self._fail(f"{failure}; retrying")
            return False
        except TimeoutError:
            self._fail(f"the webhook gave no answer within {TIMEOUT_S:g} s; retrying")
            return False
        except Exception as error:  # a proxy's handshake raises errors that httpx does not wrap
            self._fail(f"the webhook cannot be reached ({type(error).__name__}); retrying")
            return False
        self._problem, self._taken = None, self._taken + 1
        return True

    async def _deliver(self, event: Event) -> None:
        """A redirect is followed with the same POST: the usual GET would leave the event behind."""
        visited = [self._url]
        while (answer := await self._send(visited[-1], event)).is_redirect:
            if answer.status_code == HTTPStatus.SEE_OTHER:
                return  # which says that the post was processed
            target = visited[-1].join(answer.headers.get("location", ""))
            if target in visited or len(visited) > MAX_REDIRECTS:
                raise _TurnedDownError(f"its {answer.status_code} leads nowhere")
            if target.scheme not in ("https", visited[-1].scheme):
                raise _NotTakenError("the webhook redirects away from HTTPS")
            self._notices.add("redirect", f"the webhook redirects to {target.host}: set that address")
            visited.append(target)
        only_shows_a_result = len(visited) > 1 and answer.status_code == HTTPStatus.METHOD_NOT_ALLOWED
        if answer.status_code in _NEVER_ACCEPTED or only_shows_a_result:
            raise _TurnedDownError(f"it answers {answer.status_code}")
        if not answer.is_success:
            raise _NotTakenError(f"the webhook answers {answer.status_code}")

    async def _send(self, url: httpx.URL, event: Event) -> httpx.Response:
        """The status is the whole answer, so the body is never read."""
        try:
            transport = httpx.AsyncHTTPTransport(proxy=proxy_for(url), verify=self._trust)
        except ValueError as error:
            raise _NotTakenError(error) from None
        async with (
            httpx.AsyncClient(transport=transport, timeout=None) as client,
            client.stream("POST", url, json=event) as answer,
        ):
            return answer

    def _fail(self, problem: str) -> None:
        if problem != self._problem:
            log.warning(problem)
        self._problem, self._failures = problem, self._failures + 1
