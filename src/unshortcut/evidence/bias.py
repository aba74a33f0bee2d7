"""Bias@C (Zhou et al. 2024) and related contrasts of accuracy, with a concept and without it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from unshortcut.concepts.concept import TagChecks, Tags
from unshortcut.data.labels import Labels
from unshortcut.evidence.comparison import estimate_baseline
from unshortcut.evidence.confusion import compute_confusion_outcome, select_confusion_cell
from unshortcut.evidence.contrasts import BaselineEstimates, BiasMetric, Contrast
from unshortcut.evidence.estimates import Estimate
from unshortcut.evidence.label_statistics import LabelStatistics, compute_label_statistics
from unshortcut.evidence.outcomes import (
    MIN_GROUP_COUNT,
    PRESENT,
    UNKNOWN,
    LabeledPredictions,
    encode_presence,
    find_supported_labels,
    to_stratum_weights,
)
from unshortcut.evidence.strata import Outcome, Strata
from unshortcut.evidence.tag_correction import CorrectedStrata


class BiasDesign(NamedTuple):
    """A contrast before estimation: weights on each label's accuracy difference."""

    metric: BiasMetric
    target_label: str | None
    label_weights: np.ndarray
    is_primary: bool
    is_required: bool


@dataclass(frozen=True)
class BiasEstimates:
    """The contrasts of some concepts and their parts, with presence and statistics by name."""

    contrasts: list[Contrast]
    presence: dict[str, np.ndarray]
    statistics: dict[str, LabelStatistics]


def compute_bias_weights(is_included: np.ndarray) -> np.ndarray:
    """Return the label weights of Bias@C: the mean of delta_i - delta_j over included i > j."""
    label_count = int(is_included.sum())
    pair_count = label_count * (label_count - 1) / 2
    return is_included * (2 * np.cumsum(is_included) - label_count - 1) / pair_count


def build_contrast_designs(classes: Labels, group_counts: np.ndarray) -> list[BiasDesign]:
    """Return the contrasts that a concept's strata allow.

    Args:
        classes: The labels.
        group_counts: Independent groups by label, without the concept and then with it.
    """
    min_counts = group_counts.reshape(2, -1).min(axis=0)
    is_supported = find_supported_labels(min_counts)
    supported_indices = np.flatnonzero(is_supported)
    designs = []
    if len(supported_indices) > 1:
        if classes.is_ordered:
            weights = compute_bias_weights(is_supported)
            designs.append(BiasDesign("bias_at_c", None, weights, True, True))
        is_tested = min_counts >= 2
        if len(supported_indices) == 2:
            # With two labels, both contrasts equal Bias@C or each other, up to the sign.
            is_tested[supported_indices if classes.is_ordered else supported_indices[1]] = False
        for index in np.flatnonzero(is_tested).tolist():
            is_target = np.arange(len(min_counts)) == index
            is_rest = is_supported & ~is_target
            weights = is_target - is_rest / is_rest.sum()
            is_required = bool(is_supported[index])
            is_primary = is_required and not classes.is_ordered
            label = classes.names[index]
            designs.append(BiasDesign("one_vs_rest_bias", label, weights, is_primary, is_required))
    is_single = is_supported if len(supported_indices) == 1 else min_counts >= MIN_GROUP_COUNT
    if is_single.sum() == 1:
        index = int(is_single.argmax())
        # Signed like Bias@C: higher accuracy on a low label is a bias towards low labels.
        sign = -1.0 if classes.is_ordered and 2 * index < len(is_single) - 1 else 1.0
        label = classes.names[index]
        designs.append(BiasDesign("single_label_gap", label, sign * is_single, False, True))
    return designs


def estimate_bias(
    rows: LabeledPredictions,
    tags: Sequence[Tags],
    tolerances: Mapping[str, float],
    baseline: LabeledPredictions | None = None,
) -> BiasEstimates:
    """Estimate the contrasts of each of `tags`. Parts must be listed in `tags` themselves.

    Args:
        rows: The labelled rows, with the model's predictions.
        tags: The presence of each concept or part.
        tolerances: By name. They guide the selection of a confusion cell.
        baseline: Another model's predictions on the same rows.
    """
    presence = {concept.name: encode_presence(concept.present) for concept in tags}
    estimator = _BiasEstimator(rows, baseline, presence)
    contrasts = []
    statistics = {}
    for concept in tags:
        name = concept.name
        strata = estimator.build_strata(name, concept.checks)
        statistics[name] = compute_label_statistics(rows, strata)
        contrasts += estimator.estimate_concept(name, strata, tolerances[name])
    return BiasEstimates(contrasts, presence, statistics)


def get_outcome(contrast: Contrast, rows: LabeledPredictions, strata: Strata) -> Outcome:
    """Return the per-row outcome of `rows` that `contrast` compares."""
    if contrast.metric != "confusion_cell":
        return rows.outcomes[contrast.outcome]
    predicted_index = rows.classes.names.index(str(contrast.target_label))
    return compute_confusion_outcome(rows, strata, predicted_index)


def select_headline(contrasts: Sequence[Contrast]) -> Contrast:
    """Return the contrast that stands for a concept's Bias@C, among those of one outcome.

    For unordered labels that is the most significant one-vs-rest bias. Ties go by size, so that a
    label's name has no effect.
    """
    return min(
        [contrast for contrast in contrasts if contrast.is_primary] or contrasts[:1],
        key=lambda item: (item.p_value, -abs(item.estimate.value), -item.estimate.value),
    )


@dataclass(frozen=True)
class _BiasEstimator:
    rows: LabeledPredictions
    baseline: LabeledPredictions | None
    presence: dict[str, np.ndarray]

    def build_strata(self, name: str, checks: TagChecks | None) -> Strata:
        if checks:
            return CorrectedStrata(self.rows, self.presence[name], checks)
        return self.rows.build_strata(self.presence[name])

    def estimate_concept(self, name: str, strata: Strata, tolerance: float) -> list[Contrast]:
        rows = self.rows
        designs = build_contrast_designs(rows.classes, strata.group_counts)
        if not designs:
            return []
        is_supported = find_supported_labels(strata.group_counts.reshape(2, -1).min(axis=0))
        # A small bias shows nothing for a model at chance accuracy, or on a single label.
        sensitivity = float(rows.beats_chance and is_supported.sum() > 1)
        sample_size = int(strata.row_counts.sum())
        weights = to_stratum_weights([design.label_weights for design in designs])
        contrasts = []
        for outcome_name, outcome in rows.outcomes.items():
            outcome_sensitivity = rows.score_sensitivity if outcome_name == "scores" else 1
            outcome_contrasts = [
                Contrast(
                    name,
                    design.metric,
                    estimate,
                    sample_size,
                    design.target_label,
                    outcome=outcome_name,
                    is_primary=design.is_primary,
                    is_required=design.is_required,
                    sensitivity=sensitivity * outcome_sensitivity,
                    label_weights=design.label_weights,
                )
                for design, estimate in zip(designs, strata.estimate(outcome, weights), strict=True)
            ]
            headline = select_headline(outcome_contrasts)
            primary_count = max(sum(design.is_primary for design in designs), 1)
            contrasts += [
                replace(contrast, interval_selection_count=primary_count)
                if contrast is headline
                else contrast
                for contrast in outcome_contrasts
            ]
        if cell := select_confusion_cell(name, rows, strata, is_supported, tolerance):
            contrasts.append(replace(cell, sensitivity=sensitivity))
        return self._attach_comparisons(name, contrasts)

    def _attach_comparisons(self, name: str, contrasts: list[Contrast]) -> list[Contrast]:
        # A baseline is compared on the tags as they are, also where checks correct the contrast.
        strata = self.rows.build_strata(self.presence[name]) if self.baseline else None
        return [
            replace(
                contrast,
                baseline=self._compare_to_baseline(contrast, strata) if strata else None,
                estimate_excluding=partial(self._estimate_excluding, contrast),
            )
            for contrast in contrasts
        ]

    def _compare_to_baseline(self, contrast: Contrast, strata: Strata) -> BaselineEstimates | None:
        assert self.baseline
        weights = to_stratum_weights(contrast.label_weights)
        if contrast.outcome == "scores" or weights[:, ~strata.is_testable].any():
            return None
        outcome = get_outcome(contrast, self.rows, strata)
        baseline_outcome = get_outcome(contrast, self.baseline, strata)
        return estimate_baseline(strata, outcome, baseline_outcome, weights)[0]

    def _estimate_excluding(self, contrast: Contrast, names: Collection[str]) -> Estimate | None:
        is_excluded = np.any([self.presence[name] == PRESENT for name in names], axis=0)
        presence = np.where(is_excluded, UNKNOWN, self.presence[contrast.concept])
        strata = self.rows.build_strata(presence)
        weights = to_stratum_weights(contrast.label_weights)
        if weights[:, ~strata.is_testable].any():
            return None
        return strata.estimate(get_outcome(contrast, self.rows, strata), weights)[0]
