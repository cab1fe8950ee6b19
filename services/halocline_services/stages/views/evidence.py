"""The sound that led to each contact, kept until the alarm service has stored it."""

from collections.abc import Iterator

import numpy as np

from halocline.sonar.ica.dissimilarity import periodogram
from halocline.wire.findings import Evidence, Finding
from halocline.wire.sonar_contact import SonarContact
from halocline.wire.topics import Source
from halocline.wire.views import Lofargram
from halocline_services.stages.views.record import LOFARGRAM_UNIT, FeedRecord
from halocline_services.stages.views.sound import from_wav, to_wav
from halocline_services.stages.views.spectra import (
    LOFARGRAM_RANGE_DB,
    TINY,
    log_noise_floor,
    over_background,
    to_levels,
)

LEAD_S = 30.0
REPEAT_S = 3.0
SLACK_S = 0.5  # a finding's time is the end of a one-second block, give or take rounding
MAX_UNCONFIRMED = 16  # 4 MB at 4096 Hz; beyond it the oldest clip is given up


class EvidenceLocker:
    def __init__(self, sensor: str) -> None:
        self._settled: set[str] = set()
        """Findings that need no further clip. Each is forgotten when the detector forgets it."""
        self._sensor = sensor
        self._findings: list[Finding] = []
        self._unconfirmed: dict[str, tuple[Evidence, float]] = {}
        """Each with when it was last sent, the longest ago first."""
        self._clock_s = 0.0

    def hear(self, findings: list[Finding]) -> None:
        self._findings = findings
        self._settled &= {finding.key for finding in findings}

    def cut(self, record: FeedRecord) -> Iterator[Evidence]:
        """A clip for each new contact, as soon as the record reaches the moment when it was found."""
        for finding in self._findings:
            known = finding.key in self._settled or finding.key in self._unconfirmed
            if (
                known
                or not isinstance(finding.details, SonarContact)
                or finding.since > record.time + SLACK_S
            ):
                continue
            beam = round(finding.details.beam) % record.beams
            sound, time = record.sound.clip(beam, after=finding.since - LEAD_S)
            if time > finding.since - SLACK_S:  # that moment passed while this service was away
                self._settled.add(finding.key)
                continue
            wav = to_wav(sound, record.sample_rate_hz)
            yield self._sent(Evidence(sensor=self._sensor, key=finding.key, beam=beam, time=time, wav=wav))
            if len(self._unconfirmed) > MAX_UNCONFIRMED:
                self.confirm([next(iter(self._unconfirmed))])

    def repeat(self, elapsed_s: float) -> Iterator[Evidence]:
        """One clip a tick at most, so that an absent alarm service does not flood the broker."""
        self._clock_s += elapsed_s
        if self._unconfirmed:
            evidence, sent_s = next(iter(self._unconfirmed.values()))
            if self._clock_s - sent_s >= REPEAT_S:
                yield self._sent(evidence)

    def confirm(self, keys: list[str]) -> None:
        for key in keys:
            self._unconfirmed.pop(key, None)
        self._settled.update(keys)

    def _sent(self, evidence: Evidence) -> Evidence:
        self._unconfirmed.pop(evidence.key, None)
        self._unconfirmed[evidence.key] = evidence, self._clock_s
        return evidence


def evidence_lofargram(wav: bytes, beam: int, time: float, source: Source) -> Lofargram:
    """`time` is that of the clip's first sample. Its gaps, which are silence, get no rows."""
    sound, rate = from_wav(wav)
    whole = len(sound) // rate
    seconds = sound[: whole * rate].reshape(whole, rate)
    power = periodogram(seconds)
    if whole > 1:
        power[1:] = (power[1:] + periodogram(sound[rate // 2 :][: (whole - 1) * rate].reshape(-1, rate))) / 2
    heard = np.flatnonzero(seconds.any(axis=1))
    log_floor = log_noise_floor(power.mean(axis=0, keepdims=True))
    over_floor = over_background(np.log(power[heard] + TINY), log_floor, joined=True)
    return Lofargram(
        time=time + whole,
        source=source,
        record="evidence",
        times=time + 1.0 + heard,
        levels=to_levels(over_floor, LOFARGRAM_RANGE_DB),
        level_range=LOFARGRAM_RANGE_DB,
        level_unit=LOFARGRAM_UNIT,
        beam=beam,
        bin_hz=1.0,
    )
