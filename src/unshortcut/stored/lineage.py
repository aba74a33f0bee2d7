"""Schemas of `unshortcut lineage --json`, which merges the sections that its options select."""

from typing import Any

from unshortcut.stored.findings import IntervalSchema
from unshortcut.stored.manifest import ChampionMoveSchema, ManifestDatasetSchema, ManifestSchema
from unshortcut.stored.mapping import ResultSchema, VersionedSchema


class RowCountsSchema(ResultSchema):
    """Counts of changed rows, for one concept and label."""

    concept: str | None
    label: str | None
    rows: int
    added: int
    dropped: int
    changed: int
    reweighted: int


class DatasetDifferenceSchema(ResultSchema):
    """The difference between two datasets."""

    total: RowCountsSchema
    tallies: list[RowCountsSchema]
    examples: dict[str, list[str]]
    relabelled: int = 0
    edited: int = 0
    moved: int = 0


class LineageStepSchema(ResultSchema):
    """A dataset, and its difference from the one that it was built from."""

    dataset: ManifestDatasetSchema
    difference: DatasetDifferenceSchema | None
    authors: list[str]


class DecisionRecordSchema(ResultSchema):
    """A review decision, and the commit that recorded it."""

    concept: str
    answer: str
    answered_by: str | None
    commit: str | None = None
    author: str | None = None
    date: str | None = None


class HistorySchema(ResultSchema):
    """The history of a registered version. `lost` describes missing files."""

    model: str
    aliases: list[str]
    promotion: str | None
    manifest: ManifestSchema
    steps: list[LineageStepSchema]
    lost: list[str]
    answers: list[DecisionRecordSchema]
    moves: list[ChampionMoveSchema]


class RowOccurrenceSchema(ResultSchema):
    """A traced row in one dataset, and the ids of its children."""

    dataset: str
    row: dict[str, Any] | None
    children: list[str]


class RedefinitionSchema(ResultSchema):
    """A change in a concept's definition between two versions."""

    concept: str
    change: str


class MetricChangeSchema(ResultSchema):
    """A metric of two versions on the same rows."""

    name: str
    before: IntervalSchema | None
    after: IntervalSchema | None
    change: IntervalSchema | None
    outcome: str = ""


class ChangedPredictionSchema(ResultSchema):
    """A row for which two versions predict different labels."""

    id: str
    text: str
    label: str
    before: str
    after: str


class PredictionComparisonSchema(ResultSchema):
    """Two versions' predictions on the same test rows."""

    rows: int
    left_out: int
    accuracy: MetricChangeSchema
    biases: list[MetricChangeSchema]
    changed: int
    put_right: int
    made_wrong: int
    examples: list[ChangedPredictionSchema]


class VersionComparisonSchema(ResultSchema):
    """The differences between two registered versions."""

    model: str
    against: str
    settings: dict[str, tuple[Any, Any]]
    datasets: dict[str, DatasetDifferenceSchema | None]
    definitions: list[RedefinitionSchema]
    same_rows: PredictionComparisonSchema | None
    not_compared: str | None


class HistorySectionSchema(HistorySchema, VersionedSchema):
    """The first section."""


class DamagedSectionSchema(VersionedSchema):
    """The first section, if the manifest is missing or altered."""

    model: str


class RowSectionSchema(ResultSchema):
    """The section of `--row`."""

    row: list[RowOccurrenceSchema]


class AgainstSectionSchema(ResultSchema):
    """The section of `--against`."""

    against: VersionComparisonSchema


class VerificationSectionSchema(ResultSchema):
    """The last section. `verified` is null without `--verify`."""

    verified: bool | None
    faults: list[str]
