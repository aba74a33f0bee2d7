import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import unshortcut as us
from unshortcut.data.options import parse_python_options
from unshortcut.data.row_sources import build_rows
from unshortcut.evidence.outcomes import encode_rows

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=300)
Z = RNG.normal(size=300) + 2 * Y - 1
P = 1 / (1 + np.exp(-Z))


def read(labels=Y, predictions=None, scores=None, **options):
    options = parse_python_options(**options)
    raw_values = {"predictions": predictions, "scores": scores}
    return encode_rows(build_rows(labels=labels, **raw_values, options=options))[0]


@pytest.mark.parametrize("predictions", [None, P > 0.5, P > 0.2])
@pytest.mark.parametrize(
    ("scores", "scale"),
    [
        (P, "probabilities"),
        (P.tolist(), "probabilities"),
        (pd.Series(P, dtype="Float64"), "probabilities"),
        (Z, "logits"),
        (np.c_[1 - P, P], "probabilities"),
        (np.c_[-Z, Z] / 2 + 1, "logits"),
        (pd.DataFrame({1: P, 0: 1 - P}), "probabilities"),
        (pl.DataFrame({"LABEL_1": 100 * P, "LABEL_0": 100 - 100 * P}), "percentages"),
        ([[{"label": 1, "score": p}, {"label": 0, "score": 1 - p}] for p in P], "probabilities"),
    ],
)
def test_scores_are_read_as_what_they_are(scores, scale, predictions):
    model = read(predictions=predictions, scores=scores)
    assert np.allclose(model.predictions.probabilities, np.c_[1 - P, P])
    assert np.array_equal(model.y_pred, P > 0.5 if predictions is None else predictions)
    assert f"read as {scale}" in model.notes[0]


@pytest.mark.parametrize("scores", [1 - P, np.maximum(P, 1 - P), np.c_[P, 1 - P]])
def test_predictions_show_whose_probability_it_is(scores):
    assert np.allclose(read(predictions=P > 0.5, scores=scores).predictions.probabilities[:, 1], P)


def test_a_transformers_pipelines_rows_give_both_predictions_and_scores():
    rows = [{"label": "POSITIVE" if p > 0.5 else "NEGATIVE", "score": max(p, 1 - p)} for p in P]
    with pytest.raises(us.InputError, match=r'prediction_map={"NEGATIVE": "0", "POSITIVE": "1"}'):
        read(predictions=rows, scores=rows)
    model = read(predictions=rows, scores=rows, prediction_map={"NEGATIVE": 0, "POSITIVE": 1})
    assert np.allclose(model.predictions.probabilities[:, 1], P)


@pytest.mark.parametrize(
    ("scores", "scale"), [(100 * P, "percentages"), (np.log(P), "log-probabilities")]
)
def test_single_column_on_an_ambiguous_scale_needs_score_scale(scores, scale):
    with pytest.raises(us.InputError, match=f'score_scale="{scale}"'):
        read(scores=scores)
    assert np.allclose(read(scores=scores, score_scale=scale).predictions.probabilities[:, 1], P)


@pytest.mark.parametrize("class_count", [3, 30])
def test_permuted_class_ids_are_refused_with_the_inverse_map(class_count):
    labels = np.arange(40 * class_count) % class_count
    predictions = (labels + (np.arange(len(labels)) % 7 > 0)) % class_count
    inverse = {f"{(label + 1) % class_count}": f"{label}" for label in range(class_count)}
    with pytest.raises(us.InputError) as error_info:
        read(labels, predictions)
    assert json.loads(re.search(r"prediction_map=(.*)", str(error_info.value))[1]) == inverse
    assert read(labels, predictions, prediction_map={0: 0}).is_correct.mean() < 0.2


@given(st.integers(0, 10**6), st.integers(2, 8), st.integers(3, 30))
def test_random_predictions_are_not_taken_for_a_permutation(seed, class_count, rows_per_class):
    labels = np.arange(class_count * rows_per_class) % class_count
    predictions = np.random.default_rng(seed % 50).integers(class_count, size=len(labels))
    assert read(labels, predictions).y_pred.tolist() == predictions.tolist()


def test_swapped_binary_ids_are_read_as_written_with_the_map_in_a_note():
    model = read(predictions=(P < 0.5).astype(int))
    assert model.is_correct.mean() < 0.3
    assert 'prediction_map={"0": "1", "1": "0"}' in model.notes[0]


def test_inverted_scores_need_score_of_and_are_not_reversed():
    with pytest.raises(us.InputError, match="score_of"):
        read(scores=1 - P)
    assert read(scores=1 - P, score_of=1).is_correct.mean() == pytest.approx(
        1 - read(scores=P).is_correct.mean()
    )


@pytest.mark.parametrize("names", [["low", "medium", "high"], [2, 10, 1], ["b", "C", "a"]])
def test_unnamed_columns_are_in_scikit_learns_order(names):
    labels = np.array(names)[np.arange(90) % 3]
    features = np.eye(3)[np.arange(90) % 3]
    scores = LogisticRegression().fit(features, labels).predict_proba(features)
    assert read(labels, scores=scores).is_correct.all()


@given(st.integers(0, 10**6), st.integers(2, 6))
def test_the_order_of_columns_does_not_matter_beside_predictions(seed, count):
    rng = np.random.default_rng(seed)
    labels = np.arange(20 * count) % count
    scores = softmax(rng.normal(size=(len(labels), count)) + 3 * np.eye(count)[labels], axis=1)
    model = read(labels, scores.argmax(axis=1), scores[:, rng.permutation(count)])
    assert np.allclose(model.predictions.probabilities, scores)


def test_a_class_that_only_the_model_knows_counts_as_wrong():
    scores = {"a": [0.8, 0.1, 0.1], "b": [0.1, 0.8, 0.1], "c": [0.1, 0.1, 0.8]}
    assert read(["a", "b", "b"], scores=scores).y_pred.tolist() == [0, 1, -1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scores": np.maximum(P, 1 - P)}, 'score_of="predicted"'),
        ({"scores": P[::-1], "predictions": P > 0.5}, "not clear whose"),
        ({"scores": np.c_[1 - P, P][::-1], "predictions": P > 0.5}, "one row order"),
        ({"scores": {"0": P, "1": 1 - P}, "predictions": P > 0.5}, "one row order"),
        ({"scores": 1 + 4 * P}, "score_scale"),
        ({"scores": np.r_[-1, P[1:]]}, "score_scale"),
        ({"scores": np.r_[np.nan, P[1:]]}, "missing in 1 row, at index 0"),
        ({"scores": P[1:]}, "has 299 values"),
        ({"scores": "high"}, "takes numbers"),
        ({"scores": {"ham": P, "spam": 1 - P}}, "prediction_map="),
        ({"labels": [["a"], ["a", "b"]], "predictions": [["a"], []]}, 'one_label="a"'),
    ],
)
def test_what_is_in_doubt_is_refused(arguments, message):
    with pytest.raises(us.InputError, match=message):
        read(**arguments)


def test_the_taggers_examples_must_share_an_index():
    examples = {"text": pd.Series(["soup", "bill"]), "food": pd.Series([False, True], [1, 0])}
    with pytest.raises(us.InputError, match="different pandas indexes"):
        us.tag(["soup"], ["food"], examples=examples)
