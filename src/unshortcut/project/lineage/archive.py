"""The datasets of registered versions, stored by hash.

`dvc gc` deletes every cache entry that dvc.lock no longer names, so the MLflow store has its own
copy of each file. DVC's cache, the workspace and the remote are secondary sources.
"""

import shutil
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import polars as pl

from unshortcut import files
from unshortcut.data import schemas
from unshortcut.errors import InputError
from unshortcut.project.lineage.remote import FILES_DIRECTORY, Remote
from unshortcut.project.lockfile import Lockfile
from unshortcut.project.tracking.local import get_archive_directory
from unshortcut.project.tracking.manifest import Dataset, StoredFile
from unshortcut.project.tracking.registry import CorruptVersionError, Registry

_SCHEMAS = {schema.name: schema for schema in (schemas.RAW, schemas.ANNOTATED, schemas.REBALANCED)}


class MissingFileError(InputError):
    """No intact copy of a file is available."""


class Archive:
    """Verified access to the files that manifests name."""

    def __init__(self, project: Path, download_directory: Path, remote: str | None = None) -> None:
        """Open the archive. An explicit `remote` is verified too; the default one is a fallback."""
        self._project = project
        self._download_directory = download_directory
        self._remote_name = remote
        self._lock = Lockfile(project)
        self._directory = get_archive_directory(project)
        if remote:
            _ = self._remote  # so that a wrong name is reported, whether or not a file is missing

    def fetch(self, file: StoredFile) -> Path:
        """Return a copy of `file` that matches its hash, or raise `MissingFileError`."""
        path = self._find_local_copy(file) or self._download(file)
        if _is_intact(path, file):
            return path
        raise MissingFileError(f"{file.path} has no intact copy in the project or on its remote.")

    def read_rows(self, dataset: Dataset) -> pl.DataFrame:
        """Return the validated rows of `dataset`."""
        return schemas.read_dataset(self.fetch(dataset.file), _SCHEMAS[dataset.schema])

    def store(self, file: StoredFile, download: bool = False) -> None:
        """Copy `file` into the archive, from the remote too if `download` is set."""
        find = self.fetch if download else self._find_local_copy
        if not self._get_archive_path(file).exists() and (source := find(file)):
            with files.write_atomically(self._get_archive_path(file)) as temporary_path:
                shutil.copyfile(source, temporary_path)

    def find_corrupt_copies(self, file: StoredFile) -> list[str]:
        """Return a sentence for each local copy of `file` that does not match its hash."""
        archived = self._get_archive_path(file)
        cached = self._get_cache_path(file)
        workspace = self._project / file.path
        remedies = {
            archived: f"in the store. Delete {archived}, and run `dvc repro` or restore a backup.",
            cached: f"in the DVC cache. Delete {cached}, and fetch or commit it again.",
        }
        # With another hash in dvc.lock, the workspace has a newer file.
        if self._locked_hashes.get(file.path) == file.md5:
            remedies[workspace] = "in the workspace. `dvc checkout --force` restores it."
        return [
            f"{file.path} has changed {remedy}"
            for path, remedy in remedies.items()
            if path.exists() and not _is_intact(path, file)
        ]

    def find_missing_copies(self, file: StoredFile) -> list[str]:
        """Return a sentence if `file` has no intact copy, or none on the explicit remote."""
        has_local_copy = self._find_local_copy(file) is not None
        if (has_local_copy and not self._remote_name) or _is_intact(
            copy := self._download(file), file
        ):
            return []
        if copy.exists():
            return [f"{file.path} has changed on the remote, where its name is {file.sha256}."]
        if has_local_copy:
            return [f"{file.path} is missing from the remote. `unshortcut push` sends it."]
        return [f"{file.path} is missing from the project, and from any remote."]

    @cached_property
    def _remote(self) -> Remote | None:
        return Remote.from_project(self._project, self._remote_name)

    @cached_property
    def _locked_hashes(self) -> dict[str, str]:
        return self._lock.get_file_hashes()

    def _get_archive_path(self, file: StoredFile) -> Path:
        return self._directory / file.sha256

    def _get_cache_path(self, file: StoredFile) -> Path:
        return self._lock.get_cache_path(file.md5)

    def _find_local_copy(self, file: StoredFile) -> Path | None:
        paths = self._get_archive_path(file), self._get_cache_path(file), self._project / file.path
        return next((path for path in paths if _is_intact(path, file)), None)

    def _download(self, file: StoredFile) -> Path:
        """Download `file`, and return the target path. It is absent if the remote has no copy."""
        copy = self._download_directory / file.sha256
        if (
            self._remote
            and not copy.exists()
            and not self._remote.get(copy, FILES_DIRECTORY, file.sha256)
        ):
            self._remote.get_from_dvc(copy, file.md5)
        return copy


def archive_files(registry: Registry, project: Path) -> None:
    """Archive the datasets of all registered versions, as far as they are available locally."""
    archive = Archive(project, registry.download_directory)
    for version in registry.list_versions([]):
        with suppress(CorruptVersionError):  # `lineage --verify` reports it
            for file in version.manifest.data_files:
                archive.store(file)


def _is_intact(path: Path, file: StoredFile) -> bool:
    return path.is_file() and files.hash_file(path) == file.sha256
