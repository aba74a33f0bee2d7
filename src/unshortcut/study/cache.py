"""A cache of finished work, which persists between runs. Any entry may be deleted at any time."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from unshortcut import files
from unshortcut.errors import InputError

CONTENT_DIRECTORY = "content"
CHECKPOINT_DIRECTORY = "scratch"  # inside an entry; it survives an interrupted build
_COMPLETION_MARKER = "files.json"


def verify_entry(entry: Path) -> dict[str, str] | None:
    """Return the hashes of an entry's files, or None if it is absent, incomplete or damaged."""
    try:
        hashes: dict[str, str] = files.read_document(entry / _COMPLETION_MARKER)["files"]
    except (InputError, KeyError):
        return None
    return hashes if hashes == files.hash_directory(entry / CONTENT_DIRECTORY) else None


def ensure_entry(entry: Path, build: Callable[[Path], None]) -> tuple[Path, dict[str, str]]:
    """Return the directory that `build` has filled, now or earlier, and its files' hashes."""
    content_directory = entry / CONTENT_DIRECTORY
    entry.mkdir(parents=True, exist_ok=True)
    with FileLock(entry / "lock"):
        if (hashes := verify_entry(entry)) is None:
            (entry / _COMPLETION_MARKER).unlink(missing_ok=True)
            shutil.rmtree(content_directory, ignore_errors=True)
            content_directory.mkdir()
            build(content_directory)
            shutil.rmtree(entry / CHECKPOINT_DIRECTORY, ignore_errors=True)
            hashes = files.hash_directory(content_directory)
            files.write_document(entry / _COMPLETION_MARKER, {"files": hashes})
        return content_directory, hashes
