"""The folds of cross-fitting, and selection and promotion on simulated cross-fitted models."""

from dataclasses import replace

import polars as pl
import pytest

import unshortcut as us
from benchmarks.evidence import selection
from tests import idioms
from unshortcut.study.cross_fitting import exclude_fold, split_folds
from unshortcut.study.evaluator import group_by_skewed_label


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [{"rows": 400}, {"rows": 2000}, {"rows": 6000, "wrong_labels": 0.04, "label_1_with": 0.9}],
)
def test_model_with_a_15_point_shortcut_is_not_promoted(options):
    scenario = replace(selection.NO_FIX_WORKS, **options)
    assert not any(selection.simulate_study(scenario, seed)[1] for seed in range(6))


def test_joint_fix_of_four_rare_concepts_is_selected_and_promoted():
    assert selection.simulate_study(replace(selection.JOINT_FIX_WORKS, rows=8000), 0) == (
        "offset",
        True,
    )


def test_concepts_are_grouped_by_their_most_frequent_label():
    tags = {"concept:a": [1, 0, 0, 0], "concept:b": [1, 1, 0, 0], "concept:c": [0, 0, 1, None]}
    rows = pl.DataFrame(tags).cast(pl.Boolean).with_columns(label=pl.Series(["x", "x", "y", "y"]))
    assert group_by_skewed_label(rows, ["a", "b", "c"]) == [["a", "b"]]


def test_fold_excludes_its_groups_texts_and_edited_rows_from_training():
    rows = pl.DataFrame(
        {
            "text": [f"Text {n // 2}" if n % 4 else f"text {n // 2}" for n in range(90)],
            "group": [f"g{n % 45}x{n // 60}" for n in range(90)],
            "label": ["a", "b"] * 44 + ["a", "rare"],
            "origin": ["target"] + ["source"] * 89,
        }
    )
    edited_rows = rows.with_columns(pl.col("text") + " and more")
    folds = split_folds(rows, 3)
    assert len(folds) == 3
    for fold in folds:
        training_rows = exclude_fold(
            pl.concat([rows, edited_rows]).slice(1).filter(origin="source"), fold
        )
        assert "target" not in fold["origin"]
        assert "rare" in training_rows["label"]
        assert set(training_rows["group"]).isdisjoint(fold["group"])
        stems = training_rows["text"].str.to_lowercase().str.strip_suffix(" and more")
        assert set(stems).isdisjoint(fold["text"].str.to_lowercase())


def test_reliance_test_finds_a_word_that_few_held_out_rows_have(tmp_path):
    (tmp_path / "words.yaml").write_text("marker: [zorp]")
    rows = idioms.reviews({"train": 900}).select("text", "label")
    index = pl.int_range(pl.len())
    has_marker = (pl.col("label") == "positive") & (index % 8 == 0)
    rows = rows.with_columns(
        text=pl.when(has_marker).then(pl.format("Zorp {}.", index)).otherwise("text")
    )
    params = {
        "concepts": {"keywords": str(tmp_path / "words.yaml")},
        "training_sets": {"methods": ["blind_offset"]},
    }
    study = us.run_study(rows, params)
    baseline, fixed = (audit["scrutiny"] for audit in study.to_dict()["findings"]["audits"])
    assert baseline["cross_fitted"] == study.training_rows().height
    assert baseline["edits"]["marker"]["verdict"] == "shortcut"
    assert baseline["edits"]["marker"]["towards"] == "positive"
    assert fixed["edits"]["marker"]["verdict"] != "shortcut"
