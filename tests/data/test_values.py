import shlex

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import make_table
from unshortcut.data.json_cells import SKIPPED, extract_labels
from unshortcut.data.labels import find_labels
from unshortcut.data.options import ValueOptions, parse_map
from unshortcut.data.raw import build_raw
from unshortcut.data.settings import DataSettings
from unshortcut.data.values import mask_missing, to_value_key
from unshortcut.data.words import find_words
from unshortcut.errors import InputError


def test_spellings_of_one_label_are_equal():
    assert {
        to_value_key(value) for value in ["1", "1.0", "1,0", "True", " TRUE ", "+1", "1e0", "１"]
    } == {"1"}
    assert {to_value_key(value) for value in ["0", "-0.0", "False"]} == {"0"}
    assert to_value_key("\xa0Positive. ") == "positive"
    assert len({to_value_key(value) for value in ["1", "10", "100", "1,000", "1.5", "-1"]}) == 6


@pytest.mark.parametrize(
    ("values", "names", "ordering"),
    [
        (["10", "9", "-1.0"], ("-1", "9", "10"), "numbers"),
        (
            ["Positive", "neutral", "Negative", "positive ", "Positive"],
            ("Negative", "neutral", "Positive"),
            "words",
        ),
        (["yes", "no"], ("no", "yes"), "words"),
        (["True", "False"], ("False", "True"), "numbers"),
        (["joy", "anger", "fear"], ("anger", "fear", "joy"), "unordered"),
    ],
)
def test_labels_get_their_natural_order_and_usual_spelling(values, names, ordering):
    labels = find_labels(pl.Series(values), "here")
    assert (labels.names, labels.ordering) == (names, ordering)


def test_a_given_order_must_cover_every_label_once():
    values = pl.Series(["b", "a", "c"])
    assert find_labels(values, "here", ["C", "unseen", "a", "b"]).names == ("c", "a", "b")
    with pytest.raises(InputError, match="lacks 'c'"):
        find_labels(values, "here", ["a", "b"])
    with pytest.raises(InputError, match="repeats"):
        find_labels(values, "here", ["a", "b", "c", "A"])


def test_na_is_a_gap_unless_it_stands_among_other_codes():
    assert mask_missing(pl.Series(["acme", "NA", "NaN", "none"])).to_list() == [
        "acme",
        None,
        None,
        "none",
    ]
    assert mask_missing(pl.Series(["EU", "NA", "n/a", None])).to_list() == ["EU", "NA", None, None]


def test_words_hold_together_in_any_script():
    assert find_words("Don’t [MASK] the CAFÉ") == ["don't", "[mask]", "the", "café"]
    assert find_words("खाना अच्छा, 好吃") == ["खाना", "अच्छा", "好", "吃"]


@pytest.mark.parametrize(
    ("labels", "predictions", "positions"),
    [
        (["0", "1", "1.0"], ["1.0", "0,0", "True"], [1, 0, 1]),
        (["007", "008"], ["7", "8.0"], [0, 1]),
        (["0.50", "1.00"], ["0.5", "1"], [0, 1]),
        (["3.1", "3.10"], ["3.10", "3.1", "3.100"], [1, 0, None]),
        (["3.1", "3.2"], ["3.10", "3.1"], [None, 0]),
    ],
)
def test_a_respelt_number_matches_unless_a_column_tells_them_apart(labels, predictions, positions):
    classes = find_labels(pl.Series(labels), "here")
    assert classes.encode(pl.Series(predictions)).to_list() == positions


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('{"choices": ["price", "food"]}', "food, price"),
        ('[{"id": 3, "result": [{"value": {"choices": ["food"]}, "type": "choices"}]}]', "food"),
        ('[{"start": 0, "end": 4, "text": "soup", "labels": ["food"]}]', "food"),
        ('[{"was_cancelled": true, "result": []}]', SKIPPED),
        ('{"accept": ["food"], "answer": "accept"}', "food"),
        ('{"label": "food", "answer": "reject"}', ""),
        ('{"label": "food", "answer": "ignore"}', SKIPPED),
        ("[{'user_id': 'u', 'value': 'food', 'status': 'submitted'}]", "food"),
        ('[[0, 4, "food"], [9, 12, "price"]]', "food, price"),
        ('{"cats": {"food": 1.0, "price": 1.0, "noise": 0.0}}', "food, price"),
        ('[{"label": "a", "score": 0.3}, {"label": "b", "score": 0.7}]', "b"),
        ('{"rating": 1}', "1"),
        ("['food' 'price']", "food, price"),
        ("[deleted]", "[deleted]"),
    ],
)
def test_json_cells_are_read_as_their_answers(cell, expected):
    assert extract_labels(pl.Series([cell, "x", None]), str).to_list() == [expected, "x", None]


def test_json_without_an_answer_is_refused():
    with pytest.raises(InputError, match=r"^1: .* no label"):
        extract_labels(pl.Series(["x", '{"x": 40, "y": "up"}']), str)


VALUE = st.text("a1 ,=\\'\"$-", min_size=1).filter(lambda value: value == value.strip())


@given(st.dictionaries(VALUE, VALUE, min_size=1))
def test_a_suggested_map_survives_the_shell(mapping):
    _, typed = shlex.split(ValueOptions().format_option("prediction_map", mapping))
    assert parse_map([typed], "--map") == mapping


def ingest(counts, **settings):
    labels = [label for label, rows in counts.items() for _ in range(rows)]
    rows = make_table(text=[f"some words {row}" for row in range(len(labels))], label=labels)
    return build_raw(rows, DataSettings(path="rows.csv", **settings))


@pytest.mark.parametrize(
    ("counts", "settings", "names"),
    [
        ({"3.1": 40, "3.10": 40}, {}, ("3.1", "3.10")),
        ({"-1": 6, "0": 40, "1": 40}, {"keep_labels": [-1]}, ("-1", "0", "1")),
        ({"-1": 40, "0": 40, "1": 40}, {"no_label": [-1]}, ("0", "1")),
        ({"-2": 40, "-1": 6, "0": 40}, {}, ("-2", "-1", "0")),
        ({"NA": 6, "0": 40, "1": 40}, {}, ("0", "1")),
        ({"none": 6, "a": 40, "b": 40}, {}, ("a", "b", "none")),
        ({"-1": 8, "1": 80}, {}, ("-1", "1")),
        ({"none": 80, "rude": 8}, {}, ("none", "rude")),
        ({"NA": 40, "a": 40, "b": 40}, {"keep_labels": ["NA"]}, ("a", "b", "NA")),
        ({"a": 40, "a|b": 40, "b": 40}, {"one_label": "a"}, ("no", "yes")),
    ],
)
def test_the_pipeline_reads_labels_in_the_same_way(counts, settings, names):
    raw = ingest(counts, **settings)
    assert raw.labels.names == names
    assert set(raw.rows["label"]) == set(names)


def test_the_pipeline_names_its_own_keys():
    with pytest.raises(InputError, match=r'data.keep_labels: \["NA"\].*data.no_label'):
        ingest({"NA": 40, "a": 40, "b": 40})
    with pytest.raises(InputError, match=r'data.keep_labels: \["-1"\].*data.no_label'):
        ingest({"-1": 6, "0": 40, "1": 40})
    with pytest.raises(InputError, match=r'data.one_label: "a"'):
        ingest({"a": 40, "a|b": 40, "b": 40})
