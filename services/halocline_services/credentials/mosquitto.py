"""Mosquitto's password, ACL and settings files."""

import base64
import hashlib
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path

from halocline.wire import topics
from halocline.wire.ingested import SensorStatus

# A sensor logs in under its id, which cannot hold a dot.
SERVICES_USER = "halocline.services"
SUBSCRIBER_USER = "halocline.subscriber"
TLS_PORT = 8883
_ITERATIONS = 101  # Mosquitto's own default; the passwords are random, so more would add nothing


def password_file(passwords: Mapping[str, str]) -> str:
    return "".join(f"{user}:{_hashed(password)}\n" for user, password in passwords.items())


def acl_file(sensors: Iterable[str]) -> str:
    rights = {
        SERVICES_USER: ["readwrite halocline/#", "write homeassistant/#"],
        SUBSCRIBER_USER: [
            f"read {topics.alarms('#')}",
            f"read {topics.state(topics.ANY, '#')}",
            f"read {topics.SUMMARY}",
            "read homeassistant/#",
        ],
    }
    for sensor in sensors:
        rights[sensor] = [
            f"write {topics.raw('sonar', sensor)}",
            f"write {topics.raw('em', sensor)}",
            f"write {topics.detections(sensor)}",
            f"write {topics.ais(sensor)}",
            f"read {topics.state(sensor, SensorStatus.CHANNEL)}",
        ]
    return "\n".join(
        f"user {user}\n" + "".join(f"topic {right}\n" for right in granted)
        for user, granted in rights.items()
    )


def listener(folder: Path, address: str, owner: str) -> str:
    """For a Mosquitto outside Compose."""
    return (
        f"user {owner}\nlistener {TLS_PORT} {address}\nallow_anonymous false\n"
        f"password_file {folder / 'passwords'}\nacl_file {folder / 'acl'}\n"
        f"certfile {folder / 'server.pem'}\nkeyfile {folder / 'server.pem'}\n"
    )


def _hashed(password: str) -> str:
    salt = secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, _ITERATIONS)
    return f"$7${_ITERATIONS}${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}"
