"""Schemas of a study's evaluations, selection and promotion."""

from typing import Any, Literal

from pydantic import Field, model_validator

from unshortcut.stored.bias import AuditSchema
from unshortcut.stored.datasets import ReviewStateSchema, RunSchema
from unshortcut.stored.findings import (
    ChangeSchema,
    Decision,
    EstimateSchema,
    GateSchema,
    IntervalSchema,
)
from unshortcut.stored.mapping import ResultSchema, VersionedSchema
from unshortcut.stored.migrations import migrate_run_audit
from unshortcut.stored.reliance import CounterfactualMetricsSchema, FlipSchema


class MisclassifiedRowSchema(ResultSchema):
    """A misclassified row. `place` identifies it."""

    place: str
    text: str
    label: str
    prediction: str


class EvaluationSchema(ResultSchema):
    """The evidence for selection. Only the keys from `on_test` onwards can use test rows."""

    result: AuditSchema
    gate: GateSchema
    stratum_recalls: dict[str, dict[str, float]]
    edits: dict[str, FlipSchema] = Field(default_factory=dict)
    cross_fitted: int = 0
    leans: dict[str, EstimateSchema] = Field(default_factory=dict)
    proof: CounterfactualMetricsSchema | None = None
    accepted_associations: list[str] = Field(default_factory=list)
    joint_shortcuts: list[str] = Field(default_factory=list)
    on_test: dict[str, dict[str, str]] = Field(default_factory=dict)
    open_concepts: dict[str, float | None] = Field(default_factory=dict)
    rows_to_settle: int | None = None
    ungated_bias: list[str] = Field(default_factory=list)


class LossesSchema(ResultSchema):
    """The points lost against the unfixed model on one split, by metric and by label."""

    accuracies: dict[str, EstimateSchema]
    recalls: dict[str, EstimateSchema]


class RunAuditSchema(ResultSchema):
    """The audits of one run, by split. `scrutiny` is its evaluation for selection."""

    cell: RunSchema
    results: dict[str, AuditSchema]
    examples: dict[str, dict[str, list[MisclassifiedRowSchema]]]
    flips: list[FlipSchema]
    reading_metrics: dict[str, float]
    vote_shares: dict[str, float]
    scrutiny: EvaluationSchema
    losses: dict[str, LossesSchema] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _migrate_values(cls, values: Any) -> Any:
        return migrate_run_audit(values) if isinstance(values, dict) else values


class PairedComparisonSchema(ResultSchema):
    """The changes in bias, accuracy and recall from a baseline, over seeds."""

    changes: list[ChangeSchema]
    accuracy: IntervalSchema | None
    recalls: dict[str, IntervalSchema]
    accuracy_by_seed: list[float]


class BaselineComparisonSchema(ResultSchema):
    """The comparison of a training set with its baseline, on one split."""

    model: str
    training_set: str
    baseline: str
    concept: str | None
    split: str
    comparison: PairedComparisonSchema


class SkewRemovalSchema(ResultSchema):
    """The Bias@C that a skew added and a fix removed, summed over the concepts."""

    concepts: list[str]
    added: IntervalSchema
    removed: IntervalSchema
    share: IntervalSchema | None
    accuracy: float


class MethodSkewRemovalSchema(ResultSchema):
    """The skew removal of one model and method, on one split."""

    model: str
    method: str
    split: str
    recovery: SkewRemovalSchema


class FindingsSchema(ResultSchema):
    """The file `findings.json`."""

    audits: list[RunAuditSchema]
    fixes: list[BaselineComparisonSchema]
    repairs: list[MethodSkewRemovalSchema]
    fixes_to_choose_by: list[BaselineComparisonSchema] = Field(default_factory=list)
    discovered: list[str] = Field(default_factory=list)
    review: ReviewStateSchema | None = None


class RankingRowSchema(ResultSchema):
    """A candidate model in the ranking. `excluded` is its exclusion reason."""

    name: str
    bias: float | None
    accuracy: float
    mitigated: bool
    excluded: str | None
    stratum_accuracy: float | None = None
    cells: list[str] = Field(default_factory=list)
    score: float | None = None


class SelectionSchema(ResultSchema):
    """The file `winner.json`."""

    winner: str
    recipe: str
    reason: str
    standings: list[RankingRowSchema]
    by_model: dict[str, str] = Field(default_factory=dict)
    advice: str = ""
    require_evidence: bool = True
    review: ReviewStateSchema | None = None
    untried: list[str] = Field(default_factory=list)
    floors: dict[str, Any] = Field(default_factory=dict)


class PromotionSchema(ResultSchema):
    """The decision whether the winner becomes the champion."""

    outcome: Literal["proven", "unproven", "refused"]
    reason: str
    decision: Decision = "ship"
    advice: str = ""
    final: bool = True
    champion_fault: str = ""


class ScorecardSchema(ResultSchema):
    """A candidate model's metrics in DVC and MLflow. Null values are omitted."""

    accuracy: float
    macro_f1: float | None
    worst_recall: float
    accuracy_cue_moved: float | None
    worst_bias: float | None
    shortcuts_left: int


class StudyDocumentSchema(VersionedSchema):
    """The result of `StudyResult.to_dict`."""

    findings: FindingsSchema
    choice: SelectionSchema
    promotion: PromotionSchema
