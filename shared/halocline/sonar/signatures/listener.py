"""Listens to one sensor's contacts and background, a second at a time, and says what each is."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats
from halocline.packing import State
from halocline.sonar.signatures.classifier import MODEL, SoundModel
from halocline.sonar.signatures.signature import Signature
from halocline.sonar.signatures.stretch import MEMORY_S, SHORTEST_S, STRETCH_S, Stretch
from halocline.sonar.signatures.verdict import Claim, Verdict, judge

BACKGROUND_EVERY_S = (2 * STRETCH_S, 8 * STRETCH_S)  # at first, and once it is known
BACKGROUND_KNOWN_AFTER = 16  # stretches
BACKGROUND_MEMORY_S = 64.0  # of sound measured, which is an eighth of the sound heard
BACKGROUND_LASTS_S = 3600  # over a gap
SETTLED_S = 16  # until then a contact may turn out to be no vessel after all
TOO_SOON = Verdict("unknown", 0.5, "heard too briefly to tell")

_PAST_BYTES = 12 << 20  # of whole blocks, from which a new contact's first sound is taken
_LEAST_NEW_S = 6


class HeldContact(NamedTuple):
    """A contact as a detector hands it over."""

    claim: Claim
    channel: int
    sound: Floats | None = None
    """This second, aimed at it. Otherwise its channel is used."""
    alarming: bool = False
    """Then no alarm waits on its sound, which is measured less often."""
    pickup: bool = False
    """Only mains harmonics, in phase on all of an array's hydrophones. Read until it is measured."""


class Measured(NamedTuple):
    stretch: Stretch
    samples: Floats


@dataclass
class Hearing:
    """What is known of one contact."""

    background: Stretch | None
    verdict: Verdict = TOO_SOON
    signature: Signature | None = None
    fresh: Measured | None = None
    """Set in the seconds in which the signature was renewed."""
    heard_s: int = 0
    life: Stretch | None = None
    now: Stretch | None = None
    opening: Stretch | None = None
    """The first sound of pickup that was always there. The background is a beam that holds less of it."""
    unmeasured_s: int = 0
    sound: deque[Floats] = field(default_factory=lambda: deque(maxlen=STRETCH_S))
    judged: object = None


class Listener:
    """Sound is measured eight seconds at a time, once for all the contacts that share a hydrophone."""

    def __init__(self, sample_rate_hz: float, *, directional: bool, model: SoundModel = MODEL) -> None:
        self.hearings: dict[str, Hearing] = {}
        self.fresh_background: Measured | None = None
        """Set in the seconds in which the background was measured."""
        self._rate_hz, self._directional, self._model = sample_rate_hz, directional, model
        self._usual: dict[int, Stretch] = {}
        """By hydrophone. Beams share one."""
        self._past: deque[Floats] = deque(maxlen=STRETCH_S)
        self._ambient: deque[Floats] = deque(maxlen=STRETCH_S)
        self._ambient_channel = self._backgrounds = 0
        self._second = 0
        """Since the last gap."""
        self._measured: dict[tuple[int, int], Measured] = {}

    def push(self, samples: Floats, sources: Mapping[str, HeldContact]) -> None:
        """One second of (channels, samples), and the contacts that are now held."""
        self._second += 1
        self._measured, self.fresh_background = {}, None
        self._past.append(samples)
        if len(self._past) * samples.nbytes > max(_PAST_BYTES, SHORTEST_S * samples.nbytes):
            self._past.popleft()
        self.hearings = {
            key: self.hearings.get(key) or Hearing(self._usual_for(source.channel))
            for key, source in sources.items()
        }
        channels = [source.channel for source in sources.values()]
        for key, source in sources.items():
            self._hear(self.hearings[key], source, samples, shared=channels.count(source.channel) > 1)
        into_period_s = (self._second - 1) % BACKGROUND_EVERY_S[self._backgrounds >= BACKGROUND_KNOWN_AFTER]
        if into_period_s < STRETCH_S:
            self._ambient.append(samples[self._ambient_channel].copy())
        if into_period_s == STRETCH_S - 1:
            self._measure_background(len(samples), sources)

    def has_measured(self, key: str) -> bool:
        return key in self.hearings and self.hearings[key].life is not None

    def skip(self, seconds: float) -> None:
        """Marks a gap before the next second."""
        self.fresh_background = None
        if STRETCH_S / 2 <= self._second < STRETCH_S:  # or a deployment of short files would have no atlas
            self.fresh_background = self._measure(self._ambient)
        for sounds in (self._past, self._ambient, *(hearing.sound for hearing in self.hearings.values())):
            sounds.clear()
        for hearing in self.hearings.values():
            hearing.unmeasured_s = 0
        self._second = 0
        if seconds > BACKGROUND_LASTS_S:
            self._usual, self._backgrounds = {}, 0

    def state(self) -> State:
        """The verdicts and one background. Each contact's sound is measured anew."""
        return {
            "usual": vars(self._usual[0]) if 0 in self._usual else None,
            "hearings": {key: [*one.verdict, one.heard_s] for key, one in self.hearings.items()},
        }

    def restore(self, state: State) -> None:
        self._usual = {0: Stretch(**state["usual"])} if state["usual"] else {}
        self.hearings = {
            key: Hearing(None, Verdict(*verdict), heard_s=heard_s)
            for key, (*verdict, heard_s) in state["hearings"].items()
        }

    def _hear(self, hearing: Hearing, source: HeldContact, samples: Floats, *, shared: bool) -> None:
        hearing.heard_s, hearing.unmeasured_s = hearing.heard_s + 1, hearing.unmeasured_s + 1
        hearing.fresh = None
        if hearing.life is None or source.claim.broadband_hz is None:
            hearing.background = hearing.background or self._usual_for(source.channel)
        elif hearing.verdict.sound_class == "hum":  # a buzz outlasts the weather in which it was found
            hearing.background = self._usual_for(source.channel)
        if self._directional:
            hearing.sound.append(samples[source.channel].copy() if source.sound is None else source.sound)
        is_first, claim = hearing.life is None, source.claim
        hearing.fresh = self._new_sound(hearing, source)
        if hearing.life is None or hearing.now is None:
            return
        if is_first and source.pickup and _may_hold(hearing.background, claim.tonals_hz):
            hearing.opening = hearing.life
        gist = [round(hz) for hz in claim.tonals_hz], claim.broadband_hz is None, claim.blade_rate_hz is None
        # Whatever is new in a contact that was explained must be explained at once, or else alarm.
        explained = hearing.verdict.sound_class not in ("vessel", "unknown")
        if hearing.fresh or (explained and gist != hearing.judged):
            claim = replace(claim, directional=self._directional, shared=shared)
            before = hearing.opening if hearing.opening and not claim.broadband_hz else hearing.background
            verdict = judge(claim, hearing.life, hearing.now, before, self._model)
            fading = hearing.verdict.sound_class == "vessel" and hearing.heard_s > SETTLED_S
            if not fading or verdict.sound_class in ("vessel", "hum"):
                hearing.verdict = verdict
            hearing.judged = gist
        if hearing.fresh:
            hum = hearing.verdict.sound_class == "hum"
            hearing.signature = Signature.from_stretch(
                hearing.life,
                background=hearing.background,
                tonals_hz=claim.tonals_hz,
                only_those=shared or hum,
                rhythms=not (hum or shared) or claim.blade_rate_hz is not None,
                hum=hum,
            )

    def _new_sound(self, hearing: Hearing, source: HeldContact) -> Measured | None:
        life, held, channel = hearing.life, len(self._past), source.channel
        # A first stretch that is short is measured again as it grows.
        growing = life is not None and life.seconds < min(held, _LEAST_NEW_S) and self._second % 4 == 0
        if life is None or growing:
            if held < (SHORTEST_S if hearing.verdict is TOO_SOON else min(STRETCH_S // 2, self._most_past())):
                return None
            fresh = self._from_past(channel, held)
            hearing.life = fresh.stretch
        else:
            period_s = STRETCH_S * _stretches_apart(hearing, source)
            if self._second % period_s != STRETCH_S % period_s or hearing.unmeasured_s < _LEAST_NEW_S:
                return None
            seconds = min(hearing.unmeasured_s, STRETCH_S)
            fresh = self._measure(hearing.sound) if self._directional else self._from_past(channel, seconds)
            # The first stretch is partly from before the contact, so it counts for little.
            hearing.life = life.then(fresh.stretch, SHORTEST_S if life is hearing.now else MEMORY_S)
        hearing.now, hearing.unmeasured_s = fresh.stretch, 0
        hearing.sound.clear()
        return fresh

    def _measure_background(self, channels: int, sources: Mapping[str, HeldContact]) -> None:
        risen = any(
            source.claim.broadband_hz and self.hearings[key].verdict.sound_class != "hum"
            for key, source in sources.items()
        )
        channel, key = self._ambient_channel, self._usual_key(self._ambient_channel)
        fresh = self._measured.get((channel, STRETCH_S)) or self._measure(self._ambient)
        if key == 0:
            self.fresh_background, self._backgrounds = fresh, self._backgrounds + 1
        if key not in self._usual:
            self._usual[key] = fresh.stretch
        elif self._directional or not risen:
            self._usual[key] = self._usual[key].then(fresh.stretch, BACKGROUND_MEMORY_S)
        if not self._directional:
            self._ambient_channel = (channel + 1) % channels
        elif sources:
            gaps = np.abs(np.arange(channels)[:, None] - [one.channel for one in sources.values()])
            self._ambient_channel = int(np.minimum(gaps, channels - gaps).min(axis=1).argmax())

    def _usual_key(self, channel: int) -> int:
        return 0 if self._directional else channel

    def _usual_for(self, channel: int) -> Stretch | None:
        return self._usual.get(self._usual_key(channel))

    def _most_past(self) -> int:
        return max(_PAST_BYTES // self._past[0].nbytes, SHORTEST_S)

    def _from_past(self, channel: int, seconds: int) -> Measured:
        if (channel, seconds) not in self._measured:
            blocks = list(self._past)[-seconds:]
            self._measured[channel, seconds] = self._measure([block[channel] for block in blocks])
        return self._measured[channel, seconds]

    def _measure(self, seconds: Sequence[Floats]) -> Measured:
        samples = np.concatenate(seconds)
        return Measured(Stretch.of(samples, self._rate_hz), samples)


def _may_hold(background: Stretch | None, tonals_hz: Sequence[float]) -> bool:
    if background is None:
        return True
    prominence = background.prominence.take(np.rint(tonals_hz).astype(int), mode="clip")
    return bool((prominence > 3 * background.scatter).any())


def _stretches_apart(hearing: Hearing, source: HeldContact) -> int:
    """Only its sound can show a ship under a rise that is held back, so all of that is measured.

    Under lines alone, the detector would find the ship's own lines or rise.
    """
    if hearing.heard_s <= 2 * SETTLED_S or (source.claim.broadband_hz and not source.alarming):
        return 1
    return 4 if hearing.heard_s > 8 * SETTLED_S else 2
