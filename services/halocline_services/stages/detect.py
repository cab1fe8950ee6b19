"""The detect service: unfiltered beams in, sonar contacts out."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from halocline.arrays import Floats
from halocline.errors import InputError
from halocline.packing import State
from halocline.sonar.array.bearings import Bearings
from halocline.sonar.detector import Detector, tells_direction
from halocline.sonar.passages.passage import Passage, PassageLog
from halocline.sonar.spectra.band import Exclusion
from halocline.sonar.tracking.array_detector import WARM_UP_S
from halocline.sonar.tracking.contact import Contact
from halocline.stages import RECENT, Context, Input, Output, Report
from halocline.wire.findings import Fault
from halocline.wire.ingested import Beams
from halocline.wire.sonar_contact import ContactsMap, SonarContact
from halocline.wire.spectra import Spectra
from halocline_services.settings.detection import DetectionSettings, ExclusionSettings
from halocline_services.stages.detect_outputs import contact_details, spectra_of
from halocline_services.stages.passage_details import passage_details

_Described = tuple[Contact, Passage, SonarContact]


class DetectStage:
    def __init__(self, context: Context[DetectionSettings]) -> None:
        self._context = context
        self._detector: Detector | None = None
        self._saved: State | None = None
        """A restored detector's state, until the first block says what to build."""
        self._passages = PassageLog()
        self._format: list[Any] = []
        self._elements_m: list[float] | None = None
        """With the speed of sound. Empty for supplied beams, and None until that is known."""
        self._formats_seen = 0
        self._index: int | None = None
        self._end_time = 0.0
        self._described: dict[int, _Described] = {}
        self.sounds: dict[str, Floats] = {}
        """The newest second of the signal that is aimed at each contact."""

    def handle(self, message: Input) -> Iterator[Output]:
        if not isinstance(message, Beams):
            return
        try:
            detector = self._detector_for(message)
        except InputError as error:
            fault = Fault(fault="nothing_to_search", cause=f"No contact can be found: {error}.")
            yield Report(message.end_time, message.source, {fault.fault: fault}, str(error))
            return
        if message.index - 1 != self._index and self._end_time:
            detector.skip(max(message.time - self._end_time, 0))
        self._index, self._end_time = message.index, message.end_time
        found, band_hz = self._listen(detector, message), detector.band_hz
        if (passages := detector.passages) is None:
            passages = self._passages.push(found, message.time, message.end_time)
        self.sounds = {
            f"{self._formats_seen}-{one.number}": one.sound for one in found if one.sound is not None
        }
        self._described = {
            contact.number: self._describe(contact, passages[contact.number], message, band_hz)
            for contact in found
        }
        contacts = {f"{self._formats_seen}-{number}": one[-1] for number, one in self._described.items()}
        warming_up = f"listening to the first {WARM_UP_S} s of sound" if detector.warming_up else None
        yield Report(message.end_time, message.source, contacts, warming_up)
        yield ContactsMap(
            sensor=self._context.sensor,
            time=message.end_time,
            source=message.source,
            band_hz=band_hz,
            contacts=list(contacts.values()),
        )
        if self._context.wants(Spectra):
            yield spectra_of(message, detector.display, contacts.values())

    def state(self) -> State:
        detector = self._detector.state() if self._detector else self._saved and dict(self._saved)
        return {
            RECENT: {"index": self._index, "detector": detector and detector.pop("recent", None)},
            "detector": detector,
            "passages": self._passages.state(),
            "format": self._format,
            "elements_m": self._elements_m,
            "formats_seen": self._formats_seen,
            "end_time": self._end_time,
        }

    def restore(self, state: State) -> None:
        self._saved, self._format = state["detector"], state["format"]
        if recent := state.get(RECENT):
            self._index = recent["index"]
            self._saved = self._saved and self._saved | {"recent": recent["detector"]}
        self._formats_seen, self._end_time = state["formats_seen"], state["end_time"]
        self._elements_m = state.get("elements_m")
        if "passages" in state:  # 0.1.0 had none
            self._passages.restore(state["passages"])

    def _describe(
        self, contact: Contact, passage: Passage, block: Beams, band_hz: tuple[float, float]
    ) -> _Described:
        """A lone hydrophone's contacts change only every fourth second."""
        known = self._described.get(contact.number)
        if known and known[0] is contact and known[1] == passage and not block.layout.element_xyz_m:
            return known
        heard = passage_details(passage, self._context.settings.full_scale_db)
        return contact, passage, contact_details(contact, block, band_hz).model_copy(update=heard)

    def _listen(self, detector: Detector, block: Beams) -> list[Contact]:
        if exclusions := self._context.settings.exclusions:
            detector.exclude([_exclusion(part, block) for part in exclusions])
        adaptive = block.hydrophones is not None
        return detector.push(
            block.samples if block.hydrophones is None else block.hydrophones,
            block.bridged_share,
            () if adaptive else block.clipping_channels,
            heading_deg=block.heading_deg,
            time=block.time,
            upper=block.upper_power,
        )

    def _detector_for(self, block: Beams) -> Detector:
        """Tracks and levels mean nothing on other beams or other bins, so a new format starts afresh."""
        settings, layout = self._context.settings, block.layout
        format_ = [
            block.sample_rate_hz,
            layout.kind,
            layout.channels,
            layout.circular,
            *(settings.band_hz or ()),
        ]
        format_ += ["passages", block.full_rate_hz] * (not tells_direction(layout))
        elements_m = np.ravel(layout.element_xyz_m or []).tolist()
        elements_m += [layout.sound_speed_m_s] * bool(elements_m)
        same_array, self._elements_m = self._elements_m in (None, elements_m), elements_m
        if [*self._format, "passages", block.full_rate_hz] == format_:  # as 0.1.0 saved it
            self._format = format_
        if format_ != self._format or not same_array:
            self._format, self._detector, self._saved = format_, None, None
            self._formats_seen, self._passages = self._formats_seen + 1, PassageLog()
        if self._detector is None:
            if block.hydrophones is not None:
                layout = replace(layout, kind="hydrophones", channels=len(block.hydrophones))
            options = settings.model_dump(include={"false_contacts_per_hour", "band_hz"})
            self._detector = Detector(
                block.sample_rate_hz, layout, full_rate_hz=block.full_rate_hz, **options
            )
            if self._saved:
                self._detector.restore(self._saved)
            self._saved = None
        return self._detector


def _exclusion(settings: ExclusionSettings, block: Beams) -> Exclusion:
    if settings.bearings_deg:
        return Exclusion(
            settings.band_hz, Bearings(block.layout).sector(*settings.bearings_deg, block.heading_deg or 0)
        )
    beams = np.arange(block.layout.channels)
    first, last = settings.beams or (0, len(beams))
    after, before = beams >= first - 0.5, beams <= last + 0.5
    return Exclusion(settings.band_hz, after & before if first <= last else after | before)
