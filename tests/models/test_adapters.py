"""For each kind of model, the adapter's answers are those of the user's own call."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import unshortcut as us
from tests.skewed import build_pipeline, generate_skewed_rows
from tests.support import save_tiny_network
from unshortcut.models import save_model
from unshortcut.models.adapters.libraries import adapt
from unshortcut.models.contract import Examples
from unshortcut.models.linear import MODEL as LINEAR
from unshortcut.project.named_models import open_model

ROWS = generate_skewed_rows(300, (0.1, 0.5, 0.9))
X = ROWS["text"].to_list()
Y = np.array(["low", "mid", "top"])[ROWS["label"]]
FITTED = build_pipeline().fit(X, Y)
WORDS = sorted(set(" ".join(X).split()))
TEXTS = st.lists(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=40).map(" ".join), min_size=1, max_size=8
)


def rank_labels(texts, count=3):
    rows = (
        sorted(zip(FITTED.classes_, row, strict=True), key=lambda p: -p[1])
        for row in FITTED.predict_proba(texts)
    )
    return [[(str(label), float(score)) for label, score in row[:count]] for row in rows]


def build_records(texts, count):
    return [[{"label": label, "score": p} for label, p in row] for row in rank_labels(texts, count)]


FORMS = {
    "labels": FITTED.predict,
    "generator": lambda texts: (label for label in FITTED.predict(texts)),
    "labels in lists": lambda texts: [[label] for label in FITTED.predict(texts)],
    "pairs": lambda texts: [row[0] for row in rank_labels(texts)],
    "top pair": lambda texts: rank_labels(texts, 1),
    "all pairs": rank_labels,
    "fastText": lambda texts: [((row[0][0],), np.array([row[0][1]])) for row in rank_labels(texts)],
    "record": lambda texts: [row[0] for row in build_records(texts, 1)],
    "top record": lambda texts: build_records(texts, 1),
    "top two records": lambda texts: build_records(texts, 2),
    "dicts": lambda texts: list(map(dict, rank_labels(texts))),
    "columns": lambda texts: dict(zip(FITTED.classes_, FITTED.predict_proba(texts).T, strict=True)),
    "logs": lambda texts: pd.DataFrame(FITTED.predict_log_proba(texts), columns=FITTED.classes_),
    "frame of records": lambda texts: pl.DataFrame([row[0] for row in build_records(texts, 1)]),
    "estimator": FITTED,
}  # fmt: skip


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=8)
@given(texts=TEXTS)
def test_every_form_of_reply_gives_the_models_labels(form, texts):
    answers = adapt(FORMS[form]).predict_batch([*X[:30], *texts])
    assert answers.labels.to_list() == FITTED.predict([*X[:30], *texts]).tolist()
    if answers.scores:
        assert answers.scores.values == pytest.approx(FITTED.predict_proba([*X[:30], *texts]))


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (lambda texts: dict.fromkeys(texts, "a"), "is a dict by text"),
        (lambda texts: [[] for _ in texts], "are empty for some texts"),
        (lambda texts: (["a"] * len(texts), [0.9] * len(texts)), "tuple of lists"),
        (lambda texts: "a", "is not a list"),
        (lambda texts: [float("nan")] * len(texts), "missing or infinite"),
        (lambda texts: ["a", *[{"a": 1}] * (len(texts) - 1)], "different kinds"),
        (FITTED.decision_function, 'outputs="classes"'),
        (lambda texts: [[("ab"[len(t) % 2], 0.01)] for t in texts], "too low"),
    ],
)
def test_a_reply_that_cannot_be_read_in_one_way_is_shown(reply, message):
    with pytest.raises(us.InputError, match=message):
        adapt(reply).predict_outputs(X[:20])


def test_the_user_can_say_what_logits_are():
    as_classes = adapt(FITTED.decision_function, "classes").predict_batch(X)
    assert as_classes.scores.values == pytest.approx(FITTED.predict_proba(X))
    apart = adapt(FITTED.decision_function, "independent").predict_outputs(X)
    assert (apart["2"].labels == "yes").to_list() == (
        FITTED.decision_function(X)[:, 2] > 0
    ).tolist()


def test_estimators_get_the_container_that_they_were_fitted_on():
    cleaning = FunctionTransformer(lambda column: column.str.lower())
    on_series = make_pipeline(cleaning, TfidfVectorizer(), LogisticRegression())
    choosing = ColumnTransformer([("words", TfidfVectorizer(), "review")])
    on_frame = make_pipeline(choosing, LogisticRegression())
    for model, texts in ((on_series, pd.Series(X)), (on_frame, pd.DataFrame({"review": X}))):
        expected = model.fit(texts, Y).predict_proba(texts)
        assert adapt(model).predict_batch(X).scores.values == pytest.approx(expected)


def test_a_regressor_gives_a_score_and_a_multi_label_estimator_its_outputs():
    rating = make_pipeline(TfidfVectorizer(), Ridge()).fit(X, ROWS["label"])
    answers = adapt(rating).predict_batch(X)
    assert answers.score_range
    assert answers.scores.values[:, 0] == pytest.approx(rating.predict(X))
    switches = np.column_stack([Y == "low", ROWS["tag"]]).astype(int)
    several = build_pipeline(OneVsRestClassifier(LogisticRegression())).fit(X, switches)
    masks = [item.labels == "yes" for item in adapt(several).predict_outputs(X).values()]
    assert (np.column_stack(masks) == several.predict(X)).all()


def test_a_saved_model_of_ours(tmp_path):
    model = LINEAR.fit(Examples(X, Y.tolist(), [1.0] * len(X)), LINEAR.settings(), 0)
    save_model(model, "linear", tmp_path)
    assert open_model(tmp_path).predict_batch(X).scores.values == pytest.approx(
        model.predict_proba(X)
    )


@pytest.mark.parametrize("failing", [range(400, 10_000), range(256, 512)], ids=["for good", "once"])
@pytest.mark.parametrize("fallback", ["ERROR", "low"])
def test_a_model_that_starts_to_fail_is_stopped(failing, fallback):
    queries = []

    def model(texts):
        numbers = range(len(queries), len(queries) + len(texts))
        queries.extend(texts)
        return [
            fallback if n in failing else y
            for n, y in zip(numbers, FITTED.predict(texts), strict=True)
        ]

    texts = generate_skewed_rows(900, (0.1, 0.5, 0.9), seed=1)["text"]
    if (fallback, len(failing)) == ("low", 256):  # nothing tells that from real answers
        assert adapt(model).predict_batch(texts).labels.n_unique() == 3
        return
    with pytest.raises(us.InputError, match="seems to fail"):
        adapt(model).predict_batch(texts)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

    directory = save_tiny_network(tmp_path_factory.mktemp("network"), "encoder", X, spread=1.0)
    tokenizer = AutoTokenizer.from_pretrained(directory)

    def make_pipeline_for(labels, problem=None, task="text-classification", **options):
        names = {
            "id2label": dict(enumerate(labels)),
            "label2id": {y: n for n, y in enumerate(labels)},
        }
        model = AutoModelForSequenceClassification.from_pretrained(
            directory, problem_type=problem, **names
        )
        return pipeline(task, model, tokenizer=tokenizer, **options)

    return make_pipeline_for


@pytest.mark.slow
@pytest.mark.parametrize(
    ("labels", "problem", "options", "outputs"),
    [
        ("abc", None, {}, 1),
        ("abc", None, {"max_length": 6, "truncation": True}, 1),
        ("ab", None, {"function_to_apply": "sigmoid"}, 2),
        ("abc", "multi_label_classification", {}, 3),
        ("a", None, {}, 1),
        ("a", "regression", {}, 1),
    ],
)
@settings(max_examples=3)
@given(texts=TEXTS)
def test_a_pipeline_gives_the_scores_of_its_own_call(
    network, labels, problem, options, outputs, texts
):
    pipeline = network(labels, problem, **options)
    by_name = [
        {item["label"]: item["score"] for item in row} for row in pipeline(texts, top_k=None)
    ]
    answers = adapt(pipeline).predict_outputs(texts)
    scores = np.column_stack([a.scores.values[:, outputs > 1 :] for a in answers.values()])
    assert len(answers) == outputs
    assert scores == pytest.approx(
        np.array([[row[y] for y in labels] for row in by_name]), abs=1e-5
    )
    assert all(bool(item.score_range) == (problem == "regression") for item in answers.values())


@pytest.mark.slow
def test_a_zero_shot_pipeline(network):
    labels = ["contradiction", "entailment"]
    task = "zero-shot-classification"
    pipeline = network(labels, task=task, candidate_labels=["ax1", "bx2"])
    expected = [row["scores"][row["labels"].index("bx2")] for row in pipeline(X[:9])]
    assert adapt(pipeline).predict_batch(X[:9]).scores.values[:, 1] == pytest.approx(
        expected, abs=1e-5
    )
    with pytest.raises(us.InputError, match="candidate_labels"):
        adapt(network(labels, task=task))


@pytest.mark.slow
def test_mlflow_flavours(network, tmp_path):
    import mlflow

    class OnFrame(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return pd.DataFrame(
                {"label": ["long" if len(t) > 25 else "short" for t in model_input["body"]]}
            )

    signature = mlflow.models.infer_signature(pd.DataFrame({"body": X[:2]}))
    bare = {"pip_requirements": []}
    mlflow.pyfunc.save_model(tmp_path / "own", python_model=OnFrame(), signature=signature, **bare)
    expected = OnFrame().predict(None, {"body": X})["label"].tolist()
    assert open_model((tmp_path / "own").as_uri()).predict_batch(X).labels.to_list() == expected
    mlflow.sklearn.save_model(FITTED, tmp_path / "linear", **bare)
    scores = open_model(tmp_path / "linear").predict_batch(X).scores.values
    assert scores == pytest.approx(FITTED.predict_proba(X))
    pipeline = network("abc")
    mlflow.transformers.save_model(pipeline, tmp_path / "network", **bare)
    labels = open_model(tmp_path / "network").predict_batch(X[:9]).labels
    assert labels.to_list() == [row["label"] for row in pipeline(X[:9])]
