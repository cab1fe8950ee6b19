"""The reference pages name everything that the code offers."""

import importlib
import pkgutil
import re

import pytest
import typer

from halocline.wire.alarm_events import EventHeader, EventName
from halocline.wire.em_body import EmBody
from halocline.wire.findings import Fault
from halocline.wire.site import Track
from halocline.wire.sonar_contact import SonarContact
from halocline_services.alarms.submissions import REFUSED
from halocline_services.cli import commands
from halocline_services.cli.options import app
from halocline_services.gateway.app import create_api
from halocline_services.settings import Settings
from halocline_services.stages.ingest.faults import _CAUSES
from halocline_services.stages.locate import FAULTS
from tests.manual.pages import ROOT, prose_of


def missing_from(page, names):
    """Those of the names that the page does not show as code."""
    code = " ".join(re.findall(r"`([^`]+)`", prose_of(page)))
    return sorted(name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", code))


def words_of(command, name):
    yield name
    yield from (flag for parameter in command.params for flag in parameter.opts if flag.startswith("--"))
    for below, subcommand in getattr(command, "commands", {}).items():
        yield from words_of(subcommand, f"{name} {below}")


def test_every_setting_is_listed():
    assert missing_from("configuration.md", Settings.model_fields) == []


def test_every_command_and_option_is_listed():
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name)
    assert missing_from("commands.md", set(words_of(typer.main.get_command(app), "halocline"))) == []


@pytest.mark.parametrize("model", [EventHeader, SonarContact, EmBody, Fault, Track])
def test_every_key_of_an_event_is_listed(model):
    assert (
        missing_from("site.md" if model is Track else "alarms.md", set(model.model_fields) - {"kind"}) == []
    )


def test_every_event_is_listed():
    assert missing_from("alarms.md", EventName.__args__) == []


def test_every_fault_is_listed():
    source = "".join(file.read_text(encoding="utf-8") for file in (ROOT / "services").rglob("*.py"))
    faults = {*re.findall(r'fault="(\w+)"', source), *_CAUSES, *FAULTS.values(), REFUSED}
    assert missing_from("faults.md", faults) == []


def test_every_path_is_listed():
    paths = {path.removeprefix("/api/sensors/{id}/") for path in create_api().openapi()["paths"]}
    assert missing_from("api.md", paths) == []
