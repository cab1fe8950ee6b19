"""Findings as a detector would send them."""

from halocline.wire.findings import Finding, Findings
from halocline.wire.sonar_contact import SonarContact


def contact(beam):
    return SonarContact(
        beam=beam, beams=[round(beam)], bearing_deg=None, tonals_hz=[300.0], snr_db=12.0, band_hz=(10, 2000)
    )


def report(time, current=(), ended=(), *, sensor="bow", source="live", **fields):
    """`current` and `ended` map keys to beams."""
    findings = [Finding(key=key, since=time, details=contact(beam)) for key, beam in dict(current).items()]
    findings += [
        Finding(key=key, since=time - 20, ended=time - 5, details=contact(beam))
        for key, beam in dict(ended).items()
    ]
    return Findings(sensor=sensor, service="detect", time=time, source=source, findings=findings, **fields)
