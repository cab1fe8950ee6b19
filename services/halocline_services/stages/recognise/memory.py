"""The contacts that a sensor has heard, and the operator's names for them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from halocline.errors import InputError
from halocline.packing import State
from halocline.sonar.signatures import Catalogue, Signature
from halocline.sonar.signatures.names import NamedSound
from halocline.wire.sonar_contact import Likeness
from halocline.wire.sounds import (
    MOST_NAMES,
    NamedExample,
    Names,
    Naming,
    SoundLabel,
    signature_row,
    signature_text,
)


@dataclass
class Remembered:
    label: SoundLabel
    tonals_hz: list[float] = field(default_factory=list)
    """As they were when its signature was clearest."""
    broadband: bool = False


class ContactMemory:
    def __init__(self, capacity: int) -> None:
        self.catalogue = Catalogue(capacity)
        self.contacts: dict[str, Remembered] = {}
        """Those in the catalogue, by id."""
        self.names: dict[str, NamedSound] = {}
        """By the id of the example. They outlive the catalogue's memory of it."""
        self.issued = 0
        """Contacts' ids, counted across streams, so that a recording played twice gives new ones."""

    def keep(self, remembered: Remembered, signature: Signature) -> None:
        id = remembered.label.id
        self.catalogue.put(id, signature)
        self.contacts.pop(id, None)
        self.contacts[id] = remembered
        if len(self.contacts) > len(self.catalogue):
            del self.contacts[next(iter(self.contacts))]

    def find(self, id: str) -> Remembered | None:
        """By its own id or its alarm's."""
        by_alarm = (one for one in self.contacts.values() if one.label.alarm_id == id)
        return self.contacts.get(id) or next(by_alarm, None)

    def similar(self, signature: Signature, but: Iterable[str]) -> list[Likeness]:
        matches = self.catalogue.search(signature, but=but)
        labels = [self.contacts[match.id].label for match in matches]
        return [
            Likeness(
                id=label.alarm_id or label.id,
                similarity=round(match.similarity, 3),
                match=match.sureness,
                name=label.name,
            )
            for match, label in zip(matches, labels, strict=True)
        ]

    def name(self, example: Remembered, naming: Naming) -> NamedSound:
        id, tonals_hz = example.label.id, tuple(example.tonals_hz)
        signature = self.catalogue[id]
        named = NamedSound(
            id, naming.name, naming.sound_class, naming.alarm, signature, tonals_hz, example.broadband
        )
        self._add([named])
        return named

    def exported(self) -> Names:
        return Names(
            names=[
                NamedExample.model_validate(vars(one) | {"signature": signature_text(one.signature.row)})
                for one in self.names.values()
            ]
        )

    def take(self, names: Names) -> None:
        """Adds them to those that it has. One with the same example is replaced."""
        self._add(
            NamedSound.from_state(one.model_dump() | {"signature": signature_row(one.signature)})
            for one in names.names
        )

    def state(self) -> State:
        return {
            "issued": self.issued,
            "catalogue": self.catalogue.state(),
            "contacts": [
                vars(one) | {"label": one.label.model_dump(exclude_defaults=True)}
                for one in self.contacts.values()
            ],
            "names": [named.state() for named in self.names.values()],
        }

    def restore(self, state: State) -> None:
        self._add(map(NamedSound.from_state, state["names"]))
        self.issued = state["issued"]
        self.catalogue.restore(state["catalogue"])
        kept = [Remembered(**one | {"label": SoundLabel(**one["label"])}) for one in state["contacts"]]
        self.contacts = {one.label.id: one for one in kept if one.label.id in self.catalogue}

    def _add(self, examples: Iterable[NamedSound]) -> None:
        names = self.names | {named.id: named for named in examples}
        if len(names) > MOST_NAMES:
            raise InputError(f"a sensor keeps at most {MOST_NAMES} names: delete some first")
        self.names = names
