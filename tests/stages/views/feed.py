"""A views stage on its own, and sound to feed it."""

import numpy as np

from halocline.packing import pack, unpack
from halocline.sonar.array.layout import Layout
from halocline.stages import Context, Job, JobDone
from halocline.wire.findings import Evidence, Finding, Findings
from halocline.wire.ingested import Beams, FeedEnded, FilterInUse
from halocline.wire.queries import Query
from halocline.wire.sonar_contact import SonarContact
from halocline.wire.spectra import POWER_RANGE_DB, Spectra, to_levels
from halocline_services.settings import SensorSettings
from halocline_services.stages.views import ViewsStage

RATE = 512
START = 1_800_000_000.0


class ViewedFeed:
    """A views stage, fed second by second, with plain periodograms in place of the detector's spectra."""

    def __init__(self, kind="beams", run_id="run", folder=None, **settings):
        self.stage = ViewsStage(Context("north", SensorSettings(**settings), run_id, folder=folder))
        self.kind, self.index, self.time, self.source = kind, 0, START, "live"
        self.contact_beams, self.statistic, self.detecting = [], 0.0, True

    def play(self, sound, rate=RATE):
        outputs = []
        for second in np.split(sound.astype(np.float32), sound.shape[1] // rate, axis=1):
            second.flags.writeable = False
            layout = Layout(self.kind, len(second))
            stamp = {"sensor": "north", "index": self.index, "time": self.time, "source": self.source}
            outputs += self.tell(Beams(**stamp, sample_rate_hz=rate, samples=second, layout=layout))
            if self.detecting:
                outputs += self.tell(self.spectra(second, layout))
            self.index, self.time = self.index + 1, self.time + 1
        return outputs

    def spectra(self, second, layout):
        power = np.abs(np.fft.rfft(second.astype(float))) ** 2
        live = power.any(axis=1, keepdims=True)
        power /= np.median(power, axis=1, keepdims=True) / np.log(2) + 1e-99
        return Spectra(
            **{"sensor": "north", "time": self.time + 1, "source": self.source},
            **{
                "sample_rate_hz": second.shape[1],
                "layout": layout,
                "heading_deg": None,
                "bin_hz": 1,
                "first_bin": 0,
            },
            levels=to_levels(10 * np.log10(power + 1e-9), POWER_RANGE_DB) * live,
            statistic=np.full(len(second), 1.0) * self.statistic,
            contact_beams=self.contact_beams,
        )

    def skip(self, seconds):
        self.index, self.time = self.index + 1, self.time + seconds

    def tell(self, message):
        outputs = []
        for output in list(self.stage.handle(message)):
            outputs += self.tell(JobDone.of(output)) if isinstance(output, Job) else [output]
        return outputs

    def find(self, since=None, rate=None, **beams):
        findings = [
            Finding(key=key, since=since or self.time, details=contact(beam, rate))
            for key, beam in beams.items()
        ]
        report = Findings(sensor="north", service="detect", time=self.time, source="live", findings=findings)
        outputs = self.tell(report)
        self.redrawn = [output for output in outputs if not isinstance(output, Evidence)]
        return [output for output in outputs if isinstance(output, Evidence)]

    def end(self):
        return self.tell(FeedEnded(sensor="north", time=self.time, source=self.source))

    def restarted(self, folder=None, **settings):
        later = ViewedFeed(run_id="later", folder=folder, **settings)
        later.stage.restore(unpack(pack(self.stage.state())))
        later.time, later.index = self.time, self.index
        return later

    def use_filter(self, taps):
        stamp = {"sensor": "north", "time": START, "source": "live"}
        self.tell(FilterInUse(**stamp, version=1, sample_rate_hz=RATE, taps=taps, lines_hz=[]))

    def answer(self, name, **parameters):
        (answer,) = self.tell(Query(sensor="north", service="views", name=name, parameters=parameters))
        return answer

    def view(self, name, **parameters):
        answer = self.answer(name, **parameters)
        assert answer.status == 200, answer.data
        return unpack(pack(answer.data))


def contact(beam, rate=None):
    lobe = [int(beam), int(beam) + 1]
    return SonarContact(
        beam=beam,
        beams=lobe,
        beam_rate_per_s=rate,
        bearing_deg=None,
        tonals_hz=[],
        snr_db=9,
        band_hz=(5, 250),
    )


def noise(seconds, beams=16, seed=0, rate=RATE):
    return np.random.default_rng(seed).normal(size=(beams, seconds * rate))


def tone(seconds, frequency_hz, snr_db):
    amplitude = np.sqrt(4 * 10 ** (snr_db / 10) / RATE)
    return amplitude * np.sin(2 * np.pi * frequency_hz * np.arange(seconds * RATE) / RATE)
