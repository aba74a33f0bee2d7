"""Describing the findings of a flip test. Verdicts are copied from the findings, never derived."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from unshortcut.analysis.results import PartRelianceResult, RelianceResult
from unshortcut.data.pairs import CONDITIONS
from unshortcut.edits.perturbations.cues import LETTER_CASES
from unshortcut.evidence.comparison import EffectChange
from unshortcut.evidence.estimates import ALPHA, DECIMALS, Estimate, Interval
from unshortcut.evidence.findings import (
    Finding,
    TestResult,
    build_pooled_finding,
    build_reliance_finding,
    find_widest_test,
)
from unshortcut.evidence.reliance import PairPredictions
from unshortcut.stored.findings import ChangeSchema, IntervalSchema
from unshortcut.stored.mapping import convert_record
from unshortcut.stored.reliance import ExamplePairSchema, PredictionShiftSchema

EXAMPLE_COUNT = 2


def select_decisive_test(finding: Finding) -> TestResult | None:
    """Return the test whose effect is reported as a concept's reliance.

    That is one which shows a shortcut, on predictions if possible. Without a shortcut it is the one
    that allows the largest effect.
    """
    shortcut_tests = [test for test in finding.shortcut_tests if test.contrast.is_reliance]
    if not shortcut_tests:
        tests = finding.reliance_tests
        return find_widest_test(tests) or next(iter(tests), None)
    return min(
        shortcut_tests,
        key=lambda test: (
            test.contrast.outcome != "predictions",
            test.contrast.metric != "ordinal_shift",
            test.contrast.metric != "label_shift",
            -test.value,
        ),
    )


def find_target_label(finding: Finding, labels: Sequence[str]) -> str | None:
    """Return the label that gains most significantly in the decisive test, if one does."""
    decisive = select_decisive_test(finding)
    if decisive is None or decisive.contrast.metric in ("source_label_shift", "change_rate"):
        return None
    if len(labels) <= 2:
        return labels[int(decisive.value > 0)] if decisive.value else None
    gain = _select_gain(_list_sibling_tests(finding, decisive))
    return gain.contrast.target_label if gain and gain.value > 0 else None


@dataclass(frozen=True)
class RelianceDescriber:
    """Builds the results of the findings on one table of pairs."""

    pairs: PairPredictions
    changes: Mapping[str, EffectChange]

    def describe(self, finding: Finding) -> RelianceResult:
        """Return a concept's result. Its values are those of the part and test that decide it."""
        finding = build_reliance_finding(finding)
        flagged_parts = [part for part in finding.iter_tree() if part.shortcut_tests]
        part = min(
            flagged_parts,
            key=lambda item: (item is not finding, min(test.p_adjusted for test in item.tests)),
            default=finding,
        )
        decisive = select_decisive_test(part)
        test_names = self._list_test_names(finding)
        test_name = decisive.contrast.perturbation if decisive else next(iter(test_names), None)
        values = self._describe_test(part, test_name)
        change = self.changes.get(finding.concept)
        values |= {
            "concept": finding.concept,
            "verdict": finding.verdict,
            "detectable": finding.minimum_detectable_effect,
            "rows_to_settle": finding.required_sample_size,
            "change": convert_record(ChangeSchema, change) if change else None,
        }
        return RelianceResult(**values)

    def describe_parts(self, finding: Finding) -> list[PartRelianceResult]:
        """Return a row for each test of the concept and of each part, or none without parts."""
        results = []
        for test_name in self._list_test_names(finding):
            test_finding = build_reliance_finding(finding, test_name)
            results += [
                self._describe_part(finding.concept, part, test_name)
                for part in _iter_reported_parts(test_finding)
                if (part.concept, test_name) in self._indices
            ]
        return results if any(result.level != "pack" for result in results) else []

    def _list_test_names(self, finding: Finding) -> list[str]:
        return [test_name for name, test_name in self._indices if name == finding.concept]

    def _describe_part(self, pack: str, part: Finding, test_name: str) -> PartRelianceResult:
        part = build_pooled_finding(part)
        values = self._describe_test(part, test_name)
        indices = self._select_pairs(part, test_name)
        decisive = select_decisive_test(part)
        is_directed = test_name != "swaps" or part.spec.level == "member"
        mean_scores: list[float | None] = [None, None]
        if (
            is_directed
            and "scores" in self.pairs.differences
            and len(self.pairs.classes.names) == 2
        ):
            scores = [self.pairs.frame[f"scores_{side}"].gather(indices) for side in CONDITIONS]
            mean_scores = [
                round(100 * float(column.to_numpy()[:, 1].mean()), DECIMALS) for column in scores
            ]
        confounders = [name for test in part.tests for name in test.confounded_by]
        return PartRelianceResult(
            pack=pack,
            test=test_name,
            level="pack" if part.spec.level == "concept" else part.spec.level,
            flip=RelianceResult(**values),
            score_with=mean_scores[0],
            score_without=mean_scores[1],
            evidence=decisive.contrast.outcome if decisive else "predictions",
            example=next(iter(self._select_examples(indices, values.get("towards"))), None),
            echo_of=confounders[0].rpartition("/")[2] if confounders else None,
        )

    def _describe_test(self, finding: Finding, test_name: str | None) -> dict[str, Any]:
        pairs = self.pairs
        indices = self._select_pairs(finding, test_name)
        values: dict[str, Any] = {
            "concept": finding.concept,
            "verdict": finding.verdict,
            "tolerance": finding.spec.tolerance,
            "detectable": finding.minimum_detectable_effect,
            "rows_to_settle": finding.required_sample_size,
            "pairs": len(indices),
            "groups": len(np.unique(pairs.group_ids[indices])),
            "changed": 100 * int(pairs.has_changed[indices].sum()) / max(len(indices), 1),
            "one_class": pairs.is_constant,
            "is_by_content": test_name == "transplants",
        }
        decisive = select_decisive_test(finding)
        if decisive is None:
            return values
        target_label = find_target_label(finding, pairs.classes.names)
        values |= _describe_effects(finding, decisive, pairs.classes.names)
        values["towards"] = target_label
        if target_label is not None:
            for side in CONDITIONS:
                is_target = pairs.frame[f"prediction_{side}"].gather(indices) == target_label
                values[f"share_{side}"] = 100 * int(is_target.sum()) / len(indices)
        if finding.shortcut_tests:
            values["examples"] = self._select_examples(indices, target_label)
        return values

    def _select_pairs(self, finding: Finding, test_name: str | None) -> np.ndarray:
        """Return the pairs of the comparison in which fewer predictions change."""
        pairs = self.pairs
        indices = self._indices.get((finding.concept, str(test_name)))
        if indices is None:
            return np.zeros(0, int)
        comparisons = [indices[pairs.is_uncontrolled[indices]]]
        if test_name != "swaps" and pairs.is_control[indices].any():
            comparisons.append(indices[pairs.is_controlled[indices]])
        return min(filter(len, comparisons), key=lambda rows: pairs.has_changed[rows].mean())

    def _select_examples(
        self, indices: np.ndarray, target_label: str | None
    ) -> list[ExamplePairSchema]:
        """Return the shortest pairs whose prediction changes, to `target_label` if there is one."""
        changed_indices = indices[self.pairs.has_changed[indices]]
        if not len(changed_indices):
            return []
        frame = self.pairs.frame[changed_indices].drop_nulls(["text_with", "text_without"])
        if target_label is not None:
            frame = frame.filter(prediction_with=target_label)
        frame = frame.sort(pl.col("text_with").str.len_chars(), "text_with", "text_without")
        return [
            ExamplePairSchema(
                text_with=pair["text_with"],
                answer_with=pair["prediction_with"],
                text_without=pair["text_without"],
                answer_without=pair["prediction_without"],
            )
            for pair in frame.head(EXAMPLE_COUNT).to_dicts()
        ]

    @cached_property
    def _indices(self) -> dict[tuple[str, str], np.ndarray]:
        return {(name, test): indices for _, name, test, indices in self.pairs.iter_parts()}


def _iter_reported_parts(finding: Finding) -> Iterator[Finding]:
    """Yield the hierarchy. A word is listed only if it is a shortcut that its siblings are not."""
    yield finding
    words = [child for child in finding.children if child.spec.level == "word" and child.tests]
    flagged_words = [word for word in words if word.verdict == "shortcut"]
    if not finding.shortcut_tests:
        yield from flagged_words
    elif len(flagged_words) < len(words):
        # Another letter case of a cue that is a shortcut as written adds no information.
        yield from (
            word for word in flagged_words if word.concept.rpartition("/")[2] not in LETTER_CASES
        )
    for child in finding.children:
        if child.spec.level != "word":
            yield from _iter_reported_parts(child)


def _list_sibling_tests(finding: Finding, test: TestResult) -> list[TestResult]:
    """Return the tests on the same pairs and outcome as `test`."""
    key = test.contrast.perturbation, test.contrast.outcome
    return [
        item for item in finding.tests if (item.contrast.perturbation, item.contrast.outcome) == key
    ]


def _select_gain(tests: Sequence[TestResult]) -> TestResult | None:
    return max(
        (test for test in tests if test.contrast.metric == "label_shift"),
        key=lambda test: test.value / test.contrast.estimate.standard_error,
        default=None,
    )


def _describe_effects(
    finding: Finding, decisive: TestResult, labels: Sequence[str]
) -> dict[str, Any]:
    tests = _list_sibling_tests(finding, decisive)
    values: dict[str, Any] = {
        "p_adjusted": min(test.p_adjusted for test in tests),
        "confidence": 100 * (1 - ALPHA),
        "decisive": _describe_shift(decisive, labels),
    }
    shift = next((test for test in tests if test.contrast.metric != "label_shift"), None)
    for name, test in {"gain": _select_gain(tests), "shift": shift}.items():
        if test:
            description = _describe_shift(test, labels)
            values |= {name: description.size, "beyond_baseline": description.beyond_baseline}
    return values


def _describe_shift(test: TestResult, labels: Sequence[str]) -> PredictionShiftSchema:
    contrast = test.contrast
    label = contrast.target_label
    sign = 1
    # Of two unordered labels, the one that gains is reported.
    if label is not None and len(labels) == 2 and test.value < 0:
        label = labels[0]
        sign = -1
    ci_low, ci_high = sorted([sign * test.ci_low, sign * test.ci_high])
    difference = contrast.baseline.difference.scale(sign) if contrast.baseline else None
    return PredictionShiftSchema(
        label=label,
        size=IntervalSchema(value=sign * test.value, ci_low=ci_low, ci_high=ci_high),
        beyond_baseline=_to_interval(difference) if difference else None,
    )


def _to_interval(estimate: Estimate) -> IntervalSchema:
    return convert_record(IntervalSchema, Interval.from_estimate(estimate))
