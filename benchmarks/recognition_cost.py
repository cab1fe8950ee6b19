"""The processor time of recognition, of the sound map, and of a search."""

import time

import numpy as np

from halocline.sonar.array.layout import Layout
from halocline.sonar.signatures import Catalogue, Signature
from halocline.sonar.signatures.signature import PART
from halocline.stages import Context, Tick
from halocline.wire.ingested import Beams
from halocline.wire.sonar_contact import SonarContact
from halocline_services.settings import SensorSettings
from halocline_services.stages.recognise.memory import ContactMemory
from halocline_services.stages.recognise.recogniser import Recogniser
from halocline_services.stages.sound_map.stage import SoundMapStage

SECONDS, PASSAGE_S = 3600, 300


def stages_ms(rate_hz: int, layout: Layout, contacts: int) -> tuple[float, float]:
    """For each second, recognition and the maps. Each contact gives way to another after five minutes."""
    rng, settings = np.random.default_rng(0), SensorSettings()
    lines_hz = rng.integers(40, 900, (contacts, 4)).astype(float)
    beams = np.arange(contacts) * layout.channels // max(contacts, 1)
    sound = rng.standard_normal((23, layout.channels, rate_hz), np.float32)
    held = []
    for beam, own_hz in zip(beams.tolist(), lines_hz, strict=True):
        sound[:, beam] += np.sin(2 * np.pi * own_hz[:, None] * np.arange(rate_hz) / rate_hz).sum(axis=0) / 4
        where = {"beam": beam, "beams": [beam], "bearing_deg": None, "band_hz": (10, 950)}
        held.append(SonarContact(**where, tonals_hz=own_hz.tolist(), snr_db=20))
    recogniser = Recogniser(settings, ContactMemory(settings.remembered_contacts), for_a_map=True)
    maps, spent_s = SoundMapStage(Context("pier", settings, "run")), np.zeros(2)
    for second in range(SECONDS):
        place = {"sensor": "pier", "index": second, "time": second, "source": "simulated"}
        block = Beams(**place, sample_rate_hz=rate_hz, samples=sound[second % len(sound)], layout=layout)
        found = {f"{at}-{(second + 97 * at) // PASSAGE_S}": one for at, one in enumerate(held)}
        started = time.process_time()
        recogniser.describe(block, found, {})
        news = recogniser.news("pier")
        recognised = time.process_time()
        for message in filter(None, (news, Tick(1.0))):
            list(maps.handle(message))
        spent_s += recognised - started, time.process_time() - recognised
    return tuple(1000 * spent_s / SECONDS)


def search_ms(examples: list[Signature], count: int = 100_000) -> tuple[float, float]:
    """The median time, and the share of searches that find a Doppler-shifted copy of their example.

    The others are the examples again, with every line moved at random.
    """
    rng, catalogue = np.random.default_rng(0), Catalogue(count)
    rows = np.array([example.row for example in examples])[np.arange(count) % len(examples)]
    moved = rows[len(examples) :, PART["hz"]]
    moved *= rng.uniform(0.6, 1, moved.shape)
    catalogue.restore({"ids": [str(at) for at in range(count)], "rows": rows})
    times_s, found = [], []
    for at, row in enumerate(rows[: len(examples)].copy()):
        row[PART["hz"]] *= 1.004
        started = time.process_time()
        found.append(catalogue.search(Signature(row))[0].id == str(at))
        times_s.append(time.process_time() - started)
    return 1000 * float(np.median(times_s)), float(np.mean(found))
