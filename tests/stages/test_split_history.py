"""A clone keeps the split history of the project, or stops."""

import json
import shutil

import polars as pl
import pytest

from tests.stages.project import create_user_project, generate_user_rows
from unshortcut.project.lineage.remote import Remote
from unshortcut.project.paths import CONCEPTS
from unshortcut.project.previous_outputs import read_previous_concepts

pytestmark = pytest.mark.slow

RAW_ROWS = "artifacts/raw/rows.parquet"


def read_splits(project):
    return dict(pl.read_parquet(project.root / RAW_ROWS).select("text", "split").iter_rows())


def clone_with_data(project, name):
    """Return a clone that has the data, and an empty DVC cache."""
    clone = project.clone(name)
    shutil.copytree(project.root / "data", clone.root / "data")
    return clone


def test_clone_reproduces_fetches_or_refuses(tmp_path):
    rows = generate_user_rows(900)
    project = create_user_project(tmp_path, rows.head(600))
    project.run("dvc", "repro", "ingest")
    project.commit()
    clone = clone_with_data(project, "unchanged")
    clone.run("dvc", "repro", "ingest")
    assert read_splits(clone) == read_splits(project)

    rows.tail(700).write_csv(project.root / "data/reviews.csv")
    project.run("dvc", "repro", "ingest")
    project.commit()
    clone = clone_with_data(project, "without remote")
    assert "dvc pull" in clone.run("dvc", "repro", "ingest", fails=True)
    assert not (clone.root / RAW_ROWS).exists()

    project.run("dvc", "remote", "add", "-d", "storage", str(tmp_path / "remote"))
    project.run("dvc", "push", "ingest")
    project.commit()
    clone = clone_with_data(project, "with remote")
    clone.run("dvc", "repro", "ingest")
    assert read_splits(clone) == read_splits(project)


def test_clone_without_the_earlier_concepts_gets_a_warning(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".dvc").mkdir()
    assert read_previous_concepts() is None
    assert not capsys.readouterr().out

    output = {"path": CONCEPTS.parent.as_posix(), "md5": "0" * 32 + ".dir"}
    (tmp_path / "dvc.lock").write_text(json.dumps({"stages": {"discover": {"outs": [output]}}}))
    monkeypatch.setattr(Remote, "from_project", lambda project: None)
    assert read_previous_concepts() is None
    assert "dvc pull" in capsys.readouterr().out
