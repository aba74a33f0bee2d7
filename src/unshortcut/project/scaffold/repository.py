"""Initializing git and DVC in a new project."""

import logging
from collections.abc import Iterable
from pathlib import Path

from unshortcut.errors import InputError
from unshortcut.project.git import run_git

_IGNORED = (
    "/data",
    "/.cache/",
    "/artifacts/",
    "/reports/",
    "/dvc_plots/",
    "/mlflow.db*",
    "/mlartifacts/",
    "/.venv/",
)
# The tracked files that DVC or a stage's fingerprint hashes. `*.jinja` are prompt templates.
_HASHED_PATTERNS = (
    "/concepts.yaml",
    "/params.yaml",
    "/dvc.yaml",
    "/dvc.lock",
    "/data.dvc",
    "/data/**",
    "/packs/**",
    "*.jinja",
)
_ATTRIBUTES_COMMENT = "# Stages depend on file hashes, so git must not convert line endings."


def write_gitignore(path: Path) -> None:
    """Add the pipeline's outputs to the .gitignore file at `path`."""
    _append_missing_lines(path, _IGNORED)


def write_gitattributes(path: Path, *, is_new_repository: bool) -> None:
    """Add `-text` entries to the .gitattributes file at `path`, so that a checkout keeps hashes.

    Args:
        path: The file to create or extend.
        is_new_repository: Whether the repository is created for this project. If so, and `path`
            does not exist, all files are covered, since params can name any of them. Otherwise
            only the project's files are, so that the user's other files keep their attributes.
    """
    patterns = ("*",) if is_new_repository and not path.exists() else _HASHED_PATTERNS
    entries = [f"{pattern} -text" for pattern in patterns]
    _append_missing_lines(path, [_ATTRIBUTES_COMMENT, *entries])


def _append_missing_lines(path: Path, lines: Iterable[str]) -> None:
    """Append each of `lines` that the file at `path` lacks, and keep its existing content."""
    existing_lines = path.read_bytes().splitlines() if path.exists() else []
    with path.open("a", encoding="utf-8", newline="\n") as file:
        if existing_lines:
            file.write("\n")
        file.writelines(f"{line}\n" for line in lines if line.encode() not in existing_lines)


def initialize_dvc(directory: Path) -> None:
    """Initialize DVC in `directory` if necessary, and add `data` to its cache."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    logging.getLogger("dvc").setLevel(logging.ERROR)
    root = directory.resolve()
    try:
        is_new = not (root / ".dvc").exists()
        with Repo.init(str(root)) if is_new else Repo(str(root)) as repo:
            if is_new:
                with repo.config.edit() as config:
                    config["core"].update(analytics=False, check_update=False)
            repo.add(str(root / "data"))
    except DvcException as error:
        raise InputError(f"DVC could not be initialized in {directory}: {error}") from None


def commit_files(directory: Path, names: list[str]) -> bool:
    """Commit the files `names`, and return whether git accepted the commit."""
    default_identity = {"user.name": "unshortcut", "user.email": "unshortcut@localhost"}
    configured = run_git(directory, "config", "--list", "--name-only").split()
    identity = [
        part
        for key in default_identity.keys() - configured
        for part in ("-c", f"{key}={default_identity[key]}")
    ]
    try:
        run_git(directory, "add", "--", *names)
        run_git(
            directory, *identity, "commit", "--quiet", "--message", "Start an unshortcut project"
        )
    except InputError:  # a hook, or signing
        return False
    return True
