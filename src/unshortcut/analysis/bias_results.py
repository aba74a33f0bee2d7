"""Describing the findings of an audit. Verdicts are copied from the findings, never derived."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from unshortcut.analysis.bias_explanation import (
    STORED_METRIC_NAMES,
    explain_verdict,
    find_favored_label,
    get_direction,
)
from unshortcut.analysis.bias_warnings import check_length, list_overlap_warnings
from unshortcut.analysis.results import BiasResult
from unshortcut.concepts.concept import Tags
from unshortcut.evidence.bias import (
    BiasEstimates,
    compute_bias_weights,
    estimate_bias,
    select_headline,
)
from unshortcut.evidence.comparison import EffectChange
from unshortcut.evidence.confounders import OverlapIndex
from unshortcut.evidence.estimates import ALPHA, DECIMALS, round_or_none
from unshortcut.evidence.findings import (
    Finding,
    TestResult,
    build_pooled_finding,
    find_widest_test,
    is_within_tolerance,
)
from unshortcut.evidence.label_statistics import LabelStatistics
from unshortcut.evidence.multiple_testing import adjust_p_values
from unshortcut.evidence.outcomes import LabeledPredictions, OutcomeName
from unshortcut.reasons import Message, Reason, join_reasons
from unshortcut.stored.bias import (
    ConfusionCellSchema,
    EffectSchema,
    ErrorRatesSchema,
    LabelMetricsSchema,
    PartBiasSchema,
    RateSchema,
    TagCheckSchema,
)
from unshortcut.stored.findings import ChangeSchema, IntervalSchema
from unshortcut.stored.mapping import convert_record

MAX_MATCHED_WORD_COUNT = 50


@dataclass(frozen=True)
class BiasDescriber:
    """Builds the `BiasResult` of each finding in one audit."""

    rows: LabeledPredictions
    concept_tags: Sequence[Tags]
    estimates: BiasEstimates
    changes: Mapping[str, EffectChange]
    baseline: LabeledPredictions | None
    texts: pl.Series | None

    def describe(self, finding: Finding, tags: Tags) -> BiasResult:
        """Return the result of a concept, with those of its parts."""
        values = self._describe_bias(finding)
        values |= self._describe_tags(finding, tags, values)
        values |= self._describe_confounders(finding, tags, values)
        if finding.children:
            values |= self._describe_parts(finding, values)
        values["change"] = self._select_change(finding)
        return BiasResult(**values | {"verdict": finding.verdict})

    def _describe_bias(self, finding: Finding) -> dict[str, Any]:
        """Return the fields that a concept's own tests determine, without its parts."""
        finding = build_pooled_finding(finding)
        statistics = self.estimates.statistics[finding.concept]
        labels = self.rows.classes.names
        outcome = self._select_outcome(finding)
        tests = [
            test
            for test in finding.bias_tests
            if test.contrast.outcome == outcome or test.contrast.metric == "confusion_cell"
        ]
        reason, additional_row_count = explain_verdict(finding, tests, statistics, self.rows)
        is_supported = statistics.is_supported
        # Too few groups leave no interval, but the rows still have a point estimate.
        is_averaged = is_supported if is_supported.any() else statistics.row_counts.min(axis=0) > 0
        means = statistics.means[outcome]
        absent_count, present_count = statistics.row_counts.sum(axis=1).tolist()
        is_reliance = (
            bool(finding.shortcut_tests) and finding.shortcut_tests[0].contrast.is_reliance
        )
        widest_test = find_widest_test(finding.bias_tests)
        values = {
            "concept": finding.concept,
            "verdict": finding.verdict,
            "evidence": "edits" if is_reliance else outcome,
            "tolerance": finding.spec.tolerance,
            "p_adjusted": min((test.p_adjusted for test in tests), default=None),
            "detectable": finding.minimum_detectable_effect,
            "rows_to_settle": finding.required_sample_size,
            "reason": reason,
            "rows_needed": additional_row_count,
            "rows_c": present_count,
            "rows_noc": absent_count,
            "rows_unknown": len(self.rows.y_true) - present_count - absent_count,
            "labels": self._describe_labels(finding.concept, outcome, tests),
            "labels_left_out": np.array(labels)[~is_supported].tolist(),
            "worst_group_accuracy": None,
            "error_rates": _describe_error_rates(statistics, labels),
            "at_most": widest_test.contrast.estimate.max_abs_bound if widest_test else None,
        }
        if statistics.row_counts.any():
            values["worst_group_accuracy"] = round_or_none(np.nanmin(means))
        if is_averaged.any():
            values["acc_noc"], values["acc_c"] = map(
                round_or_none, means[:, is_averaged].mean(axis=1)
            )
        if tests:
            values |= _describe_tests(finding, tests, labels)
        elif self.rows.classes.is_ordered and is_averaged.sum() > 1:
            weights = compute_bias_weights(is_averaged)[is_averaged]
            values["bias"] = round_or_none(weights @ (means[1] - means[0])[is_averaged])
        if gap := statistics.accuracy_gaps.get(outcome):
            p_adjusted = self._gap_p_values[finding.concept, outcome]
            ci_low, ci_high = gap.compute_interval()
            values["accuracy_gap"] = EffectSchema(
                value=gap.value, ci_low=ci_low, ci_high=ci_high, p_adjusted=p_adjusted
            )
            values["has_gap"] = p_adjusted < ALPHA and abs(gap.value) >= finding.spec.tolerance
        return values

    def _select_outcome(self, finding: Finding) -> OutcomeName:
        """Display scores, which are more precise, unless the predictions decided the verdict."""
        tolerance = finding.spec.tolerance
        if "scores" not in self.rows.outcomes:
            return "predictions"
        score_tests = [test for test in finding.bias_tests if test.contrast.outcome == "scores"]
        other_tests = [test for test in finding.bias_tests if test not in score_tests]
        if any(test.has_shortcut(tolerance) for test in score_tests):
            return "scores"
        is_decided_by_predictions = (
            any(test.has_shortcut(tolerance) for test in other_tests)
            or is_within_tolerance(other_tests, tolerance)
            or is_within_tolerance(score_tests, tolerance)
            != is_within_tolerance(finding.bias_tests, tolerance)
        )
        return "predictions" if is_decided_by_predictions else "scores"

    def _describe_labels(
        self, concept: str, outcome: OutcomeName, tests: Sequence[TestResult]
    ) -> list[LabelMetricsSchema]:
        statistics = self.estimates.statistics[concept]
        labels = self.rows.classes.names
        means = statistics.means[outcome]
        error_rates = 100 - statistics.means["predictions"]
        baseline_rates = np.full(means.shape, np.nan)
        if self.baseline:
            strata = self.baseline.build_strata(self.estimates.presence[concept])
            baseline_accuracies = strata.compute_means(self.baseline.outcomes["predictions"])
            baseline_rates = 100 - baseline_accuracies.reshape(2, -1)
        effects = {}
        for test in tests:
            if test.contrast.metric == "one_vs_rest_bias":
                effects[test.contrast.target_label] = _to_effect(test)
                if mirrored_label := _get_mirrored_label(test, labels):
                    effects[mirrored_label] = _to_effect(test, -1)
        return [
            LabelMetricsSchema(
                label=label,
                rows_c=int(statistics.row_counts[1, index]),
                rows_noc=int(statistics.row_counts[0, index]),
                acc_c=round_or_none(means[1, index]),
                acc_noc=round_or_none(means[0, index]),
                delta=round_or_none(means[1, index] - means[0, index]),
                pull=effects.get(label),
                wrong_c=round_or_none(error_rates[1, index]),
                wrong_noc=round_or_none(error_rates[0, index]),
                baseline_wrong_c=round_or_none(baseline_rates[1, index]),
                baseline_wrong_noc=round_or_none(baseline_rates[0, index]),
            )
            for index, label in enumerate(labels)
        ]

    def _describe_tags(
        self, finding: Finding, tags: Tags, values: dict[str, Any]
    ) -> dict[str, Any]:
        """Return the source of the tags, and how far the verdict depends on their accuracy."""
        description: dict[str, Any] = {
            "source": tags.concept.describe(),
            "source_kind": tags.concept.source,
            "matched_words": [item for item in tags.matched[:MAX_MATCHED_WORD_COUNT] if item[1]],
        }
        if checks := tags.checks:
            is_correct = self.estimates.presence[tags.name][checks.rows] == checks.present
            accuracy = 100 * float(
                np.average(is_correct, weights=1 / checks.inclusion_probabilities)
            )
            tolerances = {tags.name: finding.spec.tolerance}
            uncorrected = estimate_bias(self.rows, [replace(tags, checks=None)], tolerances)
            contrasts = [
                item for item in uncorrected.contrasts if item.outcome == values["evidence"]
            ]
            description["tag_check"] = TagCheckSchema(
                rows=len(checks.rows),
                accuracy=round(accuracy, DECIMALS),
                uncorrected_bias=select_headline(contrasts).estimate.value if contrasts else None,
            )
            # The margin now comes mostly from the verified rows, so more rows would hardly help.
            description["rows_needed"] = None
        elif finding.verdict == "clear" and tags.concept.has_tagger:
            # Random tag errors shrink a bias by the sum of their rates in the two conditions.
            max_effect = max(
                test.max_effect
                for test in finding.bias_tests
                if test.contrast.is_required and test.contrast.outcome == values["evidence"]
            )
            error_rate = 100 * max(1 - max_effect / finding.spec.tolerance, 0)
            description["wrong_tags_allowed"] = round(error_rate, DECIMALS)
        return description

    def _describe_confounders(
        self, finding: Finding, tags: Tags, values: dict[str, Any]
    ) -> dict[str, Any]:
        warnings: list[Message] = []
        length_check = None
        shortcut_tests = [test for test in finding.shortcut_tests if not test.contrast.is_reliance]
        if finding.verdict != "expected" and (shortcut_tests or values.get("has_gap")):
            if self.texts is not None and shortcut_tests and not tags.checks:
                test = min(shortcut_tests, key=lambda t: t.contrast.outcome != values["evidence"])
                presence = self.estimates.presence[tags.name]
                length_check, warnings = check_length(self.rows, presence, self._lengths, test)
            warnings += list_overlap_warnings(self._overlap_index, tags, self.concept_tags)
        if unmatched_words := [word for word, row_count in tags.matched if not row_count]:
            warnings.append(Reason("unmatched keywords", words=unmatched_words))
        return {"length": length_check, "warnings": warnings}

    def _describe_parts(self, finding: Finding, pooled_values: dict[str, Any]) -> dict[str, Any]:
        parts = []
        for part in finding.iter_tree():
            if part.concept not in self.estimates.statistics:
                continue  # only its reliance is tested
            values = pooled_values if part is finding else self._describe_bias(part)
            change = self.changes.get(part.concept)
            part_values = {name: values.get(name) for name in PartBiasSchema.model_fields} | {
                "concept": finding.concept,
                "name": part.concept,
                "level": "pack" if part is finding else part.spec.level,
                "rows": values["rows_c"],
                "is_tied": part is not finding and part.spec.requires_evidence,
                "change": convert_record(ChangeSchema, change) if change else None,
            }
            parts.append(PartBiasSchema(**part_values))
        description: dict[str, Any] = {"parts": parts if len(parts) > 1 else []}
        inconclusive_count = sum(part.verdict == "inconclusive" for part in parts[1:])
        if finding.verdict == "clear" and inconclusive_count:
            note = Reason("parts inconclusive", count=inconclusive_count, parts=len(parts) - 1)
            description["reason"] = join_reasons(pooled_values["reason"], note)
        elif finding.verdict != pooled_values["verdict"]:
            description |= _describe_deciding_part(finding, parts)
        return description

    def _select_change(self, finding: Finding) -> ChangeSchema | None:
        """Return the pooled change, unless that would hide a part that has become worse."""
        if not self.changes:
            return None
        changes = [self.changes[part.concept] for part in finding.iter_tree()]
        regressions = [item for item in changes if item.outcome in ("worse", "new shortcut")]
        change = changes[0]
        if regressions and regressions[0] is not change:
            change = min(regressions, key=lambda item: item.p_adjusted or 0)
            change = replace(change, concept=finding.concept, part=change.concept)
        return convert_record(ChangeSchema, change)

    @cached_property
    def _gap_p_values(self) -> dict[tuple[str, OutcomeName], float]:
        """An accuracy gap decides no verdict, so the gaps are corrected among themselves."""
        p_values = {
            (name, outcome): gap.p_value
            for name, statistics in self.estimates.statistics.items()
            for outcome, gap in statistics.accuracy_gaps.items()
        }
        concept_names = {tags.name for tags in self.concept_tags}
        keys = [key for key in p_values if key[0] in concept_names]
        adjusted_p_values = adjust_p_values([p_values[key] for key in keys])
        return p_values | dict(zip(keys, adjusted_p_values, strict=True))

    @cached_property
    def _overlap_index(self) -> OverlapIndex:
        presence = self.estimates.presence
        return OverlapIndex({tags.name: presence[tags.name] for tags in self.concept_tags})

    @cached_property
    def _lengths(self) -> np.ndarray:
        assert self.texts is not None
        return self.texts.str.len_chars().fill_null(0).to_numpy()


def _describe_tests(
    finding: Finding, tests: Sequence[TestResult], labels: Sequence[str]
) -> dict[str, Any]:
    contrasts = [test.contrast for test in tests]
    headline = tests[contrasts.index(select_headline(contrasts))]
    # Of two unordered labels, the one with the positive effect is reported.
    sign = -1 if _get_mirrored_label(headline, labels) and headline.value < 0 else 1
    effect = _to_effect(headline, sign)
    values: dict[str, Any] = {
        "bias": effect.value,
        "ci_low": effect.ci_low,
        "ci_high": effect.ci_high,
        "favours": find_favored_label(contrasts, labels),
    }
    if decisive := next((test.contrast for test in finding.shortcut_tests if test in tests), None):
        values["rests_on"] = STORED_METRIC_NAMES[decisive.metric]
        if decisive.metric in ("confusion_cell", "single_label_gap") or not decisive.is_required:
            values["favours"] = get_direction(decisive, labels)
    for test in tests:
        if test.contrast.metric == "confusion_cell":
            values["error_route"] = ConfusionCellSchema(
                label=test.contrast.source_label,
                towards=str(test.contrast.target_label),
                change=_to_effect(test),
            )
    return values


def _describe_deciding_part(finding: Finding, parts: Sequence[PartBiasSchema]) -> dict[str, Any]:
    flagged_parts = [part for part in parts[1:] if part.verdict == finding.verdict]
    if not flagged_parts:  # a word whose reliance alone is tested
        names = [part.concept for part in finding.iter_tree() if part.shortcut_tests]
        return {"reason": Reason("relies on a part", parts=names), "evidence": "edits"}
    part = min(flagged_parts, key=lambda item: item.p_adjusted or 0)
    code = "a part is biased" if part.favours is None else "a part favours"
    return {
        "reason": join_reasons(Reason(code, part=part.name, label=part.favours), part.reason),
        "favours": part.favours,
        "p_adjusted": part.p_adjusted,
        "rests_on_part": part.name,
        "rows_needed": None,
    }


def _get_mirrored_label(test: TestResult, labels: Sequence[str]) -> str | None:
    """Return the other label of a one-vs-rest bias between exactly two supported labels."""
    contrast = test.contrast
    negative_indices = np.flatnonzero(contrast.label_weights < 0)
    if (
        contrast.metric == "one_vs_rest_bias"
        and contrast.is_required
        and len(negative_indices) == 1
    ):
        return labels[negative_indices[0]]
    return None


def _to_effect(test: TestResult, sign: int = 1) -> EffectSchema:
    ci_low, ci_high = sorted([sign * test.ci_low, sign * test.ci_high])
    value = sign * test.value + 0.0
    return EffectSchema(value=value, ci_low=ci_low, ci_high=ci_high, p_adjusted=test.p_adjusted)


def _describe_error_rates(
    statistics: LabelStatistics, labels: Sequence[str]
) -> ErrorRatesSchema | None:
    if not statistics.error_rates:
        return None
    intervals = [item and convert_record(IntervalSchema, item) for item in statistics.error_rates]
    false_positive, false_negative = (
        RateSchema(with_concept=rates[0], without_concept=rates[1], difference=rates[2])
        for rates in (intervals[:3], intervals[3:])
    )
    return ErrorRatesSchema(
        positive_label=labels[1],
        false_positive=false_positive,
        false_negative=false_negative,
        auc_c=statistics.aucs[1],
        auc_noc=statistics.aucs[0],
    )
