"""Learns a filter from recordings, as ingest would see them."""

from collections.abc import Iterable, Iterator

from halocline.errors import InputError
from halocline.sonar.ica.ica_filter import FilterTraining, IcaFilter
from halocline.stages import Context
from halocline.wire.feeds import Frame, SonarFrame
from halocline.wire.ingested import Beams
from halocline_services.settings import SensorSettings
from halocline_services.stages.ingest.counters import Counters
from halocline_services.stages.ingest.sequencer import Sequencer
from halocline_services.stages.ingest.sonar_feed import SonarFeed


def fit_to_frames(frames: Iterable[Frame], settings: SensorSettings) -> tuple[IcaFilter, int]:
    """The filter, and the seconds of sound that it comes from. Memory does not grow with their number."""
    training = first = None
    for beams in _seconds(frames, settings):
        described = f"{beams.layout.channels} channels at {beams.sample_rate_hz:g} Hz"
        if training is None:
            training, first = FilterTraining(beams.sample_rate_hz), described
        elif described != first:
            raise InputError(f"a filter serves one sensor, but these recordings hold {first} and {described}")
        training.add(beams.samples)
    if training is None:
        raise InputError("the recordings hold no whole second of sound to learn from")
    return training.learn(), training.seconds


def _seconds(frames: Iterable[Frame], settings: SensorSettings) -> Iterator[Beams]:
    counters = Counters()
    sequencer, feed = Sequencer(counters), SonarFeed(Context("fit-filter", settings, ""), counters)
    for arrived in frames:
        for frame, join in sequencer.push(arrived):
            if not isinstance(frame, SonarFrame):
                raise InputError("a filter is learned from sound, and these are EM soundings")
            for beams, *_ in feed.push(frame, join):
                if len(beams.dead_channels) < beams.layout.channels:
                    yield beams
