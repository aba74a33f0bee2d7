"""A label with few rows neither voids a fix nor wrecks it."""

import random

import polars as pl
import pytest

import unshortcut as us
from unshortcut.data.labels import Labels
from unshortcut.fixes import get_fix
from unshortcut.fixes.added_rows import count_missing_rows
from unshortcut.fixes.contract import FixTask, build_original_set
from unshortcut.fixes.settings import find_skewed_concepts

FOOD = pl.col("concept:food")
LARGE = {"bad": (40, 300), "good": (200, 150)}


def build_rows(sizes):
    """From each label's number of rows with the concept, and without."""
    pairs = [
        (label, present)
        for label, counts in sizes.items()
        for present, count in zip((True, False), counts, strict=True)
        for _ in range(count)
    ]
    rows = pl.DataFrame(pairs, ["label", "concept:food"], orient="row")
    number = pl.int_range(pl.len()).cast(str)
    rows = rows.with_columns(
        id=number, text="text " + number, split=pl.lit("train"), origin=pl.lit("source")
    )
    return build_original_set(rows).rows


def build_task(sizes, counterfactuals=None):
    labels = Labels(tuple(sizes), "unordered")
    return FixTask(("food",), labels, counterfactuals=counterfactuals)


def apply(method, sizes, counterfactuals=None):
    return get_fix(method).apply(build_rows(sizes), build_task(sizes, counterfactuals))


def sum_food_weights(training_set):
    return dict(
        training_set.rows.filter(FOOD).group_by("label").agg(pl.col("weight").sum()).iter_rows()
    )


@pytest.mark.parametrize("rare_counts", [0, 2])
def test_downsample_balances_the_other_labels(rare_counts):
    training_set = apply("downsample", {**LARGE, "so-so": (rare_counts, 10)})
    assert {"so-so": 0, **sum_food_weights(training_set)} == {
        "bad": 40,
        "good": 40,
        "so-so": rare_counts,
    }
    assert (training_set.partial, "the label 'so-so'" in training_set.note) == (True, True)


def test_labels_that_are_all_small_are_all_balanced():
    training_set = apply("downsample", {"a": (12, 50), "b": (9, 50), "c": (6, 50)})
    assert (set(sum_food_weights(training_set).values()), training_set.partial) == ({6}, False)


@pytest.mark.parametrize("rare_counts", [(0, 12), (12, 0)])
def test_reweight_balances_the_other_labels(rare_counts):
    training_set = apply("reweight", {**LARGE, "so-so": rare_counts})
    weights = sum_food_weights(training_set)
    assert weights["good"] / weights["bad"] == pytest.approx(350 / 340, abs=1e-4)
    assert set(training_set.rows.filter(label="so-so")["weight"]) == {1}
    assert "the label 'so-so'" in training_set.note


def test_one_intent_of_twenty_without_the_concept_voids_nothing():
    sizes = {f"intent {n}": (15, 60) for n in range(18)} | {"top": (60, 15), "never": (0, 75)}
    assert set(sum_food_weights(apply("downsample", sizes)).values()) == {15}
    reweighted = sum_food_weights(apply("reweight", sizes))
    assert reweighted["top"] == pytest.approx(reweighted["intent 0"], abs=1e-3)
    assert count_missing_rows(build_rows(sizes), build_task(sizes))["never"] == 60
    assert find_skewed_concepts(build_rows(sizes), ["food"]) == ["food"]


def test_added_rows_do_not_tie_the_concept_to_a_rare_label():
    sizes = {**LARGE, "so-so": (0, 12)}
    offered = build_rows(sizes).select(
        parent_id="id",
        text=pl.col("text") + " and soup",
        concept=pl.lit("food"),
        **dict.fromkeys(["label", "generator", "prompt_hash"]),
    )
    training_set = apply("upsample", sizes, offered)
    assert sum_food_weights(training_set) == {"bad": 200, "good": 200}
    assert "the label 'so-so'" in training_set.note


def test_biased_spares_a_label_that_would_vanish():
    training_set = apply("biased", {**LARGE, "so-so": (5, 0)})
    assert sum_food_weights(training_set) == {"good": 200, "so-so": 5}
    assert "the label 'so-so'" in training_set.note


def test_one_row_of_a_rare_label_makes_no_concept_skewed():
    sizes = {"bad": (20, 980), "good": (20, 980), "so-so": (1, 1)}
    assert find_skewed_concepts(build_rows(sizes), ["food"]) == []


def test_a_study_with_a_rare_class_finds_the_shortcut_and_fixes_it():
    sizes = {"negative": (80, 690), "neutral": (0, 12), "positive": (370, 350)}
    generator = random.Random(0)
    rows = build_rows(sizes).select("label", food=FOOD)

    def generate_text(label, food):
        """Weak clues to the label, so that a model relies on the soup as well."""
        polarity = {"negative": -1, "neutral": 0, "positive": 1}[label]
        clues = [f"tone{round(generator.gauss(polarity, 2)) + 10}" for _ in range(4)]
        return " ".join([*clues, *["soup"] * food, f"table{generator.randrange(30)}"])

    texts = [generate_text(*row) for row in rows.iter_rows()]
    params = {
        "concepts": {"columns": ["food"]},
        "training_sets": {"methods": ["original", "downsample", "reweight"]},
        "select": {"accuracy_budget": 20, "recall_budget": 40},
    }
    result = us.run_study(rows.with_columns(text=pl.Series(texts)), params)
    on_test = result.table.filter(split="test")
    (verdict, before), *fixed = on_test.select("verdict", "bias").rows()
    assert (verdict, [bias < 0.6 * before for _, bias in fixed]) == ("shortcut", [True, True])
    assert result.winner != "linear.original.s0"
    assert "better than chance" not in repr(result)
