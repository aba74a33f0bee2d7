from dataclasses import replace

import pytest

from tests.support import make_table
from unshortcut.data.raw import build_raw
from unshortcut.data.settings import DataSettings
from unshortcut.data.updates import apply_update
from unshortcut.errors import InputError


def merge_rows(first, **columns):
    update = replace(make_table(**columns), name="february.csv")
    return apply_update(first, update, "text", "label", "id", "split")


def test_without_ids_equal_texts_are_matched_in_turn():
    first = make_table(text=["a", "b", "a"], label=["0", "0", "0"], note=["x", "y", "z"])
    both = merge_rows(first, Label=["1", "1", "1", "1"], TEXT=["c", "a ", "a", "a"])
    assert both.frame.rows() == [
        ("a", "1", "x"),
        ("b", "0", "y"),
        ("a", "1", "z"),
        ("c", "1", None),
        ("a", "1", None),
    ]
    assert [both.locate_row(row) for row in (0, 1)] == ["february.csv, line 3", "rows.csv, line 3"]
    assert "february.csv adds 2 rows, and replaces 2 with the same 'text'." in both.notes


def test_with_ids_a_correction_needs_no_text_and_a_new_row_does():
    first = make_table(id=["1", "2"], text=["a", "b"], label=["0", "0"], split=["test", "dev"])
    assert merge_rows(first, id=["2"], label=["1"]).frame.row(1) == ("2", "b", "1", "dev")
    assert merge_rows(first, id=["3"], label=["1"], text=["c"]).frame["split"][2] == "train"
    with pytest.raises(InputError, match=r"february\.csv needs the column 'text' for its new rows"):
        merge_rows(first, id=["3"], label=["1"])
    with pytest.raises(InputError, match="needs the column 'id' to match its rows"):
        merge_rows(first, text=["a"], label=["1"])


def test_faults_and_rows_left_out_name_the_file_that_has_them():
    ids = list(map(str, range(60)))
    first = make_table(id=ids, text=[f"a text {n}" for n in ids], label=["good", "bad"] * 30)
    settings = DataSettings(path="x")
    raw = build_raw(
        merge_rows(first, id=["x", "y"], text=["new", None], label=["bad"] * 2), settings
    )
    assert raw.left_out == {"with no text in february.csv": [3]}
    with pytest.raises(InputError, match=r"february\.csv, line 3: the id '7' was used before"):
        build_raw(merge_rows(first, id=["7", "7"], text=["a", "b"], label=["bad"] * 2), settings)


def test_a_text_that_was_saved_in_another_form_is_still_the_same_row():
    first = make_table(text=["caf\u00e9\nau lait"], label=["0"])
    both = merge_rows(first, text=["cafe\u0301\r\nau lait"], label=["1"])
    assert both.frame.rows() == [("caf\u00e9\nau lait", "1")]
