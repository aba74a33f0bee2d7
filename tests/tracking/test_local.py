"""A store in a file: odd paths, what a review leaves behind, and the advice for each failure."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import run_command
from unshortcut import files
from unshortcut.errors import InputError
from unshortcut.project.tracking import local
from unshortcut.project.tracking.connection import connect

pytestmark = pytest.mark.slow


def test_a_review_of_a_moved_project_writes_nothing(stored_project):
    def read_contents():
        hashes = files.hash_directory(stored_project)
        return {
            n: digest for n, digest in hashes.items() if not n.startswith((".dvc/tmp", ".dvc/.git"))
        }

    before = read_contents()
    done = run_command("lineage", "stored/2", "--verify", "--against", "stored/1")
    assert (done.exit_code, read_contents()) == (0, before), done.output


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="needs /proc to list open files")
def test_a_new_store_is_closed_before_it_is_renamed(tmp_path):
    name = "50% off é" + "?" * local._DECODES_PERCENT_ESCAPES
    local.create_database(database := tmp_path / name / "mlflow.db")
    assert database.stat().st_size
    assert database not in [entry.resolve() for entry in Path("/proc/self/fd").iterdir()]
    assert not os.environ.get("MLFLOW_SQLALCHEMYSTORE_POOLCLASS")


def test_a_path_that_an_old_sqlalchemy_would_cut_short_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "_DECODES_PERCENT_ESCAPES", False)
    with pytest.raises(InputError, match="rename the directory"):
        local.format_database_uri(tmp_path / "why?" / "mlflow.db")


def test_a_store_of_another_mlflow_is_to_be_upgraded_and_never_moved_away(stored_project):
    with closing(sqlite3.connect("mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '451aebb31d03'")
    with pytest.raises(
        InputError, match=r"back up mlflow\.db and run `mlflow db upgrade"
    ) as raised:
        connect(stored_project, "publish").__enter__()
    assert "move it away" not in str(raised.value)


def test_a_failure_that_is_not_the_stores_leaves_the_store_alone(stored_project):
    with (
        pytest.raises(InputError, match=r"Nothing points to damage in mlflow\.db"),
        connect(stored_project) as client,
    ):
        client.get_run("absent")
