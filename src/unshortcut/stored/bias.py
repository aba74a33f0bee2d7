"""Schemas of an audit. The suffixes `_c` and `_noc` mean with and without the concept."""

from typing import Literal

from pydantic import Field

from unshortcut.stored.concepts import SourceKind, TopicSchema
from unshortcut.stored.findings import (
    ChangeSchema,
    FindingSchema,
    GateSchema,
    IntervalSchema,
    Level,
    Message,
    Verdict,
)
from unshortcut.stored.mapping import ResultSchema, VersionedSchema

TestKind = Literal["bias", "pull", "label gap", "errors"]


class EffectSchema(ResultSchema):
    """An effect with its confidence interval and adjusted p-value."""

    value: float
    ci_low: float
    ci_high: float
    p_adjusted: float


class LabelMetricsSchema(ResultSchema):
    """One label's accuracy and error rates. `pull` is its one-vs-rest bias."""

    label: str
    rows_c: int
    rows_noc: int
    acc_c: float | None
    acc_noc: float | None
    delta: float | None
    pull: EffectSchema | None = None
    wrong_c: float | None = None
    wrong_noc: float | None = None
    baseline_wrong_c: float | None = None
    baseline_wrong_noc: float | None = None


class ConfusionCellSchema(ResultSchema):
    """The change in the rate at which `label` is misclassified as `towards`."""

    label: str | None
    towards: str
    change: EffectSchema


class RateSchema(ResultSchema):
    """An error rate with and without a concept."""

    with_concept: IntervalSchema | None
    without_concept: IntervalSchema | None
    difference: IntervalSchema | None


class ErrorRatesSchema(ResultSchema):
    """Error rates and AUCs of a binary task."""

    positive_label: str
    false_positive: RateSchema
    false_negative: RateSchema
    auc_c: float | None
    auc_noc: float | None


class LengthCheckSchema(ResultSchema):
    """A bias that is estimated again among texts of similar length."""

    median_c: float
    median_noc: float
    outcome: Literal["holds", "fades", "unclear"]
    within_bands: IntervalSchema | None


class TagCheckSchema(ResultSchema):
    """The verified tags by which a bias is corrected."""

    rows: int
    accuracy: float
    uncorrected_bias: float | None


class PartBiasSchema(FindingSchema):
    """Bias@C of a pack, group or member. `concept` is the pack, and `name` the part's path."""

    concept: str = ""
    name: str
    level: Level
    rows: int
    reason: Message
    bias: float | None
    ci_low: float | None
    ci_high: float | None
    favours: str | None
    error_rates: ErrorRatesSchema | None
    rests_on: TestKind | None = None
    is_tied: bool = False


class BiasSchema(FindingSchema):
    """Bias@C of one concept. `rests_on` names the test that makes it a shortcut."""

    reason: Message
    rows_c: int
    rows_noc: int
    rows_unknown: int
    labels: list[LabelMetricsSchema]
    worst_group_accuracy: float | None
    source: str | None = None
    cause: Message = "cause not tested"
    bias: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    favours: str | None = None
    acc_c: float | None = None
    acc_noc: float | None = None
    accuracy_gap: EffectSchema | None = None
    has_gap: bool = False
    rows_needed: int | None = None
    matched_words: list[tuple[str, int]] = Field(default_factory=list)
    warnings: list[Message] = Field(default_factory=list)
    rests_on: TestKind | None = None
    labels_left_out: list[str] = Field(default_factory=list)
    error_route: ConfusionCellSchema | None = None
    error_rates: ErrorRatesSchema | None = None
    length: LengthCheckSchema | None = None
    tag_check: TagCheckSchema | None = None
    wrong_tags_allowed: float | None = None
    parts: list[PartBiasSchema] = Field(default_factory=list)
    rests_on_part: str | None = None
    harm: float | None = None
    source_kind: SourceKind | None = None
    at_most: float | None = None


class ValueRatesSchema(ResultSchema):
    """Rates of one label, for one value of a categorical column."""

    value: str
    label: str
    rows: int
    recall: float | None
    false_positive_rate: float | None


class WorstPairSchema(ResultSchema):
    """The two values of a categorical column with the largest bias between them."""

    value: str
    against: str
    favours: str | None
    bias: float
    ci_low: float
    ci_high: float


class CategoricalFeatureSchema(ResultSchema):
    """The joint test of a categorical column."""

    name: str
    p_joint: float | None
    rates: list[ValueRatesSchema]
    worst_pair: WorstPairSchema | None


class BaselineAccuracySchema(ResultSchema):
    """The baseline model's accuracy, and the audited model's gain over it."""

    accuracy: float
    gain: IntervalSchema


class AuditSchema(ResultSchema):
    """An audit. `strays` counts the predictions that are outside `labels`."""

    rows: int
    groups: int
    labels: list[str]
    ordered: bool
    accuracy: float
    balanced_accuracy: float
    recalls: dict[str, float]
    beats_chance: bool
    one_class: bool
    strays: int
    findings: list[BiasSchema]
    notes: list[Message]
    families: list[CategoricalFeatureSchema] = Field(default_factory=list)
    changes: list[ChangeSchema] = Field(default_factory=list)
    thin_labels: list[str] = Field(default_factory=list)
    baseline: BaselineAccuracySchema | None = None
    score_sharpness: float = 1.0
    macro_f1: float | None = None


class AuditRowSchema(ResultSchema):
    """A row of an audit's table."""

    concept: str
    bias: float | None
    ci_low: float | None
    ci_high: float | None
    p_adjusted: float | None
    favours: str | None
    acc_c: float | None
    acc_noc: float | None
    verdict: Verdict


class _AuditHeaderSchema(VersionedSchema):
    """The keys that precede the rest of a printed audit."""

    rows: int
    concepts: list[AuditRowSchema]


class AuditDocumentSchema(AuditSchema, _AuditHeaderSchema):
    """The result of `AuditResult.to_dict`."""


class AuditCommandSchema(AuditDocumentSchema):
    """The output of `unshortcut audit --json`."""

    left_out: dict[str, list[int]]
    topics: list[TopicSchema]
    gate: GateSchema | None


class BiasMetricsSchema(ResultSchema):
    """A concept's metrics in DVC, MLflow and the manifest. Null values are omitted."""

    bias_at_c: float | None
    ci_low: float | None
    ci_high: float | None
    acc_c: float | None
    acc_noc: float | None
