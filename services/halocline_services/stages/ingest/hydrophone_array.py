"""A second of an array with known positions: checked, turned the right way round, and formed into beams."""

from typing import Any

import numpy as np

from halocline.arrays import Floats
from halocline.packing import State
from halocline.sonar.array.geometry import Geometry
from halocline.sonar.array.self_check import SelfCheck
from halocline.sonar.conditioning.channel_health import ChannelHealth
from halocline_services.stages.ingest.sonar_format import Converter


class HydrophoneArray:
    def __init__(self, converter: Converter, saved: State | None) -> None:
        """What was found out before a restart is kept if the array is described as it was then."""
        form = converter.form
        assert form.element_xyz_m
        self._converter = converter
        self._description = [*np.ravel(form.element_xyz_m).tolist(), form.sound_speed_m_s]
        self._check = SelfCheck(Geometry(form.element_xyz_m), converter.sample_rate_hz, form.sound_speed_m_s)
        if saved and saved["description"] == self._description:
            self._check.restore(saved["check"])

    def convert(self, resampled: Floats, health: ChannelHealth) -> dict[str, Any]:
        """The fields of `Beams` that hold the second's sound."""
        converter, check, unused = self._converter, self._check, health.unfit_for_beams
        hydrophones = np.multiply(converter.second_of(resampled), ~unused[:, None], order="C")
        check.push(hydrophones)
        if check.reversed.any():
            hydrophones[check.reversed] *= -1
            resampled = np.where(check.reversed[:, None], -resampled, resampled)
        beams = converter.form_beams(resampled, unused)
        return {
            "samples": beams,
            "dead_channels": tuple(range(len(beams))) if unused.all() else (),
            "hydrophones": hydrophones,
            "unused_hydrophones": tuple(np.flatnonzero(unused).tolist()),
            "reversed_hydrophones": tuple(np.flatnonzero(check.reversed).tolist()),
            "array_mismatch": check.mismatch,
        }

    def state(self) -> State:
        return {"description": self._description, "check": self._check.state()}
