"""Logging out, and a console behind nginx under a sub-path, set up as the manual says."""

import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.console.conftest import TOKENS
from tests.rig import free_port, wait_until

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
MANUAL = Path(__file__).parents[2] / "docs" / "security.md"


def log_in(tab):
    tab.page.get_by_label("Access token").fill(TOKENS["operator"])
    tab.button("Log in").click()
    expect(tab.page.locator(".card")).to_have_count(3)
    return tab


@pytest.fixture
def proxy(pipeline, tmp_path):
    if NGINX is None:
        pytest.skip("nginx is not installed")
    port = free_port()
    location = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    scratch = "".join(
        f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (config := tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} http {{ access_log off; {scratch}"
        f" server {{ listen 127.0.0.1:{port}; {location.replace('8000', str(pipeline.http_port))} }} }}"
    )
    nginx = pipeline.start("nginx", [NGINX, "-c", config, "-e", "stderr"])
    nginx.url = f"http://127.0.0.1:{port}/sea/"
    wait_until(lambda: pipeline.http.get(f"{nginx.url}livez").is_success, what="nginx")
    yield nginx
    nginx.kill()


def test_logging_out_in_one_tab_empties_the_other(new_tab, pipeline):
    first = log_in(new_tab(f"{pipeline.url}/").open())
    second = new_tab(f"{pipeline.url}/").open()
    expect(second.page.locator(".card")).to_have_count(3)
    first.button("Log out operator").click()
    for tab in (first, second):
        expect(tab.page.get_by_label("Access token")).to_be_visible()
        expect(tab.page.locator(".card")).to_have_count(0)
        tab.errors[:] = [error for error in tab.errors if "WebSocket" not in error]  # it may have tried again


def test_under_a_sub_path_all_works_and_a_logout_in_an_outage_says_that_it_failed(new_tab, proxy, contacts):
    reference = new_tab(proxy.url)
    reference.page.goto(f"{proxy.url}docs")
    expect(reference.page.get_by_text("/api/alarms/events", exact=True)).to_be_visible()
    reference.page.close()

    tab = log_in(new_tab(proxy.url).open())
    assert [cookie["path"] for cookie in tab.page.context.cookies()] == ["/sea"]
    tab.open(f"view=alarms&alarm={contacts[110]}")
    for ending in (".wav", ".csv"):
        link = tab.page.locator(f'a[href*="{ending}"]').evaluate("link => link.href")
        assert link.startswith(proxy.url)
        assert tab.page.request.get(link).ok
    assert tab.open("view=filter&sensor=array").page.wait_for_function("() => window.Plotly")
    assert tab.errors == []

    proxy.kill()
    tab.button("Log out operator").click()
    expect(tab.page.locator(".toast")).to_contain_text("You are still logged in")
    expect(tab.button("Log out operator")).to_be_visible()
    tab.page.close()
    tab.errors.clear()
