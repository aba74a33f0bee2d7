"""Schemas of the model registry: manifests, champion moves and snapshots."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from unshortcut.stored.concepts import ConceptSchema, LabelsSchema
from unshortcut.stored.mapping import ResultSchema


class StoredFileSchema(ResultSchema):
    """A file, with the hashes that identify it in DVC and in the registry."""

    path: str
    md5: Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]
    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]


class ManifestSourceSchema(ResultSchema):
    """A source file, with its credit and licence."""

    name: str
    role: str
    file: StoredFileSchema
    url: str | None
    credit: str | None
    licence: str | None


class ManifestDatasetSchema(ResultSchema):
    """A dataset. `schema` is raw, annotated or rebalanced."""

    name: str
    schema_name: str = Field(alias="schema")  # BaseModel reserves the name
    file: StoredFileSchema
    notes: list[str] = Field(default_factory=list)


class FindingMetricsSchema(ResultSchema):
    """The verdict and metrics of one concept on one split."""

    split: str
    concept: str
    verdict: str
    metrics: dict[str, float]


class GitStateSchema(ResultSchema):
    """The project's commit, and whether it had uncommitted changes."""

    commit: str | None
    dirty: bool


class ManifestSchema(ResultSchema):
    """A registered version's `manifest.json`."""

    cell: str
    model: str
    kind: str
    seed: int
    params: dict[str, Any]
    git: GitStateSchema
    base_model: str | None
    base_revision: str | None
    libraries: dict[str, str]
    labels: LabelsSchema
    concepts: list[ConceptSchema]
    sources: list[ManifestSourceSchema]
    dropped: int
    datasets: list[ManifestDatasetSchema]
    side_files: list[StoredFileSchema]
    model_files: list[StoredFileSchema]
    predictions: StoredFileSchema
    figures: list[FindingMetricsSchema]
    package: dict[str, str] = Field(default_factory=dict)
    answers: list[ConceptSchema] = Field(default_factory=list)
    title: str | None = None


class ChampionMoveSchema(ResultSchema):
    """The MLflow tag that records a move of the alias `champion`."""

    action: Literal["promoted", "approved", "overrode the gate for", "rolled back to"]
    who: str
    when: str
    reason: str
    gate: str
    replaced: str | None


class SnapshotSchema(ResultSchema):
    """The SHA-256 of each file of a registry that was pushed to a remote."""

    mark: str
    database: str
    artifacts: dict[str, str]
