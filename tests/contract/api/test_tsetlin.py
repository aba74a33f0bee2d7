"""The four Tsetlin estimators."""

import numpy as np
import pytest

import unshortcut as us
from tests.contract.api.builders import (
    CUE_CONCEPT,
    build_training_rows,
    measure_cue_effect,
    measure_unskewed_accuracy,
)

TEXTS, LABELS = build_training_rows().select("text", "label")


def build_text_classifier():
    return us.TsetlinClassifier(clauses=100, encoder=None)


@pytest.fixture(scope="module")
def text_classifier():
    return build_text_classifier().fit(TEXTS, LABELS)


@pytest.mark.parametrize(
    "machine",
    [us.TsetlinMachine(20, 200, 3.9, 10), us.FuzzyTsetlinMachine()],
    ids=["exact", "fuzzy"],
)
def test_machine_learns_a_conjunction_and_survives_saving(machine, tmp_path):
    features = np.random.default_rng(0).random((1200, 8)) < 0.5
    labels = np.where(features[:, 0] & ~features[:, 1], "match", "other")
    machine.fit(features[:900], labels[:900])
    assert machine.score(features[900:], labels[900:]) > 0.97
    votes = machine.votes(features)
    assert machine.decision_function(features) == pytest.approx(votes[:, 1] - votes[:, 0])
    assert (machine.classes_[votes.argmax(axis=1)] == machine.predict(features)).all()
    machine.save(tmp_path)
    loaded = type(machine).load(tmp_path)
    assert (loaded.predict_proba(features) == machine.predict_proba(features)).all()


def test_text_classifier_is_deterministic_and_survives_saving(text_classifier, tmp_path):
    expected = text_classifier.votes(TEXTS)
    assert text_classifier.score(TEXTS, LABELS) > 0.85
    assert (build_text_classifier().fit(TEXTS, LABELS).votes(TEXTS) == expected).all()
    text_classifier.save(tmp_path)
    assert (us.TsetlinClassifier.load(tmp_path).votes(TEXTS) == expected).all()


def test_offsets_and_word_removal_reduce_the_cue_effect(text_classifier):
    baseline_effect = measure_cue_effect(text_classifier.predict)
    assert baseline_effect > 30
    assert measure_cue_effect(text_classifier.without(["zorp"]).predict) == 0
    offsets = us.rebalance(texts=TEXTS, labels=LABELS, concepts=CUE_CONCEPT).offsets
    fixed = build_text_classifier().fit(TEXTS, LABELS, offsets=offsets)
    assert abs(measure_cue_effect(fixed.predict)) < baseline_effect / 2
    assert measure_unskewed_accuracy(fixed.predict) > 70


def test_fuzzy_classifier_scores_each_word_for_its_label():
    classifier = us.FuzzyTsetlinClassifier(encoder=None).fit(TEXTS, LABELS)
    assert classifier.score(TEXTS, LABELS) > 0.8
    cue_scores = classifier.word_scores().filter(word="zorp")
    assert str(cue_scores.sort("score")["label"][-1]) == "1"


@pytest.mark.parametrize("text", [*TEXTS[:3], "", "unknown"])
def test_explanation_weights_sum_to_the_vote_margin(text_classifier, text):
    explanation = text_classifier.explain(text)
    total_weight = explanation.base + sum(word.weight for word in explanation.words)
    assert explanation.prediction == str(text_classifier.predict([text])[0])
    assert total_weight == pytest.approx(np.ptp(text_classifier.votes([text])))
    assert all(text[word.start : word.end] == word.text for word in explanation.words)


def test_rules_reproduce_the_votes():
    classifier = us.TsetlinClassifier(clauses=20, epochs=3, encoder=None).fit(TEXTS, LABELS)
    rules = classifier.rules(CUE_CONCEPT).rules
    assert any(rule.concepts == CUE_CONCEPT for rule in rules)
    for text in TEXTS[:20]:
        words = set(text.split())
        expected_votes = [0, 0]
        for rule in rules:
            if words.issuperset(rule.positive_terms) and words.isdisjoint(rule.negated_terms):
                expected_votes[int(rule.label)] += rule.vote
        assert classifier.votes([text])[0].tolist() == expected_votes


@pytest.mark.slow
def test_anchors_select_the_words_that_agree_with_them():
    # Sentiment and genre predict the label equally well, and the vocabulary fits only one.
    sentiments = [["awful", "dreadful"], ["great", "wonderful"]]
    genres = [["horror", "zombie"], ["romance", "wedding"]]
    rng = np.random.default_rng(0)
    labels = np.arange(200) % 2
    texts = [f"{rng.choice(sentiments[label])} {rng.choice(genres[label])}" for label in labels]
    for anchors, expected_words in [
        ({0: ["bad", "terrible"], 1: ["good", "excellent"]}, sentiments),
        ({0: ["monster", "vampire"], 1: ["marriage", "bride"]}, genres),
    ]:
        classifier = us.TsetlinClassifier(
            clauses=20, epochs=3, vocabulary=4, neighbours=0, anchors=anchors
        )
        words = set(classifier.fit(texts, labels).word_scores()["word"])
        assert words
        assert words <= set(np.ravel(expected_words))
