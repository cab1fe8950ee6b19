"""The browsers that are logged in: an empty file for each, so that a login outlives a restart."""

import logging
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)

MAX_LOGINS = 2000  # for each role; they give way by number, since the clock may be wrong


class Logins:
    """A name is `<role>-<expiry>-<digest>`, from which no cookie can be made. What is not listed is out."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names: dict[str, None] = {}
        with suppress(OSError):
            self._names = dict.fromkeys(sorted(path.name for path in folder.iterdir()))

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def add(self, name: str) -> None:
        self._names[name] = None
        role = name.partition("-")[0]
        try:
            for oldest in [other for other in self._names if other.startswith(role)][:-MAX_LOGINS]:
                self.remove(oldest)
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / name).touch()
        except OSError as error:  # a full disk must not lock the operator out
            log.warning("a login will end when the gateway restarts: %s", error)

    def remove(self, name: str) -> None:
        """Raises OSError, and keeps the login, if a restart would bring it back."""
        if (path := self._folder / name).exists():
            path.unlink()
        del self._names[name]
