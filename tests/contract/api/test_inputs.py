"""Containers, scores, label options and model forms, and the errors for invalid arguments."""

import subprocess
import sys

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, logit

import unshortcut as us
from tests.contract.api.builders import (
    CUE_CONCEPT,
    UNSKEWED_ROWS,
    RecordingModel,
    build_pipeline,
    build_regex_model,
    build_training_rows,
    get_verdicts,
)

RNG = np.random.default_rng(0)
LABELS = RNG.integers(2, size=300)
TAGS = RNG.random(300) < 0.5
PROBABILITIES = expit(RNG.normal(size=300) + 2 * LABELS - 1 + TAGS)
PREDICTIONS = (PROBABILITIES > 0.5).astype(int)
ARGUMENTS = {"labels": LABELS, "predictions": PREDICTIONS, "concepts": {"cue": TAGS}}


def compute_interval(**overrides):
    """Return Bias@C and its bounds for `ARGUMENTS` with `overrides` applied."""
    return us.audit(**(ARGUMENTS | overrides)).table.select("bias", "ci_low", "ci_high").row(0)


@pytest.mark.parametrize("container", [list, tuple, pd.Series, pl.Series, pd.Categorical])
def test_column_containers_give_equal_results(container):
    actual = compute_interval(
        labels=container(LABELS.tolist()),
        predictions=container(PREDICTIONS.tolist()),
        concepts={"cue": container(TAGS.tolist())},
    )
    assert actual == compute_interval()


@pytest.mark.parametrize("build_frame", [pd.DataFrame, datasets.Dataset.from_dict])
def test_frame_libraries_give_the_results_of_polars(build_frame):
    columns = build_training_rows(300).to_dict(as_series=False)

    def run_calls(constructor):
        rows = constructor(columns)
        concepts = constructor({"tag": columns["tag"]})
        arguments = {"texts": rows["text"], "labels": rows["label"], "concepts": concepts}
        model = us.RobustClassifier(build_pipeline(), "offset", folds=0).fit(*arguments.values())
        return [
            model.predict_proba(rows["text"]).tolist(),
            us.audit(**arguments, model=model).table.rows(),
            us.rebalance(**arguments).offsets.tolist(),
            us.tag(rows["text"], CUE_CONCEPT).rows(),
        ]

    assert run_calls(build_frame) == run_calls(pl.DataFrame)


@pytest.mark.parametrize(
    "options",
    [
        {"scores": 1 - PROBABILITIES, "score_of": 0},
        {"scores": np.maximum(PROBABILITIES, 1 - PROBABILITIES), "score_of": "predicted"},
        {"scores": 100 * PROBABILITIES, "score_of": 1, "score_scale": "percentages"},
        {"scores": logit(PROBABILITIES), "score_of": 1, "score_scale": "logits"},
        {"scores": np.column_stack([1 - PROBABILITIES, PROBABILITIES]), "predictions": None},
        {"scores": pd.DataFrame({1: PROBABILITIES, 0: 1 - PROBABILITIES}), "predictions": None},
        {
            "scores": {"spam": PROBABILITIES, "ham": 1 - PROBABILITIES},
            "predictions": None,
            "prediction_map": {"ham": 0, "spam": 1},
        },
    ],
)
def test_score_encodings_give_equal_results(options):
    expected = compute_interval(scores=PROBABILITIES, score_of=1)
    assert expected != compute_interval()
    assert compute_interval(**options) == pytest.approx(expected)


def test_label_options_select_and_translate_rows():
    expected = compute_interval()
    string_predictions = {"predictions": np.array(["ham", "spam"])[PREDICTIONS]}
    assert compute_interval(**string_predictions, prediction_map={"ham": 0, "spam": 1}) == expected
    signed_labels = {"labels": 2 * LABELS - 1, "predictions": 2 * PREDICTIONS - 1}
    assert compute_interval(**signed_labels, keep_labels=[-1]) == expected
    unlabeled_rows = {
        "labels": [9] * 30 + LABELS.tolist(),
        "predictions": [0] * 30 + PREDICTIONS.tolist(),
        "concepts": {"cue": [True] * 30 + TAGS.tolist()},
    }
    assert compute_interval(**unlabeled_rows, no_label=[9]) == expected
    label_lists = {
        "labels": [["a", "b"] if label else ["a"] for label in LABELS],
        "predictions": [["b"] if prediction else [] for prediction in PREDICTIONS],
    }
    assert compute_interval(**label_lists, one_label="b") == expected


@pytest.mark.parametrize("argument_name", ["labels", "predictions", "baseline", "groups", "texts"])
def test_pandas_arguments_must_share_an_index(argument_name):
    frame = pd.DataFrame({"labels": LABELS, "predictions": PREDICTIONS, "baseline": LABELS})
    frame["groups"] = frame.index
    frame["texts"] = frame.index.astype(str)
    arguments = dict(frame.items()) | {"concepts": {"cue": TAGS}}
    assert us.audit(**arguments).table["bias"].item() == compute_interval()[0]
    arguments[argument_name] = frame[argument_name].sample(frac=1, random_state=0)
    with pytest.raises(us.InputError, match="index"):
        us.audit(**arguments)


@pytest.mark.parametrize(
    ("overrides", "argument_name"),
    [
        ({"labels": [None, *LABELS[1:]]}, "labels"),
        ({"labels": []}, "labels"),
        ({"labels": "0101"}, "labels"),
        ({"predictions": [0, 1]}, "predictions"),
        ({"predictions": ["neg", "pos"] * 150}, "prediction_map"),
        ({"predictions": PROBABILITIES}, "predictions"),
        ({"predictions": np.full((300, 2), 0.5)}, "predictions"),
        ({"concepts": {"cue": [1, 0, 7] * 100}}, "concepts"),
        ({"concepts": {}}, "concept"),
        ({"scores": PROBABILITIES[1:]}, "scores"),
        ({"scores": [np.nan, *PROBABILITIES[1:]]}, "scores"),
        ({"scores": {"0": PROBABILITIES, "1": 1 - PROBABILITIES}}, "scores"),
        ({"scores": 1 + 4 * PROBABILITIES, "predictions": None}, "score_scale"),
        ({"scores": np.maximum(PROBABILITIES, 1 - PROBABILITIES), "predictions": None}, "score_of"),
        ({"tolerance": float("nan")}, "tolerance"),
        ({"expected": ["unknown"]}, "expected"),
        ({"label_order": "0,1"}, "label_order"),
    ],
)
def test_audit_error_names_the_invalid_argument(overrides, argument_name):
    with pytest.raises(us.InputError, match=argument_name):
        compute_interval(**overrides)


@pytest.fixture(scope="module")
def estimator():
    rows = build_training_rows()
    return build_pipeline().fit(rows["text"], rows["label"])


@pytest.mark.parametrize(
    ("wrap", "has_scores"),
    [
        (lambda model: model, True),
        (lambda model: model.predict_proba, True),
        (lambda model: lambda texts: model.predict_proba(texts)[:, 1].tolist(), True),
        (
            lambda model: lambda texts: [dict(enumerate(p)) for p in model.predict_proba(texts)],
            True,
        ),
        (lambda model: model.predict, False),
        (lambda model: lambda texts: [{"label": label} for label in model.predict(texts)], False),
    ],
)
def test_model_forms_give_the_audit_of_their_outputs(estimator, wrap, has_scores):
    texts = UNSKEWED_ROWS["text"]
    arguments = {"texts": texts, "labels": UNSKEWED_ROWS["label"], "concepts": CUE_CONCEPT}
    scores = estimator.predict_proba(texts) if has_scores else None
    expected = us.audit(**arguments, predictions=estimator.predict(texts), scores=scores).table
    actual = us.audit(**arguments, model=wrap(estimator)).table
    assert actual.row(0) == pytest.approx(expected.row(0))


@pytest.mark.parametrize(
    ("model", "argument_name"),
    [
        (3, "model"),
        (build_pipeline(), "model"),
        (lambda texts: [1], "model"),
        (lambda texts: [None] * len(texts), "model"),
        (lambda texts: [[len(text), -2.5] for text in texts], "outputs"),
    ],
)
def test_unreadable_model_raises_input_error(model, argument_name):
    with pytest.raises(us.InputError, match=argument_name):
        us.flip(model=model, texts=UNSKEWED_ROWS["text"], concepts=CUE_CONCEPT)


def test_audit_samples_rows_to_stay_within_the_query_budget():
    model = RecordingModel(build_regex_model("zorp|bx0"))
    texts, labels = UNSKEWED_ROWS.select("text", "label")
    result = us.audit(model=model, texts=texts, labels=labels, concepts=CUE_CONCEPT, budget=400)
    assert 200 < len(model.received_texts) <= 400
    assert get_verdicts(result) == {"cue": "shortcut"}


def test_import_loads_no_heavy_library():
    program = (
        "import sys, unshortcut\n"
        "assert callable(unshortcut.audit)\n"
        "print(sorted({'torch', 'jax', 'mlflow', 'openai', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
