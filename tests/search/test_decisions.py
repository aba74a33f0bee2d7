"""Review decisions, in Python and from a concept file, and the gate that requires them."""

from dataclasses import replace

import numpy as np
import pytest
import yaml

import unshortcut as us
from tests.search.cases import generate_cue_texts
from unshortcut.concepts.concept import Concept
from unshortcut.concepts.rules import KeywordRule
from unshortcut.evidence.gate import GatePolicy
from unshortcut.search.decisions import apply_concepts

CUES = ["zorp", "blick", "quux", "fnord"]


@pytest.fixture(scope="module")
def arguments():
    """Rows whose prediction is 1 whenever the text has one of `CUES`."""
    rng = np.random.default_rng(2)
    masks = rng.random((4_000, 4)) < [0.2, 0.15, 0.1, 0.05]
    labels = rng.integers(2, size=4_000)
    texts = generate_cue_texts(4_000, **dict(zip(CUES, masks.T, strict=True)))
    predictions = np.where(masks.any(axis=1), 1, labels)
    return {"texts": texts, "labels": labels, "predictions": predictions, "encoder": None}


@pytest.fixture(scope="module")
def result(arguments):
    return us.scan(**arguments, max_suspects=2)


def get_decisions(result):
    return {suspect.name: suspect.decision for suspect in result.all_suspects}


def get_pending_names(result):
    return [suspect.name for suspect in result.pending]


def is_passed(result):
    return result.check_gate(GatePolicy()).passed


def scan_with_entries(arguments, directory, entries):
    path = directory / "concepts.yaml"
    path.write_text(yaml.safe_dump(entries))
    return us.scan(**arguments, max_suspects=2, answers=path)


def build_entries(answer, cues):
    return {cue: {"answer": answer, "keywords": [cue]} for cue in cues}


def test_large_effects_beyond_the_list_are_pending(result):
    assert result.table["concept"].to_list() == CUES[:2]
    assert get_pending_names(result) == result.to_dict()["pending"] == CUES
    reviewed = result.answer(dict.fromkeys(CUES[:3], "meaning"))
    assert get_pending_names(reviewed) == ["fnord"]
    assert not is_passed(reviewed)
    assert is_passed(reviewed.answer({"fnord": "meaning"}))


def test_default_decides_the_other_pending_suspects(result):
    reviewed = result.answer({"FNORD": "shortcut"}, default="meaning")
    assert get_decisions(reviewed) == dict.fromkeys(CUES, "meaning") | {"fnord": "shortcut"}
    assert [concept.name for concept in reviewed.accepted] == ["fnord"]
    assert reviewed.table["concept"].to_list() == ["fnord", "zorp", "blick"]
    assert get_decisions(result) == dict.fromkeys(CUES)
    with pytest.raises(us.InputError, match="`default`"):
        result.answer({}, default="yes")


@pytest.mark.parametrize(("answer", "expected"), [("meaning", True), ("shortcut", False)])
def test_saved_decisions_give_the_same_gate_on_a_new_scan(
    arguments, result, tmp_path, answer, expected
):
    reviewed = result.answer({"quux": answer}, default="meaning")
    reviewed.save(tmp_path / "concepts.yaml")
    rescanned = us.scan(**arguments, max_suspects=2, answers=tmp_path / "concepts.yaml")
    assert get_decisions(rescanned) == get_decisions(reviewed)
    assert is_passed(rescanned) == is_passed(reviewed) == expected


def test_entries_match_by_rule(arguments, tmp_path):
    entries = {
        "renamed": {"answer": "meaning", "keywords": ["zorp"]},
        "two cues": {"answer": "meaning", "keywords": ["Blick", "quu*"]},
        "fnord": {"answer": "meaning", "keywords": ["fnrod"]},
    }
    rescanned = scan_with_entries(arguments, tmp_path, entries)
    assert [suspect.rule.keywords for suspect in rescanned.pending] == [["fnord"]]
    # Saving the suspect's decision must not overwrite the entry that has its name.
    (pending_name,) = get_pending_names(rescanned)
    assert get_decisions(rescanned) == dict.fromkeys(entries, "meaning") | {pending_name: None}
    assert pending_name == "fnord (2)"


def test_a_wide_accepted_entry_does_not_dilute_a_shortcut(arguments, tmp_path):
    keywords = ["fnord", *(f"w{number}" for number in range(100))]
    entries = build_entries("meaning", CUES[:3]) | {
        "wide": {"answer": "shortcut", "keywords": keywords}
    }
    rescanned = scan_with_entries(arguments, tmp_path, entries)
    assert [concept.name for concept in rescanned.accepted] == ["wide"]
    assert not rescanned.pending
    (reason,) = rescanned.check_gate(GatePolicy(accept_weak=True)).reasons
    assert "fnord" in reason.facts["concepts"]


def test_an_accepted_concept_that_the_rows_lack_is_not_enough_evidence(arguments, tmp_path):
    entries = build_entries("meaning", CUES) | build_entries("shortcut", ["absent"])
    gate = scan_with_entries(arguments, tmp_path, entries).check_gate(GatePolicy())
    assert (gate.passed, [item.concept for item in gate.underpowered]) == (False, ["absent"])


def test_a_pass_states_the_largest_unreviewed_reliance(arguments):
    result = us.scan(**arguments, max_suspects=1, tolerance=30)
    assert get_pending_names(result) == ["zorp"]
    gate = result.answer({}, default="meaning").check_gate(GatePolicy())
    (reason,) = [reason for reason in gate.reasons if reason.code == "not reviewed"]
    assert gate.passed
    assert set(reason.facts["concepts"]) == set(CUES[1:])
    assert reason.facts["reliance"] == max(suspect.reliance for suspect in result.overflow)


@pytest.fixture
def cluster_result(result):
    """The result with "zorp" and "blick" as one suspect."""

    def merge(suspect):
        if suspect.name == "zorp":
            frequencies = {"zorp": 800, "blick": 600, "rare": 3}
            rule = KeywordRule(list(frequencies))
            yield replace(suspect, name="cluster", rule=rule, keyword_frequencies=frequencies)

    return result.map_suspects(merge)


@pytest.mark.parametrize(
    ("keywords", "expected"), [(["zorp"], [["blick", "rare"]]), (["zorp", "blick"], [])]
)
def test_an_entry_decides_only_its_keywords(arguments, cluster_result, keywords, expected):
    entry = replace(Concept.from_rule("cluster", KeywordRule(keywords), ""), decision="meaning")
    decided = apply_concepts(cluster_result, [entry], arguments["texts"])
    assert [suspect.rule.keywords for suspect in decided.pending] == expected


def test_keywords_removed_from_a_shortcut_are_meaning(cluster_result):
    reviewed = cluster_result.answer({"cluster": "shortcut"}, words={"cluster": ["zorp"]})
    assert get_decisions(reviewed) == {"cluster": "shortcut", "blick": "meaning"}
    assert [concept.rule.keywords for concept in reviewed.accepted] == [["zorp"]]


def test_every_one_of_many_strong_cues_is_pending():
    cues = [f"cue{number}x" for number in range(70)]
    rng = np.random.default_rng(0)
    choices = rng.integers(2 * len(cues), size=5_000)
    texts = generate_cue_texts(5_000, **{cue: choices == index for index, cue in enumerate(cues)})

    def predict(batch):
        return [int("cue" in text) for text in batch]

    result = us.scan(texts=texts, labels=predict(texts), model=predict, encoder=None, budget=30_000)
    assert {suspect.name for suspect in result.pending} >= set(cues)


def test_predictions_cannot_clear_a_cue_without_counterexamples():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=4_000)
    noise = rng.random((3, 4_000))
    masks = {"leak": (labels == 1) & (noise[0] < 0.3), "mixed": noise[1] < 0.1 + 0.3 * labels}
    predictions = np.where(noise[2] < 0.03, 1 - labels, labels)
    texts = generate_cue_texts(4_000, **masks)
    result = us.scan(texts=texts, labels=labels, predictions=predictions, encoder=None)
    gate = result.check_gate(GatePolicy())
    assert (gate.passed, [item.concept for item in gate.underpowered]) == (False, ["leak"])
    assert result.check_gate(GatePolicy(accept_weak=True)).is_weak
    assert is_passed(result.answer({"leak": "meaning"}))
