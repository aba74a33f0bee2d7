"""polars, pandas and Hugging Face datasets give the same results, as columns and as frames."""

import datasets
import polars as pl
import pytest

import unshortcut as us
from unshortcut.data import demo
from unshortcut.data.frames import read_frame

ROWS = demo.generate_reviews({"train": 300}).select(
    "text",
    label=(pl.col("label") == "positive").cast(int),
    food=pl.col("concepts").str.contains("food"),
    chain=pl.col("text").str.len_chars() % 3,
    p0=pl.col("text").str.len_chars() % 9 / 10 + 0.05,
    p1=0.95 - pl.col("text").str.len_chars() % 9 / 10,
)


def test_a_dataset_is_read_as_it_is_shown_after_a_filter():
    rows = datasets.Dataset.from_polars(ROWS).select([7, 3])
    assert read_frame("rows", rows).frame["text"].to_list() == ROWS["text"].gather([7, 3]).to_list()


def test_a_dict_of_splits_asks_for_one():
    splits = datasets.DatasetDict(train=datasets.Dataset.from_polars(ROWS))
    with pytest.raises(us.InputError, match=r'one split, such as `rows\["train"\]`'):
        us.run_study(splits)
