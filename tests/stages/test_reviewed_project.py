"""From a file to a champion through a review, and what a team does with it afterwards."""

import json
import sys

import pytest

from tests import leaky
from tests.stages.project import IDENTITY, Project, edit_params, list_runs
from tests.support import find_free_port, run_command, start_server
from unshortcut.project.tracking.run_table import list_study_urls

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]


def submit_decisions(project):
    candidate_names, output = project.review(lambda name: "(Wire)" in name)
    assert "dvc repro" in output
    return candidate_names


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project(directory := tmp_path_factory.mktemp("reviewed"))
    leaky.generate_reviews().write_csv(directory / "rows.csv")
    names = ["--label-names", "positive=praise"]
    project.run(
        "unshortcut", "init", str(project.root), "--data", "rows.csv", *names, cwd=directory
    )
    edit_params(
        project.root,
        models={"linear": {}},
        training_sets={"methods": ["reweight", "blind_all"]},
        select={"recall_budget": 20},
    )
    project.first_run = project.run("dvc", "repro")
    project.first_page = (project.root / "reports/my-project/index.html").read_text()
    project.commit()
    project.candidate_names = submit_decisions(project)
    project.second_run = project.run("dvc", "repro")
    project.answered_in = project.commit()
    return project


@pytest.fixture
def project(finished, tmp_path, monkeypatch):
    copy = finished.copy_to(tmp_path)
    monkeypatch.chdir(copy.root)
    for name, value in {"user.name": "Tester", "user.email": "t@example.com"}.items():
        copy.run("git", "config", name, value)
    return copy


def lineage(version):
    return json.loads(run_command("lineage", f"models:/my-project{version}", "--json").stdout)


def get_champion(project):
    return project.store().get_model_version_by_alias("my-project", "champion")


def test_the_first_run_asks_and_the_second_ships_what_was_accepted(finished, project):
    assert "\nNeeds review." in finished.first_run
    assert "<mark>" in finished.first_page.partition("<!--/opening-->")[0]
    assert "It is now models:/my-project@champion" in finished.second_run
    assert get_champion(project).tags["method"] == "blind_all"
    answers = lineage("@champion")["answers"]
    assert {item["concept"] for item in answers} == {
        name.lower() for name in finished.candidate_names
    }
    assert {(item["commit"], item["author"]) for item in answers} == {
        (finished.answered_in, IDENTITY["GIT_AUTHOR_NAME"])
    }
    assert submit_decisions(project) == []


def test_mlflow_opens_on_a_row_for_each_candidate(project, browser):
    by_type = {kind: [] for kind in ("training", "evaluation")}
    for run in list_runs(project, "my-project"):
        by_type[run.data.tags["run_type"]].append(run)
    parents = {run.info.run_id: run.data.tags["cell"] for run in by_type["training"]}
    for tags in (run.data.tags for run in by_type["evaluation"]):
        assert parents[tags["mlflow.parentRunId"]] == tags["cell"]

    port = find_free_port()
    page = browser.new_page(viewport={"width": 2400, "height": 900})

    with start_server(
        [
            sys.executable,
            "-c",
            "from unshortcut.cli import main; main()",
            "ui",
            "--port",
            str(port),
        ],
        project.root,
        port,
    ):
        page.goto(f"http://127.0.0.1:{port}/{list_study_urls(project.store())['my-project']}")
        page.get_by_text("linear: cues erased").wait_for()
        first = " ".join(page.locator('[row-index="0"]').all_inner_texts())
        headers = " ".join(page.get_by_role("columnheader").all_inner_texts())
    scorecard = json.loads((project.root / "artifacts/metrics.json").read_text())
    assert "linear: cues erased" in first
    assert "champion" in first
    for name in ("accuracy", "macro_f1", "worst_recall", "accuracy_cue_moved", "shortcuts_left"):
        assert name in headers
        assert f"{scorecard[name]:g}" in first


def test_a_person_overrides_rolls_back_and_approves(project):
    fixed = get_champion(project).version
    baseline = next(
        v.version for v in project.store().search_model_versions() if v.tags["method"] == "original"
    )
    assert run_command("promote", baseline, "--reason", " ").exit_code == 2
    assert "champion already" in run_command("promote", fixed, "--reason", "Again").output
    assert run_command("promote", baseline, "--reason", "A trial").exit_code == 0
    (move,) = lineage("@champion")["moves"]
    assert (move["action"], move["reason"]) == ("overrode the gate for", "A trial")
    assert (move["who"], move["replaced"]) == ("Tester <t@example.com>", str(fixed))
    assert move["gate"].startswith("Do not ship.")
    assert "moved back" in project.run("dvc", "repro")
    assert get_champion(project).version == baseline

    edit_params(project.root, select={"require_approval": True, "recall_budget": 20})
    ending = project.run("dvc", "repro").partition("MLflow:")[2]
    assert f"The champion (version {baseline}) fails the gate" in ending
    assert f"waits for approval by `unshortcut promote {fixed}" in ending
    assert get_champion(project).version == baseline
    assert run_command("promote", "winner", "--reason", "Enough").exit_code == 0
    assert [move["action"] for move in lineage("@champion")["moves"]] == [
        "promoted",
        "rolled back to",
    ]


def test_unlabelled_traffic_shows_which_cues_have_drifted(project):
    baseline = next(
        v.version for v in project.store().search_model_versions() if v.tags["method"] == "original"
    )
    for month, leak in (("may", 0.3), ("june", 0)):
        texts = leaky.generate_reviews(500, seed=5, leak=leak).select("text")
        texts.filter(~texts["text"].str.contains("Wire") | bool(leak)).write_csv(f"{month}.csv")
        model = ["--model", f"models:/my-project/{baseline}", "--train", "data/rows.csv"]
        drifts = json.loads(run_command("scan", f"{month}.csv", *model, "--json").stdout)["drifts"]
        (drift,) = (item for item in drifts if "(wire)" in item["name"].lower())
        assert drift["has_changed"]
        assert drift["now"] < 20 < 40 < drift["before"]
        assert (0 < drift["resting"] <= drift["now"]) == bool(leak)
    logged = {
        run.info.run_name: run.data.metrics for run in list_runs(project, "my-project-traffic")
    }
    (key,) = (
        name for name in logged["may.csv"] if name.startswith("share/") and "wire" in name.lower()
    )
    assert logged["may.csv"][key] > logged["june.csv"][key] == 0
