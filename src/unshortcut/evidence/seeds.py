"""Comparison of a fixed model with its baseline, on the same rows and pooled over seeds.

Each row's outcome is averaged over the seeds. So the intervals cover the sampling of rows for
these particular models, and not the sampling of seeds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from unshortcut.data.dataset import RowGroups
from unshortcut.evidence.bias import build_contrast_designs
from unshortcut.evidence.comparison import (
    EffectChange,
    compare_effects,
    compute_mean_correctness,
    estimate_accuracy_gains,
    estimate_baseline,
)
from unshortcut.evidence.contrasts import ConceptSpec, Contrast
from unshortcut.evidence.estimates import Interval
from unshortcut.evidence.findings import build_findings
from unshortcut.evidence.outcomes import LabeledPredictions, to_stratum_weights
from unshortcut.evidence.strata import Outcome, Strata

_RATIO_GRID = np.arange(-300, 501) / 100


@dataclass(frozen=True)
class PairedComparison:
    """The changes in each concept's bias, in accuracy and in each label's recall."""

    changes: list[EffectChange]
    accuracy: Interval | None
    recalls: dict[str, Interval]
    accuracy_by_seed: list[float]


@dataclass(frozen=True)
class SkewExperiment:
    """One concept's three models. `direction` is 1 if the skew is towards higher labels, or -1."""

    presence: np.ndarray
    direction: int
    original: Sequence[LabeledPredictions]
    skewed: Sequence[LabeledPredictions]
    fixed: Sequence[LabeledPredictions]


@dataclass(frozen=True)
class SkewRemoval:
    """Bias@C in the direction of a planted skew, summed over the concepts.

    Attributes:
        concepts: The concepts.
        added: The bias that the skew added.
        removed: The bias that the fix removed.
        share: `removed` in percent of `added`. It has no bounds unless `added` is significant.
        accuracy: The mean change in accuracy from the skewed models.
    """

    concepts: list[str]
    added: Interval
    removed: Interval
    share: Interval | None
    accuracy: float


def compare_seeds(
    after: Sequence[LabeledPredictions],
    before: Sequence[LabeledPredictions],
    presence: Mapping[str, np.ndarray],
    tolerances: Mapping[str, float],
) -> PairedComparison:
    """Compare two lists of models that differ by seed. `presence` has each concept's codes."""
    rows = after[0]
    outcome = compute_mean_correctness(after)
    baseline_outcome = compute_mean_correctness(before)
    contrasts = []
    for name, codes in presence.items():
        strata = rows.build_strata(codes)
        for design in build_contrast_designs(rows.classes, strata.group_counts):
            weights = to_stratum_weights(design.label_weights)
            contrast = Contrast(
                name,
                design.metric,
                strata.estimate(outcome, weights)[0],
                len(codes),
                design.target_label,
                is_required=design.is_required,
                baseline=estimate_baseline(strata, outcome, baseline_outcome, weights)[0],
            )
            contrasts.append(contrast)
    findings = build_findings(contrasts, [ConceptSpec(name, tolerances[name]) for name in presence])
    labels = rows.classes.names
    recall_gains = estimate_accuracy_gains(after, before, rows.y_true, len(labels))
    return PairedComparison(
        list(compare_effects(findings, detects_new_shortcuts=False).values()),
        estimate_accuracy_gains(after, before, np.zeros(len(rows.y_true), int), 1)[0],
        {label: gain for label, gain in zip(labels, recall_gains, strict=True) if gain},
        [
            100 * float((model.is_correct - baseline.is_correct).mean())
            for model, baseline in zip(after, before, strict=True)
        ],
    )


def measure_skew_removal(experiments: Mapping[str, SkewExperiment]) -> SkewRemoval | None:
    """Estimate how much of the planted bias a fix removes, or return None without Bias@C.

    The rows are stacked once per difference and keep their groups, so that the variance allows for
    their reuse.
    """
    runs = list(experiments.values())
    rows = runs[0].fixed[0]
    label_weights = []
    for run in runs:
        designs = build_contrast_designs(rows.classes, rows.build_strata(run.presence).group_counts)
        if not designs or designs[0].metric != "bias_at_c":
            return None
        label_weights.append(run.direction * designs[0].label_weights)

    blocks = [(run, run.original) for run in runs] + [(run, run.fixed) for run in runs]
    block_size = 2 * len(rows.classes.names)
    stratum_count = block_size * len(blocks)
    indices = []
    differences = []
    for block_index, (run, reference) in enumerate(blocks):
        block_indices = rows.compute_stratum_indices(run.presence)
        is_known = block_indices < block_size
        indices.append(np.where(is_known, block_indices + block_index * block_size, stratum_count))
        differences.append(
            compute_mean_correctness(run.skewed).subtract(compute_mean_correctness(reference))
        )
    outcome = Outcome(np.concatenate([difference.values for difference in differences]), -1, 1)
    groups = RowGroups.from_ids(np.tile(rows.dataset.groups.ids, len(blocks)))
    strata = Strata(np.concatenate(indices), stratum_count, groups)
    weights = np.kron(np.eye(2), to_stratum_weights(label_weights).ravel())
    added, removed = map(Interval.from_estimate, strata.estimate(outcome, weights))

    ratio = None
    if added.value:
        bounds = (
            _compute_ratio_bounds(strata, outcome, weights) if (added.ci_low or 0) > 0 else None
        )
        ratio = Interval(100 * removed.value / added.value, *bounds or (None, None))
    losses = [difference.values.mean() for difference in differences[len(runs) :]]
    return SkewRemoval(list(experiments), added, removed, ratio, -100 * float(np.mean(losses)))


def _compute_ratio_bounds(
    strata: Strata, outcome: Outcome, weights: np.ndarray
) -> tuple[float, float] | None:
    """Return Fieller's interval in percent: each r at which `removed - r * added` could be zero."""
    added_weights, removed_weights = weights
    estimates = strata.estimate(outcome, removed_weights - _RATIO_GRID[:, None] * added_weights)
    intervals = [estimate.compute_interval() for estimate in estimates]
    ratios = _RATIO_GRID[[ci_low <= 0 <= ci_high for ci_low, ci_high in intervals]]
    if not len(ratios) or ratios[0] == _RATIO_GRID[0] or ratios[-1] == _RATIO_GRID[-1]:
        return None
    return 100 * float(ratios[0]), 100 * float(ratios[-1])
