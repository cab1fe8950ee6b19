"""The peer of tracks.py: a Stone Soup tracker. It reads runs as JSON, and prints its tracks and CPU time.

It is an extended Kalman filter with global nearest neighbour association, sensor by sensor. Stone Soup cannot
start a track from bearings, so this starts one where two unused bearings cross, if their tonals do not
differ, and confirms it after some seconds on every array.
"""

import json
import math
import sys
import time
from datetime import UTC, datetime
from itertools import combinations, product

import numpy as np
from stonesoup.dataassociator.neighbour import GNNWith2DAssignment
from stonesoup.hypothesiser.distance import DistanceHypothesiser
from stonesoup.measures import Mahalanobis
from stonesoup.models.measurement.nonlinear import Cartesian2DToBearing
from stonesoup.models.transition.linear import CombinedLinearGaussianTransitionModel, ConstantVelocity
from stonesoup.predictor.kalman import KalmanPredictor
from stonesoup.types.angle import Bearing
from stonesoup.types.detection import Detection
from stonesoup.types.state import GaussianState
from stonesoup.types.track import Track
from stonesoup.updater.kalman import ExtendedKalmanUpdater


def tracked(seconds, noise, inflation, gate, confirm_s, delete_s):
    """Stone Soup counts angles from x towards y, so x is north here."""
    predictor = KalmanPredictor(CombinedLinearGaussianTransitionModel([ConstantVelocity(noise)] * 2))
    updater = ExtendedKalmanUpdater(None)
    associator = GNNWith2DAssignment(DistanceHypothesiser(predictor, updater, Mahalanobis(), gate))
    confirmed, tentative, score, shown = set(), set(), {}, []
    for unix_s, scans in seconds:
        now, unused, hits = datetime.fromtimestamp(unix_s, UTC), [], dict.fromkeys(confirmed | tentative, 0)
        for position, contacts in scans:
            detections = {
                one for contact in contacts for one in _detections(position, contact, inflation, now)
            }
            for tracks in (confirmed, tentative):
                for track, hypothesis in (
                    associator.associate(tracks, detections, now) if tracks else {}
                ).items():
                    track.append(updater.update(hypothesis) if hypothesis else hypothesis.prediction)
                    if hypothesis:
                        hits[track] += 1
                        key = hypothesis.measurement.metadata["key"]
                        detections = {one for one in detections if one.metadata["key"] != key}
            unused.append(sorted(detections, key=lambda one: float(one.state_vector[0, 0])))
        for track, count in hits.items():
            if track in tentative:
                score[track] += 1 if count == len(scans) else 0.25 if count > 1 else -1
                if not 0 <= score[track] < confirm_s:
                    tentative.remove(track)
                    confirmed |= {track} if score[track] > 0 else set()
                    score[track] = 0
            else:
                score[track] = 0 if count > 1 else score[track] + 1
                if score[track] > delete_s or np.hypot(*track.state_vector[[1, 3], 0]) > 30:
                    confirmed.remove(track)
        for track in _started(unused, now):
            tentative.add(track)
            score[track] = 0
        shown.append({track.id: track.state_vector[[2, 0], 0].astype(float).tolist() for track in confirmed})
    return shown


def _detections(position, contact, inflation, now):
    key, bearing, mirror, sd, tonals_hz = contact
    covariance = np.array([[inflation * (sd**2 + math.radians(0.3) ** 2)]])
    offset = np.array([[position[1]], [position[0]]])
    model = Cartesian2DToBearing(
        ndim_state=4, mapping=(0, 2), noise_covar=covariance, translation_offset=offset
    )
    metadata = {"key": key, "tonals_hz": tonals_hz}
    return [
        Detection(np.array([[Bearing(side)]]), timestamp=now, measurement_model=model, metadata=metadata)
        for side in (bearing, mirror)
        if side is not None
    ]


def _started(unused, now):
    """Crossings, those with the most other arrays pointing at them first. Each contact starts one."""
    crossings = []
    for first, second in combinations(unused, 2):
        for pair in product(first, second):
            ours, theirs = (one.metadata["tonals_hz"] for one in pair)
            alike = any(abs(a / b - 1) < 0.01 for a in ours for b in theirs)
            if ours and theirs and not alike:
                continue
            origins = [one.measurement_model.translation_offset[:, 0].astype(float) for one in pair]
            angles = [float(one.state_vector[0, 0]) for one in pair]
            along = np.array([np.cos(angles), np.sin(angles)])
            if abs(np.linalg.det(along)) < 0.1:
                continue
            ranges = np.linalg.solve(along * [1, -1], origins[1] - origins[0])
            if ranges.min() < 0 or ranges.max() > 3000:
                continue
            place = origins[0] + ranges[0] * along[:, 0]
            members = [
                *pair,
                *(one for scan in unused for one in scan if one not in pair and _points_at(one, place)),
            ]
            across = np.array([-along[1], along[0]]).T / ranges[:, None]
            weights = np.diag([1 / one.measurement_model.noise_covar[0, 0] for one in pair])
            covariance = np.diag([0, 25.0, 0, 25.0])
            covariance[::2, ::2] = np.linalg.inv(across.T @ weights @ across)
            state = GaussianState([[place[0]], [0], [place[1]], [0]], covariance, now)
            crossings.append(
                (len(members) + alike, -ranges.max(), {one.metadata["key"] for one in members}, state)
            )
    used = set()
    for *_, keys, state in sorted(crossings, key=lambda crossing: crossing[:2], reverse=True):
        if not keys & used:
            used |= keys
            yield Track([state])


def _points_at(detection, place):
    north, east = place - detection.measurement_model.translation_offset[:, 0]
    return abs(math.remainder(math.atan2(east, north) - float(detection.state_vector[0, 0]), math.tau)) < 0.04


if __name__ == "__main__":
    asked, answers = json.load(sys.stdin), []
    for run in asked["runs"]:
        began = time.process_time()
        answers.append([tracked(run, **asked["settings"]), time.process_time() - began])
    json.dump(answers, sys.stdout)
