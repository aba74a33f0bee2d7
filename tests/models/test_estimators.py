"""`TsetlinMachine` and `TsetlinClassifier` as scikit-learn users meet them."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import unshortcut as us
from unshortcut.models.tsetlin.settings import MachineSettings, TsetlinSettings


def generate_noisy_xor(rows, seed):
    rng = np.random.default_rng(seed)
    features = rng.random((rows, 12)) < 0.5
    y_true = features[:, 0] ^ features[:, 1]
    return features, y_true, y_true ^ (rng.random(rows) < 0.2)


@pytest.fixture(scope="module")
def reviews(corpus):
    return [corpus.filter(split=s).select("text", "label").get_columns() for s in ("train", "test")]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"weighted": False, "boost": False, "threshold": 15}, {"dropout": 0.2}]
)
def test_it_learns_noisy_xor(options):
    features, _, noisy = generate_noisy_xor(3000, 0)
    machine = us.TsetlinMachine(20, **{"threshold": 200, **options}, s=3.9, epochs=15)
    assert machine.fit(features, noisy).score(*generate_noisy_xor(1000, 1)[:2]) > 0.97


@pytest.mark.slow
def test_it_passes_scikit_learns_own_checks():
    drawn = "a weight is a chance of being drawn, which equals repeating a row only on average"
    check_estimator(
        us.TsetlinMachine(20, 200, 3.9, 2),
        on_skip=None,
        expected_failed_checks={
            "check_decision_proba_consistency": "its features are negative",
            "check_classifiers_train": "its features are not Boolean",
            "check_classifiers_classes": "its features are not Boolean",
            "check_sample_weight_equivalence_on_dense_data": drawn,
            "check_sample_weight_equivalence_on_sparse_data": drawn,
        },
    )


def test_every_form_of_a_matrix_gives_the_same_model():
    features, y_true, _ = generate_noisy_xor(300, 0)
    zeros_stored = sparse.csr_array(np.ones(features.shape))
    zeros_stored.data = features.ravel().astype(float)
    forms = [
        3 * features,
        sparse.coo_matrix(features),
        zeros_stored,
        features.tolist(),
        np.asfortranarray(features),
    ]
    first, *others = (
        us.TsetlinMachine(20, 200, 3.9, 2).fit(X, y_true).votes(X) for X in [features, *forms]
    )
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "key"),
    [
        (
            make_pipeline(CountVectorizer(), us.TsetlinMachine(300, None, epochs=6)),
            "tsetlinmachine__s",
        ),
        (make_pipeline(us.TsetlinClassifier(encoder=None)), "tsetlinclassifier__s"),
    ],
)
def test_a_grid_search_over_a_pipeline_takes_string_labels_and_pickles(estimator, key, reviews):
    (texts, labels), (new, y_true) = reviews
    search = GridSearchCV(
        clone(estimator), {key: [1.3, 30]}, cv=2, scoring="neg_log_loss", error_score="raise"
    )
    predicted = search.fit(texts.to_list(), labels.to_list()).predict(new)
    assert search.best_params_ == {key: 1.3}
    assert np.mean(predicted == y_true.to_numpy()) > 0.75
    probabilities = search.predict_proba(new)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert (search.classes_[probabilities.argmax(axis=1)] == predicted).all()
    assert probabilities.max(axis=1).mean() == pytest.approx(
        np.mean(predicted == y_true.to_numpy()), abs=0.08
    )
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict_proba(new), probabilities)


@pytest.mark.parametrize("names", [(2, 10, -1), ("b", "ä", "a b")])
@pytest.mark.parametrize("kind", ["TsetlinMachine", "TsetlinClassifier"])
def test_a_saved_model_keeps_its_labels_settings_and_probabilities(kind, names, tmp_path):
    kind = getattr(us, kind)
    y = list(names) * 40
    X = (
        np.tile(np.eye(3, dtype=bool), (40, 1))
        if kind is us.TsetlinMachine
        else ["one", "two", "six"] * 40
    )
    options = {"encoder": None} if kind is us.TsetlinClassifier else {}
    model = kind(clauses=np.int64(100), threshold=200, s=2.0, random_state=7, **options).fit(X, y)
    model.save(tmp_path / "new" / "model")
    loaded = kind.load(tmp_path / "new" / "model")
    assert loaded.predict(X).tolist() == y
    assert loaded.get_params() == model.get_params()
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))

    stored = tmp_path / "new" / "model" / "model.json"
    stored.with_name("clauses.safetensors").write_bytes(b"cut")
    with pytest.raises(us.InputError, match=r"clauses\.safetensors is missing or damaged"):
        kind.load(stored.parent)
    stored.write_text(json.dumps({**json.loads(stored.read_text("utf-8")), "format_version": 99}))
    with pytest.raises(us.InputError, match="format version 99"):
        kind.load(stored.parent)


def test_the_estimators_defaults_are_the_pipelines():
    not_exact = {"rule", "slack", "batch_size"}
    not_fuzzy = {"rule", "weighted", "boost", "dropout"}
    for estimator, settings, unused in (
        (us.TsetlinMachine, MachineSettings(), not_exact),
        (us.TsetlinClassifier, TsetlinSettings(), not_exact),
        (us.FuzzyTsetlinMachine, MachineSettings(rule="fuzzy"), not_fuzzy),
        (us.FuzzyTsetlinClassifier, TsetlinSettings(rule="fuzzy"), not_fuzzy),
    ):
        expected = {**settings.model_dump(exclude=unused), "random_state": 0}
        assert estimator().get_params() == expected


@pytest.mark.parametrize(
    ("options", "texts", "labels", "message"),
    [
        ({"s": 0.5}, ["a", "a"], [0, 1], "TsetlinClassifier: s: .* greater than or equal to 1"),
        ({"anchors": {"god": ["a"]}}, ["a", "a"], ["good", "bad"], "Did you mean 'good'"),
        ({"anchors": {"good": "fine"}}, ["a", "a"], ["good", "bad"], "anchors.good: .* list"),
        ({"anchors": {1: ["a"]}, "encoder": None}, ["a", "a"], [0, 1], "anchors need an encoder"),
        ({}, ["a", None], [0, 1], r"`X` is missing in 1 row, at index 1"),
        ({}, "ab", [0, 1], "list of texts"),
        ({}, np.ones((2, 2)), [0, 1], "use TsetlinMachine"),
        ({}, ["a", "a"], [0, 1, 1], "2 texts and y 3 labels"),
        ({}, ["a", "a"], ["x", None], "no label at the positions 1"),
        ({}, ["a", "a"], [1, 1], "only one class"),
        ({"encoder": None}, ["a", ""], [0, 1], "No usable word"),
    ],
)
def test_bad_input_is_named(options, texts, labels, message):
    model = us.TsetlinClassifier(**options)
    with pytest.raises(us.InputError, match=message):
        model.fit(texts, labels)
    with pytest.raises(NotFittedError):
        model.predict(["a"])


def test_a_frame_of_one_column_is_a_list_of_texts():
    texts = ["good", "bad"] * 30
    model = us.TsetlinClassifier(encoder=None).fit(
        pl.DataFrame({"text": texts}), pl.Series([True, False] * 30)
    )
    assert model.predict(iter(texts[:2])).tolist() == [True, False]
    assert model.word_scores().filter(label=True)["word"].to_list() == ["good", "bad"]


SAMPLES = {
    "TsetlinMachine": ({}, np.array([[1, 0], [0, 1], [1, 0], [0, 1]], bool)),
    "TsetlinClassifier": ({"encoder": None}, np.array(["good", "bad"] * 2)),
}


@pytest.fixture(scope="module", params=SAMPLES)
def fitted(request):
    options, X = SAMPLES[request.param]
    model = getattr(us, request.param)(clauses=10, epochs=1, **options)
    return model.fit(np.concatenate([X] * 10), ["a", "b"] * 20), X


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        *(
            (["a", "b", gap, "b"], "positions 2")
            for gap in (np.nan, None, pd.NA, np.float32("nan"))
        ),
        ([0, 1, np.nan, 1], "positions 2"),
        (("a", "b", np.nan, "b"), "positions 2"),
        (pl.Series([0, 1, None, 1]), "positions 2"),
        *(
            (pd.Series(["a", "b", None, "b"], dtype=dtype), "positions 2")
            for dtype in ("string", "category", object)
        ),
        (pd.Series([True, False, None, False], dtype="boolean"), "positions 2"),
        ([1, "1", 0, 0], "mixes strings"),
        ([0.5, 0.1, 0.2, 0.3], "continuous"),
        ([0, 1, np.inf, 1], "infinity"),
        ([["a"], ["a", "b"], [], ["b"]], "y: "),
        (np.eye(4), "1d array"),
        (dict(enumerate("abab")), "not a dict"),
        ("abab", "not a str"),
        (None, "y: "),
    ],
)
def test_what_is_no_label_never_becomes_a_class(fitted, labels, message):
    model, X = fitted
    for call in (clone(model).fit, model.score):
        with pytest.raises(us.InputError, match=message):
            call(X, labels)


@pytest.mark.parametrize(
    "X",
    [
        {"text": ["good", "bad"]},
        {"good", "bad"},
        [{"text": "good"}, {"text": "bad"}],
        pd.DataFrame({"id": ["a", "b"], "text": ["good", "bad"]}),
        pl.DataFrame({"id": ["a", "b"], "text": ["good", "bad"]}),
        np.array("good"),
        ["good", np.nan],
        [[1, np.nan], [0, 1]],
        None,
    ],
)
@pytest.mark.filterwarnings("ignore:X has feature names")
def test_what_is_no_list_of_rows_is_refused(fitted, X):
    model, _ = fitted
    for call in (model.predict, model.predict_proba, lambda X: clone(model).fit(X, ["a", "b"])):
        with pytest.raises(us.InputError, match="X"):
            call(X)


def test_shuffled_pandas_labels_are_not_paired_by_position(fitted):
    model, X = fitted
    shuffled = pd.Series(list("abab")).iloc[::-1]
    with pytest.raises(us.InputError, match="index in different orders"):
        clone(model).fit(pd.DataFrame(X), shuffled)
    expected = model.score(X, list("abab"))
    assert model.score(pd.DataFrame(X), pd.Series(list("abab"), [7, 5, 9, 4])) == expected


@pytest.mark.parametrize("weights", [{"a": 1}, list("abab"), [1, None, 1, 1], [1]])
def test_bad_weights_are_named(fitted, weights):
    model, X = fitted
    with pytest.raises(us.InputError, match="sample_weight"):
        clone(model).fit(X, list("abab"), weights)
