"""Real DVC, MLflow and models on a small demo corpus. A test that writes gets its own copy."""

import json
import re
from collections import Counter

import polars as pl
import pytest
from ruamel.yaml import YAML

from tests import idioms
from tests.stages.project import (
    MODELS,
    check_predictions_repeat,
    create_small_project,
    edit_params,
    list_runs,
    parse_trained_runs,
)
from tests.support import run_command
from unshortcut import files
from unshortcut.project.tracking.connection import connect
from unshortcut.project.tracking.manifest import GitState, Manifest

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    finished = create_small_project(tmp_path_factory.mktemp("pipeline"))
    finished.first_run = finished.run_study()
    return finished


@pytest.fixture
def copied(project, tmp_path):
    return project.copy_to(tmp_path)


def read_artifact(project, name):
    return json.loads((project.root / "artifacts" / name).read_text("utf-8"))


def test_the_first_run_finds_the_planted_shortcut_and_says_so_last(project):
    ending = project.first_run[project.first_run.index("Study demo") :].splitlines()
    assert ending[0].endswith("a shortcut on “food”.")
    assert ending[-1] == f"Report: {project.root / 'reports' / 'demo' / 'index.html'}"
    page = (project.root / "reports/demo/index.html").read_text("utf-8")
    assert "a shortcut on “food”</h1>" in page
    assert 'class="tree"' in page  # the encoder's words, clustered
    assert len(parse_trained_runs(project.first_run)) == 8
    assert not re.search(r"\wWarning", project.first_run)
    assert project.run("git", "status", "--porcelain") == "?? dvc.lock\n"


@pytest.mark.parametrize("model", ["linear", "tsetlin", "small"])
def test_each_kind_of_model_clearly_learns_the_task(project, model):
    audits = {a["cell"]["name"]: a for a in read_artifact(project, "findings.json")["audits"]}
    assert audits[f"{model}.original.s0"]["results"]["test"]["accuracy"] >= 80  # chance is 50


def test_dvc_shows_the_metrics_plots_and_graph(copied):
    metrics = json.loads(copied.run("dvc", "metrics", "show", "--json"))[""]["data"]
    (scorecard,) = (item["data"] for item in metrics.values())
    assert scorecard["winner"] == read_artifact(copied, "winner.json")["recipe"]
    assert list(scorecard) == [
        *("winner", "decision", "accuracy", "macro_f1", "worst_recall"),
        *("worst_bias", "shortcuts_left", "test_accuracy"),
    ]
    copied.run("dvc", "plots", "show")
    assert "food | tsetlin.original.s0" in (copied.root / "dvc_plots" / "index.html").read_text()
    assert '"train@small" -> "audit"' in copied.run("dvc", "dag", "--dot")


def test_mlflow_has_a_version_per_cell_and_a_run_per_finding(project):
    assert Counter(run.data.tags["run_type"] for run in list_runs(project)) == {
        "training": 8,
        "evaluation": 24,
    }
    for run in list_runs(project):
        assert {
            "study",
            "model",
            "training_set",
            "concept",
            "seed",
            "dvc_experiment",
        } <= run.data.tags.keys()
        if (tags := run.data.tags)["run_type"] == "evaluation":
            stored = read_artifact(project, f"metrics/test/{tags['cell']}/{tags['concept']}.json")
            assert stored.pop("verdict") == tags["verdict"]
            logged = {name: run.data.metrics[name] for name in stored}
            assert logged == pytest.approx(stored, abs=0.006)
    winner = read_artifact(project, "winner.json")
    assert (
        project.store().get_model_version_by_alias("demo", "winner").tags["cell"]
        == winner["winner"]
    )
    assert not [item for item in winner["standings"] if "biased" in item["name"]]


def test_a_version_leads_to_its_files_in_the_dvc_cache(project, tmp_path):
    store = project.store()
    version = next(
        v for v in store.search_model_versions() if v.tags["cell"] == "tsetlin.downsample-food.s0"
    )
    store.download_artifacts(version.run_id, "", str(tmp_path))
    manifest = Manifest.read(tmp_path / "model" / "manifest.json")
    assert manifest.git == GitState(project.run("git", "rev-parse", "HEAD").strip(), dirty=False)
    assert manifest.params["models"]["tsetlin"]["settings"]["clauses"] == 300
    assert manifest.sources[0].file.sha256 == files.hash_file(project.root / "data" / "demo.csv")
    for file in manifest.stored_files:
        cached = project.root / ".dvc/cache/files/md5" / file.md5[:2] / file.md5[2:]
        assert files.hash_file(cached) == file.sha256
    inputs = {
        item.dataset.name: item.dataset.digest
        for item in store.get_run(version.run_id).inputs.dataset_inputs
    }
    assert inputs == {dataset.name: dataset.file.md5 for dataset in manifest.datasets}
    clauses = json.loads((tmp_path / "clauses.json").read_text())
    assert "rule" in clauses["columns"]
    assert len(clauses["data"]) > 500


def test_what_a_tsetlin_model_relies_on_reaches_mlflow_the_report_and_explain(
    project, tmp_path, monkeypatch
):
    tsetlin_runs = [
        run for run in list_runs(project) if run.data.tags["cell"] == "tsetlin.original.s0"
    ]
    shares = {
        r.data.tags["concept"]: r.data.metrics["vote_share"]
        for r in tsetlin_runs
        if "verdict" in r.data.tags
    }
    assert shares["food"] > 2 * shares["parking"]
    (training,) = (run for run in tsetlin_runs if run.data.tags["run_type"] == "training")
    assert training.data.metrics["negated_share"] > 90
    project.store().download_artifacts(training.info.run_id, "", str(tmp_path))
    assert {path.stem for path in tmp_path.glob("*.json")} == {
        "clauses",
        "concept_votes",
        "explanations",
        "top_words",
    }
    rules_page = (tmp_path / "rules.html").read_text("utf-8")
    assert set(re.findall(r"THEN <bdi>.*?(negative|positive)", rules_page)) == {
        "negative",
        "positive",
    }
    assert " AND NOT " in rules_page
    page = (project.root / "reports/demo/index.html").read_text("utf-8")
    assert f"{shares['food']:.1f}%" in page
    assert "<mark" in page

    version = next(r.data.tags["model_version"] for r in tsetlin_runs if "verdict" in r.data.tags)
    names = (f"models:/demo/{version}", "artifacts/models/tsetlin/tsetlin.original.s0")
    monkeypatch.chdir(project.root)
    registered, local = (run_command("explain", name, "We left happy.").stdout for name in names)
    assert registered == local
    assert "Prediction: positive" in local
    assert "no version 99" in run_command("explain", "models:/demo/99", "a").stderr


def test_every_version_repeats_its_predictions_in_a_new_process(copied, monkeypatch):
    monkeypatch.chdir(copied.root)
    with connect(copied.root):  # mends the links
        pass
    uris = [f"models:/demo/{number}" for number in range(1, 9)]
    assert check_predictions_repeat(copied, *uris) == [True] * 8


def list_stale_stages(project):
    project.run("python", "-m", "unshortcut.stages", "configure")
    return json.loads(project.run("dvc", "status", "--json")).keys() - {"configure", "publish"}


def test_a_changed_setting_or_changed_code_makes_only_the_stages_that_use_it_stale(copied):
    edit_params(copied.root, models={**MODELS, "tsetlin": {**MODELS["tsetlin"], "clauses": 200}})
    assert list_stale_stages(copied) == {"train@tsetlin"}
    for name in ("report/templates/page.css", "models/linear.py"):
        path = copied.root / "src" / "unshortcut" / name
        path.write_text(path.read_text() + "\n")
    assert list_stale_stages(copied) == {"train@tsetlin", "train@linear", "report"}


def test_a_study_of_the_users_own_file_leaves_the_workspace_alone(copied):
    rows = idioms.reviews({"train": 1200}).select(
        pl.col("text").alias("Review Text"),
        Stars=pl.col("label").replace({"positive": "5,0", "negative": "1,0"}),
        Chain=pl.when(pl.int_range(pl.len()) % 2 == 0)
        .then(pl.lit("A/B <x>"))
        .otherwise(pl.lit("Other")),
    )
    rows.write_csv(copied.root / "data" / "mine.csv", separator=";")  # not known to git
    (copied.root / "words.yaml").write_text("menu: [menu, ordered, dessert, serve]")
    study = {
        "data": {
            "path": "data/mine.csv",
            "text": "review text",
            "label": "stars",
            "extra": {
                "more": {
                    "path": "data/demo.csv",
                    "rows": 100,
                    "labels": {"positive": 5, "negative": 1},
                },
                "gone": {"path": "gone.csv", "optional": True},
            },
        },
        "concepts": {"metadata": ["chain"], "keywords": "words.yaml"},
        "training_sets": {
            "concepts": "all",
            "methods": ["downsample", "upsample"],
            "bases": {"original": ["main"], "both": ["main", "more"], "gone": ["gone"]},
        },
        "models": {"linear": {}},
        "flip": {},
        "audit": {"expected": ["chain=other"]},
    }
    YAML().dump(study, copied.root / "pipelines" / "mine.yaml")
    original_contents = {
        name: (copied.root / name).read_bytes()
        for name in ("params.yaml", "dvc.lock", "artifacts/winner.json")
    }
    output = copied.run_study("mine")
    assert {
        name: (copied.root / name).read_bytes() for name in original_contents
    } == original_contents
    assert len(parse_trained_runs(output)) == 4
    sizes = {n: int(size) for n, size in re.findall(r"(original|both): (\d+) rows", output)}
    assert sizes["both"] == sizes["original"] + 100
    assert "gone: Not possible" in output
    assert "upsample-menu: Not possible" in output
    assert "a/b &lt;x&gt;" in (copied.root / "reports/mine/index.html").read_text("utf-8")
    tags = [run.data.tags for run in list_runs(copied, "mine")]
    assert {tag["verdict"] for tag in tags if tag["concept"] == "chain=other"} == {"expected"}
    assert "workspace" not in {tag["dvc_experiment"] for tag in tags}
