"""Models that a team has already. The stages run in this process, with real MLflow."""

import shutil
from pathlib import Path

import mlflow
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import unshortcut as us
from tests import idioms, leaky
from tests.stages.project import Project, edit_params, run_stages
from tests.support import run_command, save_tiny_network

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

DATELINE = """wire: {pattern: '\\A[A-Z ]+ \\(Wire\\) - '}"""
USER_MODULE = """
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from my_cleaning import clean

pipeline = make_pipeline(TfidfVectorizer(preprocessor=clean), LogisticRegression())
"""


def fit_user_model(rows, labels=None):
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
    return model.fit(rows["text"].to_list(), rows["label"].replace(labels or {}).to_list())


def register(model, name):
    client = mlflow.MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
    mlflow.sklearn.save_model(
        model, directory := Path(f"their-{name}").resolve(), pip_requirements=["scikit-learn"]
    )
    client.create_registered_model(name)
    client.set_registered_model_alias(
        name, "champion", client.create_model_version(name, directory.as_uri()).version
    )
    return client


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path)
    leaky.generate_reviews().write_csv(tmp_path / "rows.csv")
    assert run_command("init", project.root, "--data", tmp_path / "rows.csv").exit_code == 0
    monkeypatch.chdir(project.root)
    monkeypatch.syspath_prepend(project.root)
    Path("concepts.yaml").write_text(DATELINE)
    edit_params(
        project.root, concepts={"file": "concepts.yaml"}, training_sets={"methods": ["blind_all"]}
    )
    return project


def run_all(model):
    run_stages("configure", "ingest", "discover", "annotate", "rebalance", f"train {model}")
    run_stages("audit", "select", "report", "publish")


def predict_through_mlflow(project, uri, text):
    script = f"import mlflow; print(mlflow.pyfunc.load_model({uri!r}).predict([{text!r}]))"
    store = f"sqlite:///{project.root}/mlflow.db"
    return project.run("python", "-c", script, cwd=project.root.parent, MLFLOW_TRACKING_URI=store)


def test_a_registered_model_is_patched_promoted_and_served_without_its_original(project):
    client = register(
        fit_user_model(
            leaky.generate_reviews(seed=3, leak=0.3), {"positive": "up", "negative": "down"}
        ),
        "old",
    )
    assert "did not make it" in run_command("lineage", "models:/old@champion").output
    mine = {"kind": "existing", "model": "models:/old@champion"}
    mine["prediction_map"] = {"up": "positive", "down": "negative"}
    edit_params(
        project.root, models={"mine": mine}, select={"incumbent": "mine", "recall_budget": 30}
    )
    run_all("mine")
    versions = client.search_model_versions("name = 'my-project'")
    assert {version.tags["method"] for version in versions} == {"original", "patch"}
    champion = client.get_model_version_by_alias("my-project", "champion")
    assert champion.tags["method"] == "patch"
    assert "your model 'mine'" in champion.tags["promotion_reason"]
    shutil.rmtree("their-old")
    assert (
        "did not train this model"
        in run_command("lineage", "models:/my-project@champion", "--verify").output
    )
    assert "['negative']" in predict_through_mlflow(
        project, "models:/my-project@champion", "ROME (Wire) - We left annoyed."
    )


def test_an_own_estimator_beats_a_champion_that_is_not_ours_and_is_served_with_its_modules(
    project, capsys
):
    register(fit_user_model(leaky.generate_reviews(300, seed=3)), "my-project")
    Path("my_model.py").write_text(USER_MODULE)
    Path("my_cleaning.py").write_text("def clean(text):\n    return text.lower()\n")
    edit_params(
        project.root,
        models={"estimator": {"estimator": "my_model:pipeline"}},
        select={"recall_budget": 15},
    )
    run_all("estimator")
    assert "The champion (version 1) fails the gate" in capsys.readouterr().out
    for name in ("my_model.py", "my_cleaning.py"):
        Path(name).unlink()
    assert "['negative']" in predict_through_mlflow(
        project, "models:/my-project@champion", "ROME (Wire) - We left annoyed."
    )


def test_a_concept_with_no_place_in_the_text_gets_a_shift(tmp_path):
    rows = idioms.reviews({"train": 3000, "dev": 1000, "test": 1000})
    model = us.RobustClassifier(fit_user_model(rows.head(50)), "original")
    earlier = idioms.reviews({"train": 1500}, seed=4)
    model.fit(earlier["text"], earlier["label"]).save(tmp_path / "theirs")
    params = {
        "concepts": {"columns": ["concepts"]},
        "models": {"existing": {"model": str(tmp_path / "theirs")}},
    }
    table = us.run_study(rows, params | {"training_sets": {"methods": []}}).table
    biases = dict(table.filter(split="test", concept="food").select("cell", "bias").rows())
    assert abs(biases["existing.patch.s0"]) < biases["existing.original.s0"] / 2


def test_answers_that_are_no_labels_are_refused_with_the_cure(tmp_path):
    rows = idioms.reviews({"train": 300})
    save_tiny_network(tmp_path / "net", "encoder", rows["text"])
    network = us.RobustClassifier(str(tmp_path / "net"), "original", fine_tuning={"epochs": 1})
    network.fit(rows["text"], rows["label"].replace({"positive": "up"})).save(tmp_path / "theirs")
    params = {
        "concepts": {"columns": ["concepts"]},
        "models": {"existing": {"model": str(tmp_path / "theirs")}},
    }
    with pytest.raises(ValueError, match=r"'up'.*prediction_map"):
        us.run_study(rows.drop("split"), params)
