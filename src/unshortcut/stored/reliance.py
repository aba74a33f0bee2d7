"""Schemas of perturbation tests."""

from typing import Literal

from pydantic import Field

from unshortcut.stored.bias import AuditDocumentSchema
from unshortcut.stored.findings import (
    EstimateSchema,
    Evidence,
    FindingSchema,
    GateSchema,
    IntervalSchema,
    Level,
    Message,
    Verdict,
)
from unshortcut.stored.mapping import ResultSchema, VersionedSchema


class PredictionShiftSchema(ResultSchema):
    """The shift in predictions that decides a verdict."""

    label: str | None
    size: IntervalSchema
    beyond_baseline: IntervalSchema | None = None


class ExamplePairSchema(ResultSchema):
    """A text with and without a concept, and the prediction for each."""

    text_with: str
    answer_with: str
    text_without: str
    answer_without: str


class FlipSchema(FindingSchema):
    """The perturbation test of one concept. `changed` is a percentage of `pairs`."""

    evidence: Evidence = "edits"
    pairs: int
    changed: float
    shift: IntervalSchema | None = None
    towards: str | None = None
    gain: IntervalSchema | None = None
    beyond_baseline: IntervalSchema | None = None
    decisive: PredictionShiftSchema | None = None
    confidence: float | None = None
    groups: int | None = None
    one_class: bool = False
    sides: tuple[str, str] | None = None
    share_with: float | None = None
    share_without: float | None = None
    examples: list[ExamplePairSchema] = Field(default_factory=list)
    is_by_content: bool = False


class PartFlipSchema(ResultSchema):
    """The test of a part of a pack. `echo_of` names a part that explains its effect."""

    pack: str
    test: Literal["templates", "swaps", "edits", "transplants", "order", "padding"]
    level: Level
    flip: FlipSchema
    score_with: float | None = None
    score_without: float | None = None
    evidence: Evidence = "predictions"
    example: ExamplePairSchema | None = None
    echo_of: str | None = None


class FlipTestSchema(ResultSchema):
    """The perturbation tests of several concepts. `texts_asked` is the query count."""

    flips: list[FlipSchema]
    notes: list[Message]
    texts_asked: int = 0
    parts: list[PartFlipSchema] = Field(default_factory=list)


class RelianceSchema(ResultSchema):
    """A scan candidate's reliance, in points. `towards` is a label index."""

    points: float
    at_most: float
    p: float
    deleted: float | None
    moved: float | None
    texts: int
    towards: int | None


class CounterfactualMetricsSchema(ResultSchema):
    """Accuracy on original texts, and with the cues deleted or transplanted."""

    concepts: list[str]
    rows: int
    accuracy: float
    removed: float
    moved: float
    changed: EstimateSchema
    recalls: dict[str, float]


class FlipRowSchema(ResultSchema):
    """A row of the table of perturbation tests."""

    concept: str
    pairs: int
    changed: float
    effect: float | None
    ci_low: float | None
    ci_high: float | None
    p_adjusted: float | None
    favours: str | None
    verdict: Verdict


class _FlipHeaderSchema(VersionedSchema):
    """The keys that precede the rest of the printed tests."""

    concepts: list[FlipRowSchema]


class FlipDocumentSchema(FlipTestSchema, _FlipHeaderSchema):
    """The result of `FlipResult.to_dict`."""


class PrintedFlipSchema(FlipSchema):
    """A test as the command prints it. `moves` is whether its effect is significant."""

    moves: bool


class _FlipCommandHeaderSchema(VersionedSchema):
    """The keys that both forms of the command print first."""

    concepts: list[PrintedFlipSchema]
    notes: list[Message]


class FlipFileCommandSchema(_FlipCommandHeaderSchema):
    """The output of `unshortcut flip --json` for a file of pairs."""

    gate: GateSchema | None


class FlipModelCommandSchema(_FlipCommandHeaderSchema):
    """The output of `unshortcut flip --model --json`."""

    parts: list[PartFlipSchema]
    texts_asked: int
    audit: AuditDocumentSchema | None
    gate: GateSchema | None
