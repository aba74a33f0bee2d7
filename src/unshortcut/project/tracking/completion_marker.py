"""Detecting, without importing MLflow, that a local store already has a study's results."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from unshortcut import files
from unshortcut.errors import InputError
from unshortcut.project.tracking import local

_SQLITE_HEADER_BYTES = 100  # includes the file's change counter


class RunEnding(NamedTuple):
    """The final output of a `dvc repro`."""

    lines: str  # the end of the terminal's summary
    opening: str  # the first screen of its report, as HTML


@dataclass(frozen=True)
class CompletionMarker:
    """A file that records which `results` were published, and the store's state afterwards."""

    project: Path
    study: str
    results: list[str]  # the hashes of all files that would be published

    def read(self) -> RunEnding | None:
        """Return the recorded outcome if neither the results nor the store has changed."""
        with suppress(InputError, OSError, KeyError):
            document = files.read_document(self._path)
            if document["state"] == self._hash_state():
                return RunEnding(*document["outcome"])
        return None

    def write(self, outcome: RunEnding) -> None:
        """Record `outcome` with the current state. Nothing is recorded for a server."""
        if state := self._hash_state():
            files.write_document(self._path, {"state": state, "outcome": outcome})

    @property
    def _path(self) -> Path:
        return self.project / ".cache" / "published" / f"{self.study}.json"

    def _hash_state(self) -> str | None:
        """Hash the results and the store. Return None for a server, which others can change."""
        if not (database := local.get_database_path(self.project)):
            return None
        with database.open("rb") as file:
            header = file.read(_SQLITE_HEADER_BYTES).hex()
        logged = (local.get_artifact_root(self.project) / self.study).glob("*/artifacts/*/*.*")
        archived = local.get_archive_directory(self.project).glob("*")
        watched = sorted([*database.parent.glob(f"{database.name}*"), *logged, *archived])
        changes = [(str(path), path.stat().st_mtime_ns) for path in watched]
        return files.hash_value([self.results, header, changes])
