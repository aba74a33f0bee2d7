"""Every accepted container gives the column that a list of the same values gives."""

import datetime
import enum
import json

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import unshortcut as us
from unshortcut.data.columns import read_texts
from unshortcut.data.conversion import to_categories, to_flags, to_label_cells, to_texts
from unshortcut.data.frames import read_frame
from unshortcut.data.reader import read_table

CONTAINERS = [
    tuple,
    iter,
    lambda values: np.array(values, object),
    lambda values: np.array(values, object)[:, None],
    lambda values: pd.Series(values, dtype=object),
    pd.array,
    lambda values: pd.DataFrame({"column": values}, dtype=object),
    pl.Series,
    lambda values: pl.DataFrame({"column": values}),
    pa.array,
    lambda values: pa.chunked_array([pa.array(values)]),
    lambda values: list(pa.array(values)),
    lambda values: datasets.Dataset.from_dict({"column": values})["column"],
]
DENSE_CONTAINERS = [np.array, lambda values: list(np.array(values)), pd.Series, pd.Categorical]
TENSOR_CONTAINERS = [torch.tensor, lambda values: list(torch.tensor(values))]
TEXTS = st.text("aé 😀\n", min_size=1, max_size=5)
SCALARS = [TEXTS, st.integers(-9, 9), st.booleans(), st.integers(-9, 9).map(lambda n: n / 4)]


def build_lists(elements):
    return st.lists(elements, min_size=1, max_size=6)


@given(st.one_of(build_lists(scalars | st.none()) for scalars in SCALARS))
def test_containers_with_missing_values_give_the_cells_of_a_list(values):
    expected = to_label_cells("labels", values).to_list()
    assert [cell is None for cell in expected] == [value is None for value in values]
    for container in CONTAINERS:
        assert to_label_cells("labels", container(values)).to_list() == expected
        assert to_categories("groups", container(values)).to_list() == expected


@given(st.one_of(map(build_lists, SCALARS)))
def test_dense_containers_give_the_cells_of_a_list(values):
    expected = to_label_cells("labels", values).to_list()
    containers = DENSE_CONTAINERS + ([] if isinstance(values[0], str) else TENSOR_CONTAINERS)
    for container in containers:
        assert to_label_cells("labels", container(values)).to_list() == expected


@given(build_lists(TEXTS))
def test_every_form_of_a_text_gives_the_string(texts):
    forms = [
        texts,
        [text.encode() for text in texts],
        [[{"role": "user", "content": text}] for text in texts],
    ]
    for values in forms:
        for container in [list, iter, pd.Series, pl.Series, pa.array]:
            assert to_texts("texts", container(values)).to_list() == texts
        table = read_frame("rows", {"text": values, "label": [0] * len(texts)})
        assert table.frame["text"].to_list() == [text if text.strip() else None for text in texts]


@given(build_lists(st.booleans() | st.none()))
def test_containers_give_the_flags_of_a_list(flags):
    for container in CONTAINERS:
        assert to_flags("tags", container(flags)).to_list() == flags


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.uint8, torch.bool])
def test_tensors_of_any_dtype_give_the_audit_of_a_list(dtype):
    rng = np.random.default_rng(0)
    labels, noise, tags = rng.random((3, 200)) < [[0.5], [0.2], [0.5]]
    columns = [labels.astype(int), (labels ^ noise).astype(int), tags.astype(int)]

    def compute_bias(labels, predictions, tags):
        return us.audit(labels=labels, predictions=predictions, concepts={"cue": tags}).table[
            "bias"
        ][0]

    tensors = [torch.tensor(column).to(dtype) for column in columns]
    assert compute_bias(*tensors) == compute_bias(*(column.tolist() for column in columns))


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}], "a\nb"),
        ([{"from": "human", "value": "a"}], "a"),
        ({"role": "user", "content": [{"type": "text", "text": "a"}]}, "a"),
        ([{"role": "user", "content": "a"}, {"role": "assistant", "content": None}], "a"),
    ],
)
def test_chat_messages_are_read_by_their_content(messages, expected, tmp_path):
    assert to_texts("texts", [messages]).to_list() == [expected]
    (tmp_path / "rows.jsonl").write_text(json.dumps([{"text": messages}]))
    assert read_texts(read_table(tmp_path / "rows.jsonl"), "text", "--text").to_list() == [expected]


def test_enum_members_and_dates_are_read_as_their_values():
    label = enum.Enum("Label", {"SPAM": "spam"}, type=str).SPAM
    number = enum.IntEnum("Number", {"ONE": 1}).ONE
    values = [label, number, datetime.date(2020, 1, 2)]
    assert to_categories("groups", values).to_list() == ["spam", "1", "2020-01-02"]


@pytest.mark.parametrize("value", [3, 2.5, object(), ["a", "b"], {"body": "a"}, b"caf\xe9"])
def test_value_that_is_not_a_text_is_refused_with_its_index(value):
    with pytest.raises(us.InputError, match=r"`texts` has the \w+ .* at index 1"):
        us.tag(["fine", value], {"cue": ["a"]})


@pytest.mark.parametrize("cells", [[["a", "b"]], [{"body": "a"}], [b"caf\xe9"]])
def test_nested_or_binary_column_is_refused_only_as_the_text(cells, tmp_path):
    pl.DataFrame({"text": ["a"], "other": cells}).write_parquet(tmp_path / "rows.parquet")
    table = read_table(tmp_path / "rows.parquet")
    assert read_texts(table, "text", "--text").to_list() == ["a"]
    with pytest.raises(us.InputError, match=r"'other' holds lists.*--text"):
        read_texts(table, "other", "--text")


def test_partitioned_parquet_directory_is_one_table(tmp_path):
    frame = pl.DataFrame({"text": ["a", "b", "c"], "label": ["x", "x", "y"]})
    frame.to_pandas().to_parquet(tmp_path / "rows", partition_cols=["label"])
    (tmp_path / "rows" / "_temporary").mkdir()
    frame.write_parquet(tmp_path / "rows" / "_temporary" / "part.parquet")
    assert read_table(tmp_path / "rows").frame.equals(frame)
    pl.DataFrame({"other": [1]}).write_parquet(tmp_path / "rows" / "label=y" / "z.parquet")
    with pytest.raises(us.InputError, match="differ in their columns"):
        read_table(tmp_path / "rows")
