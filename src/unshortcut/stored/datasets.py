"""Schemas of the stage outputs that describe a study's datasets and trained models."""

from typing import Any

from pydantic import Field

from unshortcut.stored.concepts import ConceptSchema, LabelsSchema, TopicSchema
from unshortcut.stored.findings import FindingSchema
from unshortcut.stored.inspection import InspectionInputSchema
from unshortcut.stored.mapping import ResultSchema


class SourceSchema(ResultSchema):
    """A source file. `copy` is the path of its copy, and is empty for a data frame."""

    name: str
    role: str
    copy_path: str = Field(alias="copy")  # BaseModel reserves the name
    sha256: str
    url: str | None = None
    credit: str | None = None
    licence: str | None = None


class RawInfoSchema(ResultSchema):
    """The file `raw/dataset.json`."""

    labels: LabelsSchema
    sources: list[SourceSchema]
    notes: list[str]
    left_out: dict[str, list[int]]
    dropped: int
    word_labels: dict[str, bool]
    absent_parts: list[str]
    split_rule: dict[str, float] | None = None


class DiscoverySchema(ResultSchema):
    """The origin of discovered concepts. `inputs` is a hash of the rows and settings."""

    study: str
    tagger: str
    count: int
    inputs: str


class ReviewStateSchema(ResultSchema):
    """The candidates pending review. `search` describes the power of the scan."""

    waiting: list[str]
    search: FindingSchema
    unreviewed: dict[str, float] = Field(default_factory=dict)


class ConceptListSchema(ResultSchema):
    """The file `concepts/concepts.json`."""

    concepts: list[ConceptSchema]
    sources: list[SourceSchema]
    topics: list[TopicSchema]
    discovery: DiscoverySchema | None = None
    answers: list[ConceptSchema] = Field(default_factory=list)
    review: ReviewStateSchema | None = None


class TagQualitySchema(ResultSchema):
    """A tagger's agreement with reference tags, in percent."""

    rows: int
    unknown: int
    accuracy: float | None
    balanced_accuracy: float | None
    precision: float | None
    recall: float | None


class AnnotatedInfoSchema(ResultSchema):
    """The file `annotated/dataset.json`."""

    labels: LabelsSchema
    concepts: list[ConceptSchema]
    matched: dict[str, list[tuple[str, int]]]
    quality: dict[str, TagQualitySchema]
    notes: list[str]
    review: ReviewStateSchema | None = None


class TrainingSetSchema(ResultSchema):
    """A training set, and the method that built it."""

    name: str
    method: str
    concept: str | None
    is_skew: bool
    note: str
    built: bool = True
    partial: bool = False
    rows: int = 0
    added: int = 0
    dropped: int = 0
    changed: int = 0
    details: dict[str, Any] = Field(default_factory=dict)
    options: dict[str, Any] = Field(default_factory=dict)
    base: str = "original"
    baseline: str | None = None
    on_skew: bool = False
    targets: list[str] = Field(default_factory=list)


class ConceptProfileSchema(ResultSchema):
    """A concept's row counts by label, and its words of highest PMI."""

    labels_with: dict[str, int]
    labels_without: dict[str, int]
    words: list[tuple[str, float]]


class TrainingSetListSchema(ResultSchema):
    """The file `rebalanced/sets.json`."""

    sets: list[TrainingSetSchema]
    profiles: dict[str, ConceptProfileSchema] = Field(default_factory=dict)
    inspection_input: InspectionInputSchema | None = None


class RunSchema(ResultSchema):
    """One model, trained on one training set with one seed."""

    name: str
    model: str
    kind: str
    training_set: TrainingSetSchema
    seed: int
    fingerprint: str
    base_revision: str | None
    libraries: dict[str, str]
    model_files: dict[str, str]


class RunListSchema(ResultSchema):
    """A model's `cells.json`."""

    cells: list[RunSchema]
