"""Posts live alarms to a URL, in order, until each is taken."""

import asyncio
from http import HTTPStatus

import httpx

from halocline.wire.alarm_events import Event
from halocline_services.host.troubles import Troubles

RETRY_S = (0.5, 60.0)  # at first and at most
TIMEOUT_S = 10.0
_NEVER_ACCEPTED = {
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
}


class Webhook:
    def __init__(self, url: str, notices: Troubles) -> None:
        self._url = url
        self._notices = notices

    async def post(self, event: Event) -> None:
        if event["source"] != "live" or event["event"] == "updated":
            return
        wait_s, longest_s = RETRY_S
        async with httpx.AsyncClient(timeout=TIMEOUT_S) as client:
            while not await self._attempt(client, event):
                await asyncio.sleep(wait_s)
                wait_s = min(2 * wait_s, longest_s)

    async def _attempt(self, client: httpx.AsyncClient, event: Event) -> bool:
        # The URL may hold a secret, and httpx's messages may hold the URL.
        try:
            response = await client.post(self._url, json=event)
        except httpx.HTTPError as error:
            self._notices.add("webhook", f"the webhook cannot be reached ({type(error).__name__}); retrying")
            return False
        if response.status_code in _NEVER_ACCEPTED:
            self._notices.add("webhook refusal", f"the webhook turned down event {event['sequence']}")
        elif not response.is_success:
            self._notices.add("webhook", f"the webhook answers {response.status_code}; retrying")
            return False
        return True
