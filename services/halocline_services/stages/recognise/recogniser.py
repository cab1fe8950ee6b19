"""One sensor's contacts, with what the listener and the memory say of each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from halocline.arrays import Floats
from halocline.packing import State
from halocline.sonar.passages.broadband import WEATHER_DB_S
from halocline.sonar.signatures import Signature, classify
from halocline.sonar.signatures.listener import Hearing, HeldContact, Listener, Measured
from halocline.sonar.signatures.names import NamedSound, NameMatch, likest_name
from halocline.sonar.signatures.pickup import is_pickup
from halocline.sonar.signatures.verdict import Claim
from halocline.wire.ingested import Beams
from halocline.wire.sonar_contact import SonarContact
from halocline.wire.sounds import HeardSound, SoundLabel, SoundsHeard
from halocline.wire.topics import Source
from halocline_services.settings.recognition import RecognitionSettings
from halocline_services.stages.recognise.gate import AlarmGate
from halocline_services.stages.recognise.memory import ContactMemory, Remembered
from halocline_services.stages.sound_map.clips import clip_of, clip_rate_hz

_ON_THE_CONTACT = ("sound_class", "vessel_probability", "class_evidence", "name", "name_match", "similar")
_NEARLY_AS_RICH = 0.8  # a later signature has more sound behind it, so it is kept unless it is poorer
_LOUDER_DB = 6.0  # in any band: something else may have come
_UNEXPLAINED_DB = 9.0  # a real ship's own sound seldom strays so far from what its lines foretell


@dataclass
class Followed:
    """A contact that the detector now holds."""

    label: SoundLabel
    gate: AlarmGate = field(default_factory=AlarmGate)
    match: NameMatch | None = None
    matched_db: Floats | None = None
    """Its bands' levels when its name first matched surely."""
    sea_db: Floats | None = None
    """The bands' levels without it. They may rise as slowly as the wind does."""
    joined: bool = False
    """There is more in its sound than the sea and the example that it matches."""
    richness: float = 0.0
    """Of the signature that is remembered."""
    searched_s: int = 0


class Recogniser:
    def __init__(self, settings: RecognitionSettings, memory: ContactMemory, *, for_a_map: bool) -> None:
        self._settings, self._memory, self._for_a_map = settings, memory, for_a_map
        self._followed: dict[str, Followed] = {}
        self._listener: Listener | None = None
        self._saved: State | None = None
        self._format: list[Any] = []
        self._index: int | None = None
        self._end_time = 0.0
        self._news: dict[str, HeardSound] = {}
        self._background: HeardSound | None = None
        self._source: Source = "live"
        self._told_active: list[str] | None = None
        self._new_active: list[str] | None = None

    def describe(
        self, block: Beams, contacts: Mapping[str, SonarContact], sounds: Mapping[str, Floats]
    ) -> dict[str, SonarContact]:
        listener = self._listener_for(block)
        if block.index - 1 != self._index:
            listener.skip(abs(block.time - self._end_time))
            self._note_background(listener.fresh_background, self._end_time)
        self._index, self._end_time, self._source = block.index, block.end_time, block.source
        self._followed = {
            key: self._followed.get(key) or self._newcomer(one) for key, one in contacts.items()
        }
        if (active := [followed.label.id for followed in self._followed.values()]) != self._told_active:
            self._told_active = self._new_active = active
        sources = {
            key: HeldContact(
                _claim(contact),
                round(contact.beam) % len(block.samples),
                sounds.get(key),
                self._followed[key].gate.alarming,
                not listener.has_measured(key) and _is_pickup(block, contact),
            )
            for key, contact in contacts.items()
        }
        listener.push(block.samples, sources)
        self._note_background(listener.fresh_background, block.end_time)
        # A rise that has a contact of its own is judged there.
        judged_channels = {
            source.channel
            for key, source in sources.items()
            if source.claim.broadband_hz
            and self._followed[key].match is None
            and listener.hearings[key].verdict.sound_class != "hum"
        }
        described = {}
        for key, followed in self._followed.items():
            source = sources[key]
            owns_rise = source.channel not in judged_channels
            label = self._update(followed, listener.hearings[key], source.claim, owns_rise=owns_rise)
            told = {name: getattr(label, name) for name in (*_ON_THE_CONTACT, "held_back")}
            described[key] = contacts[key].model_copy(update=told | {"contact_id": label.id})
        return described

    def link(self, alarm_ids: Mapping[str, str]) -> None:
        """By the detector's names for its contacts."""
        for key in alarm_ids.keys() & self._followed.keys():
            self._relabel(self._followed[key], alarm_id=alarm_ids[key])

    def rename(self, example: Remembered, named: NamedSound | None) -> None:
        """An operator has named this very contact, or has taken its name away."""
        told = {"name": named and named.name, "name_match": "sure" if named and named.name else None}
        if named and named.sound_class:
            told |= {"sound_class": named.sound_class, "class_evidence": "an operator says so"}
        example.label = example.label.model_copy(update=told)
        self._tell(example.label)
        for followed in self._followed.values():
            if followed.label.id == example.label.id:
                followed.gate.withdrawals, followed.matched_db, followed.joined = 0, None, False
                followed.match = NameMatch(named.id, "sure", 0.0) if named else None

    def news(self, sensor: str) -> SoundsHeard | None:
        contacts, background, active = list(self._news.values()), self._background, self._new_active
        self._news, self._background, self._new_active = {}, None, None
        if not (self._for_a_map and self._format and (contacts or background or active is not None)):
            return None
        return SoundsHeard(
            sensor=sensor,
            time=self._end_time,
            source=self._source,
            clip_rate_hz=clip_rate_hz(self._format[0]),
            active=active,
            contacts=contacts,
            background=background,
        )

    def state(self) -> State:
        return {
            "listener": self._listener.state() if self._listener else self._saved,
            "followed": {
                key: vars(one) | {"label": one.label.model_dump(), "gate": vars(one.gate)}
                for key, one in self._followed.items()
            },
            "format": self._format,
            "end_time": self._end_time,
            "source": self._source,
        }

    def restore(self, state: State) -> None:
        self._saved, self._format = state["listener"], state["format"]
        self._end_time, self._source = state["end_time"], state["source"]
        for key, one in state["followed"].items():
            match = one["match"] and NameMatch(*one["match"])
            parts = {"label": SoundLabel(**one["label"]), "gate": AlarmGate(**one["gate"]), "match": match}
            self._followed[key] = Followed(**one | parts)

    def _listener_for(self, block: Beams) -> Listener:
        format_ = [block.sample_rate_hz, block.layout.kind, len(block.samples)]
        if format_ != self._format:
            self._format, self._listener, self._saved = format_, None, None
        if self._listener is None:
            self._listener = Listener(block.sample_rate_hz, directional=block.layout.kind == "beams")
            if self._saved:
                self._listener.restore(self._saved)
        return self._listener

    def _newcomer(self, contact: SonarContact) -> Followed:
        self._memory.issued += 1
        first_heard, _ = contact.heard_span() or (self._end_time, None)
        return Followed(SoundLabel(id=f"c{self._memory.issued}-{self._end_time:.0f}", time=first_heard))

    def _update(self, followed: Followed, hearing: Hearing, claim: Claim, *, owns_rise: bool) -> SoundLabel:
        signature = hearing.signature if hearing.fresh else None
        if signature and hearing.fresh:
            self._remember(followed, signature, hearing.fresh, claim)
            if hearing.heard_s >= 2 * followed.searched_s:
                present = [one.label.id for one in self._followed.values()]
                self._relabel(followed, similar=self._memory.similar(signature, but=present))
                followed.searched_s = hearing.heard_s
        named, match = self._name_of(followed, hearing)
        obeyed = None
        if named and match and match.sureness == "sure":
            _gauge(followed, hearing, named, match.shift, owns_rise=owns_rise)
            obeyed = named if named.covers(claim, match.shift) and not followed.joined else None
        sound_class, probability, evidence = hearing.verdict
        if obeyed and obeyed.sound_class:
            sound_class, evidence = obeyed.sound_class, "an operator says so of this sound"
        silenced = obeyed is not None and not obeyed.alarm
        wanted = sound_class in self._settings.alarm_on and not silenced
        by_name = silenced or sound_class != hearing.verdict.sound_class
        self._relabel(
            followed,
            sound_class=sound_class,
            vessel_probability=round(probability, 2),
            class_evidence=evidence,
            name=named.name if named else None,
            name_match=match.sureness if match and named and named.name else None,
            held_back=not followed.gate.push(wanted, by_name=by_name),
        )
        return followed.label

    def _name_of(self, followed: Followed, hearing: Hearing) -> tuple[NamedSound | None, NameMatch | None]:
        """A sure match lasts while the contact fades, but louder sound must match by itself."""
        names, match = self._memory.names, followed.match
        if match and match.id not in names:
            match = None
        if hearing.fresh and hearing.signature and names:
            now, id, before_db = hearing.fresh.stretch, followed.label.id, followed.matched_db
            louder = before_db is not None and (now.bands_db > before_db + _LOUDER_DB).any()
            signature = Signature.from_stretch(now) if louder else hearing.signature
            # An operator's word on this very contact comes before any other name.
            found = likest_name(signature, [names[id]] if id in names else list(names.values()))
            if found and found.sureness == "sure":
                match = found
            elif not match or match.sureness != "sure":
                match = found or match
            elif louder:
                match = match._replace(sureness="likely")
            if before_db is None and match and match.sureness == "sure":
                followed.matched_db = now.bands_db
        followed.match = match
        return names[match.id] if match else None, match

    def _remember(self, followed: Followed, signature: Signature, fresh: Measured, claim: Claim) -> None:
        """A contact that fades stays as it was at its clearest, or all would end among the weather."""
        if signature.richness < _NEARLY_AS_RICH * followed.richness:
            return
        wanted = self._for_a_map and signature.richness >= followed.richness
        clip = clip_of(fresh.samples, self._format[0]) if wanted else None
        followed.richness = max(followed.richness, signature.richness)
        broadband = claim.broadband_hz is not None
        self._memory.keep(Remembered(followed.label, list(claim.tonals_hz), broadband), signature)
        self._news[followed.label.id] = HeardSound(label=followed.label, signature=signature.row, clip=clip)

    def _relabel(self, followed: Followed, **changes: object) -> None:
        if not changes.items() <= vars(followed.label).items():
            followed.label = followed.label.model_copy(update=changes)
            self._tell(followed.label)
            if remembered := self._memory.contacts.get(followed.label.id):
                remembered.label = followed.label

    def _tell(self, label: SoundLabel) -> None:
        earlier = self._news.get(label.id)
        self._news[label.id] = (
            earlier.model_copy(update={"label": label}) if earlier else HeardSound(label=label)
        )

    def _note_background(self, fresh: Measured | None, end_time: float) -> None:
        if fresh and self._for_a_map and np.ptp(fresh.samples):
            signature, time = Signature.from_stretch(fresh.stretch), end_time - fresh.stretch.seconds
            sound_class, probability, evidence = classify(signature)
            label = SoundLabel(
                id=f"b-{time:.0f}",
                time=time,
                sound_class=sound_class,
                vessel_probability=round(probability, 2),
                class_evidence=evidence,
            )
            clip = clip_of(fresh.samples, self._format[0])
            self._background = HeardSound(label=label, signature=signature.row, clip=clip)


def _gauge(followed: Followed, hearing: Hearing, named: NamedSound, shift: float, *, owns_rise: bool) -> None:
    """Once a second, while a name matches surely."""
    if followed.sea_db is not None:
        followed.sea_db = followed.sea_db + WEATHER_DB_S
    if hearing.fresh:
        now, background = hearing.fresh.stretch, hearing.background
        if followed.sea_db is None:
            followed.sea_db = background.bands_db if background else now.bands_db - 2 * _UNEXPLAINED_DB
        followed.sea_db = np.minimum(followed.sea_db, now.bands_db)
        followed.joined = owns_rise and named.unexplained_db(now, shift, followed.sea_db) > _UNEXPLAINED_DB


def _is_pickup(block: Beams, contact: SonarContact) -> bool:
    if block.hydrophones is None or contact.broadband_hz:
        return False
    return is_pickup(block.hydrophones, block.sample_rate_hz, contact.tonals_hz)


def _claim(contact: SonarContact) -> Claim:
    band_hz = contact.broadband_hz or (None if contact.tonals_hz else contact.band_hz)
    return Claim(tuple(contact.tonals_hz), band_hz, contact.blade_rate_hz, contact.snr_db)
