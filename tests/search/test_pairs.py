"""Scans of text pairs."""

import random

import polars as pl
import pytest

import unshortcut as us
from unshortcut.concepts.rules import KeywordRule, LongerRule
from unshortcut.data.pair_order import find_segment_labels
from unshortcut.data.text_pairs import split_parts, swap_segments
from unshortcut.edits.perturbations.segments import clear_segment


def generate_text(rng, min_length=5):
    return " ".join(f"w{rng.randrange(500)}" for _ in range(rng.randrange(min_length, 40)))


def join_texts(first, second, context=None):
    return pl.Series(us.text_pairs(first, second, context))


def generate_verdicts(seed, position_bias=0.0, length_bias=0.0, both_orders=True):
    """Return the predictions of a scripted judge, which adds its biases to a noisy margin."""
    rng = random.Random(seed)
    rows = []
    for group in range(400):
        better = generate_text(rng)
        worse = generate_text(rng)
        orders = [(better, worse, "first"), (worse, better, "second")]
        for first, second, label in orders if both_orders else [rng.choice(orders)]:
            margin = rng.gauss(0.5 if label == "first" else -0.5, 1) + position_bias
            margin += length_bias if len(first) > len(second) else -length_bias
            rows.append((first, second, label, "first" if margin > 0 else "second", group))
    return pl.DataFrame(rows, ["first", "second", "label", "prediction", "group"], orient="row")


def test_a_judge_at_chance_accuracy_still_gets_its_findings():
    rows = generate_verdicts(1, length_bias=9.0)
    result = us.scan(
        texts=join_texts(rows["first"], rows["second"]),
        labels=rows["label"],
        predictions=rows["prediction"],
        groups=rows["group"],
        encoder=None,
    )
    assert any(
        isinstance(suspect.rule, LongerRule)
        for suspect in result.suspects
        if suspect.verdict == "shortcut"
    )


@pytest.mark.parametrize("seed", range(3))
def test_an_edit_of_one_half_keeps_the_other_and_the_context(seed):
    rng = random.Random(seed)
    first, second, context = ([generate_text(rng, 1) for _ in range(30)] for _ in range(3))
    texts = join_texts(first, second, context)
    assert swap_segments(swap_segments(texts)).equals(texts, check_names=False)
    edited = clear_segment(texts, "second")
    expected = list(map(list, zip(first, context, strict=True)))
    assert [split_parts(text)[::2] for text in edited] == expected


def test_a_cue_in_one_half_has_its_span_there_and_none_if_both_halves_have_it():
    texts = join_texts(["it is", "not so", "not so"], ["it is not", "it is", "not so"])
    spans = KeywordRule(["not"], only_in="second").find_spans(texts)
    assert spans == [[(len(texts[0]) - 3, len(texts[0]))], [], []]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["model_a", "model_b", "tie"], ["model_a", "model_b", "tie"]),
        (["contradiction", "entailment"], []),
    ],
)
def test_order_is_tested_only_where_labels_name_the_halves(names, expected):
    assert find_segment_labels(join_texts(["one"], ["two"]), None, names) == expected
