"""What every streaming class must do."""

import copy
import dataclasses
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from halocline.packing import pack, unpack
from tests.streaming.cases import CASES


def those(chosen=lambda case: True):
    cases = {name: case for name, case in CASES.items() if chosen(case)}
    return pytest.mark.parametrize("case", cases.values(), ids=cases)


def steps(case, shares=(0.2, 0.4, 0.6, 0.8)):
    """Each input, with how much came before it. Samples are cut at these shares of their length."""
    if case.inputs:
        return [(one, before) for before, one in enumerate(case.inputs())]
    samples = case.samples()
    cuts = sorted({round(share * samples.shape[-1]) for share in (0, *shares, 1)})
    return [(samples[..., start:end], start) for start, end in pairwise(cuts)]


def run(case, streamer, steps):
    return [result for step in steps for result in case.push(streamer, *step)]


def leaves(value):
    if isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict | list | tuple):
        return [
            leaf for part in (value.values() if isinstance(value, dict) else value) for leaf in leaves(part)
        ]
    return [value]


def assert_same(actual, expected, tolerance=0.0):
    assert leaves(expected), "the case gives no results to compare"
    for got, wanted in zip(leaves(actual), leaves(expected), strict=True):
        if tolerance and isinstance(wanted, float | np.ndarray):
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_equal(got, wanted)


@those(lambda case: case.samples)
@settings(max_examples=5)
@given(shares=st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_any_block_size_gives_the_same_result(case, shares):
    whole = run(case, case.make(), steps(case, ()))
    assert_same(run(case, case.make(), steps(case, shares)), whole, tolerance=1e-4)


@those(lambda case: case.restores)
def test_a_restored_state_continues_identically(case):
    everything, original, restored = steps(case), case.make(), case.make()
    first, rest = everything[: 3 * len(everything) // 5], everything[3 * len(everything) // 5 :]
    run(case, original, first)
    restored.restore(unpack(pack(original.state())))
    assert_same(run(case, restored, rest), run(case, original, rest))


@those()
def test_inputs_stay_untouched(case):
    given = steps(case)
    untouched = copy.deepcopy(given)
    run(case, case.make(), given)
    assert_same(given, untouched)
