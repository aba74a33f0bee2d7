"""Pushing registered versions to a DVC remote, and restoring them in a clone."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from unshortcut import files
from unshortcut.errors import InputError
from unshortcut.project import paths
from unshortcut.project.artifacts import load, save
from unshortcut.project.lineage.archive import Archive, MissingFileError
from unshortcut.project.lineage.remote import FILES_DIRECTORY, Remote
from unshortcut.project.tracking import local, snapshot
from unshortcut.project.tracking.connection import connect
from unshortcut.project.tracking.registry import (
    CorruptVersionError,
    RegisteredVersion,
    open_registry,
)
from unshortcut.project.tracking.store import create_publishing_lock
from unshortcut.settings import read_yaml


@dataclass
class PushResult:
    """The outcome of `push`."""

    version_count: int
    file_count: int = 0
    has_registry: bool = False  # whether the remote now has the store itself
    failures: list[str] = field(default_factory=list)


def push(project: Path, names: list[str], remote_name: str | None) -> PushResult:
    """Push the datasets of the models `names`. If it is empty, push all, and a local store too."""
    remote = _require_remote(project, remote_name)
    database = local.get_database_path(project)
    with create_publishing_lock(project), open_registry(project) as registry:
        versions = registry.list_versions(names)
        pushed = PushResult(len(versions))
        sources = _collect_missing_datasets(
            versions, Archive(project, registry.download_directory), remote, pushed.failures
        )
        pushed.file_count = _send(remote, sources)
        if database is None or names:
            return pushed
        remote_snapshot = _fetch_snapshot(project, remote)
        if remote_snapshot and not snapshot.is_descendant(project, remote_snapshot):
            pushed.failures.append(
                "The registry was not sent, since the remote has one that was pushed from another "
                f"copy of the project. To continue from that one, move {database.name} away, and "
                "run `unshortcut pull` and `dvc repro`. People who publish side by side need an "
                f"MLflow server, in {local.URI_VARIABLE}."
            )
            return pushed
        local_snapshot, sources = snapshot.create_snapshot(
            project, database, registry.download_directory
        )
        pushed.file_count += _send(remote, sources)
        save(listing := registry.download_directory / "snapshot.json", local_snapshot)
        remote.put(listing, *_get_snapshot_path(project))
        pushed.has_registry = True
    return pushed


def pull(project: Path, remote_name: str | None) -> list[str]:
    """Restore the pushed store with its datasets, and return a message for each missing file."""
    remote = _require_remote(project, remote_name)
    database = local.get_database_path(project)
    if database and not database.exists():
        if (pushed := _fetch_snapshot(project, remote)) is None:
            raise InputError(
                "The remote has no registry for this study. Run `unshortcut push` where the "
                "models were made."
            )
        with create_publishing_lock(project):
            _restore(remote, pushed.map_paths(database, local.get_artifact_root(project)))
        with connect(project):  # points the store's paths to this directory
            pass
    elif (
        database
        and (pushed := _fetch_snapshot(project, remote))
        and not snapshot.is_descendant(project, pushed)
    ):
        raise InputError(
            f"The remote has a registry that {database.name} lacks, and that file is never "
            "overwritten. Move it away, and pull again."
        )
    failures = []
    with open_registry(project) as registry:
        archive = Archive(project, registry.download_directory, remote_name)
        for version in registry.list_versions([]):
            try:
                for file in version.manifest.data_files:
                    archive.store(file, download=True)
            except (CorruptVersionError, MissingFileError) as error:
                failures.append(_describe_error(version, error))
    return failures


def can_restore(project: Path, remote_name: str | None) -> bool:
    """Return whether `project` has no local store, and its remote has one."""
    if (database := local.get_database_path(project)) is None or database.exists():
        return False
    if not (project / paths.PARAMS).exists() or not (
        remote := Remote.from_project(project, remote_name)
    ):
        return False
    return _fetch_snapshot(project, remote) is not None


def _require_remote(project: Path, name: str | None) -> Remote:
    if remote := Remote.from_project(project, name):
        return remote
    raise InputError("There is no DVC remote. Add one: dvc remote add -d NAME URL")


def _collect_missing_datasets(
    versions: list[RegisteredVersion], archive: Archive, remote: Remote, failures: list[str]
) -> dict[str, Path]:
    """Return a verified copy of each dataset that `remote` lacks, by SHA-256."""
    sources: dict[str, Path] = {}
    for version in versions:
        try:
            data_files = version.manifest.data_files
        except CorruptVersionError as error:
            failures.append(str(error))
            continue
        for file in data_files:
            try:
                if file.sha256 not in remote.hashes and file.sha256 not in sources:
                    sources[file.sha256] = archive.fetch(file)
            except MissingFileError as error:
                failures.append(_describe_error(version, error))
    return sources


def _describe_error(version: RegisteredVersion, error: InputError) -> str:
    return str(error) if isinstance(error, CorruptVersionError) else f"{version.uri}: {error}"


def _send(remote: Remote, sources: dict[str, Path]) -> int:
    missing_hashes = sorted(sources.keys() - remote.hashes)
    for digest in missing_hashes:
        remote.put(sources[digest], FILES_DIRECTORY, digest)
        remote.hashes.add(digest)
    return len(missing_hashes)


def _restore(remote: Remote, hashes: dict[Path, str]) -> None:
    fetched: dict[str, Path] = {}
    for path, digest in hashes.items():
        with files.write_atomically(path) as temporary_path:
            if digest in fetched:
                shutil.copyfile(fetched[digest], temporary_path)
            elif (
                not remote.get(temporary_path, FILES_DIRECTORY, digest)
                or files.hash_file(temporary_path) != digest
            ):
                raise InputError(
                    f"The remote's copy of {path.name} is missing or damaged. Delete "
                    f"unshortcut/{FILES_DIRECTORY}/{digest} there, and push again."
                )
        fetched[digest] = path


def _get_snapshot_path(project: Path) -> tuple[str, str]:
    """Return the snapshot's path on the remote. It has the study's name, for shared remotes."""
    return "registries", f"{read_yaml(project / paths.PARAMS)['study']}.json"


def _fetch_snapshot(project: Path, remote: Remote) -> snapshot.Snapshot | None:
    with TemporaryDirectory() as temporary_directory:
        listing = Path(temporary_directory) / "snapshot.json"
        exists = remote.get(listing, *_get_snapshot_path(project))
        return load(listing, snapshot.Snapshot) if exists else None
