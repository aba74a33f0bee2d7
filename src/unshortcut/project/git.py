"""Running git in a project."""

import getpass
import subprocess
from pathlib import Path

from unshortcut.errors import InputError


def run_git(directory: Path, *arguments: str) -> str:
    """Run git in `directory` and return its output. Raise `InputError` if it fails."""
    process = subprocess.run(
        ["git", *arguments], cwd=directory, capture_output=True, encoding="utf-8", errors="replace"
    )
    if process.returncode:
        raise InputError(f"git failed in {directory}: {process.stderr.strip()}")
    return process.stdout.strip()


def try_git(directory: Path, *arguments: str) -> str:
    """Return git's output, or an empty string if it fails, as in a repository without commits."""
    try:
        return run_git(directory, *arguments)
    except InputError:
        return ""


def get_current_user(directory: Path) -> str:
    """Return git's user as `name <email>`, or the login name if git has none."""
    name, email = (try_git(directory, "config", f"user.{key}") for key in ("name", "email"))
    name = name or getpass.getuser()
    return f"{name} <{email}>" if email else name
