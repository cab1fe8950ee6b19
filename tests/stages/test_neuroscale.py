import numpy as np
import pytest

from benchmarks.maps_scenes import filtered_block, filtered_seconds, sonar_scene
from halocline.maps import movement, stress
from halocline.packing import pack, unpack
from halocline.sonar.array.layout import Layout
from halocline.stages import Context, Tick
from halocline.wire.maps import NeuroScaleMap
from halocline.wire.message import Unavailable
from halocline_services.settings import SensorSettings
from halocline_services.stages.neuroscale import NeuroScaleStage

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
BOTH = pytest.mark.parametrize("dissimilarity", ["euclidean", "kl"])


@pytest.fixture(scope="module")
def seconds():
    return filtered_seconds(sonar_scene(louder_db=12), 41, 8)


def new_stage(dissimilarity="euclidean"):
    return NeuroScaleStage(Context("array", SensorSettings(neuroscale=dissimilarity), "run"))


def feed(stage, seconds, first=0, **changes):
    blocks = [filtered_block(index, second, **changes) for index, second in enumerate(seconds, first)]
    for block in blocks:
        block.samples.flags.writeable = False
    return [output for block in blocks for output in stage.handle(block)]


def is_finite(picture):
    return all(np.isfinite(each).all() for each in (picture.points, picture.variance, picture.novelty))


@BOTH
def test_every_sample_is_mapped_after_a_short_warm_up(seconds, dissimilarity):
    outputs = feed(new_stage(dissimilarity), seconds)
    assert [type(each) for each in outputs] == [Unavailable] * 2 + [NeuroScaleMap] * 6
    assert outputs[0].topic == outputs[-1].topic
    picture = NeuroScaleMap.decode(outputs[-1].encode())
    assert (picture.time, picture.source, picture.dissimilarity) == (8, "simulated", dissimilarity)
    assert picture.points.shape == (4096, 3)
    assert picture.points.dtype == picture.variance.dtype == picture.novelty.dtype == np.float32
    assert stress(seconds[-1][::4], picture.points[::4]) < 0.04
    np.testing.assert_allclose(picture.variance, seconds[-1].var(axis=1) * 64 / 3, rtol=1e-3)


def test_the_picture_comes_before_the_learning(seconds):
    stage = new_stage()
    feed(stage, seconds[:4])
    before = pack(stage.state()["learned"])
    outputs = stage.handle(filtered_block(4, seconds[4]))
    next(outputs)
    assert pack(stage.state()["learned"]) == before
    assert list(outputs) == []
    assert pack(stage.state()["learned"]) != before


@BOTH
def test_a_restored_stage_shows_the_same_map_and_goes_on_alike(seconds, dissimilarity):
    stage, restored = new_stage(dissimilarity), new_stage(dissimilarity)
    last = feed(stage, seconds[:4])[-1]
    restored.restore(unpack(pack(stage.state())))
    assert [each.encode() for each in restored.handle(Tick(1))] == [last.encode()]
    assert list(restored.handle(Tick(1))) == list(stage.handle(Tick(1))) == []
    original, resumed = ([each.encode() for each in feed(one, seconds[4:], 9)] for one in (stage, restored))
    assert resumed == original


def test_a_checkpoint_from_the_warm_up_or_another_setting_starts_afresh(seconds):
    for blocks in (1, 4):
        stage, restored = new_stage(), new_stage("kl")
        feed(stage, seconds[:blocks])
        restored.restore(unpack(pack(stage.state())))
        assert list(restored.handle(Tick(1))) == []
        assert isinstance(feed(restored, seconds[:1])[0], Unavailable)


def test_skipped_blocks_leave_the_map_in_place(seconds):
    stage = new_stage()
    before = feed(stage, seconds[:4])[-1]
    feed(stage, seconds[4:6], 20)
    assert movement(before.points, feed(stage, seconds[3:4], 50)[-1].points) < 0.05


@pytest.mark.parametrize(
    ("part", "changes"), [(np.s_[:], {"filter_version": 2}), (np.s_[..., :32], {}), (np.s_[:, ::2], {})]
)
def test_a_new_filter_layout_or_rate_gets_a_new_map(seconds, part, changes):
    stage, changed = new_stage(), seconds[4:][part] * 1e4
    feed(stage, seconds[:4])
    outputs = feed(stage, changed, 9, **changes)
    assert isinstance(outputs[0], Unavailable)
    assert stress(changed[-1][::4], outputs[-1].points[::4]) < 0.06


@BOTH
@pytest.mark.parametrize("quiet", [0, 1e-25])
def test_silence_gives_no_nan_and_sound_is_mapped_after_it(seconds, quiet, dissimilarity):
    outputs = feed(new_stage(dissimilarity), [*seconds[:4] * quiet, *seconds, *seconds[:5] * quiet])
    assert all(is_finite(each) for each in outputs if isinstance(each, NeuroScaleMap))
    assert stress(seconds[-1][::4], outputs[11].points[::4]) < 0.05


@pytest.mark.parametrize(("channels", "rate_hz"), [(1, 4096), (1, 16_000), (4, 8000)])
def test_a_tone_on_hydrophones_is_a_ring_with_no_seam(channels, rate_hz):
    phases = 2 * np.pi * (128 * np.arange(4 * rate_hz)[:, None] / rate_hz + np.arange(channels) / 4)
    tone = np.sin(phases).reshape(4, rate_hz, channels)
    points = feed(new_stage(), tone, layout=Layout("hydrophones", channels))[-1].points
    # The squares of 32 samples of a unit tone sum to 16.
    np.testing.assert_allclose(np.linalg.norm(points - points.mean(axis=0), axis=1), 4, rtol=0.05)


def narrow_lines(seconds, frequencies_hz, seed):
    """Steady lines with the noise that a filter's 5 Hz passbands leave around them, on one hydrophone."""
    chance, bins_hz = np.random.default_rng(seed), np.fft.rfftfreq(seconds * 4096, 1 / 4096)
    spectrum = chance.normal(size=(len(bins_hz), 2)) @ [1, 1j]
    spectrum *= np.abs(bins_hz[:, None] - frequencies_hz).min(axis=1) < 2.5
    spectrum[np.searchsorted(bins_hz, frequencies_hz)] = np.sqrt(30 * seconds)
    return np.fft.irfft(spectrum).reshape(seconds, 4096, 1)


def test_a_hydrophones_map_rests_while_its_lines_are_steady_and_follows_new_ones():
    stage, layout, networks = new_stage(), Layout("hydrophones", 1), set()
    lines = narrow_lines(51, [97, 195, 292], 0)
    feed(stage, lines[:3], layout=layout)
    for index, second in enumerate(lines[3:], 3):
        feed(stage, [second], index, layout=layout)
        networks.add(stage.state()["learned"]["network"]["weights"].tobytes())
    assert len(networks) <= 8  # every twelfth second, and a few more
    others = narrow_lines(51, [610], 2)[:2]
    points = feed(stage, others, 51, layout=layout)[-1].points
    delayed = np.lib.stride_tricks.sliding_window_view(others.ravel(), 32)[-4096:]
    assert stress(delayed[::8], points[::8]) < 0.02


@pytest.mark.parametrize(("rate_hz", "beams"), [(16_000, 256), (50, 2)])
def test_the_largest_and_smallest_feeds_are_mapped(rate_hz, beams):
    second = np.random.default_rng(0).standard_normal((rate_hz, beams), np.float32)
    picture = feed(new_stage(), [second] * 5)[-1]
    assert picture.points.shape == (rate_hz, 3)
    assert is_finite(picture)
