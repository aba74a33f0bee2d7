"""A patch returns the wrapped model's kind of output, and stays within its accuracy budget."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

import unshortcut as us

CONCEPTS = {"dish": ["pizza"]}
TEXTS = ["great pizza", "awful", "fine pizza"]
PAIRS = us.text_pairs(["great", "awful", "fine"], ["awful", "great", "fine too"])


def build_model(outputs):
    """Return a model whose output for "great", "awful" and "fine" is that item of `outputs`."""
    outputs_by_word = dict(zip(["great", "awful", "fine"], outputs, strict=True))
    return lambda texts: [outputs_by_word.get(text.split()[0], outputs[0]) for text in texts]


def assert_identical(predictions, expected):
    assert predictions.tolist() == expected
    assert list(map(type, predictions.tolist())) == list(map(type, expected))


@pytest.mark.parametrize("container", [list, iter, pd.Series])
@pytest.mark.parametrize(
    "outputs",
    [
        [1, 0, -1],
        [True, False, True],
        ["1", "0", "x"],
        [1.0, 0.0, 0.4],
        [0.5, -3.2, 7.0],
        [1, 0, "tie"],
    ],
)
def test_patch_returns_scalar_outputs_unchanged(outputs, container, tmp_path):
    def predict(texts):
        return container(build_model(outputs)(texts))

    patched = us.patch(predict, concepts=CONCEPTS)
    patched.save(tmp_path)
    loaded = us.PatchedClassifier.load(tmp_path, predict)
    for model in (patched, loaded, us.patch(patched, concepts=CONCEPTS)):
        assert_identical(model.predict(TEXTS), outputs)
        assert [model.predict([text])[0] for text in TEXTS] == outputs


@pytest.mark.parametrize(
    ("outputs", "options", "expected"),
    [
        ([[0.1, 0.9], [0.8, 0.2], [1.0, 0.0]], {}, [1, 0, 0]),
        ([[-2.0, 3.0], [0.3, 0.1], [0.1, 0.2]], {"outputs": "classes"}, [1, 0, 1]),
        ([{"label": name, "score": 0.9} for name in "abc"], {}, ["a", "b", "c"]),
        (
            [{"spam": value, "rude": -4.0} for value in (3.0, 0.3, -1.0)],
            {"outputs": "independent", "score_of": "spam"},
            ["yes", "yes", "no"],
        ),
        (
            [{"stars": value, "tone": 2.0} for value in (4.5, 1.0, 3.0)],
            {"outputs": "score", "score_of": "stars"},
            [4.5, 1.0, 3.0],
        ),
    ],
)
def test_structured_output_is_independent_of_the_batch(outputs, options, expected):
    patched = us.patch(build_model(outputs), concepts=CONCEPTS, **options)
    assert_identical(patched.predict(TEXTS), expected)
    assert [patched.predict([text])[0] for text in TEXTS] == expected
    if patched.classes:
        single_rows = np.vstack([patched.predict_proba([text]) for text in TEXTS])
        assert patched.predict_proba(TEXTS) == pytest.approx(single_rows)


def test_patched_regressor_returns_its_scores_after_pickling():
    regressor = make_pipeline(CountVectorizer(), Ridge()).fit(TEXTS, [4.5, 1.0, 3.0])
    patched = us.patch(regressor, concepts=CONCEPTS)
    expected = regressor.predict(["great", "awful", "fine"])
    assert patched.predict(TEXTS) == pytest.approx(expected)
    assert pickle.loads(pickle.dumps(patched)).predict(TEXTS) == pytest.approx(expected)
    assert patched.predict([]).shape == (0,)


@pytest.mark.parametrize("outputs", [[0, 1, "tie"], [False, True, "tie"], ["a", "b", "tie"]])
def test_patched_judge_preserves_label_types_and_ties(outputs):
    order = [str(label) for label in outputs[:2]]
    patched = us.patch(build_model(outputs), concepts={"position": {"order": order}})
    assert_identical(patched.predict(PAIRS), outputs)


def test_shifted_model_returns_its_own_kind_of_output():
    texts = ["great", "awful", "great and very long", "awful and very long"] * 20
    labels = [True, False] * 40
    estimator = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, labels)
    options = {"concepts": {"long": {"longer_than": 9}}, "texts": texts, "labels": labels}
    assert_identical(us.patch(estimator, **options).predict(texts[:4]), labels[:4])
    patched = us.patch(lambda batch: estimator.predict_proba(batch)[:, 1], **options)
    assert patched.predict(texts) == pytest.approx(patched.predict_proba(texts)[:, 1])


@pytest.mark.parametrize(
    ("outputs", "labels", "options"),
    [
        ([1, 0], [1, 0], {}),
        ([True, False], [1, 0], {}),
        ([0.9, 0.2], ["spam", "ham"], {}),
        ([[0.9, 0.1], [0.2, 0.8]], ["spam", "ham"], {}),
        ([4.8, 1.3], [5, 1], {"outputs": "score"}),
    ],
)
def test_patch_raises_if_erasure_exceeds_the_accuracy_budget(outputs, labels, options):
    def predict(texts):
        return [outputs["pizza" not in text] for text in texts]

    rows = {"texts": ["a pizza", "a walk"] * 20, "labels": labels * 20, **options}
    with pytest.raises(us.InputError, match=r"100\.0% to 50\.0%.*accuracy_budget=50"):
        us.patch(predict, concepts=CONCEPTS, **rows)
    us.patch(predict, concepts=CONCEPTS, accuracy_budget=50, **rows)
    us.patch(predict, concepts={"other": ["soup"]}, accuracy_budget=0, **rows)


def test_patch_raises_if_a_shift_exceeds_the_accuracy_budget():
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    is_long = np.where(rng.random(400) < 0.94, labels, 1 - labels)
    texts = ["word " * (2 + 10 * flag) + str(index) for index, flag in enumerate(is_long)]

    def predict(texts):
        return [0.1 + 0.7 * (len(text) > 30) + int(text[-2:]) % 7 / 70 for text in texts]

    rows = {"concepts": {"long": {"longer_than": 30}}, "texts": texts, "labels": labels}
    with pytest.raises(us.InputError, match="accuracy_budget"):
        us.patch(predict, **rows)
    us.patch(predict, accuracy_budget=60, **rows)


def test_patch_raises_if_labels_cannot_be_compared_with_the_outputs():
    model = build_model(["POSITIVE", "NEGATIVE", "POSITIVE"])
    rows = {"concepts": CONCEPTS, "texts": TEXTS, "labels": [1, 0, 1]}
    with pytest.raises(us.InputError, match="`labels`"):
        us.patch(model, **rows)
    us.patch(model, accuracy_budget=100, **rows)


@pytest.mark.parametrize("budget", [-1, float("nan"), "2", None])
def test_patch_rejects_an_invalid_accuracy_budget(budget):
    with pytest.raises(us.InputError, match="accuracy_budget"):
        us.patch(build_model([1, 0, 1]), concepts=CONCEPTS, accuracy_budget=budget)


def test_patch_rejects_a_missing_label():
    with pytest.raises(us.InputError, match="labels"):
        us.patch(build_model([1, 0, 1]), concepts=CONCEPTS, texts=TEXTS, labels=[1, None, 1])
