"""Paired comparison of two models' effects on the same rows.

With d = after - before and t = after + before, |after| - |before| = sign(d t) min(|d|, |t|). Both
d and t are linear contrasts with valid intervals. A bootstrap of the absolute values would be
invalid where one of them is near zero, which is the result of a good fix.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from unshortcut.evidence.contrasts import BaselineEstimates
from unshortcut.evidence.estimates import (
    ALPHA,
    DECIMALS,
    Interval,
    compute_minimum_detectable_effect,
)
from unshortcut.evidence.findings import Finding, TestResult
from unshortcut.evidence.multiple_testing import adjust_p_values, compute_holm_alpha
from unshortcut.evidence.outcomes import LabeledPredictions
from unshortcut.evidence.strata import Outcome, Strata
from unshortcut.stored.mapping import map_to_key

ChangeOutcome = Literal[
    "worse", "new shortcut", "better", "within tolerance", "no clear change", "not comparable"
]
NEW_SHORTCUT_ALPHA = ALPHA / 2  # one-sided; the other tests against a baseline use the rest


@dataclass(frozen=True)
class EffectChange:
    """A concept's absolute effect minus its absolute effect under a baseline model.

    `target_label` names the label of the compared contrast, if it has one. `part` names the part
    of a pack that the values belong to, if they are not those of the whole.
    """

    concept: str
    outcome: ChangeOutcome
    target_label: Annotated[str | None, map_to_key("pull_of")] = None
    before: float | None = None
    after: float | None = None
    change: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_adjusted: float | None = None
    minimum_detectable_effect: Annotated[float | None, map_to_key("detectable")] = None
    part: str | None = None


def compare_effects(
    findings: Sequence[Finding], candidate_count: int = 1, *, detects_new_shortcuts: bool = True
) -> dict[str, EffectChange]:
    """Return the most severe change of each concept and part, by name.

    Args:
        findings: Findings whose contrasts have `baseline` estimates.
        candidate_count: As in `build_findings`.
        detects_new_shortcuts: Also test whether a shortcut is new, since an effect can reverse or
            move to another label without growing.
    """
    parts = [part for finding in findings for part in finding.iter_tree()]
    comparisons = [
        (part, test, test.contrast.baseline)
        for part in parts
        for test in part.tests
        if test.contrast.baseline and test.contrast.metric != "confusion_cell"
    ]
    # The absolute effect has changed only if d and t both differ from 0.
    p_values = [
        max(paired.difference.p_value, paired.total.p_value, test.contrast.min_p_value)
        * candidate_count
        for _, test, paired in comparisons
    ]
    weights = [test.weight for _, test, _ in comparisons]
    adjusted_p_values = adjust_p_values(p_values, weights)
    unit_alpha = compute_holm_alpha(adjusted_p_values, weights) / candidate_count
    total_weight = sum(weights)
    shortcut_count = sum(len(part.shortcut_tests) for part in parts)
    new_shortcut_names = {
        part.concept
        for part in parts
        if detects_new_shortcuts and _has_new_shortcut(part, shortcut_count)
    }

    changes = defaultdict(list)
    for (part, test, paired), p_adjusted in zip(comparisons, adjusted_p_values, strict=True):
        if test.contrast.is_required or p_adjusted < ALPHA:
            interval_alpha = min(unit_alpha * test.weight, ALPHA)
            power_alpha = ALPHA / round(total_weight / test.weight) / candidate_count
            is_new = part.concept in new_shortcut_names
            change = _build_change(
                part, test, paired, p_adjusted, interval_alpha, power_alpha, is_new
            )
            changes[part.concept].append(change)
    return {
        part.concept: min(
            changes[part.concept],
            key=_rank_change,
            default=EffectChange(part.concept, "not comparable"),
        )
        for part in parts
    }


def estimate_baseline(
    strata: Strata, outcome: Outcome, baseline_outcome: Outcome, weights: np.ndarray
) -> list[BaselineEstimates]:
    """Return the paired estimates for each row of `weights`."""
    outcomes = baseline_outcome, outcome.subtract(baseline_outcome), outcome.add(baseline_outcome)
    estimates = [strata.estimate(paired_outcome, weights) for paired_outcome in outcomes]
    return [BaselineEstimates(*row) for row in zip(*estimates, strict=True)]


def compute_mean_correctness(models: Sequence[LabeledPredictions]) -> Outcome:
    """Return for each row the proportion of `models` that predict it correctly."""
    return Outcome(np.mean([model.is_correct for model in models], axis=0))


def estimate_accuracy_gains(
    after: Sequence[LabeledPredictions],
    before: Sequence[LabeledPredictions],
    stratum_indices: np.ndarray,
    stratum_count: int,
    alpha: float = ALPHA,
) -> list[Interval | None]:
    """Return the change in mean accuracy in each stratum, or None where it is not testable."""
    strata = Strata(stratum_indices, stratum_count, after[0].dataset.groups)
    gain = compute_mean_correctness(after).subtract(compute_mean_correctness(before))
    weights = np.eye(stratum_count)[strata.is_testable]
    estimates = iter(strata.estimate(gain, weights) if len(weights) else [])
    return [
        Interval.from_estimate(next(estimates), alpha) if is_testable else None
        for is_testable in strata.is_testable
    ]


def _build_change(
    finding: Finding,
    test: TestResult,
    paired: BaselineEstimates,
    p_adjusted: float,
    interval_alpha: float,
    power_alpha: float,
    is_new_shortcut: bool,
) -> EffectChange:
    tolerance = finding.spec.tolerance
    before = (paired.total.value - paired.difference.value) / 2
    after = (paired.total.value + paired.difference.value) / 2
    change = round(abs(after) - abs(before), DECIMALS)
    bounds = [
        math.copysign(min(abs(difference), abs(total)), difference * total)
        for difference in paired.difference.compute_interval(interval_alpha)
        for total in paired.total.compute_interval(interval_alpha)
    ]
    # An increase by x in the same direction makes d = x and t = 2 |before| + x.
    detectable_effect = max(
        compute_minimum_detectable_effect(paired.difference, 0, power_alpha),
        compute_minimum_detectable_effect(paired.total, 0, power_alpha) - 2 * abs(before),
        tolerance - abs(before),
    )
    is_significant = p_adjusted < ALPHA
    is_large = max(abs(before), abs(after)) >= tolerance
    outcome: ChangeOutcome = "no clear change"
    if is_significant and is_large and change > 0:
        outcome = "worse"
    elif is_new_shortcut:
        outcome = "new shortcut"
    elif is_significant:
        outcome = "better" if is_large else "within tolerance"
    return EffectChange(
        finding.concept,
        outcome,
        test.contrast.target_label,
        before,
        after,
        change,
        min(bounds),
        max(bounds),
        p_adjusted,
        detectable_effect,
    )


def _has_new_shortcut(finding: Finding, shortcut_count: int) -> bool:
    """Return whether the model goes significantly further than a baseline without the shortcut.

    Two verdicts would not do, since of two equal models one often just misses significance.
    """
    for test in finding.shortcut_tests:
        paired = test.contrast.baseline or _find_baseline_of_predictions(finding, test)
        if paired is None:
            continue
        sign = np.sign(test.value)
        had_shortcut = (
            test.contrast.metric != "confusion_cell"
            and sign * paired.baseline.value >= finding.spec.tolerance
            and paired.baseline.p_value < ALPHA
        )
        is_significant = paired.difference.p_value / 2 < NEW_SHORTCUT_ALPHA / shortcut_count
        if not had_shortcut and sign * paired.difference.value > 0 and is_significant:
            return True
    return False


def _find_baseline_of_predictions(finding: Finding, test: TestResult) -> BaselineEstimates | None:
    """Return the paired estimates of the same contrast on predictions. A baseline has no scores."""
    key = test.contrast.metric, test.contrast.target_label
    for contrast in (other.contrast for other in finding.tests):
        if contrast.baseline and (contrast.metric, contrast.target_label) == key:
            return contrast.baseline
    return None


def _rank_change(change: EffectChange) -> tuple[bool, bool, bool, float, float]:
    """Put any worsening first, so that a better Bias@C cannot hide a new one-vs-rest bias."""
    return (
        change.outcome != "worse",
        change.outcome != "better",
        change.target_label is not None,
        change.p_adjusted or 0,
        -(change.change or 0),
    )
