"""Schemas of a fitted `RobustClassifier` and of a rebalanced training set."""

from typing import Any

from pydantic import Field

from unshortcut.stored.bias import AuditSchema
from unshortcut.stored.findings import Verdict
from unshortcut.stored.mapping import ResultSchema, VersionedSchema
from unshortcut.stored.reliance import CounterfactualMetricsSchema


class TrialSchema(ResultSchema):
    """The metrics of one method and strength. `lean` is the absolute signed bias."""

    method: str
    strength: float | None
    lean: float | None
    stratum_accuracy: float
    accuracy: float
    standing: str = ""


class FixMetricsSchema(ResultSchema):
    """One model's held-out metrics. `elsewhere` is its out-of-domain accuracy."""

    accuracy: float | None
    recalls: dict[str, float]
    proof: CounterfactualMetricsSchema | None
    elsewhere: float | None


class FixReportSchema(ResultSchema):
    """The selected fix. `before` and `after` are audits of the held-out rows."""

    method: str
    strength: float | None
    reason: str
    concepts: list[str]
    notes: list[str]
    trials: list[TrialSchema]
    before: AuditSchema | None = None
    after: AuditSchema | None = None
    leans: dict[str, tuple[float, float | None]] = Field(default_factory=dict)
    figures: list[FixMetricsSchema] = Field(default_factory=list)


class FixRowSchema(ResultSchema):
    """A row of a fix report's table."""

    concept: str
    bias_before: float | None
    bias_after: float | None
    lean_before: float | None
    lean_after: float | None
    verdict_before: Verdict | None
    verdict_after: Verdict | None
    outcome: str | None


class FixReportDocumentSchema(FixReportSchema, VersionedSchema):
    """The result of `FixReport.to_dict`."""

    table: list[FixRowSchema]


class RobustFileSchema(ResultSchema):
    """The file `robust.json`. `params` holds constructor arguments; `dtype` types `labels`."""

    params: dict[str, Any]
    labels: list[Any]
    dtype: str
    report: FixReportSchema


class RobustStateSchema(ResultSchema):
    """The JSON inside a pickled classifier. `model` has the keys of `model.json`."""

    model: dict[str, Any]
    settings: dict[str, Any]
    report: FixReportSchema


class StratumRowSchema(ResultSchema):
    """The percentage of a label's weight that has a concept, before and after rebalancing."""

    concept: str
    label: str
    share_before: float | None
    share_after: float | None
    offset: float | None


class RebalancedDocumentSchema(VersionedSchema):
    """The result of `Rebalanced.to_dict`."""

    note: str
    strata: list[StratumRowSchema]
    texts: list[str]
    labels: list[Any]
    weights: list[float]
    offsets: list[list[float]]
    classes: list[Any]
    sources: list[int]
