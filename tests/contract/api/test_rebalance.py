"""`rebalance`: the guarantee of each method, checked on its output."""

import numpy as np
import polars as pl
import pytest

import unshortcut as us
from tests.contract.api.builders import CUE_CONCEPT, build_training_rows

ROWS = build_training_rows(2000, (0.2, 0.8))
TAGS = ROWS["tag"].to_numpy()
LABELS = ROWS["label"].to_numpy()


def rebalance_rows(method, concepts=CUE_CONCEPT, **options):
    return us.rebalance(
        texts=ROWS["text"], labels=LABELS, concepts=concepts, method=method, **options
    )


def compute_offset_difference(concepts, **options):
    """Return the mean log-odds offset of the rows with the cue, minus that of the others."""
    offsets = rebalance_rows("offset", concepts, **options).offsets
    log_odds = offsets[:, 1] - offsets[:, 0]
    return log_odds[TAGS].mean() - log_odds[~TAGS].mean()


def test_original_changes_nothing():
    result = rebalance_rows("original")
    assert list(result.texts) == ROWS["text"].to_list()
    assert list(result.classes) == [0, 1]
    assert result.targets.tolist() == LABELS.tolist()
    assert (result.weights == 1).all()
    assert not result.offsets.any()


def test_offsets_equal_the_log_odds_ratio_times_the_strength():
    counts = np.bincount(2 * TAGS + LABELS)
    expected = np.log(counts[0] * counts[3] / (counts[1] * counts[2]))
    assert compute_offset_difference(CUE_CONCEPT) == pytest.approx(expected, abs=0.1)
    halved = compute_offset_difference(CUE_CONCEPT, strength=0.5)
    assert halved == pytest.approx(expected / 2, abs=0.05)


def test_offsets_count_duplicate_concepts_once_and_infer_unknown_tags():
    expected = compute_offset_difference({"cue": TAGS})
    noise = np.random.default_rng(0).random(len(TAGS)) < 0.3
    redundant_concepts = {"cue": TAGS, "duplicate": TAGS, "noise": noise}
    assert compute_offset_difference(redundant_concepts) == pytest.approx(expected, abs=0.2)
    partial_tags = [None if index % 2 else tag for index, tag in enumerate(TAGS.tolist())]
    assert compute_offset_difference({"cue": partial_tags}) > 0.8 * expected


def test_reweight_makes_the_label_independent_of_the_concept():
    weights = rebalance_rows("reweight").weights
    assert weights.mean() == pytest.approx(1)
    with_cue = np.average(LABELS[TAGS], weights=weights[TAGS])
    assert with_cue == pytest.approx(np.average(LABELS[~TAGS], weights=weights[~TAGS]), abs=0.01)


def test_max_weight_caps_the_weights():
    assert rebalance_rows("reweight").weights.max() > 2
    weights = rebalance_rows("reweight", settings={"max_weight": 1.5}).weights
    assert weights.max() / weights.min() <= 1.5**2 + 1e-4


def test_downsample_equalizes_the_labels_of_rows_with_the_concept():
    result = rebalance_rows("downsample")
    has_cue = TAGS[result.sources]
    minority_count = np.bincount(LABELS[TAGS]).min()
    assert np.bincount(result.labels[has_cue]).tolist() == [minority_count] * 2
    assert (~has_cue).sum() == (~TAGS).sum()
    assert list(result.texts) == ROWS["text"].gather(result.sources).to_list()
    assert list(rebalance_rows("downsample").sources) == list(result.sources)
    assert list(rebalance_rows("downsample", random_state=1).sources) != list(result.sources)


def test_swap_equalizes_the_cue_rate_and_preserves_other_words():
    result = rebalance_rows("swap")
    texts = pl.Series(list(result.texts))
    has_cue = texts.str.contains("zorp").to_numpy()
    cue_rates = [has_cue[result.labels == label].mean() for label in (0, 1)]
    assert cue_rates[0] == pytest.approx(cue_rates[1], abs=0.07)
    assert result.labels.tolist() == LABELS[result.sources].tolist()
    expected_words = ROWS["text"].gather(result.sources).str.extract_all(r"\wx\d")
    assert texts.str.extract_all(r"\wx\d").to_list() == expected_words.to_list()


def test_mask_replaces_the_word_most_associated_with_the_concept():
    result = rebalance_rows("mask", {"cue": TAGS}, settings={"mask_words": 1})
    assert list(result.texts) == ROWS["text"].str.replace("zorp", "[MASK]").to_list()


@pytest.mark.slow
def test_splice_adds_rows_with_the_concept_to_the_minority_label():
    rows = build_training_rows(600, (0.2, 0.6))
    texts = [
        f"{text.replace('zorp', '').strip()}. " + ("We ordered a pizza there." if has_cue else "")
        for text, has_cue in rows.select("text", "tag").rows()
    ]
    result = us.rebalance(
        texts=texts, labels=rows["label"], concepts={"food": ["pizza"]}, method="splice"
    )
    has_cue = np.array(["pizza" in text for text in result.texts])
    majority_count = rows.filter("tag", label=1).height
    assert np.bincount(result.labels[has_cue]).tolist() == [majority_count] * 2


@pytest.mark.parametrize(
    ("options", "argument_name"),
    [
        ({"method": "auto"}, "method"),
        ({"method": "offset", "strength": 0}, "strength"),
        ({"method": "reweight", "settings": {"max_wait": 3}}, "max_wait"),
    ],
)
def test_rebalance_error_names_the_invalid_argument(options, argument_name):
    with pytest.raises(us.InputError, match=argument_name):
        rebalance_rows(**options)
