"""`run_study`: selection of the winner, and the promotion decision."""

import polars as pl
import pytest

import unshortcut as us
from tests.contract.api.builders import (
    CUE_CONCEPT,
    build_training_rows,
    measure_cue_effect,
)


def build_study_rows(train_cue_rates=(0.15, 0.85)):
    """Return a skewed train split, with dev and test splits in which the cue is uninformative."""
    splits = {
        "train": build_training_rows(1500, train_cue_rates),
        "dev": build_training_rows(600, (0.5, 0.5), seed=1),
        "test": build_training_rows(2000, (0.5, 0.5), seed=2),
    }
    rows = pl.concat(rows.with_columns(split=pl.lit(name)) for name, rows in splits.items())
    return rows.select("label", "split", text=pl.format("{} n{}", "text", pl.int_range(pl.len())))


ROWS = build_study_rows()


@pytest.fixture(scope="module")
def run_study(tmp_path_factory):
    """Return a function that runs a study of the concept "cue" with the linear model."""
    keywords_path = tmp_path_factory.mktemp("concepts") / "keywords.yaml"
    keywords_path.write_text("cue: [zorp]\n", "utf-8")

    def run(rows=ROWS, methods=("blind_all",), champion=None, **sections):
        params = {
            "concepts": {"keywords": str(keywords_path)},
            "training_sets": {"methods": list(methods)},
        }
        return us.run_study(rows, params | sections, champion=champion)

    return run


@pytest.fixture(scope="module")
def study(run_study):
    return run_study()


def test_study_ships_the_fix_that_removes_the_shortcut(study):
    assert (study.winner, study.promotion.decision) == ("linear.blind_all.s0", "ship")
    assert measure_cue_effect(study.model("linear.original.s0").predict) > 40
    assert abs(measure_cue_effect(study.model().predict)) < 10
    assert set(study.training_rows("linear.original.s0")["text"]) == set(
        ROWS.filter(split="train")["text"]
    )


def test_study_table_matches_an_audit_of_the_returned_model(study):
    texts, labels = ROWS.filter(split="test").select("text", "label")
    for run_name in ("linear.original.s0", study.winner):
        predictions = study.model(run_name).predict(texts.to_list())
        audit = us.audit(texts=texts, labels=labels, predictions=predictions, concepts=CUE_CONCEPT)
        reported = study.table.filter(cell=run_name, split="test", concept="cue")
        assert reported["bias"].item() == pytest.approx(audit.table["bias"].item())


def test_test_rows_can_veto_but_do_not_select_the_winner(study, run_study):
    inverted_label = pl.when(split="test").then(1 - pl.col("label")).otherwise("label")
    vetoed = run_study(ROWS.with_columns(label=inverted_label))
    assert vetoed.winner == study.winner
    assert vetoed.promotion.decision == "do not ship"


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"methods": []}, id="no fix"),
        pytest.param({"select": {"min_accuracy": 99}}, id="accuracy floor"),
    ],
)
def test_study_does_not_ship(run_study, options):
    assert run_study(**options).promotion.decision != "ship"


def test_challenger_must_match_the_champion(run_study):
    rows = build_study_rows(train_cue_rates=(0.5, 0.5))
    options = {"methods": [], "audit": {"tolerance": 30}}
    champion = run_study(rows, **options)
    # Without three of its four words for each label, the challenger is less accurate.
    is_train = pl.col("split") == "train"
    reduced_text = pl.col("text").str.replace_all(r"[ab]x[123] ", "")
    weak_rows = rows.with_columns(text=pl.when(is_train).then(reduced_text).otherwise("text"))
    assert run_study(weak_rows, **options).promotion.decision == "ship"
    assert run_study(weak_rows, **options, champion=champion).promotion.decision != "ship"
