import asyncio
import json
import re
import shutil
import socket
import ssl
import subprocess

import httpx
import pytest
from websockets.asyncio import client as asyncio_client
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from halocline.errors import InputError
from halocline.wire.alarm_client import AlarmClient
from halocline_services.gateway.access import check_exposure
from halocline_services.gateway.logins import MAX_LOGINS, Logins
from halocline_services.gateway.service import serve
from halocline_services.settings import load_settings
from tests.gateway.site import OPERATOR, TOKENS, VIEWER
from tests.rig import Rig, wait_until


class Guarded:
    """A gateway with tokens and TLS, and no broker behind it."""

    def __init__(self, rig):
        self.certificate, config = rig.folder / "gateway.pem", rig.folder / "halocline.toml"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
        options = [
            "-addext",
            "subjectAltName=IP:127.0.0.1",
            "-keyout",
            self.certificate,
            "-out",
            self.certificate,
        ]
        subprocess.run([*request.split(), *options], check=True, capture_output=True)
        config.write_text(
            f'tls_cert_file = "{self.certificate}"\n[sensors.awaited]\n[sensors.line]\nkind = "em"\n'
        )
        self.program = rig.run("gateway", env=TOKENS | {"HALOCLINE_CONFIG": str(config)})
        self.url, self.trust = (
            rig.url.replace("http", "https"),
            ssl.create_default_context(cafile=self.certificate),
        )
        with self.client() as client:
            wait_until(lambda: client.get("/livez").is_success)

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, verify=self.trust, headers=headers, trust_env=False)

    def socket(self, **headers):
        """Not the threaded client: its two threads race on a TLS 1.3 socket, and lose handshakes."""
        url = f"{self.url.replace('https', 'wss')}/ws"
        return asyncio_client.connect(url, ssl=self.trust, proxy=None, additional_headers=headers)


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("OpenSSL is not installed")
    with Rig(tmp_path_factory.mktemp("guarded")) as rig:
        yield Guarded(rig)


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("localhost:9001", "http://localhost:9001", 200),  # through ssh -L
        ("[::1]:8000", None, 200),
        ("rebound.example:8000", "http://rebound.example:8000", 403),
        ("127.0.0.1.example", None, 403),
        ("localhost:9001", "http://localhost:9002", 403),
        ("localhost:9001", "https://foreign.example", 403),
        ("localhost:9001", "null", 403),
    ],
)
def test_only_the_gateways_own_pages_may_use_it(site, host, origin, status):
    headers = {"Host": host} | ({"Origin": origin} if origin else {})
    assert site.http.get("/api/sensors", headers=headers).status_code == status
    assert site.http.post("/api/alarms/a/acknowledge", headers=headers).status_code == {200: 404}.get(
        status, 403
    )
    with socket.create_connection(("127.0.0.1", site.rig.http_port)) as tunnel:
        try:
            with connect(f"ws://{host}/ws", sock=tunnel, origin=origin):
                answered = 200
        except InvalidStatus as refusal:
            answered = refusal.response.status_code
    assert answered == status


def test_pages_may_not_be_framed_or_run_foreign_scripts(site):
    policy = site.http.get("/docs").headers["content-security-policy"]
    assert {"default-src 'self'", "frame-ancestors 'none'"} < set(policy.split("; "))


async def test_with_tokens_every_path_but_the_probes_and_the_login_needs_one(guarded):
    with guarded.client() as stranger, guarded.client(VIEWER) as viewer:
        paths = stranger.get("/openapi.json").json()["paths"]
        for path in paths.keys() - {"/livez", "/healthz", "/api/session"}:
            for method in paths[path]:
                url = re.sub(r"\{\w+\}", "0", path.replace("{id}", "awaited"))
                assert stranger.request(method, url).status_code == 401
                assert (viewer.request(method, url).status_code == 403) == (method != "get")
        assert stranger.get("/healthz").json() == {"detail": "the pipeline is not whole"}
        assert "no connection to mqtt://" in viewer.get("/healthz").json()["detail"]
        assert stranger.get("/console/%2e%2e/api/sensors").status_code == 404
    with pytest.raises(InvalidStatus, match="401"):
        await guarded.socket()


async def test_a_login_sets_a_cookie_that_hides_the_token_and_opens_the_websocket(guarded):
    with guarded.client() as browser:
        assert browser.get("/api/session").json() == {"login_required": True, "role": None}
        answer = browser.post("/api/session", json={"token": OPERATOR})
        cookie, *attributes = answer.headers["set-cookie"].split("; ")
        assert {"HttpOnly", "SameSite=strict", "Secure"} < set(attributes)
        assert OPERATOR not in cookie
        assert browser.get("/api/session").json()["role"] == "operator"
        async with guarded.socket(Cookie=cookie, Origin=guarded.url) as client:
            await client.send('{"subscribe": ["/api/sensors"]}')
            sensors = json.loads(await asyncio.wait_for(client.recv(), 60))["data"]
            assert {sensor["id"]: sensor["kind"] for sensor in sensors} == {"awaited": "sonar", "line": "em"}
        assert browser.get("/api/sensors", headers={"Cookie": cookie.replace("=", "=9")}).status_code == 401


async def test_logging_out_ends_that_login_everywhere_and_for_good_and_no_other(guarded):
    with guarded.client() as leaving, guarded.client() as staying:
        cookie = leaving.post("/api/session", json={"token": OPERATOR}).headers["set-cookie"].split("; ")[0]
        staying.post("/api/session", json={"token": OPERATOR})
        async with guarded.socket(Cookie=cookie) as other_tab:
            leaving.delete("/api/session")
            with pytest.raises(ConnectionClosed, match="login has ended"):  # noqa: PT012
                await other_tab.send('{"subscribe": ["/api/sensors"]}')
                await asyncio.wait_for(other_tab.recv(), 60)
        assert leaving.post("/api/alarms/a/acknowledge", headers={"Cookie": cookie}).status_code == 401
        guarded.program.kill()
        guarded.program.start()
        assert wait_until(lambda: staying.get("/api/session").json())["role"] == "operator"
        assert leaving.get("/api/sensors", headers={"Cookie": cookie}).status_code == 401


def test_logins_are_bounded_for_each_role_and_work_without_a_disk(tmp_path):
    logins = Logins(tmp_path)
    for name in ("operator-0", *(f"viewer-{number}" for number in range(MAX_LOGINS + 1))):
        logins.add(name)
    assert ["operator-0" in logins, "viewer-0" in logins, "viewer-1" in logins] == [True, False, True]
    assert len(list(tmp_path.iterdir())) == MAX_LOGINS + 1
    unsaved = Logins(tmp_path / "operator-0" / "no folder")
    unsaved.add("viewer-0")
    assert "viewer-0" in unsaved
    unsaved.remove("viewer-0")
    assert "viewer-0" not in unsaved


def test_a_refused_login_is_reported_as_that_and_no_secret_is_logged(guarded):
    with guarded.client() as browser:
        assert (
            "login was refused" in browser.post("/api/session", json={"token": f"é{VIEWER}"}).json()["detail"]
        )
        assert VIEWER not in browser.post("/api/session", json={"tokn": VIEWER}).text
        assert browser.get("/api/sensors", params={"token": VIEWER}).status_code == 401
    with (
        AlarmClient(guarded.url, token=VIEWER[:-1], ca_file=guarded.certificate) as client,
        pytest.raises(InputError, match="login was refused"),
    ):
        next(client.follow())
    with AlarmClient(guarded.url, token=VIEWER) as client, pytest.raises(InputError, match="not trusted"):
        next(client.follow())
    assert "refused a login" in guarded.program.output()
    assert VIEWER[:-1] not in guarded.program.output()
    assert "ERROR" not in guarded.program.output().upper().replace("ERRNO", "")


def test_without_a_broker_no_alarms_is_not_all_clear(guarded):
    with guarded.client(VIEWER) as viewer:
        assert viewer.get("/api/alarms").status_code == 503


@pytest.mark.parametrize(
    ("settings", "allowed"),
    [
        ({"http_host": "::1"}, True),
        ({"http_host": "0.0.0.0"}, False),
        ({"http_host": ""}, False),
        ({"http_host": "0.0.0.0", "published_address": "127.0.0.1"}, True),
        ({"http_host": "0.0.0.0", "published_address": "0.0.0.0"}, False),
        ({"http_host": "0.0.0.0", "viewer_token": VIEWER}, True),
    ],
)
def test_serving_beyond_loopback_needs_a_token(settings, allowed):
    if allowed:
        assert check_exposure(load_settings(**settings)) is None
    else:
        with pytest.raises(InputError, match="needs credentials"):
            check_exposure(load_settings(**settings))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "address already in use"),
        ({"viewer_token": "short"}, "16 to 256"),
        ({"viewer_token": VIEWER, "operator_token": VIEWER}, "must differ"),
        ({"tls_cert_file": __file__}, "cannot use the certificate"),
    ],
)
async def test_the_gateway_does_not_start_on_bad_settings(settings, cause):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match=cause):
        await serve(load_settings(http_port=taken.getsockname()[1], **settings), asyncio.Event())
