"""`RobustClassifier`: fitting, scikit-learn compatibility, saving and loading."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import unshortcut as us
from tests.contract.api.builders import (
    CUE_CONCEPT,
    HEADER_CONCEPT,
    UNSKEWED_ROWS,
    add_headers,
    build_pipeline,
    build_training_rows,
    measure_cue_effect,
    measure_unskewed_accuracy,
)

ROWS = build_training_rows()
TEXTS = ROWS["text"].to_list()
LABELS = ROWS["label"].to_numpy()
ENSEMBLE_MEMBERS = [("linear", build_pipeline()), ("bayes", build_pipeline(MultinomialNB()))]


def fit_model(base=None, concepts=CUE_CONCEPT, texts=TEXTS, labels=LABELS, **options):
    if base is None:
        base = build_pipeline()
    return us.RobustClassifier(base, **options).fit(texts, labels, concepts)


def split_words(text):
    return text.split()


@pytest.fixture(scope="module")
def baseline():
    return build_pipeline().fit(TEXTS, LABELS)


@pytest.fixture(scope="module")
def fixed_model():
    return fit_model()


def test_default_fit_removes_the_shortcut(baseline, fixed_model):
    assert measure_cue_effect(baseline.predict) > 40
    assert abs(measure_cue_effect(fixed_model.predict)) < 10
    accuracy = measure_unskewed_accuracy(fixed_model.predict)
    assert accuracy > measure_unskewed_accuracy(baseline.predict) + 4
    assert 100 * fixed_model.score(*UNSKEWED_ROWS.select("text", "label")) == pytest.approx(
        accuracy
    )
    before, after = fixed_model.report_.leans["cue"]
    assert abs(after) < abs(before) / 2


def test_default_fit_leaves_an_unbiased_model_unchanged():
    texts, labels = build_training_rows(cue_rates=(0.5, 0.5)).select("text", "label")
    model = fit_model(texts=texts, labels=labels)
    expected = build_pipeline().fit(texts, labels).predict_proba(TEXTS)
    assert model.method_ == "original"
    assert model.predict_proba(TEXTS) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["offset", "reweight", "swap", "blind", "blind_offset"])
def test_each_method_reduces_the_cue_effect(baseline, method):
    model = fit_model(method=method, folds=0)
    assert model.method_ == method
    assert abs(measure_cue_effect(model.predict)) < measure_cue_effect(baseline.predict) / 3


def test_strength_scales_the_correction():
    weak, default, strong = (
        measure_cue_effect(fit_model(method="offset", folds=0, strength=strength).predict)
        for strength in (0.5, 1, 2)
    )
    assert weak > default + 10
    assert strong < default - 10


def test_rows_of_a_group_are_held_out_together():
    # Each author has a unique word and a random label, which only memorization can predict.
    authors = np.arange(600) // 10
    labels = np.random.default_rng(0).integers(2, size=60)[authors]
    texts = [f"author{author} {text}" for author, text in zip(authors, TEXTS, strict=False)]
    accuracies = []
    for groups in (None, authors):
        model = us.RobustClassifier(build_pipeline(), "blind", accuracy_budget=50)
        model.fit(texts, labels, CUE_CONCEPT, groups=groups)
        accuracies.append(model.report_.trial_table.filter(method="original")["accuracy"].item())
    assert accuracies[0] > 85
    assert accuracies[1] < 65


def test_elsewhere_reports_the_accuracy_on_another_source():
    model = us.RobustClassifier(build_pipeline(), accuracy_budget=30)
    other_rows = (add_headers(TEXTS, 1 - LABELS), LABELS)
    model.fit(add_headers(TEXTS, LABELS), LABELS, HEADER_CONCEPT, elsewhere=other_rows)
    before, after = model.report_.to_dict()["figures"]
    assert before["elsewhere"] < 30
    assert after["elsewhere"] == pytest.approx(100 * model.score(*other_rows), abs=3)
    assert after["elsewhere"] > 80


def test_blind_erases_the_cue_at_prediction_time_and_after_loading(tmp_path):
    model = fit_model(None, HEADER_CONCEPT, add_headers(TEXTS, LABELS), method="blind", folds=0)
    expected = model.predict_proba(TEXTS)
    assert model.score(TEXTS, LABELS) > 0.8
    model.save(tmp_path)
    for copy in (model, us.RobustClassifier.load(tmp_path), pickle.loads(pickle.dumps(model))):
        assert copy.predict_proba(add_headers(TEXTS, 1 - LABELS)) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["reweight", "offset"])
@pytest.mark.parametrize(
    "base",
    [
        build_pipeline(LinearSVC()),
        build_pipeline(MultinomialNB()),
        build_pipeline(KNeighborsClassifier(25)),
        build_pipeline(OneVsRestClassifier(LogisticRegression())),
        CalibratedClassifierCV(build_pipeline(LinearSVC()), cv=2),
        StackingClassifier(ENSEMBLE_MEMBERS, cv=2),
        VotingClassifier(ENSEMBLE_MEMBERS, voting="soft"),
        GridSearchCV(build_pipeline(), {"logisticregression__C": [1, 3]}, cv=2),
    ],
    ids=["svm", "bayes", "neighbors", "one-vs-rest", "calibrated", "stacking", "voting", "search"],
)
def test_fix_reaches_any_scikit_learn_base(base, method):
    unfixed = sklearn.clone(base).fit(TEXTS, LABELS)
    fixed = fit_model(base, method=method, folds=0)
    assert abs(measure_cue_effect(fixed.predict)) < measure_cue_effect(unfixed.predict) / 2
    assert hasattr(fixed, "predict_proba") == hasattr(unfixed, "predict_proba")


def test_labels_keep_their_type_and_numeric_order():
    labels = np.where(LABELS == 1, 2, 10)
    model = fit_model(labels=labels, method="offset", folds=0)
    assert model.classes_.tolist() == [2, 10]
    assert (model.classes_[model.predict_proba(TEXTS).argmax(axis=1)] == model.predict(TEXTS)).all()
    assert abs(measure_cue_effect(lambda texts: model.predict(texts) == 2)) < 12


def test_sample_weights_act_as_in_scikit_learn():
    weights = np.random.default_rng(0).integers(1, 5, len(TEXTS)) * (1 + 2 * LABELS)
    base = build_pipeline(LogisticRegression(tol=1e-8))
    expected = sklearn.clone(base).fit(TEXTS, LABELS, logisticregression__sample_weight=weights)
    model = us.RobustClassifier(base, "original", folds=0)
    model.fit(TEXTS, LABELS, CUE_CONCEPT, sample_weight=weights)
    assert model.predict_proba(TEXTS) == pytest.approx(expected.predict_proba(TEXTS))


@pytest.mark.parametrize("enable_routing", [False, True])
def test_cross_validation_splits_concept_columns(enable_routing):
    model = us.RobustClassifier(build_pipeline(), "offset", folds=0)
    with sklearn.config_context(enable_metadata_routing=enable_routing):
        results = cross_validate(
            model,
            pd.Series(TEXTS),
            LABELS,
            params={"concepts": {"cue": pd.Series(ROWS["tag"].to_list())}},
            cv=2,
            return_estimator=True,
            error_score="raise",
        )
    assert all(abs(measure_cue_effect(fitted.predict)) < 15 for fitted in results["estimator"])


def test_saved_model_keeps_probabilities_and_report_without_pickle(fixed_model, tmp_path):
    fixed_model.save(tmp_path)
    loaded = us.RobustClassifier.load(tmp_path)
    assert (loaded.predict_proba(TEXTS) == fixed_model.predict_proba(TEXTS)).all()
    assert loaded.report_.to_dict() == fixed_model.report_.to_dict()
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".skops"}
    next(tmp_path.glob("*.skops")).write_bytes(b"truncated")
    with pytest.raises(us.InputError):
        us.RobustClassifier.load(tmp_path)


def test_base_that_takes_a_frame_gets_one_after_loading(tmp_path):
    vectorizer = ColumnTransformer([("words", TfidfVectorizer(), "body")])
    frame = pd.DataFrame({"body": TEXTS})
    model = fit_model(make_pipeline(vectorizer, LogisticRegression()), texts=frame, folds=0)
    model.save(tmp_path)
    assert (us.RobustClassifier.load(tmp_path).predict(TEXTS) == model.predict(frame)).all()


def test_user_code_loads_only_when_trusted(tmp_path):
    model = fit_model(build_pipeline().set_params(tfidfvectorizer__analyzer=split_words), folds=0)
    model.save(tmp_path)
    with pytest.raises(us.InputError, match="trusted"):
        us.RobustClassifier.load(tmp_path)
    loaded = us.RobustClassifier.load(tmp_path, trusted=[f"{__name__}.split_words"])
    assert (loaded.predict(TEXTS) == model.predict(TEXTS)).all()


@pytest.mark.parametrize(
    ("options", "expected_name"),
    [
        ({"method": "ofset"}, "method"),
        ({"strength": -1}, "strength"),
        ({"base": split_words}, "base"),
        ({"fine_tuning": {"epochs": 2}}, "fine_tuning"),
        ({"labels": LABELS[1:]}, r"\by\b"),
        ({"texts": [None, *TEXTS[1:]]}, r"\bX\b"),
        ({"concepts": {"cue": [0.5, 1.5] * 450}}, "concepts"),
        ({"concepts": {"cue": ["zrop"]}}, "zrop"),
    ],
)
def test_fit_error_names_the_invalid_argument(options, expected_name):
    with pytest.raises(us.InputError, match=expected_name):
        fit_model(**options)


def test_predict_before_fit_raises_not_fitted_error():
    with pytest.raises(NotFittedError):
        us.RobustClassifier(build_pipeline()).predict(TEXTS)
