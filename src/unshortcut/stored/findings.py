"""Schemas that all statistical tests share, and the gate. Effects are in percentage points."""

from typing import Literal

from pydantic import Field, InstanceOf

from unshortcut.reasons import Reason
from unshortcut.stored.mapping import ResultSchema

# A result holds reasons until it is shown or stored, and then their sentences.
Message = str | InstanceOf[Reason]
Verdict = Literal["shortcut", "clear", "expected", "inconclusive", "accepted"]
Evidence = Literal["data", "predictions", "scores", "edits"]
Decision = Literal["ship", "do not ship", "not enough evidence", "needs review"]
Level = Literal["pack", "group", "member", "word"]


class IntervalSchema(ResultSchema):
    """A point estimate with its confidence interval."""

    value: float
    ci_low: float | None
    ci_high: float | None


class EstimateSchema(ResultSchema):
    """A contrast with its interval center, standard error and degrees of freedom."""

    value: float
    centre: float
    error: float
    freedom: float


class ChangeSchema(ResultSchema):
    """A concept's absolute bias minus that of the baseline model, on the same rows."""

    concept: str
    outcome: Literal[
        "worse", "new shortcut", "better", "within tolerance", "no clear change", "not comparable"
    ]
    pull_of: str | None = None
    before: float | None = None
    after: float | None = None
    change: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_adjusted: float | None = None
    detectable: float | None = None
    part: str | None = None


class FindingSchema(ResultSchema):
    """A verdict on one concept. `detectable` is the minimum detectable effect."""

    concept: str
    verdict: Verdict = "inconclusive"
    evidence: Evidence = "predictions"
    tolerance: float = 5.0
    p_adjusted: float | None = None
    detectable: float | None = None
    rows_to_settle: int | None = None
    change: ChangeSchema | None = None


class UnderpoweredConceptSchema(ResultSchema):
    """A concept for which the rows cannot rule out a bias of `limit` points."""

    concept: str
    limit: float
    more_rows: int | None


class GateSchema(ResultSchema):
    """The result of the gate, with the reasons for a failure."""

    passed: bool
    reasons: list[Message]
    detectable: float | None
    weak: bool = False
    unsettled: list[UnderpoweredConceptSchema] = Field(default_factory=list)
