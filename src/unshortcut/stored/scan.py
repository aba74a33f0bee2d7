"""Schemas of a scan and of drift."""

from pydantic import Field

from unshortcut.stored.bias import AuditDocumentSchema, AuditRowSchema, AuditSchema, BiasSchema
from unshortcut.stored.concepts import ReviewDecision, RuleSchema
from unshortcut.stored.findings import Evidence, GateSchema, Verdict
from unshortcut.stored.mapping import ResultSchema
from unshortcut.stored.reliance import RelianceSchema


class ExcerptSchema(ResultSchema):
    """An excerpt with a candidate's spans, and the probability with and without them."""

    text: str
    spans: list[tuple[int, int]]
    label: str | None = None
    chance_with: float | None = None
    chance_without: float | None = None


class CountsSchema(ResultSchema):
    """The numbers of texts with and without a candidate, and of those that meet a condition."""

    texts_with: int
    counted_with: int
    texts_without: int
    counted_without: int


class CandidateFieldsSchema(ResultSchema):
    """The keys that stored and printed candidates share. `meaning` is the label relevance."""

    name: str
    kind: str
    definition: RuleSchema
    measured: Verdict
    evidence: Evidence
    p_adjusted: float
    towards: str | None
    reliance: float
    share: float
    meaning: float
    words: list[str]
    shown: list[ExcerptSchema]
    labelled: CountsSchema | None
    mistaken: CountsSchema | None
    edits: RelianceSchema | None = None
    picked: float | None = None
    is_probe: bool = False
    apart: str | None = None
    answer: ReviewDecision | None = None
    answered_by: str | None = None
    accuracy_cost: float | None = None
    required_sample_size: int | None = None
    has_large_effect: bool = False


class CandidateSchema(CandidateFieldsSchema):
    """A stored candidate, with the values that later decisions and the display order need."""

    keyword_frequencies: dict[str, int] = Field(default_factory=dict)
    is_function_word: bool = False
    priority: float = 0.0


class PrintedCandidateSchema(CandidateFieldsSchema):
    """A printed candidate. `harm` is its prevalence times its reliance."""

    verdict: Verdict
    claim: str
    harm: float
    examples: list[str]


class SingleSegmentSchema(ResultSchema):
    """The accuracy that one segment of a text pair gives alone."""

    which: str
    accuracy: float
    chance: float
    predicts_label: bool
    unchanged: float | None = None


class DriftSchema(ResultSchema):
    """A cue's prevalence in training texts and in new texts."""

    name: str
    texts_before: int
    texts_now: int
    before: float
    now: float
    resting: float
    has_changed: bool


class ScanSchema(ResultSchema):
    """A stored scan. `apart` holds the excluded candidates, and `reserve` the overflow."""

    suspects: list[CandidateSchema]
    apart: list[CandidateSchema]
    audit: AuditSchema
    candidates: dict[str, int]
    detectable: float
    has_model: bool
    has_labels: bool = True
    texts_asked: int = 0
    halves: list[SingleSegmentSchema] = Field(default_factory=list)
    tolerance: float = 5.0
    left_out: dict[str, list[int]] = Field(default_factory=dict)
    reserve: list[CandidateSchema] = Field(default_factory=list)
    figures: dict[str, BiasSchema] = Field(default_factory=dict)
    drifts: list[DriftSchema] | None = None
    untested_count: int = 0


class TrainScanSchema(ResultSchema):
    """The scan of a study's training rows. `inputs` is a hash of the rows and settings."""

    inputs: str
    scan: ScanSchema


class DriftDocumentSchema(ResultSchema):
    """The MLflow artifact `drift.json`."""

    cues: list[DriftSchema]


class ScanRowSchema(AuditRowSchema):
    """A row of a scan's table."""

    kind: str
    rows: int
    evidence: Evidence
    claim: str
    reliance: float
    harm: float
    answer: ReviewDecision | None
    words: list[str]
    accuracy_cost: float | None


class ScanDocumentSchema(AuditDocumentSchema):
    """The result of `ScanResult.to_dict`."""

    concepts: list[ScanRowSchema]  # type: ignore[assignment]
    suspects: list[PrintedCandidateSchema]
    apart: list[PrintedCandidateSchema]
    candidates: dict[str, int]
    detectable: float
    has_model: bool
    texts_asked: int
    drifts: list[DriftSchema] | None
    halves: list[SingleSegmentSchema]
    pending: list[str]


class ScanCommandSchema(ScanDocumentSchema):
    """The output of `unshortcut scan --json`."""

    left_out: dict[str, list[int]]
    gate: GateSchema | None
