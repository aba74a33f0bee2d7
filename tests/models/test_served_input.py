import numpy as np
import pandas as pd
import polars as pl
import pytest

from unshortcut.errors import InputError
from unshortcut.models.served_input import request_texts

TEXTS = ["fine", "", "nan"]


@pytest.mark.parametrize(
    "sent",
    [
        TEXTS,
        np.array(TEXTS),
        np.array(TEXTS, object)[:, None],
        pd.Series(TEXTS, [5, 3, 4]),
        pd.DataFrame(TEXTS),
        pd.DataFrame({"id": list("abc"), "text": TEXTS}),
        pd.DataFrame({"text": list("abc"), "Review Body": TEXTS}),
        pl.DataFrame({"id": list("abc"), "TEXT": TEXTS}),
        {"id": list("abc"), "review_body": np.array(TEXTS)},
        [{"id": "a", "text": text} for text in TEXTS],
    ],
)
def test_the_texts_are_found_by_name_in_every_form(sent):
    assert request_texts(sent, "review_body") == TEXTS


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        (["a", None], "Row 1 .* None"),
        (["a", float("nan")], "Row 1 .* nan"),
        (np.array(["a", float("nan")]), "Row 1 .* NaN"),
        (pd.DataFrame({"text": ["a", None]}), "Row 1 "),
        ([{"text": "a"}, {"id": "b"}], "Row 1 .* None"),
        ([7], "Row 0 .* 7"),
        ([["a", "b"]], "Row 0 "),
        (pd.DataFrame({"id": ["a"]}), "no column 'review' or 'text'. Its columns are: 'id'"),
        (pd.DataFrame([["a", "b"]]), "no column"),
        (pd.DataFrame([["a", "b"]], columns=["text", "text"]), "more than one column"),
    ],
)
def test_nothing_else_is_classified_in_their_place(sent, message):
    with pytest.raises(InputError, match=message):
        request_texts(sent, "review")
