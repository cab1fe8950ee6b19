"""A command's result files: all of them whole or none, and never in place of a user's file.

A hidden folder beside the results holds a receipt for each: the command that wrote it and its digest. A file
may be replaced only by that command, and only while it is unchanged, so annotations added to it are safe too.
"""

import hashlib
import os
from contextlib import ExitStack, suppress
from pathlib import Path
from types import TracebackType
from typing import Literal, Self

import filelock
from pydantic import BaseModel, ValidationError

from halocline.errors import InputError
from halocline.files.disk import write_atomically

OWN_FOLDER = ".halocline"


class OutputReceipt(BaseModel):
    version: Literal[1] = 1
    command: str
    sha256: list[str]
    """Of the new file and the one before it, since a run may be killed before it replaces that."""


class Outputs:
    """Write each result to the path that `stage` gives. Leaving `with` normally moves them all into place.

    Stage before the work, so that a refusal comes at once. An `OSError` becomes an `InputError`.
    """

    def __init__(self, command: str) -> None:
        self._command = command
        self._staged: dict[Path, Path] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def stage(self, path: Path) -> Path:
        """Keeps the suffix. Makes the folders above. A staged path that is never written changes nothing."""
        target = Path(os.path.realpath(path))
        if target in self._staged:
            raise InputError(f"two results would both be written to {path}; name another file to write")
        self._replaceable_digests(path)
        staged = target.parent / OWN_FOLDER / f"partial.{target.name}"
        try:
            staged.parent.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(staged.with_name(f"{target.name}.lock"))
            self._cleanup.enter_context(lock.acquire(timeout=0))
        except filelock.Timeout:
            raise InputError(f"another run is writing {path}") from None
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error
        staged.unlink(missing_ok=True)  # left by a run that was killed
        self._cleanup.callback(staged.unlink, missing_ok=True)
        self._staged[target] = staged
        return staged

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._cleanup:
            if error is None:
                try:
                    self._commit()
                except OSError as failure:
                    error = failure
            if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
                targets = {str(staged): target for target, staged in self._staged.items()}
                name = targets.get(str(error.filename), error.filename or "the results")
                raise InputError(f"cannot write {name}: {error.strerror or error}") from error

    def _commit(self) -> None:
        written = {target: staged for target, staged in self._staged.items() if staged.exists()}
        for target, staged in written.items():
            with staged.open("rb+") as file:
                os.fsync(file.fileno())
            # Checked again, since the user may have saved a file there during a long run.
            digests = [_digest(staged), *self._replaceable_digests(target)]
            receipt = OutputReceipt(command=self._command, sha256=digests)
            write_atomically(_receipt_path(target), receipt.model_dump_json().encode())
        for target, staged in written.items():
            staged.replace(target)

    def _replaceable_digests(self, path: Path) -> list[str]:
        """Of what is at `path` now, if anything. Raises if that must stay."""
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file to write")
        if not path.exists() or (path.is_file() and not path.stat().st_size):
            return []
        receipt = read_receipt(path)
        if not receipt or receipt.command != self._command:
            cause = f"`halocline {self._command}` has no record of writing it"
        elif (digest := _digest(path)) not in receipt.sha256:
            cause = f"it has changed since `halocline {self._command}` wrote it"
        else:
            return [digest]
        raise InputError(f"{path} would be overwritten, and {cause}; move it, or write somewhere else")


def read_receipt(path: Path) -> OutputReceipt | None:
    with suppress(OSError, ValidationError):
        return OutputReceipt.model_validate_json(_receipt_path(Path(os.path.realpath(path))).read_bytes())
    return None


def _receipt_path(target: Path) -> Path:
    return target.parent / OWN_FOLDER / f"{target.name}.receipt"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
