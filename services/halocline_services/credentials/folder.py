"""The secrets folder. `credentials.json` is its record; every other file is written from that."""

import getpass
import re
import secrets
import shlex
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from halocline.errors import InputError, first_problem
from halocline.files.disk import write_atomically
from halocline.wire.topics import check_sensor_id
from halocline_services.credentials import certificates, mosquitto

_INSIDE_NAMES = ("localhost", "127.0.0.1", "mosquitto")  # as the services themselves reach the broker
_HANDED_OVER = "/run/credentials/halocline.service"
_SYSTEMD_DROP_IN = """\
# For /etc/systemd/system/halocline.service.d/. systemd reads the secrets, which the service's user cannot.
[Service]
EnvironmentFile={folder}/services.env
EnvironmentFile={folder}/systemd.env
LoadCredential=ca.pem:{folder}/mosquitto/ca.pem
LoadCredential=server.pem:{folder}/mosquitto/server.pem
"""


def _secret() -> str:
    return secrets.token_hex(16)


class Credentials(BaseModel):
    version: Literal[1] = 1
    hosts: list[str] = []
    address: str = "0.0.0.0"
    viewer_token: str = Field(default_factory=_secret)
    operator_token: str = Field(default_factory=_secret)
    services_password: str = Field(default_factory=_secret)
    subscriber_password: str = Field(default_factory=_secret)
    sensor_passwords: dict[str, str] = {}
    authority: str = Field(default_factory=certificates.new_authority)


def secure(folder: Path, hosts: Iterable[str], sensors: Iterable[str], address: str | None) -> Credentials:
    """Keeps the secrets that the folder has, adds these hosts and sensors, and renews the certificate."""
    record = folder / "credentials.json"
    try:
        known = Credentials.model_validate_json(record.read_bytes()) if record.exists() else Credentials()
        known.hosts = list(dict.fromkeys([*known.hosts, *map(_check_host, hosts)]))
        known.address = _check_host(address or known.address)
        known.sensor_passwords = {check_sensor_id(one): _secret() for one in sensors} | known.sensor_passwords
        if not known.hosts:
            raise InputError("give --host, the name or address by which others reach this machine")
        if not record.exists() and folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} holds other files; name a new folder with --dir")
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
        write_atomically(record, known.model_dump_json(indent=2).encode())
        _write_files(folder.resolve(), known)
    except ValidationError as error:
        raise InputError(f"cannot read {record}: {first_problem(error)}") from error
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    return known


def _write_files(folder: Path, known: Credentials) -> None:
    served = folder / "mosquitto"
    local = "localhost" if known.address in ("0.0.0.0", "::") else known.address
    passwords = {
        mosquitto.SERVICES_USER: known.services_password,
        mosquitto.SUBSCRIBER_USER: known.subscriber_password,
        **known.sensor_passwords,
    }
    limits = files(__package__).joinpath("mosquitto.conf").read_text()
    contents = {
        "mosquitto/ca.pem": certificates.public_part(known.authority),
        "mosquitto/server.pem": certificates.new_server(
            known.authority, [*known.hosts, *_INSIDE_NAMES, local]
        ),
        "mosquitto/passwords": mosquitto.password_file(passwords),
        "mosquitto/acl": mosquitto.acl_file(known.sensor_passwords),
        "mosquitto.conf": limits + mosquitto.listener(served, known.address, getpass.getuser()),
        "services.env": _variables(
            _login(mosquitto.SERVICES_USER, known.services_password, local, served / "ca.pem"),
            mqtt_port=mosquitto.TLS_PORT,
            secrets=folder,
            published_address=known.address,
            http_host=known.address,
            tls_cert_file=served / "server.pem",
            viewer_token=known.viewer_token,
            operator_token=known.operator_token,
        ),
        "systemd.conf": _SYSTEMD_DROP_IN.format(folder=str(folder).replace("%", "%%")),
        "systemd.env": _variables(
            {}, mqtt_ca_file=f"{_HANDED_OVER}/ca.pem", tls_cert_file=f"{_HANDED_OVER}/server.pem"
        ),
    }
    for user, password in list(passwords.items())[1:]:
        contents[f"logins/{user}.env"] = _variables(_login(user, password, known.hosts[0], "ca.pem"))
    # Only the owner can enter the folder, but the containers' own users must read what is mounted from it.
    for name, text in contents.items():
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, text.encode())
        path.chmod(0o644 if path.parent == served else 0o600)
    served.chmod(0o755)
    (folder / "credentials.json").chmod(0o600)


def _login(user: str, password: str, host: str, ca_file: Path | str) -> dict[str, object]:
    return {
        "broker": f"mqtts://{f'[{host}]' if ':' in host else host}:{mosquitto.TLS_PORT}",
        "mqtt_username": user,
        "mqtt_password": password,
        "mqtt_ca_file": ca_file,
    }


def _variables(login: Mapping[str, object], **more: object) -> str:
    return "".join(
        f"HALOCLINE_{name.upper()}={shlex.quote(str(value))}\n" for name, value in {**login, **more}.items()
    )


def _check_host(host: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9.-]{1,253}|[0-9A-Fa-f.]*:[0-9A-Fa-f.]*:[0-9A-Fa-f:.]*", host):
        raise InputError(f"{host[:70]!r} is not a host name or an IP address")
    return host
