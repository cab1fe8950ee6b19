"""What recorders say about time, in their headers and logs. `read_timing` asks each format in turn."""

from pathlib import Path

from halocline.files.recorders import audiomoth, harp, soundtrap, wave_chunks
from halocline.files.recorders.timing import SampleRun, Timing

__all__ = ["SampleRun", "Timing", "read_timing"]


def read_timing(path: Path, samples: int, sample_rate_hz: float, channels: int, comment: str) -> Timing:
    """`comment` is the file's own. Raises InputError if the times that the file must have are damaged."""
    chunks = wave_chunks.read_chunks(path)
    return (
        harp.timing(path, chunks, samples, channels)
        or audiomoth.timing(path, chunks, comment, samples, sample_rate_hz)
        or soundtrap.timing(path, samples, sample_rate_hz)
        or wave_chunks.guano_timing(chunks)
        or wave_chunks.broadcast_timing(chunks)
        or Timing()
    )
