"""Reads the tracks in a checkpoint of version 1, so that their alarms keep their ids."""

import numpy as np

from halocline.packing import State
from halocline.sonar.spectra.band import SearchBand
from halocline.sonar.tracking.tonals import SURE
from halocline.sonar.tracking.tracker import Tracker

_PLACES_PER_BEAM = 4


def restore_tracks(tracker: Tracker, band: SearchBand, state: State) -> None:
    saved = state["tracker"]
    tracker.restore({"serials": 0, "numbers": saved["issued"], "tracks": []})
    for old in (*saved["tracks"], *saved["lost"]):
        track = tracker.new_track()
        track.number, track.lobe, track.age_s = old["number"], old["lobe_beams"] / 2, old["age_s"]
        track.lost = any(old is one for one in saved["lost"])
        position = np.zeros(tracker.dimensions)
        position[0] = old["chances"].sum(axis=0).argmax() / _PLACES_PER_BEAM
        track.motion.start(position, np.array([1.0, 16.0][: len(position)]), old["rate"], 0.05, 0.0)
        for bin_, strength, *_ in old["tonals"]:
            track.tonals.add(bin_, strength)
        if old["broadband"]:
            track.broadband.spectrum = np.full(band.cells, old["broadband"]["strength"] / 4)
            track.broadband.log_odds = SURE
