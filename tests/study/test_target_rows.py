"""`data.target_data`: labelled rows of a new source, in a study."""

import polars as pl
import pytest

import unshortcut as us
from tests.skewed import generate_skewed_rows
from unshortcut.data import schemas

ROWS = generate_skewed_rows(900).with_columns(
    split=pl.Series(["train"] * 600 + ["dev"] * 150 + ["test"] * 150)
)
TARGET_ROWS = pl.DataFrame(
    {
        "text": [
            f"{word} zorp message{index}" for index in range(5) for word in ("dire", "superb")
        ],
        "label": [0, 1] * 5,
        "labeled_by": ["script A"] * 6 + [None] * 4,
    }
)


def run_study(directory, target_rows, **target_settings):
    target_rows.write_csv(directory / "target.csv")
    (directory / "words.yaml").write_text("cue: [zorp]")
    params = {
        "data": {"target_data": {"path": str(directory / "target.csv"), **target_settings}},
        "concepts": {"keywords": str(directory / "words.yaml")},
        "training_sets": {"methods": ["offset", "swap", "downsample"], "offset_strengths": [1]},
        "flip": {"edits": 300},
    }
    return us.run_study(ROWS.drop("tag"), params)


def test_every_run_trains_on_the_unchanged_target_rows_that_no_test_set_has(tmp_path):
    leaked_row = ROWS.filter(split="test").head(1).select("text", "label")
    target_rows = pl.concat([TARGET_ROWS, leaked_row], how="diagonal")
    study = run_study(tmp_path, target_rows, labeled_by="script B")
    run_names = set(study.table["cell"])
    assert len(run_names) == 4
    for name in run_names:
        rows = study.training_rows(name)
        schemas.check(rows, schemas.REBALANCED, name)
        assert rows.filter(origin="target")["text"].to_list() == TARGET_ROWS["text"].to_list()
        assert study.model(name).predict(["dire zorp", "superb zorp"]) == ["0", "1"]
    audit = study.to_dict()["findings"]["audits"][0]
    assert audit["scrutiny"]["cross_fitted"] == 600
    assert [result["rows"] for result in audit["results"].values()] == [150, 150]
    raw_rows = study._raw.rows
    assert (
        raw_rows["column:labeled_by"].drop_nulls().to_list() == ["script A"] * 6 + ["script B"] * 4
    )
    for invalid_rows in (
        raw_rows.drop("column:labeled_by"),
        raw_rows.with_columns(origin=pl.lit("target"), **{"column:labeled_by": pl.lit("script")}),
    ):
        with pytest.raises(us.InputError, match="target row"):
            schemas.check(invalid_rows, schemas.RAW, "rows")


def test_target_row_must_name_its_labeler(tmp_path):
    with pytest.raises(us.InputError, match=r"line 8.*labeled_by"):
        run_study(tmp_path, TARGET_ROWS)
