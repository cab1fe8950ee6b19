"""The data folder: whole files or none, one owner, and room kept for alarms."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from halocline.errors import InputError

KEEP_FREE_BYTES = 256 * 2**20
"""Evidence and recordings give way below this, which holds days of one array's alarms."""
RESERVE_BYTES = 16 * 2**20  # some hours of one array's alarms
LOCK_WAIT_S = 2.0  # for a predecessor that is still exiting


def make_room(files: list[Path], folder: Path, quota_bytes: float, incoming_bytes: int = 0) -> bool:
    """Deletes from the front of `files` until quota and disk allow `incoming_bytes`; says if they do."""
    sizes = [file.stat().st_size for file in files]
    excess = incoming_bytes + max(sum(sizes) - quota_bytes, KEEP_FREE_BYTES - shutil.disk_usage(folder).free)
    for file, size in zip(files, sizes, strict=True):
        if excess <= 0:
            break
        file.unlink()
        excess -= size
    return excess <= 0


class Reserve:
    """Space that is held back in a file, and handed to the alarm history if something else fills the disk."""

    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / "reserve"

    def refill(self) -> None:
        if not self._path.exists():
            write_atomically(self._path, os.urandom(RESERVE_BYTES))  # zeros might be compressed away

    def release(self) -> None:
        self._path.unlink(missing_ok=True)


def show_life(alive: Path) -> None:
    with suppress(OSError):  # a full disk is reported where it matters
        alive.touch()


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def claim(data_dir: Path, service: str, shard: int = 0) -> Iterator[Path]:
    """Locks a service's part of the folder, and gives the file that it touches for as long as it works."""
    folder = data_dir / "running"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = filelock.FileLock(folder / f"{service}-{shard}.lock").acquire(timeout=LOCK_WAIT_S)
    except filelock.Timeout:
        raise InputError(f"another {service} service uses {data_dir}; stop it, or set --data-dir") from None
    except OSError as error:
        raise InputError(f"cannot use the data folder {data_dir}: {error.strerror}") from error
    with held:
        yield folder / f"{service}-{shard}.alive"
