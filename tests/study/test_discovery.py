"""From one month's discovered concepts to the next, with the scan's answer given."""

import polars as pl
import pytest

from unshortcut.concepts.rules import KeywordRule
from unshortcut.concepts.topics import OFFERED, Topic
from unshortcut.study import discovery
from unshortcut.study.params import Params
from unshortcut.study.records import ConceptList, RawData
from unshortcut.study.resources import Resources

WORDS = ["soup", "bread", "waiter", "parking"]


@pytest.fixture
def month(tmp_path, monkeypatch):
    def run(found, earlier=None, rows=40, study="s", **concepts):
        topics = [Topic(n, [], [], 0.1, definition=KeywordRule(w)) for n, w in found.items()]
        monkeypatch.setattr(discovery, "_select_fixable_topics", lambda *_: topics)
        texts = [f"the {WORDS[n % 4]} {n}" for n in range(rows)]
        raw = RawData(
            pl.DataFrame({"text": texts, "label": "a", "split": "train", "origin": "source"}),
            None,
            None,
            None,
        )
        params = Params.from_sections({"study": study, "concepts": {"discover": 2, **concepts}})
        resources = Resources(tmp_path, tmp_path, log_progress=lambda _: None)
        return ConceptList(
            [], [], *discovery.discover(raw, [], "a scan", params, resources, earlier)
        )

    return run


def get_keywords(concept_list, set_aside=None):
    return {
        topic.name: topic.definition.keywords
        for topic in concept_list.topics
        if topic.exclusion_reason == set_aside
    }


JANUARY = {"food": ["soup"]}
FEBRUARY = {"food": ["bread"], "broth": ["soup"], "staff": ["waiter"]}


def test_definitions_are_kept_and_new_suspects_are_offered_under_new_names(month):
    january = month(JANUARY)
    february = month(FEBRUARY, january, rows=60)
    assert get_keywords(february) == JANUARY
    assert get_keywords(february, OFFERED) == {"food (2)": ["bread"], "staff": ["waiter"]}
    assert get_keywords(month(FEBRUARY, february, rows=80)) == JANUARY
    assert month({}, february, rows=60) == february  # the same rows are not searched again


def test_a_list_from_an_earlier_release_is_kept_too(month):
    older = ConceptList([], [], month(JANUARY).topics)
    assert get_keywords(month(FEBRUARY, older)) == JANUARY


def test_a_higher_count_adds_and_another_study_or_the_setting_starts_afresh(month):
    january = month(JANUARY)
    assert get_keywords(month(FEBRUARY, january, discover=3)) == JANUARY | {"food (2)": ["bread"]}
    for change in ({"study": "other"}, {"keep_discovered": False}):
        assert get_keywords(month(FEBRUARY, january, **change)) == get_keywords(month(FEBRUARY))


def test_beside_a_file_of_accepted_concepts_suspects_are_only_offered(month):
    concept_list = month(FEBRUARY, month(JANUARY), discover=None, file="mine.yaml", offer=2)
    assert get_keywords(concept_list) == {}
    assert list(get_keywords(concept_list, OFFERED)) == ["food", "broth"]
