"""Reliance: the mean change in a model's output between two texts that differ by a cue.

It is measured on predictions, as the net percentage of pairs that change, and on probabilities if
the model gives any. Every kind of concept and perturbation goes through `estimate_reliance`.

A cue is compared with its absence and with control words of the same size in its position, and the
smaller effect counts. So neither a change in length nor the control words' own effect is attributed
to the cue.

Probabilities saturate on easy texts, which hides a cue that would decide harder ones. So a change
in probability is standardized: it is the change that the same shift in log-odds causes at the
decision boundary. A pack's templates and swaps measure harm to these very texts, and are not
standardized.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import logit

from unshortcut.data.dataset import RowGroups
from unshortcut.data.labels import Labels
from unshortcut.data.pairs import CONDITIONS
from unshortcut.evidence.comparison import estimate_baseline
from unshortcut.evidence.contrasts import Contrast, Level, RelianceMetric
from unshortcut.evidence.estimates import ALPHA, Estimate
from unshortcut.evidence.outcomes import OutcomeName
from unshortcut.evidence.strata import Outcome, Strata

# The columns of a table of pairs. Only the first three and the texts are never null.
PAIR_SCHEMA = {
    "concept": pl.String,
    "test": pl.String,  # pairs of one test are pooled
    "group": pl.String,  # shared by dependent pairs
    "operation": pl.String,  # the perturbation that generated the pair
    "row": pl.Int64,  # the index of the edited row
    "subgroup": pl.String,  # this and the next two are paths of the concept's parts
    "member": pl.String,
    "word": pl.String,
    "partner": pl.String,  # in a substitution, the path of the member in `text_without`
    "source_label": pl.String,  # of the row that supplied the cue; or that names the first segment
    "swapped_label": pl.String,  # the label that names the second segment
    "is_control": pl.Boolean,  # whether control words stand in for the cue; null if no pair has any
    "text_with": pl.String,
    "text_without": pl.String,
}
LEVEL_COLUMNS: dict[Level, str] = {
    "concept": "concept",
    "group": "subgroup",
    "member": "member",
    "word": "word",
}
PROBABILITY_RANGE = 0.005, 0.995  # beyond it, a change in log-odds is ignored
MAX_TESTED_LABEL_COUNT = 4  # of more labels, those with the largest effects are estimated exactly


@dataclass(frozen=True)
class PairPredictions:
    """Pairs with a model's output on both texts.

    Attributes:
        frame: The columns of `PAIR_SCHEMA`, and `prediction_with` and `prediction_without`. It can
            have `scores_with` and `scores_without`, with a probability for each of `classes`, and
            a baseline model's `baseline_with` and `baseline_without`.
        classes: The model's labels. Every prediction is one of them.
        is_rating: Whether the scores are a rating scaled to two classes, and the only output.
        is_constant: Whether the model has given one prediction for every text.
    """

    frame: pl.DataFrame
    classes: Labels
    is_rating: bool = False
    is_constant: bool = False

    def iter_parts(self) -> Iterator[tuple[Level, str, str, np.ndarray]]:
        """Yield the level, name, test and pair indices of each concept and part that has pairs."""
        frame = self.frame.with_row_index("index")
        # Another letter case is tested as a word of its own, and would dilute the pooled effect.
        pooled_frame = frame.filter(pl.col("operation").ne_missing("insert_case"))
        for level, column in LEVEL_COLUMNS.items():
            level_frame = (frame if level == "word" else pooled_frame).drop_nulls(column)
            parts = level_frame.group_by(column, "test", maintain_order=True).agg("index")
            for name, test, indices in parts.iter_rows():
                yield level, name, test, np.array(indices)

    @cached_property
    def is_control(self) -> np.ndarray:
        """Whether each pair has control words on one side."""
        return self.frame["is_control"].fill_null(False).to_numpy()

    @cached_property
    def is_uncontrolled(self) -> np.ndarray:
        """Whether each pair belongs to the comparison without control words."""
        return ~self.is_control

    @cached_property
    def is_controlled(self) -> np.ndarray:
        """Whether each pair belongs to the comparison with control words, or has no twin there."""
        return self.frame["is_control"].fill_null(True).to_numpy()

    @cached_property
    def group_ids(self) -> np.ndarray:
        """An integer for each pair's group."""
        return self.frame["group"].rank("dense").to_numpy().astype(np.int64)

    @cached_property
    def differences(self) -> dict[str, np.ndarray]:
        """By column prefix, each class's output with the cue minus that without it."""
        differences = {}
        for prefix in ("prediction", "scores", "baseline"):
            if f"{prefix}_with" in self.frame.columns:
                with_cue, without_cue = (self.get_outputs(prefix, side) for side in CONDITIONS)
                differences[prefix] = with_cue - without_cue
                if prefix == "scores" and not self.is_rating:
                    mask = ~self.frame["test"].is_in(["templates", "swaps"]).to_numpy()
                    differences[prefix][mask] = _scale_to_boundary(with_cue, without_cue)[mask]
        return differences

    @cached_property
    def has_changed(self) -> np.ndarray:
        """Whether each pair's two predictions differ."""
        return np.abs(self.differences["prediction"]).sum(axis=1) > 0

    def get_outputs(self, prefix: str, condition: str) -> np.ndarray:
        """Return one side's probabilities or one-hot predictions, as pairs by classes."""
        column = self.frame[f"{prefix}_{condition}"]
        if prefix == "scores":
            outputs = column.to_numpy().astype(float)
        else:
            outputs = np.eye(len(self.classes.names))[self.classes.encode(column).to_numpy()]
        # After a swap of the segments, a consistent model names the other one.
        rows = self.frame["swapped_label"].is_not_null().arg_true().to_numpy()
        if condition == "without" and len(rows):
            first = self.classes.encode(self.frame["source_label"].gather(rows)).to_numpy()
            second = self.classes.encode(self.frame["swapped_label"].gather(rows)).to_numpy()
            outputs[rows, first], outputs[rows, second] = (
                outputs[rows, second],
                outputs[rows, first],
            )
        return outputs


class _Effect(NamedTuple):
    metric: RelianceMetric
    target_label: str | None
    class_weights: np.ndarray  # a vector, or a row for each pair of the whole table
    selection_count: float = 1


def estimate_reliance(pairs: PairPredictions) -> list[Contrast]:
    """Return the contrasts of each concept and part, for each test that has pairs of it."""
    contrasts = []
    for level, name, test, indices in pairs.iter_parts():
        if len(np.unique(pairs.group_ids[indices])) < 2:
            continue
        # Within a group of members, one's gain is another's loss, so the swaps have no direction.
        if test == "swaps" and level != "member":
            contrasts.append(_estimate_change_rate(pairs, name, indices))
            continue
        if test == "swaps":
            indices = indices[pairs.is_uncontrolled[indices]]
        outcomes: list[OutcomeName] = [] if pairs.is_rating else ["predictions"]
        if "scores" in pairs.differences:
            outcomes.append("scores")
        for effect in _select_effects(pairs, test, indices):
            for outcome in outcomes:
                contrast = _estimate_effect(pairs, name, test, indices, effect, outcome)
                if test == "swaps":
                    retest = partial(_estimate_excluding, pairs, contrast, indices, effect)
                    contrast = replace(contrast, estimate_excluding=retest)
                contrasts.append(contrast)
    return contrasts


def _scale_to_boundary(with_cue: np.ndarray, without_cue: np.ndarray) -> np.ndarray:
    """Return expit(d / 2) - expit(-d / 2), where d is the difference in log-odds."""
    log_odds = logit(np.clip([with_cue, without_cue], *PROBABILITY_RANGE))
    return np.tanh((log_odds[0] - log_odds[1]) / 4)


def _select_effects(pairs: PairPredictions, test: str, indices: np.ndarray) -> list[_Effect]:
    names = pairs.classes.names
    identity = np.eye(len(names))
    if test == "transplants":
        source_indices = pairs.classes.encode(pairs.frame["source_label"]).fill_null(-1).to_numpy()
        is_source = source_indices[:, None] == np.arange(len(names))
        return [_Effect("source_label_shift", None, is_source)]
    effects = []
    if pairs.classes.is_ordered:
        effects.append(_Effect("ordinal_shift", None, np.linspace(0, 1, len(names))))
    if len(names) <= 2:  # the other label's shift is the negative
        return effects or [_Effect("label_shift", names[-1], identity[-1])]
    label_indices = np.arange(len(names))
    if len(names) > MAX_TESTED_LABEL_COUNT:
        differences = pairs.differences["prediction"][indices]
        differences = (
            differences + pairs.differences.get("scores", pairs.differences["prediction"])[indices]
        )
        upper_bounds = (
            np.abs(differences.mean(axis=0)) + 2 * differences.std(axis=0) / len(indices) ** 0.5
        )
        label_indices = np.sort(np.argsort(-upper_bounds, kind="stable")[:MAX_TESTED_LABEL_COUNT])
    selection_count = len(names) / len(label_indices)
    return effects + [
        _Effect("label_shift", names[index], identity[index], selection_count)
        for index in label_indices
    ]


def _estimate_effect(
    pairs: PairPredictions,
    name: str,
    test: str,
    indices: np.ndarray,
    effect: _Effect,
    outcome_name: OutcomeName,
) -> Contrast:
    """Estimate `effect` against the cue's absence and against the control, and keep the smaller."""
    comparisons = [indices[pairs.is_uncontrolled[indices]]]
    if pairs.is_control[indices].any():
        comparisons.append(indices[pairs.is_controlled[indices]])
    prefix = "scores" if outcome_name == "scores" else "prediction"
    compute_values = partial(_compute_values, pairs, effect)
    indices = min(
        (comparison for comparison in comparisons if len(comparison)),
        key=lambda comparison: abs(compute_values(prefix, comparison).mean()),
    )
    values = compute_values(prefix, indices)
    group_ids = pairs.group_ids[indices]
    if test == "swaps":  # the swaps in one text stand or fall together
        group_ids, values = _compute_group_means(group_ids, values)
    # Scores can move steadily by little, so their pseudo-observations span the observed range.
    is_auxiliary = outcome_name == "scores" and not pairs.is_rating
    bound = float(np.abs(values).max()) if is_auxiliary else 1.0
    outcome = Outcome(values, -bound, bound)
    contrast = _estimate_mean(name, test, effect.metric, outcome, group_ids, pairs.is_constant)
    baseline = None
    if "baseline" in pairs.differences:
        baseline_values = compute_values("baseline", indices)
        if test == "swaps":
            _, baseline_values = _compute_group_means(pairs.group_ids[indices], baseline_values)
        baseline_outcome = Outcome(baseline_values, -1, 1)
        strata = _build_single_stratum(group_ids)
        baseline = estimate_baseline(strata, outcome, baseline_outcome, np.ones((1, 1)))[0]
    return replace(
        contrast,
        target_label=effect.target_label,
        outcome=outcome_name,
        selection_count=effect.selection_count,
        baseline=baseline,
        # How far scores move per changed prediction is unknown, so they can only show an effect.
        is_primary=contrast.is_primary and not is_auxiliary,
        sensitivity=0.0 if is_auxiliary else contrast.sensitivity,
    )


def _compute_values(
    pairs: PairPredictions, effect: _Effect, prefix: str, indices: np.ndarray
) -> np.ndarray:
    weights = effect.class_weights
    weights = weights if weights.ndim == 1 else weights[indices]
    return (pairs.differences[prefix][indices] * weights).sum(axis=1)


def _estimate_change_rate(pairs: PairPredictions, name: str, indices: np.ndarray) -> Contrast:
    """Estimate how many more predictions change by swapping members than by swapping controls."""
    group_ids, groups = np.unique(pairs.group_ids[indices], return_inverse=True)
    rates = []
    for mask in (pairs.is_uncontrolled[indices], pairs.is_control[indices]):
        change_counts = np.bincount(groups, pairs.has_changed[indices] & mask)
        rates.append(change_counts / np.maximum(np.bincount(groups, mask), 1))
    outcome = Outcome(rates[0] - rates[1], -1, 1)
    return _estimate_mean(name, "swaps", "change_rate", outcome, group_ids, pairs.is_constant)


def _estimate_mean(
    name: str,
    test: str,
    metric: RelianceMetric,
    outcome: Outcome,
    group_ids: np.ndarray,
    is_constant_model: bool,
) -> Contrast:
    group_sizes = np.unique(group_ids, return_counts=True)[1]
    # A few groups that all move alike show no variance. This is the p-value of a sign test.
    min_p_value = 0.5 ** (len(group_sizes) - 1)
    has_enough_groups = min_p_value < ALPHA
    return Contrast(
        name,
        metric,
        _build_single_stratum(group_ids).estimate(outcome, np.ones((1, 1)))[0],
        len(group_ids),
        perturbation=test,
        is_primary=has_enough_groups,
        sensitivity=float(has_enough_groups and not is_constant_model),
        min_p_value=min_p_value,
        effect_variance_factor=float((group_sizes**2).sum() / group_sizes.sum() ** 2),
    )


def _estimate_excluding(
    pairs: PairPredictions,
    contrast: Contrast,
    indices: np.ndarray,
    effect: _Effect,
    partner_names: Collection[str],
) -> Estimate | None:
    is_excluded = pairs.frame["partner"].gather(indices).is_in(list(partner_names)).to_numpy()
    # Without other partners, either of two members can be the cause.
    if is_excluded.all() or not is_excluded.any():
        return None
    remaining_indices = indices[~is_excluded]
    return _estimate_effect(
        pairs, contrast.concept, "swaps", remaining_indices, effect, contrast.outcome
    ).estimate


def _compute_group_means(
    group_ids: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    distinct_ids, groups = np.unique(group_ids, return_inverse=True)
    return distinct_ids, np.bincount(groups, values) / np.bincount(groups)


def _build_single_stratum(group_ids: np.ndarray) -> Strata:
    return Strata(np.zeros(len(group_ids), int), 1, RowGroups.from_ids(group_ids))
