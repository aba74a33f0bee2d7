import math

import polars as pl
import pytest

from tests.support import make_table
from unshortcut.concepts.association import rank_words_by_pmi
from unshortcut.concepts.columns import tag_column, tag_metadata
from unshortcut.concepts.keywords import tag_keyword_file
from unshortcut.concepts.sources import ConceptSettings, OptionNames, check_distinct, tag_rows
from unshortcut.errors import InputError


def get_presence(tags):
    return {tag.concept.name: tag.present.to_list() for tag in tags}


def test_a_boolean_column_is_one_concept_and_a_gap_is_unknown():
    values = ["TRUE", "0", "1.0", " no ", None, "NaN", "unknown"]
    assert get_presence(tag_column(make_table(Food=values), "food", "")) == {
        "food": [True, False, True, False, None, None, None]
    }


def test_a_column_of_names_gives_a_concept_for_each():
    values = [
        "Food,\xa0Wine\xa0List",
        "none",
        None,
        "['food', 'wine list']",
        "wine list; FOOD.",
        "n/a",
        "[]",
    ]
    both = [True, False, False, True, True, None, False]
    assert get_presence(tag_column(make_table(c=values), "c", "")) == {
        "food": both,
        "wine list": both,
    }


@pytest.mark.parametrize("values", [["1", "0", "maybe"], ["1", "0", "0.7"]])
def test_an_odd_value_in_a_boolean_column_is_refused(values):
    with pytest.raises(InputError, match=f"line 4.*'{values[2]}'"):
        tag_column(make_table(c=values), "c", "")


def test_metadata_gives_a_family_and_no_value_called_nan():
    tags = tag_metadata(
        make_table(Brand=["Acme, Inc", "acme, inc ", "Bolt", "NaN", None]), "brand", ""
    )
    assert get_presence(tags) == {
        "brand=acme, inc": [True, True, False, None, None],
        "brand=bolt": [False, False, True, None, None],
    }
    assert {tag.concept.family for tag in tags} == {"brand"}


@pytest.mark.parametrize("source", [tag_column, tag_metadata])
def test_too_many_concepts_are_refused(source):
    with pytest.raises(InputError, match="over the limit of 1,000"):
        source(make_table(c=[f"name {i}" for i in range(1001)] * 3), "c", "")


def test_keywords_match_whole_words_literally_and_are_counted(tmp_path):
    (tmp_path / "k.yaml").write_text(
        'Men: [men, "waiter*", ice cream]\nodd: c++, $, a.b, no, 寿司\n', "utf-8"
    )
    texts = [
        "MEN and men",
        "women",
        "Waiters' ice\n cream",
        "C++ for $5",
        "axb",
        "好吃的寿司",
        None,
    ]
    men, odd = tag_keyword_file(pl.Series(texts), tmp_path / "k.yaml")
    assert men.present.to_list() == [True, False, True, False, False, False, None]
    assert odd.present.to_list() == [False, False, False, True, False, True, None]
    assert dict(men.matched) == {"men": 1, "waiters": 1, "ice cream": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("food: [a\nb: c", "line 2"),
        ("pizza", "no concepts"),
        ("food:", "lacks"),
        ("a: {b: c}", "plain list"),
        ("a: b\na: c", "duplicate"),
    ],
)
def test_a_bad_keyword_file_is_explained(tmp_path, content, message):
    (tmp_path / "k.yaml").write_text(content)
    with pytest.raises(InputError, match=rf"k\.yaml.*{message}"):
        tag_keyword_file(pl.Series(["a"]), tmp_path / "k.yaml")


def test_one_name_from_two_sources_is_refused():
    rows = make_table(food=["1", "0"], c=["food", None])
    tags = tag_rows(rows, None, ConceptSettings(columns=("food", "c")), OptionNames("", ""))
    with pytest.raises(InputError, match="'food' comes from both"):
        check_distinct([tag.concept for tag in tags], "")


def test_pmi_ignores_rare_words_and_unknown_rows():
    texts = ["pasta hot the", "pasta hot the", "rare hot the", "hot the", "the", "the", "pasta"]
    ranked = rank_words_by_pmi(
        texts, [True, True, True, False, False, False, None], count=5, min_texts=2
    )
    assert ranked == [("pasta", pytest.approx(math.log(2))), ("hot", pytest.approx(math.log(1.5)))]
