"""Stages as another package would declare them, well and badly."""

import os
import time
from typing import Literal

from halocline.stages import Beams, Declaration, Details, Endpoint, Picture, Query, Report, Section, Stage
from halocline.wire.findings import Findings


class Raises(Stage):
    def __init__(self, context):
        pass

    def handle(self, message):
        raise ZeroDivisionError("a bug in the plug-in")


class Hangs(Raises):
    def handle(self, message):
        time.sleep(3600 * isinstance(message, Beams))
        return []


class Crashes(Raises):
    def handle(self, message):
        return os._exit(1) if isinstance(message, Beams) else []


class ChorusSettings(Section):
    chorus_of: int | None = None


class Chorus(Details):
    kind: Literal["chorus"] = "chorus"
    sensors: list[str]


class RollCall(Picture):
    """Who hears something."""

    CHANNEL = "roll"

    sensors: list[str]
    steps_back_s: float


class ChorusStage(Stage):
    """Alarms when enough sensors hold a contact at once."""

    def __init__(self, context):
        self.needed, self.hearing, self.time, self.steps_back_s = context.settings.chorus_of, {}, 0.0, 0.0

    def handle(self, message):
        if isinstance(message, Query):
            yield message.answer({"needed": self.needed})
        elif isinstance(message, Findings):
            self.steps_back_s = max(self.steps_back_s, self.time - message.time)
            self.time = max(self.time, message.time)
            self.hearing[message.sensor] = any(found.ended is None for found in message.findings)
            sensors = sorted(sensor for sensor, hears in self.hearing.items() if hears)
            found = {"all": Chorus(sensors=sensors)} if len(sensors) >= self.needed else {}
            yield Report(self.time, message.source, found)
            yield RollCall(
                sensor="system",
                time=self.time,
                source=message.source,
                sensors=sensors,
                steps_back_s=self.steps_back_s,
            )


class Splash(Details):
    kind: Literal["splash"] = "splash"
    height_m: float

    def is_worse_than(self, earlier):
        return self.height_m / 0 > earlier.height_m


class Splashes(Raises):
    def handle(self, message):
        if isinstance(message, Beams):
            yield Report(message.end_time, message.source, {"one": Splash(height_m=float("nan"))})


class GreedySettings(Section):
    data_dir: str = "mine"


raises = Declaration(name="raises", stage=Raises, starts_on=(Beams,), finds=(Chorus,))
hangs = Declaration(name="hangs", stage=Hangs, starts_on=(Beams,), finds=(Chorus,))
crashes = Declaration(name="crashes", stage=Crashes, starts_on=(Beams,))
greedy = Declaration(name="greedy", stage=Raises, starts_on=(Beams,), settings=GreedySettings)
clumsy = Declaration(name="clumsy", stage=Splashes, starts_on=(Beams,), finds=(Splash,))
undecided = Declaration(name="undecided", stage=Raises, starts_on=(Beams,), enabled=lambda given: given.typo)
impostor = Declaration(name="detect", stage=Raises, starts_on=(Beams,))
chorus = Declaration(
    name="chorus",
    stage=ChorusStage,
    scope="site",
    also_hears=("findings/detect",),
    publishes=(RollCall,),
    finds=(Chorus,),
    endpoints=(Endpoint(path="chorus", query="needed", summary="How many make a chorus."),),
    site_settings=ChorusSettings,
    enabled=lambda settings: settings.chorus_of is not None,
)
