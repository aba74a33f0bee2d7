"""The eraser deletes cues, normalizes formatting, and changes nothing else."""

import random
import re

import pytest

from unshortcut.concepts.packs import load_pack
from unshortcut.concepts.rules import KeywordRule, RegexRule
from unshortcut.edits.eraser import Eraser

FORMAT_RULE = load_pack("format").rule
PATTERNS = FORMAT_RULE.members
KEYWORD_RULE = KeywordRule(["pizza", "front desk", "burg*", "e-mail"])
INVISIBLE_CHARACTERS = ["\u00ad", "\u200b", "\u200c", "\u200d", "\u2060", "\ufeff"]
FRAGMENTS = [
    *["pizza", "PIZZA", "front", "desk", "burgers", "e", "mail", "good", "A", "an", "caf\u00e9"],
    *["GREAT", "42", "$5", "@ann", "www.example.org", "<b>", "**", "\u241e", "\u5bff\u53f8"],
    *'()[]".,!?-:\u00ad\u200b\n',
    *[" "] * 20,
]


def erase_text(rule, text):
    return Eraser.from_rules([rule]).erase([text])[0]


def generate_texts(seed):
    rng = random.Random(seed)
    return ["".join(rng.choices(FRAGMENTS, k=rng.randrange(16))) for _ in range(400)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Pizza, this is fine. ", ", this is fine. "),
        ("Their grade A pizza is  good", "Their grade A is  good"),
        ("fine pizza.", "fine."),
        ("one\n\npizza\n\ntwo  three", "one\n\ntwo  three"),
        ("one\npizza\ntwo", "one\ntwo"),
        ("a pizza \u241e pizza b", "a \u241e b"),
        ("\ufb01ne\u00a0caf\u00e9\u2019s pizza here", "\ufb01ne\u00a0caf\u00e9\u2019s here"),
        ("the front pizza desk staff", "the staff"),
        ("an e mail or e-mail came", "an or came"),
        ("the frontdesk \u200bstaff", "the frontdesk \u200bstaff"),
        ("pizza", ""),
    ],
)
def test_keyword_erasure_changes_only_spans_and_adjacent_whitespace(text, expected):
    assert erase_text(KEYWORD_RULE, text) == expected


@pytest.mark.parametrize("separator", ["-", "\u2010", "\u2011", "\u2013", *INVISIBLE_CHARACTERS])
def test_phrase_is_erased_across_any_separator(separator):
    spellings = ["front desk", f"front{separator}desk"]
    for keyword in spellings:
        for phrase in spellings:
            assert erase_text(KeywordRule([keyword]), f"the {phrase} staff") == "the staff"


@pytest.mark.parametrize("character", INVISIBLE_CHARACTERS)
def test_invisible_character_does_not_hide_a_cue(character):
    for cue in ["piz_za", "fr_ont_desk", "front_ desk", "fro_nt-de_sk", "bur_ge_rs"]:
        assert erase_text(KEYWORD_RULE, f"the {cue.replace('_', character)} staff") == "the staff"


def test_wildcard_after_a_hyphen_matches_beside_a_phrase():
    assert erase_text(KeywordRule(["covid-*", "front desk"]), "no covid-19 here") == "no here"


def test_deeply_nested_phrase_is_not_assembled():
    assert erase_text(KEYWORD_RULE, "a " + "front " * 500 + "desk " * 500 + "b") == "a b"


def test_thousands_of_keywords_fit_the_regex_engine():
    keywords = [f"word{index} x" for index in range(5000)] + [f"s{index}q*" for index in range(600)]
    eraser = Eraser([KeywordRule(keywords)])
    assert eraser.erase(["a word4999-x b", "a s599q\u00ads b"]) == ["a b", "a b"]


@pytest.mark.parametrize(
    "rules",
    [
        [KEYWORD_RULE],
        [FORMAT_RULE],
        [KEYWORD_RULE, FORMAT_RULE],
        *([RegexRule(pattern)] for pattern in PATTERNS.values()),
    ],
    ids=["keywords", "format", "both", *PATTERNS],
)
def test_erasure_is_idempotent_and_preserves_pair_separators(rules):
    eraser = Eraser.from_rules(rules)
    texts = generate_texts(seed=0)
    erased_texts = eraser.erase(texts)
    assert eraser.erase(erased_texts) == erased_texts
    for text, erased_text in zip(texts, erased_texts, strict=True):
        assert erased_text.count("\u241e") == text.count("\u241e")


def test_erasure_preserves_every_character_outside_the_spans():
    texts = generate_texts(seed=1)
    erased_texts = Eraser([RegexRule(r"\d+")]).erase(texts)
    assert erased_texts != texts
    for text, erased_text in zip(texts, erased_texts, strict=True):
        assert re.sub(r"\s", "", erased_text) == re.sub(r"[\s\d]", "", text)


def test_erasure_is_independent_of_the_batch():
    eraser = Eraser.from_rules([KEYWORD_RULE, FORMAT_RULE])
    texts = generate_texts(seed=2)[:30]
    assert eraser.erase(texts) == [eraser.erase([text])[0] for text in texts]


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (PATTERNS["a word in capitals"], "What a CLOWN", "What a clown"),
        (PATTERNS["only capitals"], "GREAT FOOD!", "great food!"),
        (PATTERNS["no capitals"], "the food was great.", "The food was great."),
        (PATTERNS["a sentence that starts small"], "Yes. it was", "Yes. It was"),
        (PATTERNS["no final mark"], "The food was great", "The food was great."),
        (PATTERNS["brackets"], "what a (clown), [really]", "what a clown, really"),
        (PATTERNS["brackets"], "((great) food)", "great food"),
        (PATTERNS["a quotation"], "\u201cgreat food\u201d", "great food"),
        (PATTERNS["markup"], r"<i>great</i> \n**food**", "great food"),
        (PATTERNS["letters outside ascii"], "caf\u00e9 \u0436\u0439", "cafe \u0436\u0439"),
        (PATTERNS["a line break"], "great\n\nfood", "great food"),
        (r"[A-Z]{2,}", "What a CLOWN", "What a clown"),
        (r"\b[A-Z]{2,5}\b", "What a CLOWN", "What a clown"),
        (r"[A-Z]+", "What a CLOWN", "what a clown"),
        (r"\b[A-Z][a-z]+\b", "what a Clown", "what a clown"),
        (r"\*[^*]+\*", "what a *clown*", "what a clown"),
        (r"\(\w+ \w+\)|\(\w+\)", "what a (sad clown)", "what a sad clown"),
    ],
)
def test_formatting_is_normalized(pattern, text, expected):
    assert erase_text(RegexRule(pattern), text) == expected


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("pizza", "two pizzas and one pizza", "two pizzas and one"),
        (r"\(Reuters\)", "Rome (Reuters) said", "Rome said"),
        (PATTERNS["a link"], "www.example.org", ""),
        ("(?s).*pizza.*", "the pizza was great", "the pizza was great"),
        ("^[^!]*$", "the food was great", "the food was great"),
        ("(?s).{200,}", "food " * 50, "food " * 50),
        (r"\A.*\n", "one\ntwo\nthree", "two\nthree"),
    ],
)
def test_pattern_never_erases_a_partial_word_or_all_content(pattern, text, expected):
    assert erase_text(RegexRule(pattern), text) == expected
