from types import SimpleNamespace

from unshortcut.concepts.concept import Concept
from unshortcut.concepts.rules import KeywordRule
from unshortcut.project.lineage.comparison import find_redefinitions


def build_manifest(where, staff, **rules):
    concepts = [Concept.from_rule(n, KeywordRule(words), where) for n, words in rules.items()]
    described = Concept("staff", "local", "an encoder", description=staff)
    return SimpleNamespace(concepts=[*concepts, described], sources=[])


def test_only_a_change_of_meaning_counts():
    before = build_manifest("the scan", "waiters", food=["soup", "jam"], car=["car"], old=["old"])
    after = build_manifest("mine.yaml", "cooks", food=["soup", "tea"], car=["car"], new=["new"])
    tagger = "the local tagger (an encoder)"
    assert {item.concept: item.change for item in find_redefinitions(before, after)} == {
        "food": "gained 'tea' and lost 'jam'",
        "old": "removed",
        "staff": f"was {tagger} (waiters), and is {tagger} (cooks)",
        "new": "added: a rule in mine.yaml (new)",
    }
