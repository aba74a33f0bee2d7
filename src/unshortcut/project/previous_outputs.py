"""A stage's previous outputs, from which it keeps split assignments and concepts stable.

DVC deletes a stage's outputs before it runs the stage, but dvc.lock still has their hashes.
"""

import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from unshortcut import files
from unshortcut.errors import InputError
from unshortcut.project import paths
from unshortcut.project.artifacts import load, read_raw, write_raw
from unshortcut.project.lineage.remote import Remote
from unshortcut.project.lockfile import Lockfile
from unshortcut.study.records import ConceptList, RawData

_RAW_DIRECTORY = paths.RAW_ROWS.parent


def read_previous_raw() -> RawData | None:
    """Return the last outputs of the stage `ingest`, or None if they are not available."""
    resolve_path = _find_outputs([paths.RAW_INFO, paths.RAW_ROWS])
    return read_raw(resolve_path) if resolve_path else None


def read_previous_concepts() -> ConceptList | None:
    """Return the last concept list, or None if it is not available."""
    path = find_previous_file(paths.CONCEPTS)
    if path:
        return load(path, ConceptList)
    if (lockfile := _open_lockfile()) and lockfile.has_output(paths.CONCEPTS.parent):
        print(
            f"warning: dvc.lock records {paths.CONCEPTS.parent}, but neither the DVC cache nor the "
            "default remote has it, so any concepts are discovered again. To keep the earlier "
            "ones, restore dvc.lock with git, and run `dvc pull` first."
        )
    return None


def find_previous_file(path: Path) -> Path | None:
    """Return the last version of the output file `path`, or None if it is not available."""
    resolve_path = _find_outputs([path])
    return resolve_path(path) if resolve_path else None


def write_raw_without_history(raw: RawData) -> None:
    """Write `raw`, which was split without the previous split assignments.

    Raises:
        InputError: If dvc.lock records other outputs. Earlier training rows could then be in a
            test set, so nothing is left in the workspace.
    """
    write_raw(raw)
    lockfile = _open_lockfile()
    if not lockfile or not lockfile.has_output(_RAW_DIRECTORY):
        return
    if lockfile.get_output_hash(_RAW_DIRECTORY) != _hash_like_dvc(_RAW_DIRECTORY):
        shutil.rmtree(_RAW_DIRECTORY)
        raise InputError(
            f"dvc.lock records a split history in {_RAW_DIRECTORY} that neither the DVC cache nor "
            "the default remote has. Without it, rows that trained a registered model could "
            "become test rows. Run `dvc push` where the study last ran, and then `dvc pull` here. "
            "To assign new splits instead, delete dvc.lock."
        )


def _hash_like_dvc(directory: Path) -> str:
    """Return the hash that dvc.lock would record for `directory`: the MD5 of its listing."""
    hashes = {
        path.relative_to(directory).as_posix(): files.hash_file(path, "md5")
        for path in directory.rglob("*")
        if path.is_file()
    }
    listing = [{"md5": hashes[name], "relpath": name} for name in sorted(hashes)]
    return hashlib.md5(json.dumps(listing).encode(), usedforsecurity=False).hexdigest() + ".dir"


def _open_lockfile() -> Lockfile | None:
    return Lockfile(Path.cwd()) if Path(".dvc").is_dir() else None


def _find_outputs(required_paths: list[Path]) -> Callable[[Path], Path] | None:
    """Return a function that maps the paths of one output directory to their last versions.

    The sources are DVC's cache, the default remote and the workspace, in that order.
    """
    directory = required_paths[0].parent
    lockfile = _open_lockfile()
    if lockfile and lockfile.has_output(directory):
        if listing_hash := lockfile.get_output_hash(directory):
            _fetch_missing(lockfile, [listing_hash])
        hashes = {
            Path(name): md5
            for name, md5 in lockfile.get_file_hashes().items()
            if Path(name).parent == directory
        }
        _fetch_missing(lockfile, list(hashes.values()))
        cached = {path: lockfile.get_cache_path(md5) for path, md5 in hashes.items()}
        if cached.keys() >= set(required_paths) and all(map(Path.exists, cached.values())):
            return lambda path: cached.get(path, path)
    return Path if all(path.exists() for path in required_paths) else None


def _fetch_missing(lockfile: Lockfile, hashes: list[str]) -> None:
    """Download those of `hashes` that DVC's cache lacks and the default remote has intact."""
    missing_hashes = [md5 for md5 in hashes if not lockfile.get_cache_path(md5).exists()]
    remote = Remote.from_project(Path.cwd()) if missing_hashes else None
    if remote is None:
        return
    with TemporaryDirectory() as directory:
        for md5 in missing_hashes:
            download = Path(directory) / md5
            if not remote.get_from_dvc(download, md5):
                continue
            if files.hash_file(download, "md5") == md5.removesuffix(".dir"):
                with files.write_atomically(lockfile.get_cache_path(md5)) as temporary_path:
                    shutil.copyfile(download, temporary_path)
