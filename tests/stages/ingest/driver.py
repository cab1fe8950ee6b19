"""Drives an ingest stage as a host would, and builds frames as a user's publisher would."""

import msgpack
import numpy as np

from halocline.packing import pack, unpack
from halocline.stages import Arrival, Context, Job, JobDone, Tick
from halocline.wire.findings import Findings
from halocline.wire.ingested import Beams
from halocline_services.pipeline.chain import create_stage
from halocline_services.settings import SensorSettings

START = 1.8e9
RATE = 1024


def noise(seconds, channels=4, rate=RATE, seed=0):
    return np.random.default_rng(seed).standard_normal((round(seconds * rate), channels), np.float32)


def tone(frequency_hz, seconds, rate=RATE):
    return np.sin(2 * np.pi * frequency_hz * np.arange(round(seconds * rate)) / rate)


def sonar_frames(samples, rate=RATE, length=128, start=START, first_seq=0, **keys):
    return [
        {
            "version": 1,
            "seq": first_seq + first // length,
            "time": start + first / rate,
            "sample_rate_hz": rate,
            "dtype": samples.dtype.name,
            "shape": samples[first : first + length].shape,
            "data": samples[first : first + length].tobytes(),
            **keys,
        }
        for first in range(0, len(samples), length)
    ]


def em_frame(seq=0, interval_s=1, **keys):
    return {
        "version": 1,
        "seq": seq,
        "time": START + seq * interval_s,
        "receiver_x_m": [0, 10],
        "frequency_hz": [1, 10, 100],
        "apparent_resistivity_ohm_m": [[0.2] * 3] * 2,
        "phase_deg": [[45] * 3] * 2,
        **keys,
    }


class Driver:
    def __init__(self, run="first", **settings):
        self.settings = settings
        self.stage = create_stage("ingest", Context("pier", SensorSettings(**settings), run))
        self.outputs = []

    def handle(self, message):
        for output in list(self.stage.handle(message)):
            self.outputs.append(output)
            if isinstance(output, Job):
                self.handle(JobDone.of(output))
        return self

    def send(self, *frames):
        for frame in frames:
            kind = "em" if "phase_deg" in frame else "sonar"
            self.handle(Arrival(kind, msgpack.packb(frame), START))
        return self

    def wait(self, seconds):
        for _ in range(seconds):
            self.handle(Tick(1.0, START))
        return self

    def restarted(self, **settings):
        successor = Driver("second", **(self.settings | settings))
        successor.stage.restore(unpack(pack(self.stage.state())))
        return successor

    def said(self, kind):
        return [output for output in self.outputs if isinstance(output, kind)]

    @property
    def status(self):
        return self.stage.stage.status

    @property
    def beams(self):
        return self.said(Beams)

    @property
    def sound(self):
        return np.hstack([block.samples for block in self.beams]).T

    @property
    def breaks(self):
        return int((np.diff([block.index for block in self.beams]) != 1).sum())

    @property
    def troubles(self):
        """The counters that are not zero."""
        counted = self.stage.state()["counters"]
        return {name: count for name, count in counted.items() if count and name != "frames_received"}

    @property
    def faults(self):
        findings = self.said(Findings)[-1].findings if self.said(Findings) else []
        return {found.details.fault: found for found in findings if found.ended is None}

    @property
    def faults_ever(self):
        return {found.key: found.details.fault for said in self.said(Findings) for found in said.findings}
