"""The gate passes a model only after a test that could have failed it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.evidence.packs import generate_comments, predict
from tests.evidence.audits import audit_predictions, audit_strata
from unshortcut.evidence.gate import GatePolicy

UNBIASED = [[0.8, 0.8], [0.8, 0.8]]
DEFAULT_POLICY = GatePolicy()


def invert_every_ninth(labels):
    return np.where(np.arange(len(labels)) % 9 == 0, 1 - labels, labels)


def list_underpowered(audit):
    return [item.concept for item in audit.check_gate(DEFAULT_POLICY).underpowered]


def test_chance_accuracy_fails_without_bias():
    gate = audit_strata([[0.5, 0.5], [0.5, 0.5]]).check_gate(DEFAULT_POLICY)
    assert (gate.passed, gate.reasons[0].code) == (False, "chance")


def test_fails_if_no_concept_is_testable():
    labels = [0, 1] * 100
    gate = audit_predictions(labels, labels, {"c": [False] * 200}).check_gate(DEFAULT_POLICY)
    assert (gate.passed, gate.reasons[0].code) == (False, "nothing tested")


def test_fails_if_every_concept_is_expected():
    assert not audit_strata(UNBIASED, expected=["c"]).check_gate(DEFAULT_POLICY).passed


def test_pass_requires_ruling_out_three_times_the_tolerance():
    small_audit = audit_strata(UNBIASED, 40)
    gate = small_audit.check_gate(DEFAULT_POLICY)
    assert not gate.passed
    assert [(item.concept, item.limit) for item in gate.underpowered] == [("c", 15)]
    gate = small_audit.check_gate(GatePolicy(accept_weak=True))
    assert (gate.passed, gate.is_weak) == (True, True)
    gate = audit_strata(UNBIASED, 1000).check_gate(DEFAULT_POLICY)
    assert (gate.passed, gate.is_weak) == (True, False)


@pytest.mark.parametrize(
    "accuracies", [UNBIASED, [[0.8, 0.8], [0.76, 0.8]], [[0.84, 0.74], [0.74, 0.84]]]
)
def test_required_sample_size_is_sufficient(accuracies):
    (item,) = audit_strata(accuracies, 50).check_gate(DEFAULT_POLICY).underpowered
    rows_per_stratum = item.required_sample_size // 4
    assert list_underpowered(audit_strata(accuracies, 50 + rows_per_stratum // 3))
    assert not list_underpowered(audit_strata(accuracies, 50 + rows_per_stratum * 5 // 4))


def test_clear_concept_does_not_exempt_untestable_concept():
    indices = np.arange(4000)
    labels = indices % 2
    concepts = {"common": indices % 4 < 2, "rare": indices < 4}
    audit = audit_predictions(labels, invert_every_ninth(labels), concepts)
    assert not audit.check_gate(DEFAULT_POLICY).passed
    assert list_underpowered(audit) == ["rare"]


@pytest.mark.parametrize(("period", "expected"), [(2, []), (40, ["identity/religion"])])
def test_label_correlated_part_requires_evidence(period, expected):
    rows = [(f"Text {n} {'by a woman' * (n % 4 < 2)}", n % 2) for n in range(4000)]
    rows += [(f"Text {n} by a Muslim", int(n % period > 0)) for n in range(40)]
    texts, labels = map(np.array, zip(*rows, strict=True))
    audit = audit_predictions(labels, invert_every_ninth(labels), "identity", texts)
    assert list_underpowered(audit)[:1] == expected


def test_pooled_improvement_does_not_hide_regression_in_group():
    rows = generate_comments(6_000, np.random.default_rng(0))
    rng = np.random.default_rng(1)
    predictions = predict(rows, {"age": 0.7}, rng)
    baseline = predict(rows, {"religion": 0.6, "gender": 0.6, "disability": 0.6}, rng)
    audit = audit_predictions(rows["label"], predictions, "identity", rows["text"], baseline)
    assert audit.changes["identity"].outcome == "better"
    (change,) = audit.summary.changes
    assert (change.outcome, change.part) == ("worse", "identity/age")
    assert not audit.check_gate(DEFAULT_POLICY).passed


@given(seed=st.integers(0, 10**6), class_count=st.integers(2, 4), effect=st.floats(0, 0.3))
def test_change_outcome_agrees_with_its_interval(seed, class_count, effect):
    rng = np.random.default_rng(seed)
    labels = rng.integers(class_count, size=600)
    masks = rng.random((3, 600)) < 0.4
    predictions = np.where(rng.random(600) < 0.8, labels, rng.integers(class_count, size=600))
    baseline = np.where(masks[0] & (rng.random(600) < effect), 0, predictions)
    concepts = dict(zip("abc", masks, strict=True))
    for change in audit_predictions(labels, predictions, concepts, None, baseline).changes.values():
        if change.outcome != "new shortcut":
            assert (change.ci_low <= 0 <= change.ci_high) == (change.outcome == "no clear change")
