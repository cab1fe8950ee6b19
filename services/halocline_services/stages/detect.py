"""The detect service: unfiltered beams in, sonar contacts out."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from halocline.errors import InputError
from halocline.packing import State
from halocline.sonar.bearings import Bearings
from halocline.sonar.contact import Contact
from halocline.sonar.detector import WARM_UP_S, Detector
from halocline.sonar.passages.detector import PassageDetector
from halocline.sonar.passages.passage import Passage, PassageLog
from halocline.sonar.spectra.band import Exclusion
from halocline.stages import Context, Input, Output, Report
from halocline.wire.findings import Fault
from halocline.wire.ingested import Beams
from halocline.wire.sonar_contact import ContactsMap
from halocline.wire.spectra import Spectra
from halocline_services.settings.detection import DetectionSettings, ExclusionSettings
from halocline_services.stages.detect_outputs import contact_details, spectra_of
from halocline_services.stages.passage_details import passage_details

FEWEST_BEAMS = 6  # fewer are no check on each other, and are heard as hydrophones


class DetectStage:
    def __init__(self, context: Context[DetectionSettings]) -> None:
        self._context = context
        self._detector: Detector | PassageDetector | None = None
        self._saved: State | None = None
        """A restored detector's state, until the first block says what to build."""
        self._passages = PassageLog()
        self._format: list[Any] = []
        self._elements_m: list[float] | None = None
        """Behind formed beams; empty for supplied ones, and None until that is known."""
        self._formats_seen = 0
        self._index: int | None = None
        self._end_time = 0.0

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
        found, passages, band_hz = self._listen(detector, message)
        contacts = {
            f"{self._formats_seen}-{contact.number}": contact_details(contact, message, band_hz).model_copy(
                update=passage_details(passages[contact.number], self._context.settings.full_scale_db)
            )
            for contact in found
        }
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
        return {
            "detector": self._detector.state() if self._detector else self._saved,
            "passages": self._passages.state(),
            "format": self._format,
            "elements_m": self._elements_m,
            "formats_seen": self._formats_seen,
            "end_time": self._end_time,
        }

    def restore(self, state: State) -> None:
        self._saved, self._format = state["detector"], state["format"]
        self._formats_seen, self._end_time = state["formats_seen"], state["end_time"]
        self._elements_m = state.get("elements_m")
        if "passages" in state:  # 0.1.0 had none
            self._passages.restore(state["passages"])

    def _listen(
        self, detector: Detector | PassageDetector, block: Beams
    ) -> tuple[list[Contact], dict[int, Passage], tuple[float, float]]:
        """The contacts, their passages, and the band that was searched."""
        bearings = Bearings(block.layout, block.heading_deg)
        exclusions = [_exclusion(part, block, bearings) for part in self._context.settings.exclusions]
        if isinstance(detector, PassageDetector):
            if exclusions:
                detector.exclude(exclusions)
            found = detector.push(
                block.samples, block.clipping_channels, time=block.time, upper=block.upper_power
            )
            if block.layout.bearings_deg:
                found = [_with_bearings(contact, bearings) for contact in found]
            return found, detector.passages, detector.band_hz
        detector.space.exclude(exclusions)  # type: ignore[arg-type]
        found = detector.push(block.samples, block.bridged_share, block.clipping_channels)
        found = [_with_bearings(contact, bearings) for contact in found]
        return found, self._passages.push(found, block.time, block.end_time), detector.space.band_hz

    def _detector_for(self, block: Beams) -> Detector | PassageDetector:
        """Tracks and levels mean nothing on other beams or other bins, so a new format starts afresh."""
        settings, layout = self._context.settings, block.layout
        format_ = [
            block.sample_rate_hz,
            layout.kind,
            layout.channels,
            layout.circular,
            *(settings.band_hz or ()),
        ]
        lone = layout.kind == "hydrophones" or (layout.channels < FEWEST_BEAMS and not layout.element_xyz_m)
        format_ += ["passages", block.full_rate_hz] * lone
        elements_m = np.ravel(layout.element_xyz_m or []).tolist()
        same_array, self._elements_m = self._elements_m in (None, elements_m), elements_m
        if format_ != self._format or not same_array:
            self._format, self._detector, self._saved = format_, None, None
            self._formats_seen, self._passages = self._formats_seen + 1, PassageLog()
        if self._detector is None:
            rate_hz = block.sample_rate_hz
            options = settings.model_dump(include={"false_contacts_per_hour", "band_hz"})
            self._detector = (
                PassageDetector(rate_hz, layout.channels, full_rate_hz=block.full_rate_hz, **options)
                if lone
                else Detector(rate_hz, layout, **options)
            )
            if self._saved:
                self._detector.restore(self._saved)
            self._saved = None
        return self._detector


def _exclusion(settings: ExclusionSettings, block: Beams, bearings: Bearings) -> Exclusion:
    if settings.bearings_deg:
        return Exclusion(settings.band_hz, bearings.sector(*settings.bearings_deg))
    beams = np.arange(block.layout.channels)
    first, last = settings.beams or (0, len(beams))
    after, before = beams >= first - 0.5, beams <= last + 0.5
    return Exclusion(settings.band_hz, after & before if first <= last else after | before)


def _with_bearings(contact: Contact, bearings: Bearings) -> Contact:
    return replace(
        contact,
        bearing_deg=bearings.at(contact.beam),
        mirror_bearing_deg=bearings.mirror_at(contact.beam),
        bearing_rate_deg_s=bearings.rate_at(contact.beam, contact.beam_rate_per_s),
    )
