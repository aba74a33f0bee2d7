"""Review decisions in the concept file."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import unshortcut as us
from unshortcut.concepts.concept_file import parse_entries, read_concept_file
from unshortcut.concepts.concept_writer import format_concept_file, record_decisions
from unshortcut.concepts.rules import KeywordRule, LexiconRule, LinearRule, RegexRule
from unshortcut.concepts.topics import Topic

PATH = Path("concepts.yaml")
USER_ENTRIES = """\
# Mine.
food:
- pizza  # The most frequent.
- 'soup'

# Checked in March.
staff:
  keywords: [waiter, null, 007, True, 1e3, ~]  # Literal words.
service: the staff and their manners
"""


def build_topic(name, rule, decision="shortcut", **fields):
    return Topic(name, [], [], 0.5, definition=rule, decision=decision, **fields)


def read_decided_rules(text, path=PATH):
    entries = parse_entries(text, path)
    return {
        name: (entry.review.answer, entry.definition)
        for name, entry in entries.items()
        if entry.is_decided
    }


@given(st.text(min_size=1, max_size=12).filter(str.strip))
def test_decision_changes_only_its_entry(word):
    text = USER_ENTRIES
    rule = KeywordRule([word])
    for decision in ("meaning", "shortcut"):
        text = record_decisions(text, PATH, [build_topic(f"my {word}", rule, decision)])
        assert list(read_decided_rules(text).values()) == [(decision, rule)]
        assert text.startswith(USER_ENTRIES)


@pytest.mark.parametrize(
    "rule",
    [
        RegexRule('^"\\w+": #\t\\d', "first"),
        LinearRule({"null": 1e-07, "a: b": -2.5}, 0.25),
        LexiconRule({"pets": {"dog": ["dog", "yes"], "id": r"\d+"}}, ["yes"], ["_ please"]),
    ],
)
def test_every_rule_survives_both_writers(rule):
    topic = build_topic("cue", rule)
    for text in (format_concept_file([topic]), record_decisions("", PATH, [topic])):
        assert read_decided_rules(text) == {"cue": ("shortcut", rule)}


def test_entry_with_the_same_rule_is_updated_in_place():
    text = "mine:  # From sales.\n  keywords: [coupon]  # One.\n  accept_association: true\n"
    rule = KeywordRule(["coupon"])
    text = record_decisions(text, PATH, [build_topic("coupon", rule, decided_by="an-llm")])
    text = record_decisions(text, PATH, [build_topic("coupon", rule, "meaning")])
    assert text == (
        "mine:  # From sales.\n  keywords: [coupon]  # One.\n  accept_association: true\n"
        '  answer: "meaning"\n'
    )


def test_entry_of_the_same_name_is_replaced_only_if_the_reviewer_edited_its_rule():
    text = "pizza: {answer: open, keywords: [pizza, pasta]}\n"
    rule = KeywordRule(["pizza"])
    added_text = record_decisions(text, PATH, [build_topic("pizza", rule)])
    assert added_text.startswith(text)
    assert read_decided_rules(added_text) == {"pizza (2)": ("shortcut", rule)}
    old_rules = [KeywordRule(["pizza", "pasta"])]
    replaced_text = record_decisions(text, PATH, [build_topic("pizza", rule)], old_rules)
    assert list(parse_entries(replaced_text, PATH)) == ["pizza"]
    assert read_decided_rules(replaced_text) == {"pizza": ("shortcut", rule)}


@pytest.mark.parametrize(
    "text",
    [
        "{a: {keywords: [soup]}}  # Note.\n",
        "%YAML 1.2\n---\n# Note.\na: {keywords: [soup]}\n...\n",
        "  # Note.\n  a:\n\tkeywords:\u00a0[soup]",
        "# Note.\r\na:\r\n    keywords:\r\n        - soup\r\n",
        "a:\n  keywords: &dishes [soup]\nb:\n  keywords: *dishes\n# Note.\n",
    ],
)
def test_any_yaml_layout_keeps_its_entries_and_comments(text):
    edited_text = record_decisions(text, PATH, [build_topic("cue", KeywordRule(["cue"]))])
    assert parse_entries(edited_text, PATH)["a"].definition == KeywordRule(["soup"])
    assert list(read_decided_rules(edited_text)) == ["cue"]
    assert "# Note." in edited_text


def test_json_file_stays_json():
    topic = build_topic("cue", KeywordRule(["cue"]))
    text = record_decisions('{"a": {"keywords": ["soup"]}}', Path("concepts.json"), [topic])
    assert json.loads(text) == {
        "a": {"keywords": ["soup"]},
        "cue": {"answer": "shortcut", "keywords": ["cue"]},
    }


def test_decision_is_read_in_any_case(tmp_path):
    path = tmp_path / "concepts.yaml"
    path.write_text("a: {answer: Shortcut., keywords: [a]}\nb: {answer: '', keywords: [b]}\n")
    assert list(read_concept_file(path)) == ["a"]
    path.write_text("a: {answer: yes, keywords: [a]}\n")
    with pytest.raises(us.InputError, match="'shortcut', 'meaning' or 'open'"):
        read_concept_file(path)
