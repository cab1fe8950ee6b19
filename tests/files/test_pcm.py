import io

import numpy as np
import pytest
import soundfile

from halocline.errors import InputError
from halocline.files.pcm import read_pcm


@pytest.mark.parametrize(
    ("encoding", "subtype", "full_scale"),
    [("int16", "PCM_16", 2**15), ("int24", "PCM_24", 1), ("int32", "PCM_32", 1), ("float32", "FLOAT", 1)],
)
def test_pcm_reads_as_libsndfile_wrote_it(encoding, subtype, full_scale, caplog):
    sound, raw = np.random.default_rng(0).uniform(-1, 1, (300, 3)), io.BytesIO()
    soundfile.write(raw, sound, 1000, subtype, "LITTLE", "RAW")
    blocks = list(read_pcm(io.BytesIO(raw.getvalue() + b"\0"), encoding, 3, 1000))
    np.testing.assert_allclose(np.concatenate(blocks) / full_scale, sound, atol=1e-4)
    assert "inside a sample" in caplog.text


@pytest.mark.parametrize(("content", "cause"), [(b"", "before its first"), (b"RIFF....WAVE", "file header")])
def test_what_is_not_raw_pcm_is_refused(content, cause):
    with pytest.raises(InputError, match=cause):
        next(read_pcm(io.BytesIO(content), "int16", 1, 1000))
