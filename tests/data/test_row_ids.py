import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import idioms
from tests.support import make_table
from unshortcut.data.updates import check_same_rows, find_id_columns, match_id_spellings
from unshortcut.errors import InputError

ROWS = idioms.reviews({"train": 400}).select("text").with_row_index("id")


@pytest.mark.parametrize(
    ("known", "raw_ids", "read"),
    [
        (["12", "13"], ["12.0", " 13.00", "14.0"], ["12", "13", "14.0"]),
        (["0012", "0"], ["12", "0.0"], ["0012", "0"]),
        (["1.0", "1"], ["1.0", "1", "01"], ["1.0", "1", "01"]),
        (["1.1", "a"], ["1.10", "a"], ["1.10", "a"]),
    ],
)
def test_an_id_is_matched_however_a_program_wrote_its_number(known, raw_ids, read):
    assert match_id_spellings(pl.Series(known), make_table(id=raw_ids), "id").to_list() == read


def test_an_id_that_a_spreadsheet_has_rounded_is_refused():
    with pytest.raises(InputError, match=r"line 2: the id '5.7E\+17' has been rounded"):
        match_id_spellings(pl.Series(["570306133677760513"]), make_table(id=["5.7E+17"]), "id")


def test_an_id_column_is_known_by_its_name_and_its_distinct_values():
    distinct = list("abcd")
    shared = list("aabb")
    rows = make_table(tweet_id=distinct, reviewId=distinct, user_id=shared, paid=distinct)
    assert find_id_columns(rows) == ["tweet_id", "reviewId"]


@given(seed=st.integers(0, 10**6), count=st.sampled_from([5, 40, 200]))
def test_corrected_texts_pass_and_other_rows_under_old_ids_do_not(seed, count):
    rng = np.random.default_rng(seed)
    first = ROWS.head(count)
    corrected = [t[:k] + t[k + 3 :].upper() for t in first["text"] for k in [rng.integers(len(t))]]
    check_same_rows(ROWS, first.with_columns(text=pl.Series(corrected)), "later.csv")
    others = ROWS.tail(200)["text"].sample(count, seed=seed, shuffle=True)
    with pytest.raises(InputError, match="seem to start again"):
        check_same_rows(ROWS, first.with_columns(text=others), "later.csv")
