"""The webhook against real HTTP servers and proxies on this machine."""

import asyncio
import json
import os
from contextlib import asynccontextmanager

import httpx
import pytest

from halocline.wire.alarm_client import AlarmClient
from halocline.wire.proxy import proxy_for
from halocline_services.alarms import webhook
from halocline_services.alarms.webhook import Webhook
from tests.rig import free_port

EVENT = {"sequence": 7}


@pytest.fixture(autouse=True)
def no_proxies_and_short_waits(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(webhook, "RETRY_S", (0.01, 0.01))


@asynccontextmanager
async def receiver(*answers, socks=False):
    """Gives these answers in turn, and holds each connection open. Yields its URL and the requests."""
    requests, waiting = [], list(answers)

    async def attend(reader, writer):
        if socks:
            await reader.readexactly(3)
            writer.write(b"\5\0")
            await reader.readexactly((await reader.readexactly(5))[4] + 2)
            writer.write(b"\5\0\0\1" + bytes(6))
        lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().split("\r\n")
        length = sum(int(line.split()[1]) for line in lines if line.startswith("content-length"))
        requests.append((*lines[0].split()[:2], json.loads(await reader.readexactly(length) or "null")))
        writer.write(f"HTTP/1.1 {waiting.pop(0)}".encode())
        while not (reader.at_eof() or writer.is_closing()):
            await asyncio.sleep(0.05)
            writer.write(b"x")
        writer.close()

    async with await asyncio.start_server(attend, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", requests


def answer(status, location=None):
    return f"{status} -\r\n" + (f"Location: {location}\r\n" if location else "") + "\r\n"


@pytest.mark.parametrize(
    ("answers", "paths", "problem"),
    [
        ([answer(200)], ["/in"], None),  # and its body never ends
        ([answer(503), answer(404), answer(204)], ["/in"] * 3, None),
        ([answer(302, "/moved"), answer(200)], ["/in", "/moved"], None),
        (
            [answer(308, "/moved"), answer(503), answer(308, "/moved"), answer(200)],
            ["/in", "/moved"] * 2,
            None,
        ),
        ([answer(303, "/thanks")], ["/in"], None),
        ([answer(302, "/result"), answer(405)], ["/in", "/result"], "turned down event 7"),
        ([answer(302, "/in")], ["/in"], "302 leads nowhere"),
        ([answer(302)], ["/in"], "302 leads nowhere"),
        ([answer(422)], ["/in"], "answers 422"),
    ],
)
async def test_an_event_is_posted_until_it_is_taken_or_turned_down_and_no_more(answers, paths, problem):
    async with receiver(*answers) as (url, requests), asyncio.timeout(60):
        hook = Webhook(f"{url}/in")
        await hook.post(EVENT)
    assert requests == [("post", path, EVENT) for path in paths]
    assert problem in hook.condition.problem if problem else hook.condition.problem is None


async def test_certificates_that_cannot_be_read_are_a_problem_of_the_webhook_alone(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))
    async with receiver(answer(200)) as (url, requests), asyncio.timeout(60):
        hook = Webhook(url)
        posting = asyncio.create_task(hook.post(EVENT))
        await asyncio.sleep(0)
        assert "SSL_CERT_FILE" in hook.condition.problem
        monkeypatch.delenv("SSL_CERT_FILE")
        await posting
    assert len(requests) == 1


async def test_headers_that_trickle_for_ever_are_given_up_on(monkeypatch, caplog):
    monkeypatch.setattr(webhook, "TIMEOUT_S", 1)
    async with receiver("200 -\r\nSlow: ", *[answer(200)] * 50) as (url, _), asyncio.timeout(60):
        await Webhook(url).post(EVENT)
    assert "no answer within 1 s" in caplog.text


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_webhook_elsewhere_is_reached_through_the_proxy(monkeypatch, scheme):
    async with receiver(answer(200), socks=scheme == "socks5") as (url, requests), asyncio.timeout(60):
        monkeypatch.setenv("ALL_PROXY", url.replace("http", scheme))
        monkeypatch.setenv("NO_PROXY", "fd00::/8")
        await Webhook("http://hook.invalid/in").post(EVENT)
    assert [body for *_, body in requests] == [EVENT]


async def test_a_proxy_that_cannot_be_used_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks4://me:s3cret@127.0.0.1:1")
    hook = Webhook("http://hook.invalid/in")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(hook.post(EVENT), 0.1)
    assert "the proxy" in hook.condition.problem
    assert "s3cret" not in hook.condition.problem


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_loopback_requests_and_their_token_never_go_to_a_proxy(monkeypatch, scheme):
    for name in ("http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, f"{scheme}://127.0.0.1:{free_port()}")
    no_alarms = "200 -\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n[]"
    async with receiver(answer(200), no_alarms) as (url, _), asyncio.timeout(60):
        await Webhook(url).post(EVENT)
        with AlarmClient(url, token="secret") as client:
            assert await asyncio.to_thread(client.active) == []


@pytest.mark.parametrize(
    ("host", "direct"),
    [("10.1.2.3", True), ("[fd00::1]", True), ("a.port.example", True), ("11.1.2.3", False), ("[::1]", True)],
)
def test_no_proxy_takes_names_and_ranges(monkeypatch, host, direct):
    monkeypatch.setenv("http_proxy", "proxy.invalid:3128")
    monkeypatch.setenv("no_proxy", "10.0.0.0/8, fd00::/8,.port.example")
    assert (proxy_for(httpx.URL(f"http://{host}:8000/")) is None) == direct
