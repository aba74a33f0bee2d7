"""Warnings that text length or another concept could be the cause of a bias."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from unshortcut.concepts.concept import Tags
from unshortcut.evidence.confounders import OverlapIndex, estimate_at_equal_length
from unshortcut.evidence.estimates import ALPHA, Estimate, Interval
from unshortcut.evidence.findings import TestResult
from unshortcut.evidence.outcomes import ABSENT, PRESENT, LabeledPredictions
from unshortcut.reasons import Message, Reason, join_reasons
from unshortcut.stored.bias import LengthCheckSchema
from unshortcut.stored.findings import IntervalSchema
from unshortcut.stored.mapping import convert_record

MIN_LENGTH_RATIO = 1.5
MAX_OVERLAP_COUNT = 3


def check_length(
    rows: LabeledPredictions, presence: np.ndarray, lengths: np.ndarray, test: TestResult
) -> tuple[LengthCheckSchema, list[Message]]:
    """Repeat `test` among texts of similar length, and return the result with any warning."""
    median_with = float(np.median(lengths[presence == PRESENT]))
    median_without = float(np.median(lengths[presence == ABSENT]))
    estimate = estimate_at_equal_length(rows, presence, lengths, test.contrast)
    interval = (
        convert_record(IntervalSchema, Interval.from_estimate(estimate)) if estimate else None
    )
    outcome = _classify_adjusted_effect(estimate, test.value) if estimate else "unclear"
    check = LengthCheckSchema(
        median_c=median_with, median_noc=median_without, outcome=outcome, within_bands=interval
    )
    shorter, longer = sorted([median_with, median_without])
    if longer < MIN_LENGTH_RATIO * max(shorter, 1) and outcome != "fades":
        return check, []
    code = "longer" if median_with > median_without else "shorter"
    medians = Reason(code, within=median_with, without=median_without)
    if interval is None:
        return check, [join_reasons(medians, Reason("lengths apart"))]
    conclusion = Reason("length adjusted", **dict(interval), outcome=Reason(f"length: {outcome}"))
    return check, [join_reasons(medians, conclusion)]


def list_overlap_warnings(
    index: OverlapIndex, tags: Tags, all_tags: Sequence[Tags]
) -> list[Message]:
    """Name the concepts that correlate with `tags`. A column's values do so by construction."""
    column = tags.concept.family
    sibling_names = [other.name for other in all_tags if column and other.concept.family == column]
    overlaps = index.find_overlaps(tags.name, [tags.name, *sibling_names])
    return [
        Reason("overlaps", other=name, within=prevalence_with, without=prevalence_without)
        for name, prevalence_with, prevalence_without in overlaps[:MAX_OVERLAP_COUNT]
    ]


def _classify_adjusted_effect(
    adjusted: Estimate, unadjusted_value: float
) -> Literal["holds", "fades", "unclear"]:
    """Return "holds" if a significant half remains, and "fades" if significantly less does."""
    if adjusted.value / unadjusted_value >= 0.5:
        return "holds" if adjusted.p_value < ALPHA else "unclear"
    ci_low, ci_high = adjusted.compute_interval()
    return "unclear" if ci_low <= unadjusted_value <= ci_high else "fades"
