"""Further training files, base training sets, and people's marks on words."""

import pytest

from tests.support import make_table
from unshortcut.data.raw import build_raw
from unshortcut.data.settings import DataSettings, ExtraFile
from unshortcut.data.side_files import add_training_file, read_word_labels
from unshortcut.errors import InputError
from unshortcut.fixes.contract import NotApplicableError
from unshortcut.study.training_sets import build_base_set

RAW = build_raw(
    make_table(
        text=["a", "b", 'It\'s "fine".<br />Go', "d", "e", "f"],
        label=["bad", "good"] * 3,
        split=["train"] * 2 + ["dev"] * 2 + ["test"] * 2,
    ),
    DataSettings(path="rows.csv"),
)
MORE = make_table(text=["its fine. go", "x", "y", "z"], label=["0", "1.0", "0", "Good"])


def add(**settings):
    return add_training_file(RAW, "more", MORE, ExtraFile(path="more.csv", **settings))


def test_extra_rows_get_our_labels_and_never_repeat_a_held_out_text():
    raw = add(labels={0: "bad", 1: "good"})
    added = raw.rows.filter(raw.rows["column:part"] == "more", split="train").sort("text")
    assert added.select("text", "label").rows() == [("x", "good"), ("y", "bad"), ("z", "good")]
    assert raw.left_out == {"more: whose text is in dev or a test set": [2]}
    assert add(labels={0: "bad", 1: "good"}, rows=2).rows.height == 8
    with pytest.raises(InputError, match=r"line 3: the label '1\.0' .* data\.extra\.more\.labels"):
        add()


def test_a_base_set_takes_its_parts():
    train = add(labels={0: "bad", 1: "good"}).rows.filter(split="train")
    parts = dict(train.select("id", "column:part").iter_rows())
    assert build_base_set(train, parts, ["Main"], []).rows["text"].to_list() == ["a", "b"]
    assert build_base_set(train, parts, ["main", "more"], []).rows.height == 5
    with pytest.raises(InputError, match="Did you mean 'more'"):
        build_base_set(train, parts, ["mor"], [])
    with pytest.raises(NotApplicableError, match="is not there"):
        build_base_set(train, parts, ["big"], ["big"])


def test_word_labels_are_true_or_false():
    assert read_word_labels(make_table(term=["Great", "plot"], causal=["1", "False"])) == {
        "great": True,
        "plot": False,
    }
    with pytest.raises(InputError, match="line 2"):
        read_word_labels(make_table(term=["a"], causal=["maybe"]))
