"""The sound that led to each contact, kept until the alarm service has stored it."""

from collections.abc import Iterator

from halocline.wire.findings import Evidence, Finding
from halocline.wire.sonar_contact import SonarContact
from halocline_services.stages.views.sound import to_wav
from halocline_services.stages.views.sound_record import SoundRecord
from halocline_services.stages.views.tracks import ContactPaths

LEAD_S = 30.0
REPEAT_S = 3.0
SLACK_S = 0.5  # a finding's time is the end of a one-second block, give or take rounding
MAX_UNCONFIRMED = 16  # 4 MB at 4096 Hz; beyond it the oldest clip is given up


class EvidenceLocker:
    def __init__(self, sensor: str, paths: ContactPaths) -> None:
        self._paths = paths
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

    def cut(self, record: SoundRecord) -> Iterator[Evidence]:
        """A clip aimed at each new contact, as soon as the sound reaches the moment when it was found."""
        for finding in self._findings:
            known = finding.key in self._settled or finding.key in self._unconfirmed
            if (
                known
                or not isinstance(finding.details, SonarContact)
                or finding.since > record.time + SLACK_S
            ):
                continue
            if (
                record.start_time() > finding.since - SLACK_S
            ):  # that moment passed while this service was away
                self._settled.add(finding.key)
                continue
            beam = round(finding.details.beam) % record.beams
            sound, time = record.clip(self._paths.by_key.get(finding.key, beam), finding.since - LEAD_S)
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
