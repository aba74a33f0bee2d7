import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import make_table
from unshortcut.data.raw import build_raw
from unshortcut.data.settings import DataSettings
from unshortcut.errors import InputError

TEXTS = [f"review number {i}" for i in range(200)]
LABELS = ["good" if i % 4 else "bad" for i in range(200)]


def build(settings=None, **columns):
    return build_raw(
        make_table(**{"text": TEXTS, "label": LABELS, **columns}),
        DataSettings(path="x", **settings or {}),
    )


def test_a_file_without_splits_can_be_split_label_by_label():
    counts = build({"stratify": True}).rows.group_by("label", "split").len()
    shares = counts.with_columns(pl.col("len") / pl.col("len").sum().over("label"))
    for _, split, share in shares.iter_rows():
        assert share == pytest.approx({"train": 0.6, "dev": 0.15, "test": 0.25}[split], abs=0.021)
    assert shares.height == 6


def test_ids_and_splits_follow_the_seed_and_not_the_row_order():
    rows = build().rows.sort("id")
    assert rows.equals(build(text=TEXTS[::-1], label=LABELS[::-1]).rows.sort("id"))
    assert not rows.equals(build({"split_seed": 1}).rows.sort("id"))


@given(st.randoms(use_true_random=True))
def test_groups_and_repeated_texts_stay_on_one_side(rng):
    texts = [rng.choice([str.upper, str.lower])(f"text {rng.randrange(700)}") for _ in TEXTS]
    rows = build(text=texts, group=[str(rng.randrange(300)) for _ in TEXTS]).rows
    for key in (pl.col("group"), pl.col("text").str.to_lowercase()):
        assert rows.select(pl.col("split").n_unique().over(key).max()).item() == 1


def test_given_splits_are_kept_and_a_missing_dev_comes_from_train():
    rows = build(split=["Training"] * 120 + ["test"] * 40 + ["test revised"] * 40).rows
    assert rows["split"][120:].to_list() == ["test"] * 40 + ["test_revised"] * 40
    assert set(rows["split"][:120]) == {"train", "dev"}


def test_repeats_conflicts_and_leaks_are_reported():
    texts = [TEXTS[1], TEXTS[1].upper(), TEXTS[199], *TEXTS[3:]]
    notes = " ".join(build(text=texts, split=["train"] * 120 + ["dev"] * 40 + ["test"] * 40).notes)
    assert "2 texts in more than one row" in notes
    assert "1 text with conflicting labels" in notes
    assert "1 text in more than one split" in notes


def test_rows_without_text_or_label_are_counted():
    raw = build(text=[None, "NA", *TEXTS[2:]], label=[*LABELS[:-2], "#N/A", None])
    assert raw.left_out == {"with no text": [2], "with no label": [200, 201]}
    assert raw.rows.height == 197
    assert raw.rows["text"][0] == "NA"


def test_rows_without_a_group_do_not_form_one():
    rows = build(group=["NaN", None, "7", "7.0"] + [f"g{i}" for i in range(196)]).rows
    assert rows["group"].n_unique() == 199


@pytest.mark.parametrize(
    ("settings", "columns", "message"),
    [
        ({"text": "txet"}, {}, "Did you mean 'text'.*data.text"),
        ({}, {"id": ["7"] * 200}, "line 3: the id '7' was used before"),
        ({}, {"split": ["train"] * 199 + ["holdout"]}, "line 201: the split is 'holdout'"),
        (
            {},
            {"split": ["train", "dev", "test", "test"] * 50, "group": ["a"] * 200},
            "line 3: the group 'a' is in more",
        ),
        (
            {},
            {"split": ["train"] * 190 + ["test"] * 10, "label": [*LABELS[:-5], *["new"] * 5]},
            "split has no row labelled",
        ),
        ({"text": "key"}, {"key": [f"r-{i}" for i in range(200)]}, "holds ids or numbers"),
        ({"label": "key"}, {"key": [f"r-{i}" for i in range(200)]}, "looks like an id"),
        ({}, {"label": ["good"] * 200}, "only the label 'good'"),
        ({}, {"text": ["a" * 1_000_001, *TEXTS[1:]]}, "line 2: the text is longer"),
    ],
)
def test_faults_name_the_row_or_the_setting(settings, columns, message):
    with pytest.raises(InputError, match=message):
        build(settings, **columns)


def test_leading_zeros_in_labels_change_no_id_or_split():
    unmarked, padded = (
        build(label=[f"{zero}{i % 2 + 1}" for i in range(200)]).rows for zero in ("", "0")
    )
    assert set(padded["label"]) == {"01", "02"}
    assert padded["id", "split"].equals(unmarked["id", "split"])
