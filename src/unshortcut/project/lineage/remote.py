"""A project's DVC remote. Our files are in a directory that `dvc gc` does not clean."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from unshortcut.errors import InputError

logging.getLogger("dvc").setLevel(logging.ERROR)  # it writes to standard output, as --json does

FILES_DIRECTORY = "files"  # each file in it is named by its SHA-256


class Remote:
    """File operations in the directory `unshortcut` of a DVC remote."""

    def __init__(self, remote: Any) -> None:
        self._remote = remote
        self._fs = remote.fs

    @staticmethod
    def from_project(project: Path, name: str | None = None) -> "Remote | None":
        """Return the remote `name`, or else the default remote if there is one."""
        from dvc.exceptions import DvcException, NotDvcRepoError
        from dvc.repo import Repo

        try:
            repo = Repo(str(project))
        except NotDvcRepoError:
            raise InputError(
                f"{project} is no DVC project. Run this in the project, or in a clone of it."
            ) from None
        except DvcException as error:
            raise InputError(f"DVC cannot open {project}: {error}") from None
        with _convert_remote_errors():
            remote_name = name or repo.config["core"].get("remote")
            return Remote(repo.cloud.get_remote(name)) if remote_name else None

    @cached_property
    def hashes(self) -> set[str]:
        """The SHA-256 of each file in `FILES_DIRECTORY`."""
        with _convert_remote_errors():
            directory = self._join_path(FILES_DIRECTORY)
            return set(
                map(self._fs.name, self._fs.find(directory) if self._fs.exists(directory) else [])
            )

    def put(self, source: Path, *parts: str) -> None:
        """Upload `source` to the path `parts`."""
        with _convert_remote_errors():
            path = self._join_path(*parts)
            self._fs.makedirs(self._fs.parent(path), exist_ok=True)
            self._fs.put_file(str(source), path)

    def get(self, target: Path, *parts: str) -> bool:
        """Download the path `parts` to `target`, and return whether it exists."""
        with _convert_remote_errors():
            return self._download(self._join_path(*parts), target)

    def get_from_dvc(self, target: Path, md5: str) -> bool:
        """Download DVC's object `md5` to `target`, and return whether it exists."""
        with _convert_remote_errors():
            return self._download(self._remote.odb.oid_to_path(md5), target)

    def _join_path(self, *parts: str) -> str:
        return self._fs.join(self._remote.path, "unshortcut", *parts)

    def _download(self, path: str, target: Path) -> bool:
        if exists := self._fs.exists(path):
            self._fs.get_file(path, str(target))
        return exists


@contextmanager
def _convert_remote_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each kind of remote has errors of its own
        raise InputError(f"The DVC remote failed: {error}\nCheck `dvc remote list`.") from None
