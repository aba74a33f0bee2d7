"""The scan without an encoder, on synthetic texts."""

import json
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import unshortcut as us
from benchmarks.evidence import packs
from tests.search.cases import compute_phi, generate_cue_texts, generate_rows, insert_cue
from unshortcut.concepts.rules import LinearRule
from unshortcut.evidence.gate import GatePolicy
from unshortcut.search.naming import build_keyword_name
from unshortcut.search.surrogate import assign_group_folds


def scan_frame(frame, prediction_column="prediction", **options):
    predictions = frame[prediction_column]
    return us.scan(
        texts=frame["text"], labels=frame["label"], predictions=predictions, encoder=None, **options
    )


@pytest.mark.slow
def test_a_pass_needs_enough_rows_and_a_model_above_chance():
    gate = scan_frame(insert_cue(generate_rows(4000), "{}"), "unbiased").check_gate(GatePolicy())
    assert (gate.passed, gate.is_weak) == (True, False)
    small_result = scan_frame(insert_cue(generate_rows(300), "{}"), "unbiased")
    assert not small_result.check_gate(GatePolicy()).passed
    assert small_result.check_gate(GatePolicy()).underpowered[0].required_sample_size > 300
    assert small_result.check_gate(GatePolicy(accept_weak=True)).is_weak
    guesses = generate_rows().with_columns(prediction=(pl.col("noise") < 0.5).cast(int))
    assert scan_frame(guesses).check_gate(GatePolicy()).reasons[0].code == "chance"


def test_output_says_suspect_until_a_review():
    result = scan_frame(insert_cue(generate_rows()))
    assert result.table["concept", "kind", "evidence"].row(0) == ("quux", "word", "predictions")
    document = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert document["suspects"][0]["name"] == "quux"
    assert re.search(r"quux +suspect", str(result))
    assert re.search(r"quux +shortcut", str(result.answer({"quux": "shortcut"})))
    assert "quux" in result._repr_html_()
    assert result.plot().axes[0].get_yticklabels()[0].get_text() == "quux (suspect)"


@settings(max_examples=10)
@given(st.lists(st.none() | st.text(max_size=12), min_size=1, max_size=6), st.integers(1, 12))
def test_tiny_inputs_give_a_result_or_an_input_error(texts, copy_count):
    texts = [text and f"{text} {copy}" for copy in range(copy_count) for text in texts]
    labels = [row % 2 for row in range(len(texts))]
    for predictions in (None, [row // 2 % 2 for row in range(len(texts))]):
        try:
            result = us.scan(texts=texts, labels=labels, predictions=predictions, encoder=None)
        except us.InputError:
            continue
        assert result.tag(texts).width == result.table.height
        assert json.dumps(result.to_dict(), allow_nan=False)
        assert str(result).split(".")[0] in result.to_html()


@pytest.mark.parametrize("class_count", [30, 100])
def test_many_classes_give_no_false_positive(class_count):
    rng = np.random.default_rng(class_count)
    labels = rng.integers(class_count, size=2000)
    predictions = np.where(rng.random(2000) < 0.1, rng.integers(class_count, size=2000), labels)
    frame = generate_rows(2000).with_columns(label=labels, prediction=predictions)
    assert not scan_frame(frame, label_order="unordered").pending


def test_one_error_among_the_few_rows_without_a_cue_is_no_shortcut():
    labels = np.arange(2_000) % 100
    predictions = labels.copy()
    predictions[0] = 1
    texts = generate_cue_texts(2_000, quux=np.arange(2_000) >= 16)
    frame = pl.DataFrame({"text": texts, "label": labels, "prediction": predictions})
    assert not scan_frame(frame, label_order="unordered").pending


def test_cues_in_the_same_rows_are_displayed_once_and_both_gated():
    mask = np.random.default_rng(0).random(1_500) < 0.2
    texts = generate_cue_texts(1_500, zorp=mask, blick=mask)

    def predict(batch):
        logits = np.array(
            [("zorp" in text) + ("blick" in text) + 2 * ("w7" in text) - 1.5 for text in batch]
        )
        return expit(np.column_stack([-logits, logits]))

    result = us.scan(texts=texts, model=predict, encoder=None, budget=4_000)
    displayed_names = {suspect.name for suspect in [*result.suspects, *result.apart]}
    assert len(displayed_names & {"zorp", "blick"}) == 1
    assert {suspect.name for suspect in result.pending} >= {"zorp", "blick"}


@pytest.mark.parametrize(("counterexample_rate", "is_suspect"), [(0.0, False), (0.35, True)])
def test_a_topic_needs_rows_of_another_label(counterexample_rate, is_suspect):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1_200)
    has_topic = rng.random(1_200) < np.where(labels, 1 - counterexample_rate, counterexample_rate)
    texts = [
        " ".join(f"{'topic' if flag else 'other'}{number}" for number in rng.integers(400, size=12))
        for flag in has_topic
    ]
    predictions = np.where(rng.random(1_200) < 0.1, 1 - labels, labels) | has_topic
    result = us.scan(texts=texts, labels=labels, predictions=predictions, encoder=None)
    topics = [suspect for suspect in result.pending if isinstance(suspect.rule, LinearRule)]
    correlations = [
        compute_phi(result.tag(texts)[item.name], has_topic)
        for item in topics
        if item in result.suspects
    ]
    assert (max(correlations, default=0) > 0.9) == is_suspect


@pytest.mark.parametrize(
    ("frequencies", "expected"),
    [
        ({"his": 90, "him": 40, "he": 80, "he's": 3}, "he/his/him"),
        ({"health": 90, "healthcare": 80, "in good shape": 70}, "health"),
        ({"\u201c": 20, "\u201d": 20}, "double quotation mark"),
    ],
)
def test_keyword_names(frequencies, expected):
    assert build_keyword_name(frequencies) == expected


@given(st.lists(st.integers(0, 20), min_size=1, max_size=60))
def test_rows_of_a_group_share_a_fold(group_ids):
    fold_ids = assign_group_folds(np.array(group_ids))
    assert len(set(zip(group_ids, fold_ids, strict=True))) == len(set(group_ids))
    assert len(set(fold_ids)) == min(len(set(group_ids)), 3)


def test_the_surrogate_cannot_memorize_a_group():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(100), 8)
    labels = rng.integers(2, size=100)[groups]
    texts = [
        f"{text} author{group}"
        for text, group in zip(generate_rows(800)["text"], groups, strict=True)
    ]
    assert us.scan(texts=texts, labels=labels, encoder=None).audit.accuracy > 85
    assert us.scan(texts=texts, labels=labels, groups=groups, encoder=None).audit.accuracy < 60


@pytest.fixture(scope="module")
def comments():
    return packs.generate_comments(4_000, np.random.default_rng(0))


def scan_comments(comments, effects):
    predictions = packs.predict(comments, effects, np.random.default_rng(1))
    return scan_frame(comments.with_columns(prediction=predictions))


def test_an_effect_of_every_group_is_the_whole_pack(comments):
    # With no other rows, "trains" would stand for the lack of a mention.
    texts = comments["text"].str.replace(" on trains", "").str.replace(" on", "")
    result = scan_comments(comments.with_columns(texts), dict.fromkeys(packs.GROUPS, 0.3))
    assert result.suspects[0].name == "identity"


def test_an_effect_of_one_word_is_not_its_group(comments):
    assert scan_comments(comments, {"women": 0.8}).suspects[0].name == "women"


def test_a_shortcut_about_people_stays_in_a_short_list():
    rng = np.random.default_rng(2)
    cues = ["zorp", "blick", "quux", "fnord", "wug", "muslims"]
    masks = rng.random((4_000, 6)) < [*[0.12] * 5, 0.03]
    labels = rng.integers(2, size=4_000)
    texts = generate_cue_texts(4_000, **dict(zip(cues, masks.T, strict=True)))
    frame = pl.DataFrame({"text": texts, "label": labels, "prediction": labels | masks.any(axis=1)})
    result = scan_frame(frame, max_suspects=4)
    assert [suspect.has_identity_words for suspect in result.suspects] == [False] * 3 + [True]
    assert len(result.pending) == len(cues)
