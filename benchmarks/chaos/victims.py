"""An installation's processes, by the names under which they are killed."""

import re
from contextlib import suppress

import psutil

from halocline_services.pipeline.registry import runnable
from tests.rig import Program, Rig

CHILDREN_OF_UP = ("worker-0", "alarms", "gateway")
ON_THEIR_OWN = ("ingest", "detect", "alarms", "gateway")
WHOLE_PROGRAM_WEIGHT = 0.03  # starting Python costs seconds of CPU, and forking a child next to none


class Victims:
    """`up` is `halocline up`, which restarts its own children. `services` has a process for each service."""

    def __init__(self, rig: Rig, layout: str, environment: dict[str, str]) -> None:
        self._programs = {"broker": rig.start_broker()}
        if layout == "up":
            arguments = "up", "--no-simulators", "--broker", rig.broker_url
            self._programs["up"] = rig.halocline(*arguments, env=environment)
            children = [f"up/{name}" for name in CHILDREN_OF_UP]
        else:
            groups = {name: [name] for name in ON_THEIR_OWN}
            groups["others"] = [name for name in runnable() if name not in ON_THEIR_OWN]
            self._programs |= {name: rig.run(*group, env=environment) for name, group in groups.items()}
            children = [f"{name}/worker-0" for name in ("ingest", "detect", "others")]
        self.weights = dict.fromkeys(self._programs, WHOLE_PROGRAM_WEIGHT)
        self.weights |= dict.fromkeys([*children, "broker"], 1.0)
        self.weights |= {"up/gateway": 0.3} if layout == "up" else {}  # slow to start; it stores nothing

    def kill(self, victim: str) -> bool:
        """False if it was not running."""
        name, _, child = victim.partition("/")
        program = self._programs[name]
        if program.process.poll() is not None:
            return False
        if not child:
            program.kill()
            return True
        return _kill_child(program, child)

    def revive(self) -> None:
        for program in self._programs.values():
            if program.process.poll() is not None:
                program.start()

    def tracebacks(self) -> int:
        return sum(program.output().count("Traceback") for program in self._programs.values())


def _kill_child(program: Program, name: str) -> bool:
    """The sensors' worker and the site's have one name, and die together."""
    named, killed = set(map(int, re.findall(rf"started {name} .*pid=(\d+)", program.output())[-4:])), False
    for process in program.family():
        with suppress(psutil.NoSuchProcess):
            if process.pid in named:
                process.kill()
                killed = True
    return killed
