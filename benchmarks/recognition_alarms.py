"""Real clips through the whole chain, each with a classifier that never heard its site."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

from benchmarks.recognition_clips import RATE_HZ, LabelledClip, clips, mixed
from benchmarks.recognition_fit import fit
from halocline.arrays import Floats
from halocline.sonar.signatures.classifier import MODEL
from halocline.wire.feeds import SonarFrame
from halocline.wire.sonar_contact import ContactsMap, SonarContact
from halocline_services.analysis.offline import Offline
from halocline_services.settings import Settings

QUIET_S, QUIET_DB = 40, 15
UNDER_DB = 0


class ClipResult(NamedTuple):
    name: str
    contacts: list[SonarContact]
    """Each contact in each second."""
    last: list[SonarContact]
    """Each contact as it was left."""
    alarmed: bool
    alarming_at_the_end: bool
    late_s: int | None
    """From the detector's first contact to the first alarm."""

    @property
    def called_vessel(self) -> bool:
        return any(contact.sound_class == "vessel" for contact in self.last)


@contextmanager
def without(*sites: str) -> Iterator[None]:
    """The stages share one model, so its numbers are exchanged in place."""
    shipped = {name: part.copy() for name, part in vars(MODEL).items()}
    for name, part in vars(fit(*sites)).items():
        getattr(MODEL, name)[:] = part
    try:
        yield
    finally:
        for name, part in shipped.items():
            getattr(MODEL, name)[:] = part


def hear(name: str, samples: Floats, rate_hz: int, *sites: str) -> ClipResult:
    offline, seconds, alarmed = Offline("clip", Settings(), ("ingest", "detect")), [], False
    with without(*sites):
        for second, part in enumerate(samples[: len(samples) // rate_hz * rate_hz].reshape(-1, rate_hz, 1)):
            frame = SonarFrame.from_samples(part, seq=second, time=1e9 + second, sample_rate_hz=rate_hz)
            events, messages = offline.feed(frame)
            seconds += [said.contacts for said in messages if isinstance(said, ContactsMap)]
            alarmed |= any(event["kind"] == "sonar_contact" for event in events)
    held_last, seconds = seconds[-1] if seconds else [], [held for held in seconds if held]
    contacts = [contact for held in seconds for contact in held]
    late_s = next((at for at, held in enumerate(seconds) if not all(one.held_back for one in held)), None)
    last = list({one.contact_id: one for one in contacts}.values())
    return ClipResult(name, contacts, last, alarmed, any(not one.held_back for one in held_last), late_s)


def as_recorded(clip: LabelledClip) -> ClipResult:
    return hear(clip.name, clip.samples, clip.rate_hz, clip.site)


def after_quiet(clip: LabelledClip) -> ClipResult:
    return hear(clip.name, with_an_onset(clip), clip.rate_hz, clip.site)


def with_an_onset(clip: LabelledClip) -> Floats:
    """Most clips begin in the middle of their sound, so this puts simulated sea before each.

    Before calls, that is as loud as the sea between them. Before any other sound, it is 15 dB quieter.
    """
    rate_hz, before = clip.rate_hz, QUIET_S * clip.rate_hz
    noise = np.random.default_rng(0).normal(size=before + len(clip.samples))
    if clip.label == "animal":
        hz, _, power = signal.spectrogram(clip.samples, rate_hz, "hann", rate_hz // 8)
        density = np.quantile(power, 0.3, axis=1) / -np.log(0.7)  # of steady noise, its mean
        # Its chance peaks would be steady lines in the simulated sea.
        density = np.exp(ndimage.gaussian_filter1d(ndimage.median_filter(np.log(density), 9), 4))
        shape = np.interp(np.fft.rfftfreq(before, 1 / rate_hz), hz, np.sqrt(density * rate_hz / 2))
        return np.concatenate([np.fft.irfft(np.fft.rfft(noise[:before]) * shape), clip.samples], dtype="f4")
    sea = signal.lfilter([1], [1, -np.exp(-2 * np.pi * 100 / rate_hz)], noise)
    sea *= clip.samples.std() / sea.std() / 10 ** (QUIET_DB / 20)
    sea[before:] += clip.samples
    return sea.astype(np.float32)


def under(pattern: str) -> Iterator[ClipResult]:
    """Each ship comes into a clip that is as loud as it is. Only an alarm that is active then counts."""
    cover = next(clip for clip in clips() if pattern in clip.name)
    for ship in (clip for clip in clips() if clip.label == "vessel" and clip.seconds >= 10):
        passage = ship.samples[: 20 * RATE_HZ]
        sea = np.resize(cover.samples, QUIET_S * RATE_HZ + len(passage))
        together = mixed(passage, sea[-len(passage) :], UNDER_DB)
        gain = (together - passage).std() / sea[-len(passage) :].std()
        sound = np.concatenate([gain * sea[: -len(passage)], together])
        heard = hear(ship.name, 0.5 * sound / np.abs(sound).max(), RATE_HZ, ship.site, cover.site)
        yield heard._replace(alarmed=heard.alarming_at_the_end, late_s=None)
