"""Snapshots of a local MLflow store, as lists of files that a DVC remote can hold."""

import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from unshortcut import files
from unshortcut.errors import InputError
from unshortcut.project.tracking import local
from unshortcut.project.tracking.connection import connect
from unshortcut.stored.manifest import SnapshotSchema
from unshortcut.stored.mapping import ResultSchema

_SNAPSHOT_TAG_PREFIX = "unshortcut.snapshot."  # a store has a tag for each of its snapshots
_DEFAULT_EXPERIMENT = "0"


@dataclass(frozen=True)
class Snapshot:
    """The file hashes of a store. `mark` is a unique id, which the store also has as a tag."""

    stored_schema: ClassVar[type[ResultSchema]] = SnapshotSchema

    mark: str
    database: str  # its SHA-256
    artifacts: dict[str, str]  # the SHA-256 of each file, by its path under `mlartifacts`

    def map_paths(self, database: Path, root: Path) -> dict[Path, str]:
        """Return each file's hash by its path. `database` is last, so that it is restored last."""
        hashes = {root / name: digest for name, digest in self.artifacts.items()}
        for path in hashes:
            if not path.resolve().is_relative_to(root.resolve()):
                raise InputError(f"The remote's registry names {path}, which is outside {root}.")
        return {**hashes, database: self.database}


def is_descendant(project: Path, snapshot: Snapshot) -> bool:
    """Return whether the store of `project` created `snapshot`, or was restored from it."""
    with connect(project, "review") as client:
        return (
            _SNAPSHOT_TAG_PREFIX + snapshot.mark in client.get_experiment(_DEFAULT_EXPERIMENT).tags
        )


def create_snapshot(
    project: Path, database: Path, temporary_directory: Path
) -> tuple[Snapshot, dict[str, Path]]:
    """Return a new snapshot of the store, and the file of each of its hashes."""
    mark = uuid.uuid4().hex
    root = local.get_artifact_root(project)
    with connect(project) as client:
        client.set_experiment_tag(_DEFAULT_EXPERIMENT, _SNAPSHOT_TAG_PREFIX + mark, "")
    copy = local.copy_database(database, temporary_directory)
    archive_directory = local.get_archive_directory(project)
    artifacts = {
        path.relative_to(root).as_posix(): files.hash_file(path)
        for path in sorted(root.rglob("*"))
        if path.is_file() and path.parent != archive_directory and "__pycache__" not in path.parts
    }
    snapshot = Snapshot(mark, files.hash_file(copy), artifacts)
    return snapshot, {digest: path for path, digest in snapshot.map_paths(copy, root).items()}
