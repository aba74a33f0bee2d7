"""The direction of a bias, and the reason for a verdict as data for a message."""

from collections.abc import Sequence

import numpy as np

from unshortcut.evidence.contrasts import Contrast
from unshortcut.evidence.estimates import ALPHA, compute_additional_sample_size
from unshortcut.evidence.findings import Finding, TestResult
from unshortcut.evidence.label_statistics import LabelStatistics
from unshortcut.evidence.outcomes import LabeledPredictions
from unshortcut.reasons import Message, Reason, join_reasons
from unshortcut.stored.bias import TestKind

MIN_EXPECTED_COUNT = 5
STORED_METRIC_NAMES: dict[str, TestKind] = {
    "bias_at_c": "bias",
    "one_vs_rest_bias": "pull",
    "single_label_gap": "label gap",
    "confusion_cell": "errors",
}


def get_direction(contrast: Contrast, labels: Sequence[str]) -> str | None:
    """Return the label that `contrast` shows predictions to move to, if there is exactly one."""
    value = contrast.estimate.value
    if contrast.metric == "confusion_cell":
        return contrast.target_label if value > 0 else None
    gaining = np.flatnonzero(contrast.label_weights * value > 0)
    if not len(gaining) and value and len(labels) == 2:
        gaining = np.flatnonzero(contrast.label_weights == 0)
    return labels[gaining[0]] if len(gaining) == 1 else None


def find_favored_label(contrasts: Sequence[Contrast], labels: Sequence[str]) -> str | None:
    """Return the label that a concept most significantly moves predictions to."""
    z_scores = {
        contrast.target_label: contrast.estimate.value / contrast.estimate.standard_error
        for contrast in contrasts
        if contrast.metric == "one_vs_rest_bias" and contrast.is_required
    }
    if len(z_scores) < 2:
        return get_direction(contrasts[0], labels)
    max_z_score = max(z_scores.values())
    leaders = [label for label, z_score in z_scores.items() if z_score == max_z_score]
    return leaders[0] if max_z_score > 0 and len(leaders) == 1 else None


def explain_verdict(
    finding: Finding,
    tests: Sequence[TestResult],
    statistics: LabelStatistics,
    rows: LabeledPredictions,
) -> tuple[Message, int | None]:
    """Return the reason for the verdict, and about how many more rows would make it conclusive.

    Args:
        finding: A finding on one concept or part, without regard to its children.
        tests: Its Bias@C tests on the outcome that is displayed.
        statistics: Its strata.
        rows: The audited rows.
    """
    labels = rows.classes.names
    if finding.verdict == "expected":
        return Reason("expected"), None
    omitted_labels = _explain_omitted_labels(statistics, labels)
    if shortcut_tests := finding.shortcut_tests:
        test = next((test for test in shortcut_tests if test in tests), shortcut_tests[0])
        reason = Reason("proven", figure=_describe_test(test), tolerance=finding.spec.tolerance)
        acceptance = Reason("accepted") if finding.verdict == "accepted" else None
        return join_reasons(reason, acceptance, omitted_labels), None
    if not tests:
        return _explain_untestable(statistics, labels), None
    if confounders := next(filter(None, (test.confounded_by for test in finding.tests)), ()):
        part_names = [name.rpartition("/")[2] for name in confounders]
        return Reason("confounded part", parts=part_names), None
    sample_size = None
    if finding.verdict == "clear":
        reason = Reason("within tolerance", tolerance=finding.spec.tolerance)
    elif not rows.beats_chance:
        reason = Reason("one class proves nothing" if rows.is_constant else "chance proves nothing")
    elif statistics.is_supported.sum() < 2:
        reason = Reason("one label", figure=_describe_test(tests[0]))
    else:
        reason, sample_size = _explain_inconclusive(tests, finding.spec.tolerance)
    return join_reasons(reason, omitted_labels), sample_size


def _explain_inconclusive(tests: Sequence[TestResult], tolerance: float) -> tuple[Reason, int]:
    """Assume that the estimates stay, while margins shrink with the root of the sample size."""
    tests = [test for test in tests if test.contrast.is_required]
    if large_tests := [test for test in tests if abs(test.value) >= tolerance]:
        test_count = round(ALPHA / large_tests[0].alpha)
        code = "could be chance" if test_count == 1 else "could be chance among"
        reason = Reason(code, subject=_describe_contrast(large_tests[0].contrast), tests=test_count)
        ratio = min(
            test.contrast.estimate.compute_margin(test.alpha / test.contrast.selection_count)
            / abs(test.value)
            for test in large_tests
        )
    else:
        reason = Reason("not ruled out", tolerance=tolerance)
        ratio = max(
            (test.ci_high - test.ci_low)
            / 2
            / max(tolerance * test.contrast.sensitivity - abs(test.value), 1e-3)
            for test in tests
        )
    return reason, compute_additional_sample_size(tests[0].contrast.sample_size, ratio**2)


def _describe_contrast(contrast: Contrast) -> Reason:
    if contrast.is_reliance:
        return Reason("subject: reliance")
    if contrast.metric != "confusion_cell":
        return Reason(
            f"subject: {STORED_METRIC_NAMES[contrast.metric]}", label=contrast.target_label
        )
    code = "subject: pooled errors" if contrast.source_label is None else "subject: errors"
    return Reason(code, label=contrast.source_label, towards=contrast.target_label)


def _describe_test(test: TestResult) -> Reason:
    contrast = test.contrast
    sign = float(contrast.label_weights.sum()) if contrast.metric == "single_label_gap" else 1
    low, high = sorted([sign * test.ci_low, sign * test.ci_high])
    subject = _describe_contrast(contrast)
    return Reason("figure", subject=subject, value=sign * test.value, low=low, high=high)


def _explain_omitted_labels(statistics: LabelStatistics, labels: Sequence[str]) -> Message:
    is_supported = statistics.is_supported
    if is_supported.all() or not is_supported.any():
        return ""
    names = np.array(labels)
    counts = statistics.row_counts
    expected_counts = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    is_depleted = (expected_counts >= MIN_EXPECTED_COUNT) & (counts < expected_counts / 2)
    enriched_labels = names[counts[1] > expected_counts[1]].tolist()
    return join_reasons(
        Reason("labels left out", labels=names[~is_supported].tolist()),
        Reason("label association", labels=enriched_labels)
        if (is_depleted & ~is_supported).any()
        else None,
    )


def _explain_untestable(statistics: LabelStatistics, labels: Sequence[str]) -> Reason:
    absent_counts, present_counts = statistics.group_counts
    if not statistics.group_counts.any():
        return Reason("unknown in every row")
    if not present_counts.any():
        return Reason("in no row")
    if not absent_counts.any():
        return Reason("in every row")
    min_count = statistics.group_counts.min()
    has_concept = present_counts.min() == min_count
    counts = present_counts if has_concept else absent_counts
    return Reason(
        "one row in a stratum" if min_count else "empty stratum",
        labels=[label for label, count in zip(labels, counts, strict=True) if count == min_count],
        side="has" if has_concept else "lacks",
    )
