"""From contrasts to findings. `assign_verdict` is the only source of a verdict."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from unshortcut.evidence.contrasts import METRICS, ConceptSpec, Contrast
from unshortcut.evidence.estimates import (
    ALPHA,
    POWER_Z_SCORE,
    compute_additional_sample_size,
    compute_minimum_detectable_effect,
)
from unshortcut.evidence.multiple_testing import adjust_p_values

Verdict = Literal["shortcut", "inconclusive", "accepted", "clear", "expected"]
VERDICTS_BY_SEVERITY = ("shortcut", "inconclusive", "accepted", "clear", "expected")

LARGE_EFFECT_FACTOR = 3  # a gate needs an effect of this multiple of the tolerance ruled out
LEVEL_WEIGHT = 0.5  # of all a concept's groups together, of all its members, and of all its words
MAX_RELIANCE = 100.0
MIN_PAIR_COUNT = 30  # the sample size to ask for if a concept has no pairs


@dataclass(frozen=True)
class TestResult:
    """A contrast after the correction for multiple testing.

    Attributes:
        contrast: What was tested.
        p_adjusted: The Holm-adjusted p-value.
        ci_low: The lower bound of the confidence interval.
        ci_high: The upper bound of the confidence interval.
        weight: The test's weight in the correction.
        alpha: The significance level that it faces at the first step of the correction.
        confounded_by: The other parts of the concept that explain its effect.
    """

    __test__ = False  # pytest would collect it by its name

    contrast: Contrast
    p_adjusted: float
    ci_low: float
    ci_high: float
    weight: float = 1.0
    alpha: float = ALPHA
    confounded_by: tuple[str, ...] = ()

    @property
    def value(self) -> float:
        """The point estimate."""
        return self.contrast.estimate.value

    @property
    def is_significant(self) -> bool:
        """Whether the adjusted p-value is below `ALPHA`."""
        return self.p_adjusted < ALPHA

    @property
    def max_effect(self) -> float:
        """The largest true effect that the confidence interval allows."""
        if not self.contrast.sensitivity:
            return math.inf
        bound = max(map(self.contrast.compute_magnitude, (self.ci_low, self.ci_high)))
        return bound / self.contrast.sensitivity

    def has_shortcut(self, tolerance: float) -> bool:
        """Return whether the effect is significant, reaches `tolerance` and is not confounded."""
        is_large = self.contrast.compute_magnitude(self.value) >= tolerance
        return self.is_significant and is_large and not self.confounded_by


@dataclass(frozen=True)
class Finding:
    """The verdict on one concept, with the tests behind it.

    Attributes:
        spec: The concept, and how it was judged.
        verdict: The verdict on the concept, including its parts.
        tests: The results of the concept's own contrasts.
        required_sample_size: The additional rows or pairs that would rule out a large effect.
            None if the evidence suffices.
        minimum_detectable_effect: The smallest effect that some test finds with 80% power.
        children: The findings on its parts.
    """

    spec: ConceptSpec
    verdict: Verdict
    tests: tuple[TestResult, ...]
    required_sample_size: int | None
    minimum_detectable_effect: float | None
    children: tuple["Finding", ...] = ()

    @property
    def concept(self) -> str:
        """The concept's name."""
        return self.spec.name

    @property
    def bias_tests(self) -> list[TestResult]:
        """The tests of association with errors."""
        return [test for test in self.tests if not test.contrast.is_reliance]

    @property
    def reliance_tests(self) -> list[TestResult]:
        """The tests on perturbed texts."""
        return [test for test in self.tests if test.contrast.is_reliance]

    @property
    def shortcut_tests(self) -> list[TestResult]:
        """The tests that show a shortcut, in the order of precedence for reporting."""
        return sorted(
            (test for test in self.tests if test.has_shortcut(self.spec.tolerance)),
            key=lambda test: (
                METRICS.index(test.contrast.metric),
                test.contrast.p_value,
                -test.value,
            ),
        )

    def iter_tree(self) -> Iterator["Finding"]:
        """Yield this finding and all its descendants, depth first."""
        yield self
        for child in self.children:
            yield from child.iter_tree()


def assign_verdict(
    spec: ConceptSpec, tests: Sequence[TestResult], children: Sequence[Finding] = ()
) -> Verdict:
    """Return the verdict that `tests` and `children` support.

    One test or part can show a shortcut. A clear verdict needs every required test.
    """
    if spec.is_expected:
        return "expected"
    shortcut_tests = [test for test in tests if test.has_shortcut(spec.tolerance)]
    child_verdicts = {child.verdict for child in children}
    if "shortcut" in child_verdicts or any(test.contrast.is_reliance for test in shortcut_tests):
        return "shortcut"
    if shortcut_tests or "accepted" in child_verdicts:
        return "accepted" if spec.accepts_association else "shortcut"
    is_clear = (
        is_within_tolerance(tests, spec.tolerance)
        and not spec.has_untested_parts
        and not any(test.confounded_by for test in tests)
        and _compute_required_sample_size(spec, tests) is None
    )
    return "clear" if is_clear else "inconclusive"


def build_findings(
    contrasts: Sequence[Contrast], specs: Sequence[ConceptSpec], candidate_count: int = 1
) -> list[Finding]:
    """Test all `contrasts` under one family-wise error rate, and return a finding per spec.

    A concept's own tests have weight 1. Its groups together have `LEVEL_WEIGHT`, and so do its
    members. So the pooled test keeps most of its power, and a single member is still found when
    the others dilute or cancel it.

    Args:
        contrasts: The effects of the concepts and of their parts.
        specs: The root of each concept's hierarchy.
        candidate_count: The number of candidates that each concept was selected from, on the same
            rows.
    """
    weights = _compute_test_weights(contrasts, specs)
    p_values = [contrast.p_value * candidate_count for contrast in contrasts]
    interval_alpha = (
        ALPHA if candidate_count == 1 else ALPHA / candidate_count / len(p_values or [1])
    )
    total_weight = sum(weights)
    tests_by_concept = defaultdict(list)
    for contrast, weight, p_adjusted in zip(
        contrasts, weights, adjust_p_values(p_values, weights), strict=True
    ):
        ci_low, ci_high = contrast.estimate.compute_interval(
            interval_alpha / contrast.interval_selection_count
        )
        if contrast.is_reliance:
            ci_low = max(ci_low, -MAX_RELIANCE)
            ci_high = min(ci_high, MAX_RELIANCE)
        alpha = ALPHA / round(total_weight / weight) / candidate_count
        test = TestResult(contrast, p_adjusted, ci_low, ci_high, weight, alpha)
        tests_by_concept[contrast.concept].append(test)
    return [_build_finding(spec, _mark_confounded_tests(spec, tests_by_concept)) for spec in specs]


def build_pooled_finding(finding: Finding) -> Finding:
    """Return what a concept's own tests show without those of its parts, for display."""
    return _build_finding(replace(finding.spec, children=()), {finding.concept: finding.tests})


def build_reliance_finding(finding: Finding, perturbation: str | None = None) -> Finding:
    """Return what the reliance tests, or those of one `perturbation`, show alone, for display."""
    tests = {
        part.concept: [
            test
            for test in part.reliance_tests
            if perturbation in (None, test.contrast.perturbation)
        ]
        for part in finding.iter_tree()
    }
    return _build_finding(_drop_labeled_rows(finding.spec), tests)


def is_within_tolerance(tests: Sequence[TestResult], tolerance: float) -> bool:
    """Return whether there are required tests, and each effect is bounded by `tolerance`.

    Scores can bound an effect in place of predictions, unless the predictions' own point estimate
    exceeds the tolerance.
    """
    tests_by_effect = defaultdict(list)
    for test in tests:
        contrast = test.contrast
        if contrast.is_required:
            key = contrast.perturbation, contrast.metric, contrast.target_label
            tests_by_effect[key].append(test)
    for effect_tests in tests_by_effect.values():
        if min(test.max_effect for test in effect_tests) > tolerance:
            return False
        if any(test.contrast.compute_magnitude(test.value) > tolerance for test in effect_tests):
            return False
    return bool(tests_by_effect)


def find_widest_test(tests: Sequence[TestResult]) -> TestResult | None:
    """Return the primary test whose 95% interval allows the largest effect, if there is one."""
    primary_tests = _select_primary_tests(tests)
    prediction_tests = [test for test in primary_tests if test.contrast.outcome == "predictions"]
    return max(prediction_tests or primary_tests, key=_compute_bound, default=None)


def is_reliance_ruled_out(spec: ConceptSpec, tests: Sequence[TestResult]) -> bool:
    """Return whether the perturbation tests among `tests` rule out a large reliance."""
    reliance_tests = [test for test in tests if test.contrast.is_reliance]
    return _estimate_missing_sample_size(spec, reliance_tests) == 0 and not spec.has_untested_parts


def _drop_labeled_rows(spec: ConceptSpec) -> ConceptSpec:
    children = tuple(map(_drop_labeled_rows, spec.children))
    return replace(spec, untested_sample_size=None, children=children)


def _compute_bound(test: TestResult) -> float:
    return max(map(test.contrast.compute_magnitude, test.contrast.estimate.compute_interval()))


def _select_primary_tests(tests: Sequence[TestResult]) -> list[TestResult]:
    return [test for test in tests if test.contrast.is_primary]


def _build_finding(spec: ConceptSpec, tests: Mapping[str, Sequence[TestResult]]) -> Finding:
    children = tuple(_build_finding(child, tests) for child in spec.children)
    concept_tests = tuple(tests[spec.name])
    verdict = assign_verdict(spec, concept_tests, children)
    required_sample_size = _compute_required_sample_size(spec, concept_tests)
    detectable_effect = _find_detectable_effect(concept_tests, spec.tolerance)
    return Finding(spec, verdict, concept_tests, required_sample_size, detectable_effect, children)


def _compute_test_weights(
    contrasts: Sequence[Contrast], specs: Sequence[ConceptSpec]
) -> list[float]:
    """Return each contrast's weight. The tested parts on one level share `LEVEL_WEIGHT`."""
    positions = {spec.name: (root.name, spec.level) for root in specs for spec in root.iter_tree()}
    tested_parts = {(contrast.concept, contrast.perturbation) for contrast in contrasts}
    part_counts = Counter((*positions[name], perturbation) for name, perturbation in tested_parts)
    weights = []
    for contrast in contrasts:
        root_name, level = positions[contrast.concept]
        if level in ("concept", "value"):
            weights.append(1.0)
        else:
            weights.append(LEVEL_WEIGHT / part_counts[root_name, level, contrast.perturbation])
    return weights


def _mark_confounded_tests(
    root: ConceptSpec, tests: Mapping[str, Sequence[TestResult]]
) -> dict[str, Sequence[TestResult]]:
    """Return the tests of a hierarchy, marking the effects that a more significant part explains.

    A part is compared with the other parts. So one with a strong effect makes the others seem to
    have the opposite effect. The most significant part is never marked, so a hierarchy with a
    shortcut always fails the gate.
    """
    marked_tests = {spec.name: list(tests.get(spec.name, ())) for spec in root.iter_tree()}
    descendants = {spec.name: {part.name for part in spec.iter_tree()} for spec in root.iter_tree()}
    shortcuts = [
        (spec, index, test)
        for child in root.children
        for spec in child.iter_tree()
        for index, test in enumerate(marked_tests[spec.name])
        if test.has_shortcut(spec.tolerance) and not spec.is_expected
    ]
    confirmed_parts: dict[str | None, dict[str, None]] = defaultdict(dict)
    for spec, index, test in sorted(shortcuts, key=lambda item: item[2].contrast.p_value):
        confirmed_names = confirmed_parts[test.contrast.perturbation]
        rival_names = tuple(
            name
            for name in confirmed_names
            if name not in descendants[spec.name] and spec.name not in descendants[name]
        )
        if rival_names and _is_confounded(test.contrast, rival_names, spec.tolerance):
            marked_tests[spec.name][index] = replace(test, confounded_by=rival_names)
        else:
            confirmed_names[spec.name] = None
    return dict(marked_tests)


def _is_confounded(contrast: Contrast, rival_names: Sequence[str], tolerance: float) -> bool:
    estimate = contrast.estimate_excluding(rival_names) if contrast.estimate_excluding else None
    if estimate is None:
        return False
    remaining_effect = estimate.value * np.sign(contrast.estimate.value)
    return bool(remaining_effect < tolerance or estimate.p_value >= ALPHA)


def _compute_required_sample_size(spec: ConceptSpec, tests: Sequence[TestResult]) -> int | None:
    """Apply the evidence requirement: either test may rule out a large effect.

    For a concept about people only Bias@C may, if there are labelled rows. If the user has accepted
    the association, only reliance counts.
    """
    if spec.is_expected:
        return None
    reliance_tests = [test for test in tests if test.contrast.is_reliance]
    is_ruled_out = is_reliance_ruled_out(spec, tests)
    if spec.untested_sample_size is None or (spec.accepts_association and reliance_tests):
        if is_ruled_out:
            return None
        pair_count = max((test.contrast.sample_size for test in reliance_tests), default=0)
        missing_count = _estimate_missing_sample_size(spec, reliance_tests)
        return missing_count or max(pair_count, MIN_PAIR_COUNT)
    if spec.accepts_association or (is_ruled_out and not spec.is_about_people):
        return None
    bias_tests = [test for test in tests if not test.contrast.is_reliance]
    missing_count = _estimate_missing_sample_size(spec, bias_tests)
    return spec.untested_sample_size if missing_count is None else missing_count or None


def _estimate_missing_sample_size(spec: ConceptSpec, tests: Sequence[TestResult]) -> int | None:
    """Return how many more rows would rule out a large effect or show a shortcut.

    The result is 0 if a large effect is ruled out already, and None if no test can bound it.
    """
    widest_test = find_widest_test(tests)
    if widest_test is None:
        return None
    limit = LARGE_EFFECT_FACTOR * spec.tolerance
    if _compute_bound(widest_test) < limit or is_within_tolerance(tests, spec.tolerance):
        return 0
    contrast = widest_test.contrast
    effect = abs(widest_test.value)
    slack = max(limit - effect, effect if effect >= spec.tolerance else 0)
    growth_factor = (contrast.estimate.compute_margin() / slack) ** 2
    return compute_additional_sample_size(contrast.sample_size, growth_factor)


def _find_detectable_effect(tests: Sequence[TestResult], tolerance: float) -> float | None:
    """Return the detectable effect of the best test, whose least precise contrast counts."""
    effects = defaultdict(list)
    required_tests = [test for test in tests if test.contrast.is_required]
    for test in _select_primary_tests(tests) or required_tests:
        family = test.contrast.perturbation, test.contrast.outcome
        effects[family].append(_compute_detectable_effect(test, tolerance))
    effect = min(map(max, effects.values()), default=math.inf)
    return effect if math.isfinite(effect) else None


def _compute_detectable_effect(test: TestResult, tolerance: float) -> float:
    contrast = test.contrast
    estimate = contrast.estimate
    if contrast.min_p_value >= test.alpha:
        return math.inf
    if not contrast.effect_variance_factor:
        effect = compute_minimum_detectable_effect(estimate, tolerance, test.alpha)
        return effect / (contrast.sensitivity or 1)
    # Predictions that never change show no variance, but a true effect would add some.
    effects = np.arange(1, 10 * MAX_RELIANCE + 1) / 10
    added_variances = effects * (MAX_RELIANCE - effects) * contrast.effect_variance_factor
    errors = np.sqrt(estimate.standard_error**2 + added_variances)
    critical_value = estimate.compute_margin(test.alpha) / estimate.standard_error
    thresholds = np.maximum(critical_value * errors, tolerance) + POWER_Z_SCORE * errors
    return float(effects[effects >= thresholds].min(initial=math.inf))
