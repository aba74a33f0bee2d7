"""Selecting rows of a new source to label, and training on them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import unshortcut as us
from tests.support import save_tiny_network

POOL = [f"text {number}" for number in range(100)]


def predict_proba(texts):
    """Return the number in each text, as a percentage."""
    return [(int(text.split()[1]) + 0.5) / 100 for text in texts]


def generate_source(row_count, words, seed):
    """Return texts whose label is given by one of two `words`, and their labels."""
    rng = np.random.default_rng(seed)
    labels = np.arange(row_count) % 2
    return [
        f"{words[label]} {words[label]} {words[label]} w{rng.integers(20)}" for label in labels
    ], labels


def test_the_first_round_spans_the_scores_and_later_rounds_are_uncertain():
    first = us.select_examples(model=predict_proba, texts=POOL, count=10)
    assert sorted(index // 10 for index in first) == list(range(10))
    second = us.select_examples(model=predict_proba, texts=POOL, count=4, labeled_indices=[49, 50])
    assert sorted(second) == [47, 48, 51, 52]


def test_the_margin_of_many_classes_is_between_the_first_two():
    scores = {"a": [0.9, 0.05, 0.05], "b": [0.45, 0.44, 0.11], "c": [0.4, 0.3, 0.3], "d": [1, 0, 0]}

    def predict(texts):
        return np.array([scores[text] for text in texts])

    assert us.select_examples(model=predict, texts=list(scores), count=1, labeled_indices=[3]) == [
        1
    ]


def test_a_model_without_scores_is_uncertain_where_its_words_conflict():
    texts = [f"{cue} w{number}" for number in range(60) for cue in ("good", "bad")] + ["good bad"]

    def predict(batch):
        return ["yes" if "good" in text else "no" for text in batch]

    assert us.select_examples(model=predict, texts=texts, count=1, labeled_indices=[0]) == [120]


@given(st.lists(st.sampled_from([*POOL[:6], None, " "]), min_size=1, max_size=12), st.data())
def test_selected_texts_are_new_distinct_and_not_empty(texts, data):
    labeled = data.draw(st.lists(st.integers(0, len(texts) - 1), max_size=3))
    indices = us.select_examples(model=predict_proba, texts=texts, count=3, labeled_indices=labeled)
    available = set(texts) - {None, " "} - {texts[index] for index in labeled}
    selected = {texts[index] for index in indices}
    assert selected <= available
    assert len(selected) == len(indices) == min(3, len(available))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("count", 0),
        ("count", 1.5),
        ("labeled_indices", [100]),
        ("labeled_indices", [True, False]),
        ("labeled_indices", 3),
    ],
)
def test_an_invalid_argument_is_named(name, value):
    with pytest.raises(us.InputError, match=f"`{name}`"):
        us.select_examples(model=predict_proba, texts=POOL, **{name: value})


@pytest.mark.parametrize("classifier", [LogisticRegression(), KNeighborsClassifier()])
@pytest.mark.parametrize("method", ["original", "offset", "blind"])
def test_a_few_target_rows_teach_the_new_source(classifier, method, tmp_path):
    texts, labels = generate_source(600, ["awful", "great"], 0)
    target_texts, target_labels = generate_source(100, ["dire", "superb"], 1)
    model = us.RobustClassifier(
        make_pipeline(TfidfVectorizer(min_df=4), classifier), method, folds=0
    )
    concepts = {"cue": ["w1"]}
    assert model.fit(texts, labels, concepts).score(target_texts, target_labels) < 0.7
    model.fit(texts, labels, concepts, target_data=(target_texts[:6], target_labels[:6]))
    model.save(tmp_path / "model")
    for fitted in (model, us.RobustClassifier.load(tmp_path / "model")):
        assert fitted.score(target_texts[6:], target_labels[6:]) > 0.9
        assert fitted.score(texts, labels) > 0.9


@pytest.mark.slow
def test_a_transformer_trains_on_target_rows(tmp_path):
    texts, labels = generate_source(200, ["awful", "great"], 0)
    target_texts, target_labels = generate_source(40, ["dire", "superb"], 1)
    network = save_tiny_network(tmp_path, "encoder", texts + target_texts)
    options = {"epochs": 8, "learning_rate": 0.01, "freeze_embeddings": False}
    model = us.RobustClassifier(network, "original", fine_tuning=options)
    for expected in (target_labels, 1 - target_labels):
        model.fit(texts, labels, target_data=(target_texts[:10], expected[:10]))
        assert model.score(target_texts[10:], expected[10:]) > 0.9


def test_a_target_label_must_be_a_training_label():
    texts, labels = generate_source(20, ["awful", "great"], 0)
    model = us.RobustClassifier(make_pipeline(TfidfVectorizer(), LogisticRegression()), "original")
    with pytest.raises(us.InputError, match=r"`target_data` has labels .* '7'"):
        model.fit(texts, labels, target_data=(["dire"], [7]))
