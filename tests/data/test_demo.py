import polars as pl
import pytest

import unshortcut as us
from tests.support import ROOT
from unshortcut.data import demo
from unshortcut.settings import read_yaml


def test_the_committed_corpus_is_what_the_generator_writes(tmp_path):
    demo.write_demo(tmp_path)
    assert (ROOT / "data" / "demo.csv").read_bytes() == (tmp_path / "demo.csv").read_bytes()


@pytest.mark.parametrize("split", demo.ROWS)
@pytest.mark.parametrize("concept", ["food", "service", "parking"])
def test_only_food_in_train_goes_with_a_label(split, concept):
    rows = demo.generate_reviews().filter(split=split)
    positive = pl.col("label") == "positive"
    has = pl.col("concepts").str.contains(concept)
    lift = rows.select(positive.filter(has).mean() - positive.filter(~has).mean()).item()
    assert lift > 0.3 if (split, concept) == ("train", "food") else abs(lift) < 0.06


@pytest.mark.slow
def test_the_saved_review_covers_both_planted_shortcuts_and_a_fixed_model_ships(monkeypatch):
    monkeypatch.chdir(ROOT)
    params = read_yaml(ROOT / "params.yaml")
    rows = demo.add_leak(demo.generate_reviews())
    result = us.run_study(rows.drop("concepts"), params)
    train = result.training_rows("linear.original.s0").join(rows, on="id")
    found = train.select("^concept:.*$").get_columns()
    for planted in (
        train["concepts"].str.contains(demo.PLANTED),
        train["text"].str.contains(demo.LEAK),
    ):
        assert max((column == planted).mean() for column in found) > 0.98
    assert "original" not in result.winner
    assert result.promotion.decision == "ship"
