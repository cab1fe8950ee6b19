"""The site's tracks on simulated harbours, from hydrophone signals, beside a Stone Soup tracker.

python -m benchmarks.tracks --cache DIR [--peer PYTHON]
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.tracks_faults import drawn_findings, with_turns
from benchmarks.tracks_scenes import DURATION_S, START_TIME, findings_of, harbour_of
from halocline.packing import pack
from halocline.site.ais import AisDecoder, ais_sentences
from halocline.site.tracker import SiteTracker
from halocline.stages import Context
from halocline.wire.findings import Finding, Findings
from halocline.wire.message import Message
from halocline.wire.site import AisHeard, SiteChart
from halocline.wire.sonar_contact import SonarContact
from halocline_services.pipeline.chain import create_stage
from halocline_services.settings import Settings
from halocline_services.stages.tracks.scanning import SensorPlace, scan_of
from halocline_simulators.harbour import Harbour, Transponders

NEAR_M = 100.0  # a track further from every vessel is a ghost; it is also GOSPA's cut-off
PEER_SETTINGS = {"noise": 0.001, "inflation": 2.0, "gate": 3.0, "confirm_s": 1, "delete_s": 4}
"""The best of 13 settings on three tuning harbours."""


def site_stage(harbour):
    settings = Settings(sensors={sensor: harbour.place_of(sensor) for sensor in harbour.sonars})
    return create_stage("tracks", Context("system", settings, "run"))


def charts_of(harbour, seed, findings, *, with_ais):
    stage, transponders = site_stage(harbour), Transponders(harbour, seed, START_TIME)
    for found in findings:
        heard = [AisHeard(reports=transponders.until(found.time))] if with_ais else []
        said = (output for message in (*heard, found) for output in stage.handle(message))
        yield from (output for output in said if isinstance(output, SiteChart))


def truth_at(harbour, unix_s):
    return np.array([vessel.position_at(unix_s - START_TIME) for vessel in harbour.vessels])


def pairing(truth, positions):
    """Pairs of a vessel and a track within reach of each other, and GOSPA (p = 1, α = 2)."""
    apart = np.linalg.norm(truth[:, None] - np.reshape(positions, (-1, 2)), axis=2)
    pairs = [
        pair
        for pair in zip(*linear_sum_assignment(apart.clip(max=NEAR_M)), strict=True)
        if apart[pair] < NEAR_M
    ]
    return pairs, sum(apart[pair] for pair in pairs) + NEAR_M / 2 * (sum(apart.shape) - 2 * len(pairs))


def placed(harbour, chart):
    tracks = [track for track in chart.tracks if track.latitude_deg is not None]
    return tracks, [harbour.plane.to_metres(track.latitude_deg, track.longitude_deg) for track in tracks]


def geometry(harbour, seed, findings):
    """With no AIS, which would help."""
    tally, errors, numbers, every = Counter(), [], defaultdict(set), set()
    for chart in charts_of(harbour, seed, findings, with_ais=False):
        (tracks, positions), truth = placed(harbour, chart), truth_at(harbour, chart.time)
        pairs, _ = pairing(truth, positions)
        every |= {track.track_number for track in chart.tracks}
        tally.update(track_s=len(tracks), ghost_s=len(tracks) - len(pairs), vessel_s=len(truth))
        for vessel, at in pairs:
            numbers[vessel].add(tracks[at].track_number)
        for track, position in zip(tracks, positions, strict=True):  # a ghost counts as an error too
            error = min(position - truth, key=np.linalg.norm)
            turn = math.radians(track.ellipse_direction_deg)
            along, across = (
                error @ [math.sin(turn), math.cos(turn)],
                error @ [math.cos(turn), -math.sin(turn)],
            )
            tally["inside_s"] += (along / track.ellipse_major_m) ** 2 + (
                across / track.ellipse_minor_m
            ) ** 2 <= 1
            errors.append(error @ error)
    own = [one for vessel in numbers.values() for one in vessel]
    kept = len(own) == len(set(own)) == len(numbers) == len(harbour.vessels)
    return tally + Counter(
        runs=1, square_m2=sum(errors), right_count=int(len(every) == len(harbour.vessels)), kept=int(kept)
    )


def identities(harbour, seed, findings):
    """A vessel is judged by the track that is on it. One with no position is judged by its bearing.

    A phantom is a track that is called dark while it is on no vessel.
    """
    tally, matched, dark_at, phantoms = Counter(), Counter(), {}, set()
    for chart in charts_of(harbour, seed, findings, with_ais=True):
        (tracks, positions), truth = placed(harbour, chart), truth_at(harbour, chart.time)
        on = [(vessel, tracks[at]) for vessel, at in pairing(truth, positions)[0]]
        for track in (one for one in chart.tracks if one.bearing_deg is not None):
            east, north = (truth - harbour.sonars[track.sensors[0]].elements.position_m).T
            sides = [side for side in (track.bearing_deg, track.mirror_bearing_deg) if side is not None]
            off = np.abs((np.degrees(np.arctan2(east, north))[:, None] - sides + 180) % 360 - 180).min(axis=1)
            near = [at for at in np.argsort(off) if off[at] < 5]
            on += [(at, track) for at in near if track.mmsi and harbour.vessels[at].mmsi == track.mmsi] or [
                (at, track) for at in near[:1]
            ]
        judged = {track.track_number for _, track in on}
        phantoms |= {one.track_number for one in chart.tracks if one.dark} - judged
        for vessel, track in on:
            if track.dark:
                dark_at.setdefault(vessel, chart.time - START_TIME)
        if chart.time > START_TIME + 60:
            tally["judged_s"] += 1
            matched.update({at for at, track in on if track.mmsi and track.mmsi == harbour.vessels[at].mmsi})
    for at, vessel in enumerate(harbour.vessels):
        if vessel.mmsi:
            tally.update(ships=1, matched=matched[at] >= 0.9 * tally["judged_s"], ever_dark=at in dark_at)
        else:
            tally.update(boats=1, dark=dark_at.get(at, math.inf) <= 60)
    return tally + Counter(phantoms=len(phantoms))


def seconds_of(harbour, findings):
    places = {
        one: SensorPlace.on(harbour.plane, **harbour.place_of(one), sd_deg=0.3) for one in harbour.sonars
    }
    seconds = defaultdict(dict)
    for found in findings:
        seconds[math.ceil(found.time)][found.sensor] = scan_of(found, places[found.sensor], is_array=True)
    return [(float(second), list(scans.values())) for second, scans in sorted(seconds.items())]


def ours(seconds):
    tracker, began = SiteTracker(), time.process_time()
    shown = [
        {one.number: one.state[:2] for one in tracker.push(second, scans) if one.state is not None}
        for second, scans in seconds
    ]
    return shown, time.process_time() - began


def theirs(python, runs, settings=PEER_SETTINGS):
    plain = [
        [
            (
                second,
                [
                    (scan.position_m, [one[:5] for one in scan.contacts if one.bearing is not None])
                    for scan in scans
                ],
            )
            for second, scans in seconds
        ]
        for seconds in runs
    ]
    command = [python, Path(__file__).with_name("tracks_stonesoup.py")]
    asked = json.dumps({"runs": plain, "settings": settings})
    return json.loads(
        subprocess.run(command, input=asked, stdout=subprocess.PIPE, text=True, check=True).stdout
    )


def gospa_and_cost(harbours, runs, results):
    gospas = [
        pairing(truth_at(harbour, second), list(tracks.values()))[1]
        for harbour, seconds, (shown, _) in zip(harbours, runs, results, strict=True)
        for (second, _), tracks in zip(seconds, shown, strict=True)
    ]
    cost_ms = 1000 * sum(cpu_s for _, cpu_s in results) / len(gospas)
    return f"{np.mean(gospas):.1f} m at {cost_ms:.2f} ms a second"


def crowded_share(seconds=120, arrays=20, ships=500, heard=30):
    """Of a core: decoding AIS and findings, the stage, and encoding what it publishes and its checkpoints.

    The bearings are drawn from geometry. Each array hears those of 30 vessels that are within 2.5 km.
    """
    rng = np.random.default_rng(0)
    places = [(1000.0 * (index % 5) - 2000, 1000.0 * (index // 5) - 1500) for index in range(arrays)]
    vessels = [
        {
            "name": f"SHIP {index}",
            "mmsi": None if index < heard // 3 else 200_000_000 + index,
            "position_m": rng.uniform(-1, 1, 2) * (3000 if index < heard else 20_000),
            "course_deg": rng.uniform(0, 360),
            "speed_m_s": rng.uniform(2, 7),
        }
        for index in range(ships + heard // 3)
    ]
    sonars = {
        f"a{n}": {"elements": {"xy_m": [[0, 0]], "position_m": place}} for n, place in enumerate(places)
    }
    harbour = Harbour(latitude_deg=59, longitude_deg=3, sonars=sonars, vessels=vessels)
    transponders, pitches_hz = Transponders(harbour, 0, START_TIME), rng.uniform(70, 260, heard)
    stage, decoder, cpu_s, contacts = site_stage(harbour), AisDecoder(), 0.0, 0
    for second in range(seconds):
        now, payloads = START_TIME + second, []
        lines = [line for report in transponders.until(now) for line in ais_sentences(report)]
        truth = np.array([vessel.position_at(second) for vessel in harbour.vessels[:heard]])
        for sensor, place in zip(sonars, places, strict=True):
            found = [
                Finding(key=f"{sensor}-{at}", since=START_TIME, details=_contact(rng, offset, pitches_hz[at]))
                for at, offset in enumerate(truth - place)
                if math.hypot(*offset) < 2500
            ]
            contacts += len(found)
            payloads.append(
                Findings(sensor=sensor, service="detect", time=now, source="live", findings=found).encode()
            )
        began = time.process_time()
        reports = AisHeard(reports=[report for line in lines if (report := decoder.push(now, line))]).encode()
        for message in (AisHeard.decode(reports), *map(Findings.decode, payloads)):
            for output in stage.handle(message):
                if isinstance(output, SiteChart):
                    chart = output
                if isinstance(output, Message):
                    output.encode()
        if second % 10 == 0:
            pack(stage.state())
        cpu_s += time.process_time() - began
    return f"{cpu_s / seconds:.1%} ({contacts / seconds:.0f} contacts, {len(chart.tracks)} tracks)"


def _contact(rng, offset, pitch_hz):
    bearing_deg = (math.degrees(math.atan2(*offset)) + rng.normal(0, 0.3)) % 360
    tonals_hz = (pitch_hz * np.array([1, 2, 4]) + rng.normal(0, 0.1, 3)).tolist()
    keys = {"beam": 0, "beams": [0], "snr_db": 20, "band_hz": (10, 2000), "bearing_sd_deg": 0.3}
    return SonarContact(bearing_deg=bearing_deg, tonals_hz=tonals_hz, **keys)


def accuracy(pairs, fives):
    pair, five = (sum((geometry(*scene) for scene in scenes), Counter()) for scenes in (pairs, fives))
    ais = sum((identities(*scene) for scene in pairs + fives), Counter())
    return {
        "position, two arrays 1 km apart": f"{math.sqrt(pair['square_m2'] / pair['track_s']):.1f} m RMS; "
        f"inside the 95% ellipse {pair['inside_s'] / pair['track_s']:.0%} of {pair['track_s']} s; "
        f"placed {pair['track_s'] / pair['vessel_s']:.0%} of the time",
        "five vessels on three arrays": f"five tracks in {five['right_count']} runs of {five['runs']}; "
        f"ghosts {five['ghost_s'] / five['track_s']:.2%} of track time; ids kept in {five['kept']} runs; "
        f"placed {(five['track_s'] - five['ghost_s']) / five['vessel_s']:.0%} of the time",
        "AIS": f"{ais['matched']} of {ais['ships']} matched; {ais['dark']} of {ais['boats']} without it "
        f"dark within 60 s; {ais['ever_dark']} of {ais['ships']} with it ever dark; "
        f"{ais['phantoms']} dark tracks on no vessel",
    }


def scene_of(kind, seed, cache, *, drawn):
    if not drawn:
        return harbour_of(kind, seed), seed, findings_of(kind, seed, cache)
    harbour = with_turns(harbour_of(kind, seed), seed, DURATION_S[kind])
    return harbour, seed, drawn_findings(harbour, seed, DURATION_S[kind])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="keeps the detector's findings, the slow part")
    parser.add_argument("--peer", default=sys.executable, help="a Python with Stone Soup, or 'none'")
    parser.add_argument("--first-seed", type=int, default=201, help="lower seeds were seen in tuning")
    parser.add_argument("--runs", type=int, default=10, help="of each kind of harbour")
    parser.add_argument("--small", action="store_true", help="five vessels on the smaller arrays")
    parser.add_argument("--drawn", action="store_true", help="faulty contacts and turns, with no sound")
    given = parser.parse_args()
    cache = given.cache or Path(tempfile.mkdtemp())
    seeds = range(given.first_seed, given.first_seed + given.runs)
    pairs, fives = (
        [scene_of(kind, seed, cache, drawn=given.drawn) for seed in seeds]
        for kind in ("pair", "five-small" if given.small else "five")
    )
    rows, harbours = accuracy(pairs, fives), [harbour for harbour, _, _ in fives]
    runs = [seconds_of(harbour, findings) for harbour, _, findings in fives]
    rows["GOSPA of five vessels: Halocline"] = gospa_and_cost(harbours, runs, list(map(ours, runs)))
    if given.peer != "none":
        rows["GOSPA of five vessels: Stone Soup"] = gospa_and_cost(harbours, runs, theirs(given.peer, runs))
    rows["20 sensors and 500 AIS ships, of a core"] = crowded_share()
    print(f"| seeds {seeds[0]} to {seeds[-1]} | measured |\n| --- | --- |")
    print("\n".join(f"| {name} | {value} |" for name, value in rows.items()))


if __name__ == "__main__":
    main()
