"""What a fix loses against the unfixed model on the same rows, and whether the budgets allow it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from unshortcut.evidence.comparison import compute_mean_correctness
from unshortcut.evidence.estimates import DECIMALS, Estimate
from unshortcut.evidence.outcomes import LabeledPredictions
from unshortcut.evidence.strata import Strata
from unshortcut.reasons import Reason


@dataclass(frozen=True)
class Losses:
    """The points that a model loses against its baseline. A gain is negative.

    Attributes:
        accuracies: By metric: "accuracy" and "balanced accuracy".
        recalls: By label. A label with too few rows for an estimate has no entry.
    """

    accuracies: dict[str, Estimate]
    recalls: dict[str, Estimate]


def estimate_losses(model: LabeledPredictions, baseline: LabeledPredictions) -> Losses:
    """Return the paired losses of `model`. Accuracy alone would hide those on a rare label."""
    loss = compute_mean_correctness([baseline]).subtract(compute_mean_correctness([model]))
    groups = model.dataset.groups
    labels = np.array(model.classes.names)
    all_rows = Strata(np.zeros(len(model.y_true), int), 1, groups)
    by_label = Strata(model.y_true, len(labels), groups)
    if not by_label.is_testable.any():
        return Losses({}, {})
    weights = np.eye(len(labels))[by_label.is_testable]
    balanced, *recalls = by_label.estimate(loss, np.vstack([weights.mean(axis=0), weights]))
    return Losses(
        {"accuracy": all_rows.estimate(loss, np.ones((1, 1)))[0], "balanced accuracy": balanced},
        dict(zip(labels[by_label.is_testable].tolist(), recalls, strict=True)),
    )


def is_over_budget(loss: float, budget: float) -> bool:
    """Return whether `loss` is above `budget` by more than a rounding error."""
    return round(loss - budget, DECIMALS) > 0


def check_ood_losses(losses: Losses, accuracy_budget: float) -> Reason | None:
    """Return why rows from another source rule out a fix, if they do.

    Such rows are few. So a fix that loses on them must stay within the budget by a standard error.
    """
    for metric, loss in losses.accuracies.items():
        if loss.value > 0 and is_over_budget(loss.value + loss.standard_error, accuracy_budget):
            return Reason("ood loss", cost=loss.value, error=loss.standard_error, metric=metric)
    return None


def find_significant_losses(
    losses: Mapping[str, Estimate], budget: float, confirmed_keys: Collection[str] = ()
) -> dict[str, float]:
    """Return the `losses` above `budget` that are significant, or that other rows confirm."""
    return {
        key: loss.value
        for key, loss in losses.items()
        if is_over_budget(loss.value, budget)
        and (loss.compute_interval()[0] > 0 or key in confirmed_keys)
    }
