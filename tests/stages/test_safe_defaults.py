"""No everyday command harms a champion, a model or the data. All share one real project."""

import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest

from tests.stages.project import (
    IDENTITY,
    Project,
    edit_params,
    generate_user_rows,
    list_runs,
    run_stages,
)
from tests.stages.servers import serve_mlflow
from tests.support import ROOT, find_free_port, run_command, send_json, start_server
from unshortcut.project.tracking.connection import connect
from unshortcut.settings import read_yaml
from unshortcut.study.params import parse_params

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

CHAMPION = "models:/my-project@champion"
ROWS = generate_user_rows(1500).unique("text", maintain_order=True).with_row_index("tweet_id", 1)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    directory = tmp_path_factory.mktemp("safe")
    project = Project(directory)
    ROWS.write_csv(directory / "reviews.csv")
    options = ["--data", "reviews.csv", "--concept-column", "concepts", "--id", "tweet_id"]
    project.run("unshortcut", "init", str(project.root), *options, cwd=directory)
    edit_params(
        project.root,
        models={"linear": {"folds": 0}},
        training_sets={"methods": ["reweight"]},
        audit={"tolerance": 60},  # the gate is not the subject here
    )
    assert "It is now models:/my-project@champion" in project.run("dvc", "repro")
    project.commit()
    return project


@pytest.fixture
def project(finished, tmp_path, monkeypatch):
    copied = finished.copy_to(tmp_path)
    monkeypatch.chdir(copied.root)
    with connect(copied.root):  # points the store at the copy's own files
        pass
    return copied


def get_aliases(project):
    return project.store().get_registered_model("my-project").aliases


def is_verified(uri, *options):
    done = run_command("lineage", uri, "--verify", *options)
    assert done.exit_code == 0, done.output
    return "Verified" in done.stdout


def update(rows, *options, name="later.csv"):
    rows.write_csv(Path("..") / name)
    return run_command("update", f"../{name}", *options)


def test_an_experiment_is_logged_and_moves_no_alias_and_no_report(project):
    before = get_aliases(project)
    report = project.root / "reports/my-project/index.html"
    page = report.read_bytes()
    logged = len(list_runs(project, "my-project"))
    options = ["--temp", "-n", "trial", "-S", "+models.linear.c=1", "-S", "+audit.expected=[food]"]
    assert "no alias has moved" in project.run("dvc", "exp", "run", *options, **IDENTITY)
    assert (get_aliases(project), report.read_bytes()) == (before, page)
    tags = [run.data.tags["dvc_experiment"] for run in list_runs(project, "my-project")]
    assert tags.count("trial") == len(tags) - logged > 0
    assert (report.parent / "experiments/trial/index.html").is_file()


def test_loading_a_model_does_not_shadow_the_library(project):
    program = (
        f"import mlflow; model = mlflow.pyfunc.load_model({CHAMPION!r}); import unshortcut; "
        "print(unshortcut.flip.__name__, unshortcut.__file__, model.predict(['We left happy.']))"
    )
    output = project.run("python", "-c", program)
    assert f"flip {ROOT / 'src/unshortcut/__init__.py'} ['positive']" in output


def test_every_study_and_a_project_without_the_keys_choose_by_the_same_rules(project):
    written = read_yaml(project.root / "params.yaml")
    rules = parse_params(written, "").select
    assert rules.require_evidence
    stored = {"weigh": "rows", "gate_first": False}
    for sections in (
        {"select": None},
        {"select": stored},
        *map(read_yaml, ROOT.glob("pipelines/*.yaml")),
    ):
        assert parse_params(written | sections, "").select == rules


def test_update_keeps_tags_where_the_column_is_empty_and_counts_other_changes(project):
    update_result = update(ROWS.head(300).with_columns(concepts=None))
    assert (update_result.exit_code, "changes in" in update_result.stdout) == (0, False)
    tagged = ROWS.filter(pl.col("concepts") == "food").head(30)
    cleared = pl.concat(
        [tagged.with_columns(concepts=None), ROWS.filter(concepts="parking")[:1]],
        how="vertical_relaxed",
    )
    output = update(cleared, name="cleared.csv").stdout
    assert "'concepts' changes in 30 rows, and is now empty in 30 of them." in output


def test_two_updates_at_once_are_both_kept(project):
    for number in (1, 2):
        row = {"tweet_id": 9000 + number, "text": f"Visit {number}", "label": "positive"}
        pl.DataFrame([row | {"concepts": "food"}]).write_csv(f"../{number}.csv")
    both = [project.start("unshortcut", "update", f"../{number}.csv") for number in (1, 2)]
    outputs = [process.communicate()[0] for process in both]
    assert [process.returncode for process in both] == [0, 0], outputs
    update_paths = {entry["path"] for entry in read_yaml(Path("params.yaml"))["data"]["updates"]}
    assert update_paths == {"data/1.csv", "data/2.csv"}


def test_corrected_texts_with_ids_written_as_floats_keep_their_rows(project):
    corrected = ROWS.head(30).with_columns(pl.col("tweet_id").cast(float), pl.col("text") + " Yes.")
    moves = "0 added, 0 removed, 0 relabelled, 30 with another text, and 0 in another split."
    assert moves in update(corrected).stdout


def test_a_column_that_looks_like_an_id_is_asked_about(project):
    init_result = run_command("init", "../other", "--data", "data/reviews.csv")
    assert (init_result.exit_code, "add `--id tweet_id`" in init_result.stderr) == (2, True)
    assert not Path("../other").exists()
    edit_params(project.root, data={"path": "data/reviews.csv"})
    refused = update(ROWS.head(30).with_columns(pl.col("text") + " Yes."))
    assert (refused.exit_code, 'set `id: "tweet_id"`' in refused.stderr) == (2, True)


def test_the_readmes_server_has_no_telemetry_and_reads_csv_rightly_or_refuses(project, monkeypatch):
    (line,) = (line for line in Path("README.md").read_text().split("`") if "models serve" in line)
    assert line.startswith("MLFLOW_DISABLE_TELEMETRY=true ")
    port = find_free_port()
    line = line.replace("<study>", "my-project").replace("5001", str(port))
    monkeypatch.setenv("PATH", project.environment["PATH"])
    texts = ["We left happy.", "", "NA", "123", "It was awful, and we left."]
    with start_server(["env", *shlex.split(line)], project.root, port):
        expected = send_json(port, {"inputs": texts})
        assert (len(expected), len(set(expected))) == (5, 2)
        rows = "\n".join(["text", *texts[:-1], f'"{texts[-1]}"'])
        assert send_json(port, rows, "text/csv") == expected
        assert send_json(port, f"text\n{texts[-1]}\n", "text/csv").startswith("400: ")


def test_a_tracking_server_gets_texts_only_when_asked(project, tmp_path, monkeypatch):
    shutil.copy("mlflow.db", tmp_path / "server.db")  # ready-made tables save the server's set-up
    edit_params(project.root, audit={})  # the report quotes texts only for a shortcut
    shutil.rmtree("artifacts/metrics")
    run_stages("configure", "audit", "select", "report")
    page = Path("artifacts/report/index.html").read_text("utf-8")
    texts = [text for text in ROWS["text"] if len(text) > 40 and text in page]
    assert texts

    def list_uploads(**sections):
        edit_params(project.root, **sections)
        run_stages("configure", "publish")
        content = b"".join(p.read_bytes() for p in tmp_path.glob("mlartifacts/**/*") if p.is_file())
        assert b"<h1>" in content
        return [text for text in texts if text.encode() in content]

    with serve_mlflow(tmp_path, "sqlite:///server.db") as uri:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        assert list_uploads(study="shared") == []
        assert list_uploads(study="quoted", report={"upload_texts": True}) == texts


def test_a_concept_file_quotes_no_text(project):
    ROWS.select("text", "label").write_csv("../rows.csv")
    options = ["--encoder", "none", "--save-concepts", "saved.yaml"]
    assert run_command("scan", "../rows.csv", *options).exit_code == 0
    saved = Path("saved.yaml").read_text("utf-8")
    assert "keywords" in saved
    assert not [text for text in ROWS["text"] if len(text) > 40 and text[:40] in saved]


def test_gate_fails_until_every_stage_has_run_on_changed_params(project):
    assert run_command("gate").exit_code == 0
    edit_params(project.root, models={"linear": {"folds": 0, "c": 0.31}})
    assert "'models'" in (result := run_command("gate")).stdout
    assert result.exit_code == 1
    run_stages("configure")  # as after a run that failed in a later stage
    assert "'train@linear'" in (result := run_command("gate")).stdout
    assert result.exit_code == 1


def test_gate_fails_for_a_refused_winner_and_lineage_names_the_labelers(project):
    """Wrong labels on the target rows make the new winner worse than the champion."""
    words = ["happy", "awful", "excellent", "terrible", "wonderful", "disappointing"]
    target_rows = {"text": words, "label": ["negative", "positive"] * 3}
    pl.DataFrame(target_rows).with_columns(labeled_by=pl.lit("a script")).write_csv("data/new.csv")
    data = read_yaml(Path("params.yaml"))["data"] | {"target_data": "data/new.csv"}
    edit_params(project.root, data=data, models={"linear": {"folds": 0, "vocabulary": 60}})
    assert "It is not promoted" in project.run("dvc", "repro")
    result = run_command("gate")
    assert (result.exit_code, "Against the champion" in result.stdout) == (1, True)
    winner = "models:/my-project@winner"
    assert "6 target rows labelled by 'a script'" in run_command("lineage", winner).stdout
    row_id = pl.read_parquet("artifacts/raw/rows.parquet").filter(origin="target")["id"][0]
    assert "labeled_by: a script" in run_command("lineage", winner, "--row", row_id).stdout
    assert is_verified(winner)
    assert run_command("promote", "winner", "--reason", "A test").exit_code == 0
    assert run_command("gate").exit_code == 0
