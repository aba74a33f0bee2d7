"""The stage outputs that dvc.lock records, and their paths in DVC's cache.

The cache layout, which DVC documents, is read directly. `dvc.api` resolves a path only at a git
revision or in the workspace, whereas these lookups are by MD5 and run inside a stage.
"""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from unshortcut import files
from unshortcut.project.paths import PARAMS, STAMPS
from unshortcut.settings import read_yaml


class Lockfile:
    """The dvc.lock of the project in a directory. A missing file has no stages."""

    def __init__(self, project: Path) -> None:
        from dvc.config import Config

        cache_directory = Config(str(project / ".dvc"))["cache"].get("dir")
        self._cache = Path(cache_directory or project / ".dvc" / "cache") / "files" / "md5"
        lock = read_yaml(path) if (path := project / "dvc.lock").exists() else None
        self._stages = (lock or {}).get("stages", {})
        stages = self._stages.values()
        self._outputs = [output for stage in stages for output in stage.get("outs", [])]

    def get_cache_path(self, md5: str) -> Path:
        """Return the path of the cache entry `md5`, which may not exist."""
        return self._cache / md5[:2] / md5[2:]

    def has_output(self, path: Path) -> bool:
        """Return whether `path` is a recorded stage output."""
        return any(output["path"] == path.as_posix() for output in self._outputs)

    def get_output_hash(self, path: Path) -> str | None:
        """Return the MD5 of the stage output `path`. That of a directory ends in `.dir`."""
        hashes = {output["path"]: output.get("md5") for output in self._outputs}
        return hashes.get(path.as_posix())

    def get_file_hashes(self) -> dict[str, str]:
        """Return the MD5 of each output file, except in directories whose listing is not cached."""
        return dict(item for output in self._outputs for item in self._iter_files(output))

    def get_params(self) -> dict[str, Any] | None:
        """Return the content of params.yaml that the stage `configure` last ran on."""
        return self._stages.get("configure", {}).get("params", {}).get(str(PARAMS))

    def find_outdated_stages(self, names: Collection[str]) -> list[str]:
        """Return those of `names` that ran on another stamp, or on another stage's old output."""
        hashes = {output["path"]: output.get("md5") for output in self._outputs}
        for path in STAMPS.glob("*.json"):
            hashes[path.as_posix()] = files.hash_file(path, "md5")
        return [
            name
            for name, stage in self._stages.items()
            if name in names
            if any(
                item.get("md5") and hashes.get(item["path"]) not in (None, item["md5"])
                for item in stage.get("deps", [])
            )
        ]

    def delete_corrupt_entries(self) -> list[str]:
        """Delete corrupt cache entries, and return their workspace paths.

        DVC would restore such a file unchecked, but reruns the stage if it is missing. Files are
        hashed only if their sizes differ from the recorded total.
        """
        discarded = []
        for output in self._outputs:
            entries = [(output["path"], output["md5"])] if "md5" in output else []
            entries += self._iter_files(output)
            cached = [(name, md5, self.get_cache_path(md5)) for name, md5 in dict(entries).items()]
            present = [item for item in cached if item[2].exists()]
            size = sum(path.stat().st_size for _, md5, path in present if "." not in md5)
            for name, md5, path in present if size != _get_size(output) else []:
                if path.exists() and files.hash_file(path, "md5") != md5.removesuffix(".dir"):
                    path.unlink()
                    discarded.append(name)
        return discarded

    def _iter_files(self, output: dict[str, Any]) -> Iterator[tuple[str, str]]:
        if "files" in output:  # after a push to a remote that is `version_aware`
            yield from (
                (f"{output['path']}/{file['relpath']}", file["md5"]) for file in output["files"]
            )
            return
        if "md5" not in output:
            return
        if not output["md5"].endswith(".dir"):
            yield output["path"], output["md5"]
            return
        with suppress(OSError, ValueError):  # the listing is itself in the cache
            for entry in json.loads(self.get_cache_path(output["md5"]).read_bytes()):
                yield f"{output['path']}/{entry['relpath']}", entry["md5"]


def _get_size(output: dict[str, Any]) -> int:
    return sum(entry.get("size", 0) for entry in output.get("files", [output]))
