import shutil
import subprocess
import sys
from pathlib import Path

import mlflow
import polars as pl
import pytest

from tests.stages.servers import serve_mlflow
from tests.support import run_command
from unshortcut.data import schemas
from unshortcut.errors import InputError
from unshortcut.project.lineage.predictions import query_champion
from unshortcut.project.tracking.champion import ChampionAlias, set_winner_alias
from unshortcut.project.tracking.completion_marker import CompletionMarker, RunEnding
from unshortcut.project.tracking.publications import EvaluationRun, Publication, ServingConfig
from unshortcut.project.tracking.publish import publish
from unshortcut.project.tracking.registry import open_registry
from unshortcut.project.tracking.store import open_store
from unshortcut.study.champion import ModelOutputs
from unshortcut.study.promotion import Promotion
from unshortcut.study.records import AnnotatedData

pytestmark = pytest.mark.slow


@pytest.fixture
def cell(stored_project):
    with open_registry(stored_project) as registry:
        manifest = registry.find("stored/1").manifest
    location = {"concept": "it's", "test_set": "test"}
    return Publication(
        "cell",
        "key",
        {},
        {"c": 1},
        {"dev_accuracy": 1.0},
        manifest.datasets,
        Path(manifest.predictions.path).parent,
        {},
        lambda: manifest,
        [EvaluationRun("e", location, {}, {"bias_at_c": 1.0}, manifest.datasets[1])],
        lambda: {"words": [{"word": "a"}, {"word": "b"}]},
        ServingConfig("review"),
    )


def send(*cells):
    """How many runs and versions were new."""
    with open_store(Path.cwd(), "study") as store:
        set_winner_alias(store, str(publish(store, cells)[cells[-1].name].version))
    return store.new_runs, store.new_versions


def assert_complete():
    with open_registry(Path.cwd()) as registry:
        (version,) = registry.list_versions(["study"])
        client = registry.client
        found = client.search_runs([client.get_experiment_by_name("study").experiment_id])
        found.sort(key=lambda run: run.data.tags["run_type"])
        assert [run.info.status for run in found] == ["FINISHED"] * 2
        assert found[0].data.tags["model_version"] == str(version.version.version)
        assert len(client.get_metric_history(version.version.run_id, "dev_accuracy")) == 1
        table = mlflow.artifacts.load_dict(f"{found[1].info.artifact_uri}/words.json")
        assert table["data"] == [["a"], ["b"]]
        described = mlflow.models.Model.load(
            mlflow.artifacts.download_artifacts(version.version.source)
        )
        assert described.flavors["python_function"]["config"]["text_column"] == "review"
        return version.verify_package() == []


def create_client():
    return mlflow.MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")


def test_a_run_that_was_cut_short_is_completed_and_not_doubled(cell, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("unshortcut.project.tracking.packaging.save_pyfunc", lambda *_: 1 / 0)
        send(cell)
    assert send(cell) == (2, 1)
    assert assert_complete()


@pytest.mark.exhaustive
def test_whatever_is_deleted_comes_back_once(cell):
    send(cell)
    run = create_client().get_model_version("study", 1).run_id
    create_client().delete_run(run)
    shutil.rmtree("mlartifacts/study")
    assert send(cell) == (0, 0)
    assert assert_complete()

    create_client().delete_model_version("study", 1)
    assert send(cell) == (0, 1)
    assert assert_complete()

    create_client().delete_run(run)
    collect = [
        "gc",
        "--backend-store-uri",
        "sqlite:///mlflow.db",
        "--tracking-uri",
        "sqlite:///mlflow.db",
    ]
    subprocess.run([sys.executable, "-m", "mlflow", *collect], check=True)
    assert send(cell) == (1, 1)
    with open_registry(Path.cwd()) as registry:
        assert [version.verify_package() for version in registry.list_versions(["study"])] == [[]]


def test_a_store_is_found_where_it_was_moved_and_a_damaged_one_is_named(cell, monkeypatch):
    send(cell)
    Path("elsewhere").mkdir()
    for name in ("mlflow.db", "mlartifacts"):
        shutil.move(name, "elsewhere")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///elsewhere/mlflow.db")
    assert send(cell) == (0, 0)
    assert assert_complete()
    assert not Path("mlartifacts").exists()

    Path("cut.db").write_bytes(Path("elsewhere/mlflow.db").read_bytes()[:5000])
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///cut.db")
    with pytest.raises(InputError, match=r"cut\.db failed: .*\n.*move it away"):
        send(cell)


def test_a_case_is_judged_once_and_a_champion_moved_back_by_hand_stays(stored_project):
    requests = []

    def submit_winner(number, outcome, evidence="dev"):
        decision = Promotion(outcome, f"Because {number}.")
        with open_store(stored_project, "stored") as store:
            alias = ChampionAlias(store, str(number), evidence, needs_approval=False)
            if (state := alias.get_unchanged_state(decision)) is None:
                requests.append(int(alias.get_champion(stored_project).version.version))
                state = alias.record(decision, "a test")
        return f"{state.status} {state.promotion.reason}", int(
            create_client().get_registered_model("stored").aliases["champion"]
        )

    create_client().set_registered_model_alias("stored", "champion", 1)
    refusal = "It is not promoted. Version 1 stays the champion. Because 2."
    assert submit_winner(2, "refused") == submit_winner(2, "proven") == (refusal, 1)
    assert submit_winner(2, "unproven", "other dev")[1] == 2
    assert "already" in submit_winner(2, "refused", "next dev")[0]
    tags = create_client().get_model_version("stored", 2).tags
    assert (tags["promotion"], tags["promotion_reason"]) == ("unproven", "Because 2.")
    create_client().set_registered_model_alias("stored", "champion", 1)
    assert submit_winner(2, "proven", "other dev")[1] == 1
    assert requests == [1, 1]


def test_a_champion_answers_new_texts_and_none_that_it_trained_on(stored_project):
    rows = pl.read_parquet("artifacts/annotated/rows.parquet")
    seen, held_out = (rows.filter(split=split)["text"][0] for split in ("train", "dev"))
    current_rows = pl.DataFrame(
        {"id": ["1", "2", "3"], "split": "dev", "text": [seen, held_out, "We left happy."]}
    )
    edits = pl.DataFrame(schema=dict.fromkeys(schemas.EDITS.columns, pl.String))
    requests = (
        ModelOutputs("winner", current_rows, edits),
        AnnotatedData(current_rows, None),
        stored_project,
    )
    with open_registry(stored_project) as registry:
        champion = query_champion(registry.find("stored/1"), *requests)
        assert champion.predictions["id"].to_list() == ["2", "3"]
        assert champion.predictions["prediction"][-1] == "positive"
        shutil.rmtree("mlartifacts")
        assert "missing" in query_champion(registry.find("stored/1"), *requests).error_message


def test_a_receipt_holds_only_until_the_results_or_the_store_change(stored_project, monkeypatch):
    receipt = CompletionMarker(stored_project, "stored", ["results"])
    for change in (
        lambda: create_client().set_registered_model_alias("stored", "champion", 3),
        lambda: next(Path("mlartifacts").glob("stored/*/artifacts/model/manifest.json")).unlink(),
        lambda: monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:9"),
    ):
        receipt.write(outcome := RunEnding("All there.", "<p>"))
        assert receipt.read() == outcome
        assert CompletionMarker(stored_project, "stored", ["other results"]).read() is None
        change()
        assert receipt.read() is None


@pytest.mark.exhaustive
def test_the_tracking_uri_sends_everything_to_a_server(cell, tmp_path, monkeypatch):
    Path("mlflow.db").rename(tmp_path / "server.db")  # ready-made tables save the server's set-up
    with serve_mlflow(tmp_path, "sqlite:///server.db") as uri:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        assert send(cell) == (2, 1)
        with open_registry(Path.cwd()) as registry:
            registry.client.delete_experiment(
                registry.client.get_experiment_by_name("study").experiment_id
            )
        assert send(cell) == (0, 0)
        assert assert_complete()
        assert run_command("lineage", "models:/study@winner", "--verify").exit_code == 0
    assert list(tmp_path.glob("mlartifacts/*/*/artifacts/model/manifest.json"))
    assert not Path("mlflow.db").exists()
