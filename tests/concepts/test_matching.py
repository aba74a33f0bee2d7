"""Grapheme clusters, case folding and long keyword lists, for tagging and erasing alike."""

import itertools
import string

import polars as pl
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

import unshortcut as us
from unshortcut.concepts.rules import KeywordRule, LexiconRule
from unshortcut.concepts.tokens import tokenize
from unshortcut.edits.eraser import Eraser

EMOJI = [
    "🇺🇸", "🇦🇺", "🇸🇪", "🇸🇸", "👨", "👩", "👨‍👩‍👧", "🌈", "🏳️‍🌈", "🏴",
    "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f", "1️⃣",
]  # fmt: skip


@given(st.lists(st.sampled_from(EMOJI), min_size=1, max_size=6), st.sampled_from(EMOJI))
def test_emoji_matches_exactly_its_grapheme_clusters(emoji, keyword):
    text = "see " + "".join(emoji)
    clusters = list(regex.finditer(r"\X", text))
    expected_spans = [cluster.span() for cluster in clusters if cluster[0] == keyword]
    rule = KeywordRule([keyword])
    assert rule.find_spans(pl.Series([text])) == [expected_spans]
    assert us.tag([text], {"cue": {"keywords": [keyword]}})["cue"][0] == bool(expected_spans)
    (erased_text,) = Eraser([rule]).erase([text])
    assert regex.findall(r"\X", erased_text.replace(" ", ""))[3:] == [
        item for item in emoji if item != keyword
    ]


@pytest.mark.parametrize("emoji", EMOJI)
def test_emoji_is_one_token_and_a_keyword_of_its_text(emoji):
    text = f"a {emoji}{EMOJI[0]}"
    (tokens,) = tokenize(pl.Series([text])).to_list()
    assert len(tokens) == 3
    assert KeywordRule([tokens[1]]).find_spans(pl.Series([text]))[0][0] == (2, 2 + len(emoji))


def test_keyword_does_not_end_inside_a_thai_cluster():
    assert us.tag(["กา", "กัน"], {"cue": ["ก"]})["cue"].to_list() == [True, False]


@pytest.mark.parametrize("word", ["Straße", "GROẞ", "ΟΔΟΣ", "ᾠδή", "ǆep", "Ωμέγα", "ﬂoß"])
def test_every_case_of_a_word_matches_every_other(word):
    spellings = [word, word.upper(), word.lower(), word.casefold(), word.title()]
    texts = pl.Series(f"ß {spelling} ß" for spelling in spellings)
    expected_spans = [[(2, 2 + len(spelling))] for spelling in spellings]
    for keyword in spellings:
        assert KeywordRule([keyword]).find_spans(texts) == expected_spans
        assert LexiconRule({"group": {"member": [keyword]}}).find_spans(texts) == expected_spans


def test_any_number_of_keywords_can_be_tagged_and_erased():
    stems = map("".join, itertools.product(string.ascii_lowercase, repeat=3))
    endings = itertools.cycle(["q", "z*", "é", "++", " two"])
    keywords = [f"x{stem}{ending}" for stem, ending in zip(stems, endings, strict=False)]
    texts = ["a xaaaq b", "a XAABZES b", "a xaad++ xzzzq b", "a xaae two b", "a xaaaqq b"]
    assert us.tag(texts, {"cue": keywords})["cue"].to_list() == [True] * 4 + [False]
    assert Eraser([KeywordRule(keywords)]).erase(texts) == ["a b"] * 4 + texts[-1:]
