"""Hashes, atomic writes, and JSON documents that carry a format version."""

import hashlib
import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from unshortcut.errors import InputError

# Stored in every dataset, model, manifest and result. See docs/formats.md before raising it.
FORMAT_VERSION = 1


def hash_file(path: Path, algorithm: str = "sha256") -> str:
    """Return the hexadecimal digest of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def hash_directory(directory: Path) -> dict[str, str]:
    """Return the SHA-256 of each file, by its path relative to `directory`."""
    paths = sorted(path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): hash_file(path) for path in paths}


def hash_path(path: Path) -> str:
    """Return the SHA-256 of a file, or one digest of a whole directory."""
    return hash_value(hash_directory(path)) if path.is_dir() else hash_file(path)


def hash_value(value: Any) -> str:
    """Return the SHA-256 of the JSON form of `value`."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write `text` atomically, as UTF-8 with LF line endings."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: Any) -> None:
    """Write `value` atomically as JSON."""
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def write_document(path: Path, content: Mapping[str, Any]) -> None:
    """Write `content` as JSON, with the current format version."""
    write_json(path, {"format_version": FORMAT_VERSION, **content})


def read_document(path: Path) -> dict[str, Any]:
    """Return the content of a file from `write_document`, after checking its version."""
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        version = content.pop("format_version")
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise create_corruption_error(path) from error
    if not isinstance(version, int):
        raise create_corruption_error(path)
    check_version(path, version)
    return content


def check_version(path: object, version: int) -> None:
    """Raise an InputError if `version`, of the file at `path`, is newer than this release."""
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade unshortcut."
        )


def create_corruption_error(path: Path) -> InputError:
    """Return the error for a stored file that is missing or unreadable."""
    return InputError(
        f"{path} is missing or damaged. Check the path. If the pipeline made it, restore it with "
        "`dvc checkout`, or rebuild it with `dvc repro`."
    )


def write_file(path: str | PathLike[str], content: str) -> None:
    """Write a file that the user has named, through any symbolic link, and explain a failure."""
    try:
        write_text(Path(path).resolve(), content)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", "that is no file name")
        raise InputError(f"Cannot write {path}: {reason}. Choose another path.") from None
