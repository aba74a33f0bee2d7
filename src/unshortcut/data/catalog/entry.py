"""The structure of a catalog entry, and fetching its files by checksum."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from unshortcut.data.names import MIRROR_VARIABLE
from unshortcut.data.table import Table
from unshortcut.errors import InputError
from unshortcut.files import hash_file, write_atomically

_BLOB_ID_LENGTH = 40  # digits


@dataclass(frozen=True)
class RemoteFile:
    """A public file, with its checksum and its credit."""

    path: str  # inside a mirror directory or the download cache
    checksum: str  # its SHA-256, or its git blob id where only that is known
    url: str
    credit: str
    licence: str | None

    def fetch(self, project: Path) -> Path:
        """Return a verified local copy, from the mirror if one is set, or else downloaded once."""
        if mirror := os.environ.get(MIRROR_VARIABLE):
            return self._from_mirror(project / Path(mirror).expanduser() / self.path)
        import pooch

        target = project / ".cache" / "downloads" / self.path
        if target.is_file() and self._matches(target):
            return target
        try:
            with write_atomically(target) as temporary_path:
                # Not pooch.retrieve, which cannot check a git blob id.
                pooch.HTTPDownloader(progressbar=True)(self.url, str(temporary_path), None)
                if not self._matches(temporary_path):
                    raise self._build_download_error(target, "its checksum is wrong")
        except OSError:
            raise self._build_download_error(target, "the request failed") from None
        return target

    def _build_download_error(self, target: Path, reason: str) -> InputError:
        return InputError(
            f"Could not download {target.name}: {reason}.\n"
            f"Download {self.url}\n({self._checksum_description})\nand save it as {target},\n"
            f"or set {MIRROR_VARIABLE} to a directory that holds {self.path}."
        )

    def _from_mirror(self, path: Path) -> Path:
        if not path.is_file():
            raise InputError(
                f"{MIRROR_VARIABLE} is set, but there is no {path}. Download {self.url} to that "
                "place, or unset the variable."
            )
        if not self._matches(path):
            raise InputError(
                f"{path} does not have the {self._checksum_description}. Replace it with "
                f"{self.url}."
            )
        return path

    @property
    def _checksum_description(self) -> str:
        algorithm = "git blob id" if len(self.checksum) == _BLOB_ID_LENGTH else "SHA-256"
        return f"{algorithm} {self.checksum}"

    def _matches(self, path: Path) -> bool:
        if len(self.checksum) != _BLOB_ID_LENGTH:
            return hash_file(path) == self.checksum
        content = path.read_bytes()
        return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() == self.checksum


Fetch = Callable[[RemoteFile], Path]


def build_github_url(repository: str, commit: str) -> str:
    """Return the URL of the raw files of `repository` at `commit`."""
    return f"https://raw.githubusercontent.com/{repository}/{commit}"


@dataclass(frozen=True)
class Entry:
    """A public dataset. Each function fetches its files, and returns a user's kind of table."""

    read: Callable[[Fetch], Table]
    counterfactuals: Callable[[Fetch], list[Table]] | None = None
    word_labels: Callable[[Fetch], Table] | None = None
    pairs: Callable[[Fetch], Table] | None = None


def build_table(name: str, frame: pl.DataFrame) -> Table:
    """Return a table of rows that come from several files, numbered as records."""
    return Table(name, frame, pl.int_range(1, frame.height + 1, eager=True), "record")
