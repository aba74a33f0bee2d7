"""The settings of a fit of one model, and the record of the fix that it selected."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from unshortcut.analysis.results import AuditSummary
from unshortcut.errors import InputError, suggest
from unshortcut.evidence.gate import ACCURACY_BUDGET
from unshortcut.evidence.selection_metrics import HeldOutMetrics
from unshortcut.fixes import FIXES, get_fix
from unshortcut.fixes.contract import Strength
from unshortcut.fixes.settings import TrainingSetSettings
from unshortcut.reasons import Message
from unshortcut.settings import Settings
from unshortcut.stored.mapping import map_to_key

SELECTED = "kept"  # the `standing` of the selected candidate


class FitSettings(Settings):
    """The arguments of `RobustClassifier`, validated."""

    method: str
    strength: Strength | None = None
    accuracy_budget: float = Field(ACCURACY_BUDGET, ge=0)
    folds: int | None = Field(None, ge=0, le=20)
    settings: TrainingSetSettings


@dataclass(frozen=True)
class CandidateRow:
    """One method's metrics on the validation rows, in points.

    Attributes:
        method: The method.
        strength: The strength of its offsets, if it has any.
        bias: The mean absolute signed bias.
        stratum_accuracy: The accuracy where the concepts are of no help.
        accuracy: The overall accuracy.
        standing: `SELECTED`, or why it was excluded, or empty.
    """

    method: str
    strength: float | None
    bias: Annotated[float | None, map_to_key("lean")]
    stratum_accuracy: float
    accuracy: float
    standing: Message = ""


@dataclass(frozen=True)
class FitRecord:
    """The selected fix, and its evidence.

    Attributes:
        method: The method.
        strength: The strength of its offsets, if it has any.
        reason: Why it was selected.
        concepts: The concepts that it treats.
        notes: What it changed, and any warnings.
        trials: A row for each candidate that was evaluated.
        before: The audit of the validation rows without the fix, if any rows were held out.
        after: The same with the fix, if there is one.
        leans: Each concept's signed bias without the fix and with it.
        metrics: The overall metrics without the fix, and then with it.
    """

    method: str
    strength: float | None
    reason: Message
    concepts: list[str]
    notes: list[Message]
    trials: list[CandidateRow]
    before: AuditSummary | None = None
    after: AuditSummary | None = None
    leans: dict[str, tuple[float, float | None]] = field(default_factory=dict)
    metrics: Annotated[list[HeldOutMetrics], map_to_key("figures")] = field(default_factory=list)


def check_method(method: Any, other_methods: Sequence[str] = ()) -> None:
    """Raise an InputError unless `method` is a fix that works outside a study."""
    fixes = {name: fix for name in FIXES if not (fix := get_fix(name)).plants_shortcut}
    valid_methods = [*other_methods, "original"]
    valid_methods += [name for name, fix in fixes.items() if not fix.required_resource]
    if method in valid_methods:
        return
    if isinstance(method, str) and method in fixes:
        raise InputError(
            f"The method {method!r} needs {fixes[method].required_resource}, so use it through "
            "`run_study` or the pipeline. 'splice' and 'swap' need nothing."
        )
    raise InputError(f"There is no method {method!r}. {suggest(str(method), valid_methods)}")
