"""What a harbour scene holds. Positions are metres east and north of its origin."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from halocline.arrays import Floats
from halocline.site.geodesy import SitePlane
from halocline.wire.topics import check_sensor_id
from halocline_simulators import em, sonar
from halocline_simulators.scene_file import read_scene
from halocline_simulators.sonar.part import Part
from halocline_simulators.sonar.target import Target

DEMO = Path(__file__).with_name("demo")
"""The demo's scene, and the settings, zones and coastline that go with it."""

SensorId = Annotated[str, AfterValidator(check_sensor_id)]


class SimulatedVessel(Target):
    position_m: tuple[float, float] = (0.0, 0.0)
    mmsi: int | None = Field(None, ge=1, le=999_999_999)
    """Without one it carries no AIS."""
    ais_interval_s: PositiveFloat = 10.0
    ais_error_m: float = Field(5.0, ge=0)
    """One deviation of each position that it reports."""

    def position_at(self, time_s: ArrayLike) -> Floats:
        course = np.radians(self.course_deg)
        way_m = self.speed_m_s * self.travel_s(time_s)[..., None] * [np.sin(course), np.cos(course)]
        return np.asarray(self.position_m + way_m)


class EmLine(Part):
    position_m: tuple[float, float]
    heading_deg: float = 0.0
    """Of its +y. The receivers lie along +x, to the right of that."""
    scene: em.Scene = em.Scene()


class Harbour(Part):
    version: Literal[1] = 1
    latitude_deg: float = Field(ge=-85, le=85)
    longitude_deg: float = Field(ge=-180, le=180)
    sonars: dict[SensorId, sonar.Scene] = {}
    """Scenes of elements. Each hears all the vessels, besides any targets of its own."""
    lines: dict[SensorId, EmLine] = {}
    vessels: list[SimulatedVessel] = []

    @cached_property
    def plane(self) -> SitePlane:
        return SitePlane(self.latitude_deg, self.longitude_deg)

    def heard_by(self, sensor: str) -> sonar.Scene:
        scene = self.sonars[sensor]
        return sonar.Scene.model_validate(dict(scene) | {"targets": [*self.vessels, *scene.targets]})

    def place_of(self, sensor: str) -> dict[str, float]:
        """As its settings or its frames would give it."""
        elements = self.sonars[sensor].elements if sensor in self.sonars else None
        position_m = elements.position_m if elements else self.lines[sensor].position_m
        latitude_deg, longitude_deg = self.plane.to_degrees(position_m).round(8).tolist()
        heading_deg = (self.sonars.get(sensor) or self.lines[sensor]).heading_deg or 0.0
        heading_deg += float(self.plane.convergence_deg(latitude_deg, longitude_deg))
        return {
            "latitude_deg": latitude_deg,
            "longitude_deg": longitude_deg,
            "heading_deg": round(heading_deg, 4),
        }

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if not (self.sonars or self.lines) or self.sonars.keys() & self.lines.keys():
            raise ValueError("a harbour needs sensors, each with an id of its own")
        for sensor, scene in self.sonars.items():
            if scene.elements is None or scene.turns:
                raise ValueError(f"{sensor}: a harbour's sonar is a set of elements that does not turn")
            self.heard_by(sensor)
        return self


def load_harbour(path: Path | str | None = None) -> Harbour:
    """The demo's by default."""
    return read_scene(Harbour, Path(path or DEMO / "scene.toml"))
