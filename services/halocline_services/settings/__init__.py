"""Settings come from flags, `HALOCLINE_*` variables and one TOML file, in that order."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    FilePath,
    HttpUrl,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from halocline.errors import InputError, first_problem
from halocline.files.toml_file import read_toml, respelled
from halocline.wire.broker import DEFAULT_URL, Broker
from halocline.wire.topics import SensorKind, check_sensor_id
from halocline_services.pipeline.registry import declared_sections
from halocline_services.settings.gateway import GatewaySettings

# In the file, these are relative to the file.
_PATHS = {"array", "filter", "data_dir", "mqtt_ca_file", "tls_cert_file", "tls_key_file"}
_PATHS |= {"zones", "coastline"}


class InstallationSettings(GatewaySettings):
    broker: str | None = None
    mqtt_port: int = Field(1883, ge=1, le=65535)
    mqtt_username: str | None = None
    mqtt_password: SecretStr | None = None
    mqtt_ca_file: FilePath | None = None
    data_dir: Path = Path("halocline-data")
    workers: PositiveInt | None = None
    max_sensors: PositiveInt = 256
    retention_days: PositiveFloat = 30.0
    history_quota_mb: PositiveFloat = 10_000.0
    evidence_quota_mb: PositiveFloat = 1000.0
    webhook: HttpUrl | None = None
    log_format: Literal["text", "json"] = "text"


_FOR_SENSORS, _FOR_SITE = declared_sections(taken={*InstallationSettings.model_fields, "sensors", "kind"})


class SensorSettings(*_FOR_SENSORS):  # type: ignore[misc]
    """Set at the top level for all sensors, or in `[sensors.<id>]` for one."""


class SensorTable(SensorSettings):
    kind: SensorKind = "sonar"
    """What it is listed as until its feed says."""


class Settings(BaseSettings, SensorSettings, InstallationSettings, *_FOR_SITE):  # type: ignore[misc]
    model_config = SettingsConfigDict(env_prefix="HALOCLINE_", env_ignore_empty=True)

    sensors: dict[Annotated[str, AfterValidator(check_sensor_id)], SensorTable] = {}

    def for_sensor(self, sensor: str) -> SensorSettings:
        values = {name: getattr(self, name) for name in SensorSettings.model_fields}
        if own := self.sensors.get(sensor):
            values |= {name: getattr(own, name) for name in own.model_fields_set & values.keys()}
        own_settings: SensorSettings = SensorSettings.model_construct(**values)
        return own_settings

    def mqtt(self) -> Broker:
        return Broker.from_url(
            self.broker or DEFAULT_URL.replace("1883", str(self.mqtt_port)),
            username=self.mqtt_username,
            password=self.mqtt_password.get_secret_value() if self.mqtt_password else None,
            ca_file=self.mqtt_ca_file,
        )


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """A flag that is None was not given. `HALOCLINE_CONFIG` names the file if `config` does not."""
    name = config or os.environ.get("HALOCLINE_CONFIG")
    stored = read_toml(Path(name), "the settings") if name else {}
    for table in (stored, *_tables(stored.get("sensors"))):
        for key in _PATHS & table.keys():
            table[key] = Path(name or "").parent / table[key] if isinstance(table[key], str) else table[key]
    try:
        given = EnvSettingsSource(Settings)() | {
            key: value for key, value in flags.items() if value is not None
        }
        settings = Settings(**respelled(stored | given, Settings))
    except ValidationError as error:
        raise InputError(f"bad setting {first_problem(error)}") from error
    except (SettingsError, RecursionError) as error:
        raise InputError(f"bad setting: {error}") from error
    for own in settings.sensors.values():
        own.model_fields_set.difference_update(given)  # flags and variables outrank a sensor's table too
    return settings


def _tables(sensors: object) -> list[dict[str, Any]]:
    return (
        [table for table in sensors.values() if isinstance(table, dict)] if isinstance(sensors, dict) else []
    )


__all__ = ["SensorSettings", "Settings", "load_settings"]
