"""A sensor's stored stage states: `checkpoints/<sensor>/<service>.msgpack`."""

import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from halocline.errors import InputError
from halocline.files.disk import write_atomically
from halocline.packing import State, pack, unpack

FORMAT = 1


class CheckpointFile:
    def __init__(self, data_dir: Path, sensor: str, service: str) -> None:
        self.path = sensor_folder(data_dir, sensor) / f"{service}.msgpack"

    @property
    def was_set_aside(self) -> bool:
        return self.path.with_suffix(".corrupt").exists()

    def read(self) -> State:
        envelope = unpack(self.path.read_bytes())
        if envelope["format"] != FORMAT:
            raise InputError(f"it has format {envelope['format']}, and this Halocline reads {FORMAT}")
        if zlib.crc32(envelope["state"]) != envelope["crc32"]:
            raise InputError("its checksum is wrong")
        return unpack(envelope["state"])

    def write(self, packed_state: bytes) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(
            self.path, pack({"format": FORMAT, "crc32": zlib.crc32(packed_state), "state": packed_state})
        )

    def set_aside(self) -> Path:
        return self.path.replace(self.path.with_suffix(".corrupt"))

    def delete(self) -> None:
        """With any copy that was set aside, or that a kill left half written."""
        for path in self.path.parent.glob(f"{self.path.stem}.*"):
            path.unlink(missing_ok=True)
        with suppress(OSError):  # other services may still have files there
            self.path.parent.rmdir()


def sensor_folder(data_dir: Path, sensor: str) -> Path:
    return data_dir / "checkpoints" / sensor


def stored_sensors(data_dir: Path, services: Collection[str]) -> list[str]:
    """A sensor whose checkpoints were all set aside still has to be watched."""
    files = [*data_dir.glob("checkpoints/*/*.msgpack"), *data_dir.glob("checkpoints/*/*.corrupt")]
    return sorted({file.parent.name for file in files if file.stem in services})
