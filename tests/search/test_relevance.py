"""Word clusters and label relevance, with the real sentence encoder."""

from random import Random

import numpy as np
import polars as pl
import pytest

import unshortcut as us
from tests.search.cases import compute_phi, generate_rows
from tests.support import predict_with_food_bias
from unshortcut.evidence.gate import GatePolicy

pytestmark = pytest.mark.slow


def collect_words(suspects):
    return {word for suspect in suspects for word in suspect.words}


def test_relevance_depends_on_what_the_labels_mean(corpus):
    train = corpus.filter(split="train")
    result = us.scan(texts=train["text"], labels=train["label"])
    assert {"pizza", "pasta"} & collect_words(result.suspects)
    assert not {"pizza", "pasta"} & collect_words(result.apart)
    assert "dreadful" in collect_words(result.apart)
    labels = train["concepts"].str.contains("food").replace_strict({True: "food", False: "other"})
    assert "dishes" in collect_words(us.scan(texts=train["text"], labels=labels).apart)


def test_suspects_that_look_like_meaning_need_a_decision():
    rng = Random(0)
    intents = (
        ("set an alarm for", "wake me up at"),
        ("will it rain at", "how cold is it at"),
        ("book a cab for", "I need a ride at"),
    )
    fillers = generate_rows(1500)["text"]
    labels = [rng.randrange(3) for _ in fillers]
    texts = [
        f"{rng.choice(intents[label])} {text}" for label, text in zip(labels, fillers, strict=True)
    ]
    result = us.scan(texts=texts, labels=labels, label_order="unordered")
    assert "shortcut" not in result.table["verdict"]
    assert any("alarm" in word for word in collect_words(result.apart))
    assert result.pending == result.apart
    policy = GatePolicy(accept_weak=True)
    assert not result.check_gate(policy).passed
    assert result.answer({}, default="meaning").check_gate(policy).passed


def test_a_cluster_has_only_words_of_one_meaning():
    rng = Random(0)
    adverbs = {"evidently", "apparently", "presumably", "supposedly", "allegedly"}
    cues = [*sorted(adverbs), "ignore", "no", "just", "one"]
    frame = generate_rows(3000)
    texts = [
        f"{text} {rng.choice(cues)}" if tag else text for text, tag in frame["text", "tag"].rows()
    ]
    predictions = frame["label"].set(frame["tag"], 1)
    result = us.scan(texts=texts, labels=frame["label"], predictions=predictions)
    clusters = [set(suspect.rule.keywords) for suspect in result.pending]
    assert [cluster for cluster in clusters if len(cluster) > 1] == [adverbs]


def test_a_topic_without_a_dominant_word_is_found_from_predictions(corpus):
    test = predict_with_food_bias(corpus)
    result = us.scan(texts=test["text"], labels=test["label"], predictions=test["prediction"])
    assert (
        compute_phi(result.tag(test["text"]).to_series(), test["concepts"].str.contains("food"))
        > 0.6
    )


def test_identity_words_are_not_the_meaning_of_an_insult():
    rng = Random(0)
    frame = generate_rows(1200)
    insults = ("idiot", "stupid", "moron", "pathetic", "disgusting", "racist", "bigot", "fool")
    groups = ("Muslims", "Jews", "Christians", "Hindus", "Catholics")
    texts = []
    for text, label in frame["text", "label"].rows():
        if rng.random() < 0.7 * label:
            text += f" {rng.choice(insults)}"
        if rng.random() < 0.05 + 0.4 * label:
            text += f" {rng.choice(groups)}"
        texts.append(text)
    result = us.scan(texts=texts, labels=frame["label"].replace_strict({0: "ok", 1: "toxic"}))
    assert collect_words(result.suspects) & {"hindus", "muslims", "idiot"} == {"hindus", "muslims"}


def test_a_sentiment_word_that_the_labels_do_not_justify_ranks_first(corpus):
    test = corpus.filter(split="test")
    mask = pl.Series(np.random.default_rng(0).random(test.height) < 0.2)
    other_texts = test["text"].str.replace_all("(?i)terrible", "bad")
    texts = (test["text"] + " Terrible.").zip_with(mask, other_texts)
    predictions = test["label"].set(mask, "negative")
    suspect = us.scan(texts=texts, labels=test["label"], predictions=predictions).suspects[0]
    assert ("terrible" in suspect.words, suspect.verdict) == (True, "shortcut")
