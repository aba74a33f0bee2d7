"""The summary metrics of a run, and the minimums that a user sets for them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from unshortcut.analysis.results import AuditSummary
from unshortcut.errors import InputError, suggest
from unshortcut.reasons import Reason
from unshortcut.stored.mapping import dump_record
from unshortcut.stored.study import ScorecardSchema
from unshortcut.study.findings import RunAudit
from unshortcut.study.params import SelectSettings


@dataclass(frozen=True)
class Scorecard:
    """A run's metrics in percent: accuracies on dev, and biases on the validation rows.

    Attributes:
        accuracy: The overall accuracy.
        macro_f1: The mean F1 score of the labels.
        worst_recall: The lowest recall of any label.
        accuracy_cue_moved: The accuracy with transplanted cues, if any concept has spans.
        worst_bias: The largest absolute Bias@C.
        shortcuts_left: The number of concepts that have a shortcut.
    """

    accuracy: float
    macro_f1: float | None
    worst_recall: float
    accuracy_cue_moved: float | None
    worst_bias: float | None
    shortcuts_left: int

    @classmethod
    def from_audit(cls, audit: RunAudit) -> Self:
        """Summarize `audit` without reading any test row."""
        dev = audit.results["dev"]
        evaluation = audit.evaluation
        biases = [
            abs(finding.bias)
            for finding in evaluation.audit.findings
            if finding.bias is not None and finding.verdict != "expected"
        ]
        counterfactual = evaluation.counterfactual
        return cls(
            dev.accuracy,
            dev.macro_f1,
            min(dev.recalls.values()),
            counterfactual.transplanted_accuracy if counterfactual else None,
            max(biases, default=None),
            len(evaluation.shortcuts),
        )

    def to_metrics(self) -> dict[str, float]:
        """Return the defined metrics, under the names that DVC and MLflow show."""
        values = dump_record(ScorecardSchema, self)
        return {name: round(value, 1) for name, value in values.items() if value is not None}


def check_minimum_labels(settings: SelectSettings, labels: Collection[str]) -> None:
    """Raise an InputError if `settings.min_recall` names a label that is not in `labels`."""
    for label in settings.min_recall if isinstance(settings.min_recall, dict) else ():
        if label not in labels:
            raise InputError(
                f"select.min_recall: there is no label {label!r}. {suggest(label, labels)}"
            )


def find_unmet_minimums(result: AuditSummary, settings: SelectSettings) -> list[Reason]:
    """Return a reason for each of `min_accuracy`, `min_macro_f1` and `min_recall` that fails."""
    reasons = []
    for metric, value, minimum in (
        ("accuracy", result.accuracy, settings.min_accuracy),
        ("macro-F1", result.macro_f1 or 0, settings.min_macro_f1),
    ):
        if value < minimum:
            reasons.append(Reason("under minimum", measure=metric, value=value, floor=minimum))
    for label, recall in result.recalls.items():
        if recall < (minimum := settings.get_min_recall(label)):
            reasons.append(Reason("recall under minimum", label=label, value=recall, floor=minimum))
    return reasons
