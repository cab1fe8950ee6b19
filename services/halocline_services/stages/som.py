"""The SOM service: a map of each EM feed, whose units are virtual sensors."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from halocline.arrays import Floats
from halocline.maps.grid import Grid
from halocline.maps.kohonen import Baseline, Kohonen
from halocline.maps.matching import Match
from halocline.maps.sounding_features import SoundingFeatures, sensed_depth_m
from halocline.packing import State
from halocline.stages import Context, Input, Output, Tick
from halocline.wire.ingested import Sounding
from halocline.wire.maps import EmSections, SomMap
from halocline.wire.message import Message, Unavailable
from halocline_services.settings import SensorSettings

# The paper's grid. A last σ of 0.7 lets units reach into an anomaly and still keeps the sheet in order.
KOHONEN = Kohonen(Grid(10, 10), sigma_end=0.7)


class SomStage:
    def __init__(self, context: Context[SensorSettings]) -> None:
        self._sensor = context.sensor
        # In scaled features, so the map carries over a change of receivers, frequencies or resistivity.
        self._weights: Floats | None = None
        self._baseline = Baseline(0.0, 0.0)
        self._pictures: list[Message] = []
        self._restored = False

    def handle(self, message: Input) -> Iterator[Output]:
        if isinstance(message, Sounding):
            self._pictures = [self._sections(message), self._map(message)]
        elif not (isinstance(message, Tick) and self._restored):
            return
        self._restored = False
        yield from self._pictures

    def state(self) -> State:
        return {
            "weights": self._weights,
            "baseline": asdict(self._baseline),
            "pictures": [picture.model_dump() for picture in self._pictures],
        }

    def restore(self, state: State) -> None:
        self._weights, self._baseline = state["weights"], Baseline(**state["baseline"])
        if state["pictures"]:
            sections, units = state["pictures"]
            self._pictures = [EmSections(**sections), (SomMap if "units" in units else Unavailable)(**units)]
        self._restored = True

    def _sections(self, sounding: Sounding) -> EmSections:
        snapshot = sounding.snapshot
        return EmSections(
            sensor=self._sensor,
            time=sounding.time,
            source=sounding.source,
            receiver_x_m=snapshot.receiver_x_m,
            frequency_hz=snapshot.frequency_hz,
            apparent_resistivity_ohm_m=snapshot.apparent_resistivity_ohm_m,
            phase_deg=snapshot.phase_deg,
            depth_m=sensed_depth_m(snapshot),
            receiver_y_m=snapshot.receiver_y_m,
        )

    def _map(self, sounding: Sounding) -> SomMap | Unavailable:
        features = SoundingFeatures.of(sounding.snapshot)
        if not len(features.points):
            reason = "every cell of the newest snapshot is missing"
            return Unavailable(sensor=self._sensor, picture=SomMap.CHANNEL, unavailable=reason)
        weights, match = self._learn(features.points)
        grid = KOHONEN.grid
        return SomMap(
            sensor=self._sensor,
            time=sounding.time,
            source=sounding.source,
            rows=grid.rows,
            columns=grid.columns,
            units=features.physical(weights),
            u_matrix=grid.u_matrix(weights),
            hits=np.bincount(match.units, minlength=grid.size).astype(np.int32).reshape(grid.rows, -1),
            quantisation_error=match.quantisation_error,
            topographic_error=match.topographic_error,
        )

    def _learn(self, points: Floats) -> tuple[Floats, Match]:
        if self._weights is None:
            self._weights = KOHONEN.fit_batch(points)
            match = KOHONEN.match(self._weights, points)
            self._baseline = Baseline.of(match)
        else:
            self._weights, match, self._baseline = KOHONEN.follow(self._weights, points, self._baseline)
        return self._weights, match
