import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from tests.skewed import generate_skewed_rows
from unshortcut.data import schemas
from unshortcut.fixes import get_fix
from unshortcut.fixes.contract import FixTask, NotApplicableError
from unshortcut.fixes.offset import scale_offsets
from unshortcut.models.logistic import Logistic
from unshortcut.study.python_rows import annotate_rows, read_training_rows

ROWS = generate_skewed_rows(2000, (0.2, 0.8))


def build(method, concepts, rows=ROWS, strength=None):
    input_rows, _ = read_training_rows(rows["text"], rows["label"], concepts, None, ("X", "y"))
    annotated = annotate_rows(input_rows, concepts)
    task = FixTask.from_tags(annotated.tags, annotated.rows["text"], input_rows.classes)
    return scale_offsets(get_fix(method).apply(annotated.rows, task), strength or 1.0)


def compute_log_odds(concepts, rows=ROWS, strength=None):
    training_set = build("offset", concepts, rows, strength).rows
    return (training_set["offset:1"] - training_set["offset:0"]).to_numpy()


def compute_difference(values, tags=ROWS["tag"]):
    return values[tags.to_numpy()].mean() - values[~tags.to_numpy()].mean()


@pytest.mark.parametrize("classes", [2, 3])
def test_with_no_offsets_the_logistic_fit_is_scikit_learns(classes):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 4))
    weights = rng.random(200) + 0.5
    targets = (features[:, :classes] + rng.normal(size=(200, classes))).argmax(axis=1)
    ours = Logistic.fit(features, targets, np.zeros((200, classes)), 0.5, weights)
    theirs = LogisticRegression(C=0.5, tol=1e-8).fit(features, targets, weights)
    assert ours.predict_proba(features) == pytest.approx(theirs.predict_proba(features), abs=1e-3)


def test_a_label_that_never_has_the_concept_gets_a_large_finite_offset():
    rows = generate_skewed_rows(900, (0, 0.5, 1))
    training_set = build("offset", {"z": rows["tag"]}, rows).rows
    offsets = training_set.select("^offset:.*$").to_numpy()
    mix = np.bincount(rows["label"]) / rows.height
    probabilities = softmax(np.log(mix) + offsets, axis=1)
    assert 0 < probabilities[rows["tag"].to_numpy(), 0].max() < 0.02
    assert probabilities.mean(axis=0) == pytest.approx(mix, abs=1e-3)


def test_unknown_tags_are_guessed_from_the_text_and_soft_tags_count_by_degree():
    hidden = pl.int_range(ROWS.height, eager=True) % 2 == 0
    offsets = compute_log_odds({"z": ROWS["tag"].set(hidden, None)})
    assert compute_difference(offsets[hidden.to_numpy()], ROWS["tag"].filter(hidden)) > 2
    soft_tags = np.where(hidden, 0.4 + 0.2 * ROWS["tag"].to_numpy(), ROWS["tag"].to_numpy())
    offsets = compute_log_odds({"z": soft_tags})
    uncertain_effect, certain_effect = (
        compute_difference(offsets[s.to_numpy()], ROWS["tag"].filter(s)) for s in (hidden, ~hidden)
    )
    assert 0 < uncertain_effect < certain_effect / 3


def compute_weighted_rates(rows, pattern):
    has_match = pl.col("text").str.contains(pattern)
    return rows.group_by("label").agg(
        rate=(has_match * pl.col("weight")).sum() / pl.col("weight").sum()
    )["rate"]


def test_swap_gives_each_label_the_same_cues_and_records_parents():
    rows = ROWS.with_columns(
        text=pl.when(label=0).then(pl.col("text").str.replace("zorp", "blip")).otherwise("text")
    )
    swapped = build("swap", {"z": ["zorp", "blip"]}, rows).rows
    schemas.check(swapped, schemas.REBALANCED, "swap")
    for word in ("zorp", "blip"):
        rates = compute_weighted_rates(swapped, word)
        assert rates.max() - rates.min() < 0.005 < rates.min()
    assert swapped["concept:z"].equals(swapped["text"].str.contains("zorp|blip"))
    parents = swapped["parent_id"].fill_null(swapped["id"]).cast(int)
    assert np.bincount(parents, swapped["weight"]) == pytest.approx(1)
    other_words = pl.col("text").str.extract_all(r"\wx\d+")
    assert swapped.select(other_words, "label").equals(
        rows[parents].select(other_words, pl.col("label").cast(str))
    )


def test_swap_moves_a_pattern_to_its_own_position():
    rows = ROWS.with_columns(text=pl.format("From: relay{}\n\n{}", "label", "text"))
    swapped = build("swap", {"header": {"pattern": r"\AFrom: \w+\n"}}, rows).rows
    assert compute_weighted_rates(swapped, r"\AFrom: relay1\n").to_list() == pytest.approx(
        [rows["label"].mean()] * 2, abs=0.005
    )
    assert (swapped["text"].str.count_matches("From") == 1).all()


@pytest.mark.parametrize("method", ["swap", "blind", "blind_offset"])
def test_concept_without_spans_is_not_edited(method):
    with pytest.raises(NotApplicableError, match="no spans"):
        build(method, {"z": ROWS["tag"]})


@pytest.mark.parametrize("method", ["offset", "reweight", "refit"])
def test_concept_that_nearly_equals_the_label_gets_no_offsets_or_weights(method):
    index = pl.int_range(ROWS.height, eager=True)
    near_label = (ROWS["label"] == 1) ^ (index % 60 == 0)
    with pytest.raises(NotApplicableError, match="counter-examples"):
        build(method, {"near": near_label})
    both = build(method, {"near": near_label, "z": ROWS["tag"]})
    expected = build(method, {"z": ROWS["tag"]}).rows
    assert both.partial
    assert both.rows.drop("concept:near").equals(expected)


def test_concepts_that_equal_the_label_together_get_offsets_in_order():
    is_even = pl.int_range(ROWS.height, eager=True) % 2 == 0
    concepts = {"a": (ROWS["label"] == 1) & is_even, "b": (ROWS["label"] == 1) & ~is_even}
    assert compute_log_odds(concepts) == pytest.approx(compute_log_odds({"a": concepts["a"]}))


@pytest.fixture(scope="module")
def two():
    """A second word, tied to the other label."""
    marked = np.random.default_rng(1).random(ROWS.height) < 0.6 - 0.4 * ROWS["label"].to_numpy()
    texts = [text + " quux" * int(mark) for text, mark in zip(ROWS["text"], marked, strict=True)]
    return {"z": ["zorp"], "q": ["quux"]}, ROWS.with_columns(text=pl.Series(texts))


def test_the_joint_forms_treat_every_concept(two):
    assert {"zorp", "quux"} <= set(build("blind_all", *two).options["erase"][0]["keywords"])
    assert not build("mask_all", *two).rows["text"].str.contains("zorp|quux").any()
    remaining_rows = build("downsample_all", *two).rows
    for word in ("zorp", "quux"):
        counts = remaining_rows.filter(pl.col("text").str.contains(word))["label"].value_counts()[
            "count"
        ]
        assert counts.max() < 1.1 * counts.min()


@pytest.fixture(scope="module")
def people():
    """One member of the pack is tied to a label, one is not, and "white" is only a colour."""
    other = pl.Series(np.random.default_rng(2).random(ROWS.height) < 0.3)
    text = pl.col("text").str.replace("zorp", "Muslims") + ", white paint"
    return ROWS.with_columns(text=pl.when(other).then(text + " for Canadians").otherwise(text))


def test_each_member_of_a_pack_gets_an_offset_of_its_own(people):
    offsets = compute_log_odds("identity", people)
    has_other = people["text"].str.contains("Canadians")
    assert compute_difference(offsets) > 2
    assert abs(compute_difference(offsets, has_other)) < 0.3


def test_a_packs_word_gets_an_offset_in_its_other_senses_too():
    text = pl.col("text").str.replace("zorp", "white")
    some = pl.when(pl.int_range(pl.len()) % 3 == 0).then(text + " for Canadians").otherwise(text)
    assert compute_difference(compute_log_odds("identity", ROWS.with_columns(text=some))) > 2


def test_swap_moves_the_words_of_a_pack(people):
    rates = compute_weighted_rates(build("swap", "identity", people).rows, "Muslims")
    assert rates.max() - rates.min() < 0.005 < rates.min()
