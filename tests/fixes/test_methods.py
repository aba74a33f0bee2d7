import polars as pl
import pytest

from tests import idioms
from tests.support import make_table
from unshortcut.data import schemas
from unshortcut.data.labels import Labels
from unshortcut.data.names import ROW_COLUMNS
from unshortcut.data.side_files import read_counterfactuals
from unshortcut.errors import InputError
from unshortcut.fixes import get_fix
from unshortcut.fixes.contract import (
    FixTask,
    MethodSettings,
    NotApplicableError,
    build_original_set,
)
from unshortcut.fixes.settings import find_skewed_concepts, to_slug

LABELS = Labels(("negative", "positive"), "words")
FOOD = pl.col("concept:food")


@pytest.fixture(scope="module")
def train(corpus):
    known = pl.int_range(pl.len()) % 10 != 0
    concepts = [
        pl.when(known).then(pl.col("concepts").str.contains(c)).alias(f"concept:{c}")
        for c in ("food", "service")
    ]
    return build_original_set(corpus.with_columns(group="id").select(*ROW_COLUMNS, *concepts)).rows


def apply(method, rows, counterfactuals=None, labels=LABELS, **settings):
    training_set = get_fix(method).apply(
        rows, FixTask(("food",), labels, MethodSettings(**settings), counterfactuals)
    )
    schemas.check(training_set.rows, schemas.REBALANCED, method)
    return training_set


def count_labels(rows):
    return dict(rows.filter(FOOD)["label"].value_counts().iter_rows())


def select_other_rows(rows):
    return rows.filter(~FOOD.fill_null(False))


def test_biased_keeps_the_concept_under_its_majority_label_only(train):
    rows = apply("biased", train).rows
    assert count_labels(rows) == {"positive": count_labels(train)["positive"]}
    assert select_other_rows(rows).equals(select_other_rows(train))
    assert set(count_labels(apply("biased", train, biased_keeps={"Food": ["Negative"]}).rows)) == {
        "negative"
    }
    with pytest.raises(InputError, match="Did you mean 'positive'"):
        apply("biased", train, biased_keeps={"food": ["positve"]})


@pytest.mark.parametrize(
    ("cycle", "expected_labels"), [("12345", ["1", "2", "3"]), ("1234455", ["4", "5"])]
)
def test_the_middle_of_five_labels_is_on_the_lower_side(train, cycle, expected_labels):
    rows = train.with_columns(label=pl.Series([cycle[i % len(cycle)] for i in range(train.height)]))
    assert (
        sorted(count_labels(apply("biased", rows, labels=Labels(tuple("12345"), "numbers")).rows))
        == expected_labels
    )


def test_downsample_evens_out_the_labels_under_the_concept(train):
    rows = apply("downsample", train).rows
    assert count_labels(rows) == dict.fromkeys(LABELS.names, count_labels(train)["negative"])
    assert select_other_rows(rows).equals(select_other_rows(train))
    assert set(apply("downsample", train.reverse()).rows["id"]) == set(rows["id"])
    assert set(apply("downsample", train, seed=1).rows["id"]) != set(rows["id"])


def test_downsample_says_when_a_label_never_has_the_concept(train):
    with pytest.raises(NotApplicableError, match="'negative'"):
        apply("downsample", apply("biased", train).rows)


def test_mask_hides_ten_words_everywhere_and_records_each_change(train):
    training_set = apply("mask", train)
    pattern = rf"(?i)\b({'|'.join(training_set.details['pmi'])})\b"
    assert len(training_set.details["pmi"]) == 10
    assert train.filter(pl.col("text").str.contains(pattern))["concept:food"].all()
    assert training_set.rows["text"].equals(train["text"].str.replace_all(pattern, "[MASK]"))
    changed = training_set.rows["text"] != train["text"]
    assert (
        training_set.rows.filter(changed)["parent_id"].to_list()
        == train.filter(changed)["id"].to_list()
    )
    assert training_set.rows.filter(~changed).equals(train.filter(~changed))


def read_rewrites(frame):
    return read_counterfactuals(make_table(**frame.to_dict(as_series=False)))


def test_upsample_stops_at_equal_counts(train, corpus):
    offered = pl.concat([idioms.generate_counterfactuals(corpus, seed) for seed in (0, 1)])
    training_set = apply("upsample", train, read_rewrites(offered))
    assert count_labels(training_set.rows) == dict.fromkeys(
        LABELS.names, count_labels(train)["positive"]
    )
    assert not training_set.partial
    added = training_set.rows.filter(origin="generated").join(
        train, left_on="parent_id", right_on="id"
    )
    assert added.height == training_set.rows.height - train.height
    assert added["label"].equals(added["label_right"])
    assert added["concept:service"].is_null().all()


def test_upsample_uses_only_sources_in_train_and_is_then_partial(train, corpus):
    good = train.filter(~FOOD, label="negative")["text"]
    sources = [
        good[0].upper(),
        corpus.filter(split="test")["text"][0],
        train.filter(FOOD, label="negative")["text"][0],
        good[1],
    ]
    offered = pl.DataFrame(
        {
            "source": sources,
            "text": list("abcd"),
            "concept": "Food",
            "label": ["negative"] * 3 + ["positive"],
        }
    )
    training_set = apply("upsample", train, read_rewrites(offered))
    assert training_set.rows.filter(origin="generated")["text"].to_list() == ["a"]
    assert training_set.partial
    assert training_set.details["share_filled"] == 1 / (
        count_labels(train)["positive"] - count_labels(train)["negative"]
    )
    assert training_set.details["unused"] == {
        "their source has another label": 1,
        "their source has the concept already": 1,
        "their source is not in train": 1,
    }


def test_a_counterfactual_without_a_source_is_refused():
    with pytest.raises(InputError, match="line 3"):
        read_counterfactuals(make_table(text=["a", "b"], concept=["c", "c"], source=["s", None]))


def test_only_the_planted_concept_counts_as_skewed(train):
    assert find_skewed_concepts(train, ["food", "service"]) == ["food"]


def test_slugs_are_safe_and_distinct():
    names = ["food", "a b", "a-b", "a/b", "../..", "寿司", "x" * 300]
    assert to_slug("food") == "food"
    assert len(set(map(to_slug, names))) == len(names)
    assert all(
        to_slug(name).replace("-", "").isalnum() and len(to_slug(name)) < 50 for name in names
    )


def test_a_skew_drops_its_share_of_the_minority_side_and_nothing_else(train):
    before = count_labels(train)
    training_set = apply("skewed", train, skew=0.75)
    assert count_labels(training_set.rows) == {**before, "negative": round(before["negative"] / 4)}
    assert select_other_rows(training_set.rows).equals(select_other_rows(train))
    assert apply("skewed", train, skew=1).rows.equals(apply("biased", train).rows)


def test_reweighting_frees_the_label_from_every_concept_at_once(train):
    skewed_rows = (
        get_fix("skewed").apply(train, FixTask(("service",), LABELS, MethodSettings(skew=0.5))).rows
    )

    def compute_imbalances(rows):
        positive = (pl.col("weight") * (pl.col("label") == "positive")).sum() / pl.col(
            "weight"
        ).sum()
        sides = (pl.col(f"concept:{name}") for name in ("food", "service"))
        return [
            abs(
                rows.filter(has).select(positive).item() - rows.filter(~has).select(positive).item()
            )
            for has in sides
        ]

    def reweight_rows(cap):
        task = FixTask(("food", "service"), LABELS, MethodSettings(max_weight=cap))
        return get_fix("reweight").apply(skewed_rows, task)

    free = reweight_rows(10)
    capped = reweight_rows(1.3)
    assert min(compute_imbalances(skewed_rows)) > 0.1
    assert (max(compute_imbalances(free.rows)) < 1e-4, free.partial) == (True, False)
    assert free.rows.drop("weight").equals(skewed_rows.drop("weight"))
    assert (capped.rows["weight"].max(), capped.partial) == (1.3, True)
    with pytest.raises(NotApplicableError, match="some label never occurs with the concept"):
        apply("reweight", apply("biased", train).rows)
