"""Small projects, as the code of their day left them. An archive is never made again.

`format-N` holds every kind of model. After raising FORMAT_VERSION, add the new one with
`python -m tests.stored.make`.

`release-COMMIT` is cheap enough to be run again. Since 028f898 it also has what Python calls saved,
and the manual, whose examples must keep working. Since 0abd382 it has a reviewed concept file, a
saved patch, and a classifier and a champion that erase. Add one with
`python -m tests.stored.make COMMIT FOLDER`, where FOLDER is a checkout of that commit.
"""

import sqlite3
import subprocess
import tarfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from packaging.version import Version

_STORED_BY = Version("3.18")  # the version of MLflow
RELEASES = sorted(p.name.split(".")[0] for p in Path(__file__).parent.glob("release-*.tar.xz"))


def archive_of(name):
    return Path(__file__).with_name(f"{name}.tar.xz")


def unpack(name, directory):
    with tarfile.open(archive_of(name)) as archive:
        archive.extractall(directory, filter="data")
    subprocess.run(["git", "init", "-q"], cwd=directory / "project", check=True)
    if Version(version("mlflow")) < _STORED_BY:
        _to_older_schema(directory / "project" / "mlflow.db")
    return directory / "project"


def _to_older_schema(database):
    """For scripts/lowest.py. MLflow opens no store that a newer MLflow has made."""
    from unshortcut.project.tracking.local import create_database

    stored = database.rename(database.with_name("stored.db"))
    create_database(database)
    with closing(sqlite3.connect(database)) as store, store:
        store.execute("ATTACH ? AS stored", [str(stored)])
        tables = store.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        for table in {name for (name,) in tables} - {"alembic_version"}:
            older, newer = (
                {column[1] for column in store.execute(f"PRAGMA {side}.table_info({table})")}
                for side in ("main", "stored")
            )
            if shared := ", ".join(f'"{name}"' for name in older & newer):
                store.execute(
                    f"REPLACE INTO {table} ({shared}) SELECT {shared} FROM stored.{table}"
                )
    stored.unlink()
