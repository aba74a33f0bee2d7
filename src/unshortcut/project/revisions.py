"""Reading a study's results at another git revision."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

from unshortcut.errors import InputError
from unshortcut.project import paths
from unshortcut.project.artifacts import load
from unshortcut.study.findings import Findings, RunAudit
from unshortcut.study.selection import Selection


def read_winner_at_revision(revision: str) -> RunAudit:
    """Return the winner's audit at `revision`, from the DVC cache or the default remote."""
    from dvc.api import DVCFileSystem

    logging.getLogger("dvc").setLevel(logging.ERROR)
    with TemporaryDirectory() as temporary_directory:
        findings, selection = (
            Path(temporary_directory) / path.name for path in (paths.FINDINGS, paths.WINNER)
        )
        try:
            file_system = DVCFileSystem(str(Path.cwd()), rev=revision)
            for path, copy in ((paths.FINDINGS, findings), (paths.WINNER, selection)):
                copy.write_bytes(file_system.read_bytes(f"/{path.as_posix()}"))
        except Exception as error:  # git and each kind of remote have errors of their own
            raise InputError(
                f"The results at {revision!r} cannot be read ({type(error).__name__}: {error}). "
                "That revision needs a dvc.lock, and its results in the DVC cache or on the remote."
            ) from None
        return load(findings, Findings).get_audit(load(selection, Selection).winner)
