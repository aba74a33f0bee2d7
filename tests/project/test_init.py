import subprocess

import polars as pl
import pytest

from tests.stages.project import generate_user_rows
from tests.support import run_command
from unshortcut import files
from unshortcut.settings import read_yaml
from unshortcut.study.params import parse_params


@pytest.fixture(autouse=True)
def reviews(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generate_user_rows(200).write_csv("reviews.csv")


def test_a_new_project_has_the_defaults(tmp_path):
    assert run_command("init", "new", "--data", "reviews.csv").exit_code == 0
    written = read_yaml(tmp_path / "new" / "params.yaml")
    bare = {"study": "new", "data": {"path": "data/reviews.csv"}, "models": written["models"]}
    assert parse_params(bare | {"concepts": written["concepts"]}, "") == parse_params(written, "")


def test_repeated_ids_are_left_to_settle_in_the_project(tmp_path):
    generate_user_rows(200).with_columns(id=1).write_csv("data.text.csv")
    done = run_command("init", "new", "--data", "data.text.csv")
    assert done.exit_code == 0
    assert "params.yaml first: data.text.csv, line 3: the id '1' was used before" in done.stdout


@pytest.mark.parametrize("role", ["group", "split"])
def test_a_column_that_was_used_for_splitting_is_named(role):
    sexes = pl.Series(role, ["men", "women"] * 100)
    generate_user_rows(200).select("text", "label", sexes).write_csv("people.csv")
    done = run_command("init", "first", "--data", "people.csv")
    assert done.exit_code == 2
    assert f"The column '{role}', with 2 values, was used for splitting" in done.stderr
    assert "rename it" in done.stderr
    assert "splitting" not in run_command("init", "new", "--data=people.csv", "--text=typo").stderr


@pytest.mark.parametrize("existing_attributes", [None, "* text=auto\n*.bin binary"])
def test_crlf_checkout_changes_no_stage_input(tmp_path, existing_attributes):
    from dvc.repo import Repo

    def run_git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)

    project = tmp_path / "new"
    if existing_attributes:
        run_git("init", "new")
        (project / ".gitattributes").write_text(existing_attributes)
    assert run_command("init", "new", "--data", "reviews.csv").exit_code == 0
    # One stage that hashes the tracked inputs stands in for the pipeline, which takes minutes.
    inputs = ["concepts.yaml", "params.yaml", "packs/mine.yaml", "prompts/inject.jinja"]
    files.write_text(project / "packs/mine.yaml", "mixed\r\nline endings\n")
    files.write_text(project / "prompts/inject.jinja", "{{ text }}\n")
    files.write_text(project / "notes.txt", "notes\n")
    files.write_json(project / "dvc.yaml", {"stages": {"check": {"cmd": "echo", "deps": inputs}}})
    with Repo(str(project)) as repository:
        repository.commit(f"{project}/dvc.yaml:check", force=True)
    run_git("-C", "new", "add", "--all")
    run_git("-C", "new", "commit", "--message", "Run the stage")
    run_git("clone", "--config", "core.autocrlf=true", "new", "clone")

    with Repo("clone") as repository:
        assert repository.status(targets=[f"{tmp_path}/clone/dvc.yaml:check"]) == {}
    expected_notes = b"notes\r\n" if existing_attributes else b"notes\n"
    assert (tmp_path / "clone/notes.txt").read_bytes() == expected_notes
    if existing_attributes:
        assert (project / ".gitattributes").read_text().startswith(f"{existing_attributes}\n")


def test_parquet_shards_and_label_options_become_part_of_the_project(tmp_path, monkeypatch):
    rows = generate_user_rows(300).with_row_index("author")
    rows = rows.with_columns(
        label=pl.when(pl.col("author") >= 5).then("label").otherwise(pl.lit("NA"))
    )
    for name, part in [("export", rows.head(200)), ("later", rows.tail(100))]:
        (tmp_path / name).mkdir()
        for index, shard in enumerate(part.iter_slices(50)):
            shard.write_parquet(tmp_path / name / f"part-{index}.parquet")
    arguments = ["init", "new", "--data", "export", "--group", "author"]
    assert "--no-label NA" in run_command(*arguments).stderr
    assert run_command(*arguments, "--no-label", "NA").exit_code == 0
    monkeypatch.chdir("new")
    assert run_command("update", "../later").exit_code == 0
    data = parse_params(read_yaml(tmp_path / "new" / "params.yaml"), "").data
    assert (data.group, data.no_label) == ("author", ["NA"])
    assert pl.read_parquet([data.path, data.updates[0].path]).equals(rows)
