"""The DVC stages, the stored files and the project commands, on a single shared project."""

import hashlib
import json
import shutil
import sys

import polars as pl
import pytest

import unshortcut as us
from tests.contract.pipeline.project import AUTHOR, STUDY, Project, open_environment
from tests.contract.pipeline.rows import CUE, generate_rows

pytestmark = pytest.mark.slow

ROWS = generate_rows(2000).select("id", "text", "label")
CHAMPION = f"models:/{STUDY}@champion"
WINNER_CELL = "linear.blind_all.s0"
BASELINE_CELL = "linear.original.s0"
ROW_COLUMNS = {"id", "split", "group", "text", "label", "origin"}
SERVING_PROGRAM = """
import json, sys, mlflow
model = mlflow.pyfunc.load_model(sys.argv[1])
texts = json.loads(sys.argv[2])
print(json.dumps([model.predict(texts), model.predict(texts, params={"names": True})]))
"""


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    """A project after its first run. Tests that modify it must use the fixture `project`."""
    directory = tmp_path_factory.mktemp("project")
    ROWS.write_csv(directory / "rows.csv")
    (directory / "answers.yaml").write_text(f"cue: {{answer: shortcut, keywords: [{CUE}]}}\n")
    options = ["--data", "rows.csv", "--concept-file", "answers.yaml"]
    options += ["--label-names", "positive=praise"]
    with open_environment(directory) as environment:
        Project(directory, environment).run("unshortcut", "init", STUDY, *options)
        project = Project(directory / STUDY, environment)
        project.update_params(
            models={"linear": {}},
            training_sets={"methods": ["blind_all"]},
            audit={"tolerance": 10},
            select={"accuracy_budget": 10, "recall_budget": 20},
        )
        project.commit()
        project.run_pipeline()
        shutil.copytree(project.root, directory / "snapshot", symlinks=True)
        yield project


@pytest.fixture
def project(shared_project):
    """The shared project, restored afterwards at the same path, which MLflow has stored."""
    yield shared_project
    shutil.rmtree(shared_project.root)
    shutil.copytree(shared_project.root.with_name("snapshot"), shared_project.root, symlinks=True)


def read_dataset(project, name):
    return pl.read_parquet(project.root / "artifacts" / f"{name}.parquet")


def get_versions(project):
    return {item.tags["cell"]: item for item in project.open_registry().search_model_versions()}


def run_update(project, rows, *options, exit_code=0):
    rows.write_csv(project.root.parent / "later.csv")
    project.run("unshortcut", "update", "../later.csv", *options, exit_code=exit_code)


def test_stored_datasets_have_the_documented_columns_and_format_version(shared_project):
    raw_rows = read_dataset(shared_project, "raw/rows")
    assert raw_rows.select(ROWS.columns).sort("id").equals(ROWS.sort("id"))
    shares = dict(raw_rows["split"].value_counts(normalize=True).rows())
    assert shares == pytest.approx({"train": 0.6, "dev": 0.15, "test": 0.25}, abs=0.03)
    annotated_rows = read_dataset(shared_project, "annotated/rows")
    assert (annotated_rows["concept:cue"] == annotated_rows["text"].str.contains(CUE)).all()
    training_rows = read_dataset(shared_project, "rebalanced/original")
    assert set(training_rows["id"]) == set(raw_rows.filter(split="train")["id"])
    assert set(training_rows.columns) >= {"weight", "parent_id", "method", "generator", "prompt"}
    artifacts = shared_project.root / "artifacts"
    for name in ("raw/rows", "annotated/rows", "rebalanced/original", "rebalanced/blind_all"):
        assert set(read_dataset(shared_project, name).columns) >= ROW_COLUMNS
        metadata = pl.read_parquet_metadata(artifacts / f"{name}.parquet")
        assert metadata["unshortcut.format_version"] == "1"
    (source_copy,) = (artifacts / "raw" / "sources").iterdir()
    assert source_copy.read_text() == ROWS.write_csv()


def test_the_first_run_promotes_the_fixed_model_and_writes_a_report(shared_project):
    winner = get_versions(shared_project)[WINNER_CELL]
    assert shared_project.get_aliases() == dict.fromkeys(
        ["winner", "champion"], int(winner.version)
    )
    assert winner.tags["promotion"] in {"proven", "unproven"}
    assert (shared_project.root / "reports" / STUDY / "index.html").is_file()
    assert shared_project.run("git", "status", "--porcelain") == "?? dvc.lock\n"
    shared_project.run("unshortcut", "gate")


def test_mlflow_and_dvc_metrics_agree_with_run_study(shared_project, monkeypatch):
    monkeypatch.chdir(shared_project.root)
    expected = us.run_study(ROWS, shared_project.read_params())
    assert expected.winner == WINNER_CELL
    client = shared_project.open_registry()
    experiment_ids = [client.get_experiment_by_name(STUDY).experiment_id]
    runs = client.search_runs(experiment_ids, "tags.run_type = 'evaluation'")
    assert sorted(run.data.tags["cell"] for run in runs) == [WINNER_CELL, BASELINE_CELL]
    for run in runs:
        row = expected.table.filter(cell=run.data.tags["cell"], split="test").row(0, named=True)
        row["bias_at_c"] = row["bias"]
        assert run.data.tags["verdict"] == row["verdict"]
        for name in ("bias_at_c", "ci_low", "ci_high", "accuracy"):
            assert run.data.metrics[name] == pytest.approx(row[name], abs=0.06)

    output = json.loads(shared_project.run("dvc", "metrics", "show", "--json"))
    (metrics,) = (entry["data"] for entry in output[""]["data"].values())
    dev_accuracy = expected.table.filter(cell=WINNER_CELL, split="dev")["accuracy"].item()
    assert metrics["accuracy"] == pytest.approx(dev_accuracy, abs=0.06)
    assert metrics["shortcuts_left"] == 0
    assert metrics.keys() >= {"macro_f1", "worst_recall", "worst_bias", "accuracy_cue_moved"}


def test_the_served_champion_ignores_the_cue_and_can_use_label_names(shared_project):
    texts = json.dumps(["bad0 good1 bad2", f"bad0 good1 bad2 {CUE}", "good0 good1 good2"])
    output = shared_project.run(sys.executable, "-c", SERVING_PROGRAM, CHAMPION, texts)
    labels, label_names = json.loads(output)
    assert labels == ["negative", "negative", "positive"]
    assert label_names == ["negative", "negative", "praise"]


def test_lineage_names_the_commit_the_source_hash_and_the_rows(shared_project, tmp_path):
    card_path = tmp_path / "card.html"
    output = shared_project.run("unshortcut", "lineage", CHAMPION, "--json", "--card", card_path)
    assert json.loads(output)["format_version"] == 1
    assert shared_project.run("git", "rev-parse", "HEAD").strip() in output
    assert hashlib.sha256(ROWS.write_csv().encode()).hexdigest() in output
    assert AUTHOR in card_path.read_text("utf-8")
    row = read_dataset(shared_project, "rebalanced/original").row(0, named=True)
    assert row["text"] in shared_project.run(
        "unshortcut", "lineage", CHAMPION, "--row", row["id"], "--json"
    )
    shared_project.run("unshortcut", "lineage", f"models:/{STUDY}/99", exit_code=2)


def test_verify_fails_after_a_model_file_is_modified(project):
    project.run("unshortcut", "lineage", CHAMPION, "--verify")
    for path in project.root.glob("mlartifacts/**/*.safetensors"):
        content = path.read_bytes()
        path.unlink()
        path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    project.run("unshortcut", "lineage", CHAMPION, "--verify", exit_code=1)


def test_promote_overrides_the_gate_survives_a_rerun_and_rolls_back(project):
    versions = {cell: int(item.version) for cell, item in get_versions(project).items()}
    lock_content = (project.root / "dvc.lock").read_bytes()
    project.run("unshortcut", "promote", versions[BASELINE_CELL], "--reason", " ", exit_code=2)
    project.run("unshortcut", "promote", versions[BASELINE_CELL], "--reason", "Canary release")
    assert project.run_pipeline() == set()
    assert (project.root / "dvc.lock").read_bytes() == lock_content
    assert len(project.open_registry().search_model_versions()) == 2
    assert project.get_aliases() == {
        "champion": versions[BASELINE_CELL],
        "previous": versions[WINNER_CELL],
        "winner": versions[WINNER_CELL],
    }
    assert "Canary release" in project.run("unshortcut", "lineage", CHAMPION, "--json")
    project.run("unshortcut", "promote", "previous", "--reason", "End of the canary release")
    assert project.get_aliases()["champion"] == versions[WINNER_CELL]


def test_a_changed_select_key_retrains_nothing_and_can_fail_the_gate(project):
    project.update_params(select={**project.read_params()["select"], "min_accuracy": 99})
    assert project.run_pipeline("select") <= {"audit", "select"}
    project.run("unshortcut", "gate", exit_code=1)


def test_an_unknown_key_stops_the_pipeline_before_any_work(project):
    lock_content = (project.root / "dvc.lock").read_bytes()
    project.update_params(audit={"tolerence": 3})
    project.run("dvc", "repro", exit_code=255)
    assert (project.root / "dvc.lock").read_bytes() == lock_content


@pytest.mark.exhaustive
def test_update_keeps_splits_and_require_approval_defers_the_promotion(project):
    old_champion = project.get_aliases()["champion"]
    old_splits = dict(read_dataset(project, "raw/rows").select("id", "split").rows())
    corrected_rows = ROWS.head(30).with_columns(pl.col("text") + " filler0")
    new_rows = generate_rows(300, seed=1).select(ROWS.columns)
    run_update(project, pl.concat([new_rows, corrected_rows]))
    project.update_params(select={**project.read_params()["select"], "require_approval": True})
    assert "train@linear" in project.run_pipeline()

    raw_rows = read_dataset(project, "raw/rows")
    expected_rows = pl.concat([corrected_rows, ROWS.slice(30), new_rows])
    assert raw_rows.select(ROWS.columns).sort("id").equals(expected_rows.sort("id"))
    assert dict(raw_rows.select("id", "split").rows()).items() >= old_splits.items()
    aliases = project.get_aliases()
    assert aliases["winner"] != aliases["champion"] == old_champion
    project.run("unshortcut", "gate")
    project.run("unshortcut", "promote", "winner", "--reason", "Approved")
    assert project.get_aliases()["champion"] == aliases["winner"]

    previous = f"models:/{STUDY}@previous"
    project.run("dvc", "gc", "--workspace", "--force")
    project.run("unshortcut", "lineage", previous, "--verify", "--against", CHAMPION)


@pytest.mark.exhaustive
def test_update_rejects_reused_ids_unless_forced_and_replace_removes_rows(project):
    expected_params = project.read_params()
    unrelated_rows = generate_rows(500, seed=1).select("text", "label", id=ROWS["id"].head(500))
    run_update(project, unrelated_rows.drop("label"), exit_code=2)
    run_update(project, unrelated_rows, exit_code=2)
    assert project.read_params() == expected_params
    assert [path.name for path in (project.root / "data").iterdir()] == ["rows.csv"]
    run_update(project, unrelated_rows, "--force", "--replace")
    project.run_pipeline("ingest")
    assert sorted(read_dataset(project, "raw/rows")["text"]) == sorted(unrelated_rows["text"])


def test_push_and_pull_restore_the_registry_in_a_clone(project, tmp_path):
    project.run("dvc", "remote", "add", "--default", "team", tmp_path / "remote")
    project.run("unshortcut", "push")
    project.commit()
    project.run("git", "clone", ".", tmp_path / "clone")
    shutil.rmtree(project.root / "mlartifacts")
    clone = Project(tmp_path / "clone", project.environment)
    clone.run("unshortcut", "pull")
    shutil.rmtree(tmp_path / "remote")
    assert clone.get_aliases() == project.get_aliases()
    clone.run("unshortcut", "lineage", CHAMPION, "--verify")
