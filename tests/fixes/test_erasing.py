"""Erasing spans: in texts, in trained models, and around a model that stays as it is."""

import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import unshortcut as us
from tests.search.cases import add_headers, add_label_words, generate_rows, insert_cue
from unshortcut.concepts.rules import KeywordRule, RegexRule
from unshortcut.edits.counterfactuals import generate_counterfactuals
from unshortcut.edits.eraser import Eraser
from unshortcut.models.patched import Patch
from unshortcut.project.named_models import load_model_by_name

HEADER = {"header": {"pattern": r"(?s)\AFrom:.*?\n\n"}}


def build_pipeline():
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))


@pytest.fixture(scope="module")
def headed():
    """Training rows, and others whose headers are those of the wrong label."""
    test = add_label_words(generate_rows(400, seed=1))
    shifted_rows = add_headers(test.with_columns(label=1 - pl.col("label"))).with_columns(
        test["label"]
    )
    return add_headers(add_label_words(generate_rows())), shifted_rows


@given(st.lists(st.sampled_from(["go", "Stop", "now", " ", "\n"]), max_size=8), st.integers(0, 8))
def test_a_text_is_the_same_whether_or_not_it_had_the_cue(words, index):
    erase = Patch([KeywordRule(["quux"])], is_trained_on=True).preprocess
    without, having = erase([" ".join(words), " ".join([*words[:index], "quux", *words[index:]])])
    assert having == without


def test_moved_texts_have_another_labels_cue_and_their_own_body(headed):
    frame = headed[0]
    eraser = Eraser.from_rules([RegexRule(**HEADER["header"])])
    edited = generate_counterfactuals(frame["text"], frame["label"], eraser, 50)
    source = frame[edited["row"]]
    assert edited["erased"].to_list() == source["body"].to_list()
    assert eraser.erase(edited["transplanted"]) == source["body"].to_list()
    assert (edited["transplanted"].str.extract(r"relay(\d)").cast(int) == 1 - source["label"]).all()


def test_a_cue_without_counter_examples_is_erased_proved_and_saved(headed, tmp_path):
    train, shifted_rows = headed
    fixed = us.RobustClassifier(build_pipeline(), "blind", accuracy_budget=30)
    fixed.fit(
        train["text"],
        train["label"],
        HEADER,
        elsewhere=(shifted_rows["text"], shifted_rows["label"]),
    )
    before, after = fixed.report_.metrics
    assert fixed.method_ == "blind"
    assert before.counterfactual.change_rate.value > 80
    assert before.out_of_domain_accuracy < 20
    assert after.counterfactual.change_rate.value == 0
    assert after.counterfactual.transplanted_accuracy == after.counterfactual.accuracy
    assert after.out_of_domain_accuracy > 70
    assert fixed.report_.table["verdict_after"].to_list() == ["clear"]
    assert fixed.report_.proof.height == 8
    fixed.save(tmp_path)
    expected = fixed.predict_proba(shifted_rows["body"])
    for model in (fixed, us.RobustClassifier.load(tmp_path), pickle.loads(pickle.dumps(fixed))):
        assert np.array_equal(model.predict_proba(shifted_rows["text"]), expected)
        assert np.array_equal(
            model.decision_function(shifted_rows["text"]) > 0, expected[:, 1] > 0.5
        )
    assert np.array_equal(
        load_model_by_name(str(tmp_path)).predict_proba(shifted_rows["text"].to_list()), expected
    )


def test_erasing_does_not_override_a_significant_bias():
    frame = add_label_words(insert_cue(generate_rows(1500, rates=(0.15, 0.6))))
    harder = pl.col("tag") & (pl.col("label") == 0) & (pl.col("noise") < 0.5)
    frame = frame.with_columns(
        pl.when(harder).then(pl.col("text").str.replace("clue0", "clue1")).otherwise("text")
    )
    fixed = us.RobustClassifier(build_pipeline(), "blind").fit(
        frame["text"], frame["label"], {"name": ["quux"]}
    )
    (row,) = fixed.report_.table.to_dicts()
    assert row["bias_after"] > 15
    assert (row["verdict_before"], row["verdict_after"]) == ("shortcut", "shortcut")


@pytest.mark.slow
def test_a_patched_model_is_logged_to_mlflow_and_erases_there(headed, tmp_path):
    import mlflow

    train, shifted_rows = headed
    patched = us.patch(build_pipeline().fit(train["text"], train["label"]), concepts=HEADER)
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path}/mlflow.db")
    try:
        experiment = mlflow.create_experiment("patches", str(tmp_path / "artifacts"))
        with mlflow.start_run(experiment_id=experiment):
            logged = mlflow.pyfunc.load_model(patched.log_model().model_uri)
    finally:
        mlflow.set_tracking_uri(None)
    assert logged.predict(shifted_rows["text"].to_list()) == list(
        map(str, patched.predict(shifted_rows["body"]))
    )


def test_a_study_erases_an_answered_header_that_every_text_has(tmp_path):
    frame = add_headers(add_label_words(generate_rows(1500)))
    found = us.scan(texts=frame["text"], labels=frame["label"], encoder=None)
    found.answer({"from": "shortcut"}).save(tmp_path / "concepts.yaml")
    params = {
        "concepts": {"file": str(tmp_path / "concepts.yaml")},
        "models": {"linear": {}},
        "training_sets": {"methods": ["blind_all"]},
        "select": {"recall_budget": 50},  # the header is right on every test row
    }
    study = us.run_study(frame.select("text", "label"), params)
    assert (study.winner, study.promotion.decision) == ("linear.blind_all.s0", "ship")
    assert study.model().predict(frame["text"].to_list()) == study.model().predict(
        frame["body"].to_list()
    )
