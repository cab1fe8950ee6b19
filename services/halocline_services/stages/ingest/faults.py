"""Turns what is wrong from second to second into sensor faults that neither flicker nor linger."""

import numpy as np

from halocline.arrays import Integers, Mask
from halocline.packing import State
from halocline.sonar.conditioning.channel_health import ChannelHealth, carry_same_sound
from halocline.wire.findings import Fault
from halocline.wire.ingested import Beams

# Three bad seconds raise a fault and nine good ones in a row clear it; one bad second in three raises it too.
RAISED_AT, BAD_STEP, GOOD_STEP = 9, 3, -1
SAME_SOUND_EVERY = 16  # seconds between looks, while nothing is suspected
MAX_WASTED_S = 5.0
MAX_BRIDGED_SHARE = 0.35  # a weak line has then lost nearly 4 dB
NAMED_CHANNELS = 12

_CAUSES = {
    "dead_channels": "No signal on {channels}.",
    "stuck_channels": "A constant value on {channels}.",
    "clipping_channels": "Clipping on {channels}: lower the gain.",
    "reversed_channels": "Reversed polarity on {channels}. It is corrected here; check the wiring.",
    "array_mismatch": (
        "The sound cannot have come to hydrophones in the stated places, so bearings cannot be trusted: "
        "check the positions, their units, the order of the channels and the sound speed."
    ),
    "no_signal": "Frames arrive, but they hold only digital silence, constants or missing values.",
    "identical_beams": (
        "The beams all carry the same broadband sound, so they are probably hydrophones and targets will be "
        'missed: give their positions with --array, or set channels to "hydrophones".'
    ),
    "broken_feed": (
        "Too much sound is missing, and targets will be missed: frames are lost, or seq, time or the format "
        "keeps jumping."
    ),
}


class Faults:
    def __init__(self) -> None:
        self._scores: dict[str, Integers] = {}
        self._raised: dict[str, Mask] = {}
        self._suspected: set[str] = set()
        """The faults that have any score."""

    def judge_second(self, beams: Beams, health: ChannelHealth) -> None:
        self._judge("broken_feed", beams.bridged_share > MAX_BRIDGED_SHARE)
        if self._suspected or not health.is_perfect or beams.reversed_hydrophones or beams.array_mismatch:
            silent = bool(health.unusable.all())
            self._judge("no_signal", silent)
            if silent:
                return
            self._judge("dead_channels", health.blank | health.faint)
            self._judge("stuck_channels", health.stuck)
            self._judge("clipping_channels", health.clipping)
            self._judge(
                "reversed_channels", np.isin(np.arange(len(health.blank)), beams.reversed_hydrophones)
            )
            self._judge("array_mismatch", beams.array_mismatch)
        given_beams = beams.layout.kind == "beams" and beams.layout.element_xyz_m is None
        is_new = "identical_beams" not in self._scores
        due = beams.index % SAME_SOUND_EVERY == 0 or is_new or "identical_beams" in self._suspected
        self._judge("identical_beams", bool(given_beams and due and carry_same_sound(beams.samples)))

    def judge_waste(self, wasted_s: float) -> None:
        """Called for each further second of sound that went unused since the last whole one."""
        if wasted_s > MAX_WASTED_S:
            self._judge("broken_feed", True)

    def judge_snapshot(self, *, empty: bool) -> None:
        self._judge("no_signal", empty)

    def current(self) -> dict[str, Fault]:
        suspected = ((name, raised) for name, raised in self._raised.items() if name in self._suspected)
        return {name: _fault(name, raised) for name, raised in suspected if raised.any()}

    def state(self) -> State:
        return {"scores": dict(self._scores), "raised": dict(self._raised)}

    def restore(self, state: State) -> None:
        self._scores, self._raised = dict(state["scores"]), dict(state["raised"])
        self._suspected = {name for name, scores in self._scores.items() if scores.any()}

    def _judge(self, name: str, bad: Mask | bool) -> None:
        if bad is False and name in self._scores and name not in self._suspected:
            return
        bad = np.atleast_1d(bad)
        if name not in self._scores or self._scores[name].shape != bad.shape:
            self._scores[name], self._raised[name] = np.zeros(len(bad), np.int64), np.zeros_like(bad)
        if bad.any() or self._scores[name].any():
            scores = np.clip(self._scores[name] + np.where(bad, BAD_STEP, GOOD_STEP), 0, RAISED_AT)
            scores[bad & self._raised[name]] = RAISED_AT
            self._scores[name] = scores
            self._raised[name] = (scores == RAISED_AT) | (self._raised[name] & (scores > 0))
        self._suspected = self._suspected | {name} if self._scores[name].any() else self._suspected - {name}


def _fault(name: str, raised: Mask) -> Fault:
    channels = np.flatnonzero(raised).tolist() if name.endswith("_channels") else []
    named = f"channel{'s' * (len(channels) > 1)} {', '.join(map(str, channels[:NAMED_CHANNELS]))}"
    if len(channels) > NAMED_CHANNELS:
        named += f" and {len(channels) - NAMED_CHANNELS} more"
    return Fault(fault=name, cause=_CAUSES[name].format(channels=named), channels=channels)
