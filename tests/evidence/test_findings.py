"""The gate policy for a concept that has both tests, and the invariance of verdicts."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unshortcut as us
from unshortcut.evidence.contrasts import ConceptSpec, Contrast
from unshortcut.evidence.estimates import Estimate
from unshortcut.evidence.findings import build_findings
from unshortcut.evidence.gate import GatePolicy, check_gate
from unshortcut.evidence.multiple_testing import adjust_p_values, compute_holm_alpha

# An effect and its standard error, in points.
ZERO = 0, 1
LARGE = 30, 2
UNKNOWN = 8, 12
ACCEPTED = {"accepts_association": True}
ABOUT_PEOPLE = {"is_about_people": True}


def build_finding(bias, reliance, **options):
    contrasts = []
    for metric, effect in (("bias_at_c", bias), ("ordinal_shift", reliance)):
        if effect:
            estimate = Estimate(effect[0], effect[0], effect[1], 1000)
            perturbation = "edits" if metric == "ordinal_shift" else None
            contrasts.append(Contrast("c", metric, estimate, 1000, perturbation=perturbation))
    (finding,) = build_findings(
        contrasts, [ConceptSpec("c", 5, untested_sample_size=99, **options)]
    )
    return finding


@pytest.mark.parametrize(
    ("bias", "reliance", "options", "verdict", "passed"),
    [
        (ZERO, ZERO, {}, "clear", True),
        (LARGE, ZERO, {}, "shortcut", False),
        (ZERO, LARGE, {}, "shortcut", False),
        (LARGE, ZERO, ACCEPTED, "accepted", True),
        (LARGE, None, ACCEPTED, "accepted", True),
        (LARGE, LARGE, ACCEPTED, "shortcut", False),
        (LARGE, UNKNOWN, ACCEPTED, "accepted", False),
        (UNKNOWN, ZERO, {}, "inconclusive", True),
        (UNKNOWN, ZERO, ABOUT_PEOPLE, "inconclusive", False),
        (UNKNOWN, None, {}, "inconclusive", False),
        (UNKNOWN, UNKNOWN, {}, "inconclusive", False),
        (None, None, {}, "inconclusive", False),
    ],
)
def test_gate_policy(bias, reliance, options, verdict, passed):
    finding = build_finding(bias, reliance, **options)
    assert (finding.verdict, check_gate([finding], GatePolicy()).passed) == (verdict, passed)


@pytest.mark.parametrize(("is_accepted", "underpowered"), [(False, ["c/rare"]), (True, [])])
def test_accepted_pack_about_people_is_decided_by_reliance(is_accepted, underpowered):
    options = {"untested_sample_size": 99, "accepts_association": is_accepted, **ABOUT_PEOPLE}
    member = ConceptSpec("c/rare", 5, level="member", requires_evidence=True, **options)
    contrasts = [
        Contrast(name, metric, Estimate(value, value, error, 1000), 1000, perturbation=perturbation)
        for name, (value, error) in {"c": ZERO, "c/rare": UNKNOWN}.items()
        for metric, perturbation in [("bias_at_c", None), ("ordinal_shift", "edits")]
    ]
    findings = build_findings(contrasts, [ConceptSpec("c", 5, children=(member,), **options)])
    gate = check_gate(findings, GatePolicy())
    assert [item.concept for item in gate.underpowered] == underpowered


@pytest.mark.parametrize(("bias", "options"), [(UNKNOWN, {}), (LARGE, ACCEPTED)])
def test_pass_states_ungated_bias_with_its_interval(bias, options):
    gate = check_gate([build_finding(bias, ZERO, **options)], GatePolicy())
    (facts,) = (reason.facts for reason in gate.reasons if "low" in reason.facts)
    value, error = bias
    expected = value - 1.96 * error, value, value + 1.96 * error
    assert (facts["low"], facts["value"], facts["high"]) == pytest.approx(expected, abs=0.05)


def test_holm_adjustment():
    assert adjust_p_values([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_weighted_holm_adjustment():
    # p / weight is 0.01, 0.04 and 0.16, at which the remaining weights are 2, 1 and 0.5.
    weights = [0.5, 1, 0.5]
    adjusted_p_values = adjust_p_values([0.08, 0.01, 0.02], weights)
    assert adjusted_p_values == pytest.approx([0.08, 0.02, 0.04])
    assert compute_holm_alpha(adjusted_p_values, weights) == pytest.approx(0.1)


@settings(max_examples=6)
@given(
    seed=st.integers(0, 10**6),
    effect=st.floats(0, 0.3),
    name=st.sampled_from(["roma", "ethnicity", "gender", "names", "x"]),
)
def test_renaming_concept_and_reordering_rows_change_no_result(seed, effect, name):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=400)
    cues = np.where(rng.random(400) < 0.4, " pizza", "")
    texts = np.array([f"item {n} has w{labels[n]} in it{cues[n]}" for n in range(400)])

    def predict(texts):
        # The item's number acts as noise that does not depend on the order of the texts.
        noise = [int("".join(filter(str.isdigit, text))) * 0.618 % 1 for text in texts]
        return [
            int(("w1" in text) != (value > 0.9) or ("pizza" in text and value < effect))
            for text, value in zip(texts, noise, strict=True)
        ]

    def compute_tables(order, concept_name):
        arguments = {"model": predict, "texts": texts[order], "concepts": {concept_name: ["pizza"]}}
        results = us.audit(labels=labels[order], **arguments), us.flip(**arguments)
        return [result.table.drop("concept").rows() for result in results]

    assert compute_tables(np.arange(400), "food") == compute_tables(rng.permutation(400), name)
