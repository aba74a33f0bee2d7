"""A test that fails if a model leans on food. Copy it, and put in your own model and rows.

Run `pytest examples/test_model_gate.py`. The reviews are synthetic.
"""

from pathlib import Path

import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import unshortcut as us

REVIEWS = pl.read_csv(Path(__file__).parents[1] / "data" / "demo.csv")
FOOD = {"food": ["pizza", "pasta", "salad", "soup", "burger", "steak"]}
LARGEST_BIAS = 10  # points


def train_model(method):
    train = REVIEWS.filter(split="train")
    base = make_pipeline(TfidfVectorizer(), LogisticRegression())
    return us.RobustClassifier(base, method).fit(train["text"], train["label"], concepts=FOOD)


def check(model):
    """Asking for `clear` passes only a model that was shown to be fair. With too few rows, or one
    that is no better than chance, the verdict is `inconclusive`."""
    test = REVIEWS.filter(split="test")
    result = us.audit(
        texts=test["text"],
        labels=test["label"],
        predictions=model.predict(test["text"]),
        concepts=FOOD,
        tolerance=LARGEST_BIAS,
    )
    assert set(result.table["verdict"]) == {"clear"}, str(result)


def test_the_model_does_not_lean_on_food():
    check(train_model("auto"))


def test_the_check_stops_a_model_with_no_fix():
    with pytest.raises(AssertionError, match="shortcut"):
        check(train_model("original"))
