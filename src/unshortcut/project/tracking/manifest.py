"""A version's manifest: how it was made, and the hash of every file from source to model."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from unshortcut import files
from unshortcut.concepts.concept import Concept
from unshortcut.data.labels import Labels
from unshortcut.stored.manifest import ManifestSchema
from unshortcut.stored.mapping import dump_record, load_record, map_to_key

FILE_NAME = "manifest.json"


@dataclass(frozen=True)
class StoredFile:
    """A file and its hashes."""

    path: str  # relative to the project directory
    md5: str  # its key in DVC's cache
    sha256: str  # its key in the archive


@dataclass(frozen=True)
class Source:
    """A source file, with its credit and licence."""

    name: str
    role: str  # what it was read for: rows, counterfactuals, concepts and so on
    file: StoredFile
    url: str | None
    credit: str | None
    licence: str | None


@dataclass(frozen=True)
class Dataset:
    """One dataset in the chain from the raw rows to a training set."""

    name: str  # raw, annotated, or a training set's name
    schema: str  # raw, annotated or rebalanced
    file: StoredFile
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FindingMetrics:
    """The verdict and metrics of one concept on one split."""

    split: str
    concept: str
    verdict: str
    metrics: dict[str, float]


@dataclass(frozen=True)
class GitState:
    """The project's commit, and whether it had uncommitted changes."""

    commit: str | None
    dirty: bool  # ignores dvc.lock, which the run itself writes


@dataclass(frozen=True)
class Manifest:
    """The content of a registered version's manifest.json."""

    run_name: Annotated[str, map_to_key("cell")]
    model: str
    kind: str
    seed: int
    params: dict[str, Any]
    git: GitState
    base_model: str | None
    base_revision: str | None
    libraries: dict[str, str]
    labels: Labels
    concepts: list[Concept]
    sources: list[Source]
    dropped: int  # rows of the source that never reached the raw dataset
    datasets: list[Dataset]  # each is made from the one before, and the last trained the model
    side_files: list[StoredFile]  # counterfactuals and flip-test pairs
    model_files: list[StoredFile]
    predictions: StoredFile
    finding_metrics: Annotated[list[FindingMetrics], map_to_key("figures")]
    package: dict[str, str] = field(default_factory=dict)  # SHA-256 of the registry's own files
    decisions: Annotated[list[Concept], map_to_key("answers")] = field(default_factory=list)
    title: str | None = None  # the display name, which an older manifest lacks

    @property
    def stored_files(self) -> list[StoredFile]:
        """All files that the pipeline read or wrote for this version."""
        chain = [item.file for item in self.sources] + [item.file for item in self.datasets]
        return [*chain, *self.side_files, *self.model_files, self.predictions]

    @property
    def data_files(self) -> list[StoredFile]:
        """The stored files that are not in the served package."""
        return [file for file in self.stored_files if file not in self.model_files]

    def write(self, path: Path) -> None:
        """Write the manifest to `path`."""
        files.write_document(path, dump_record(ManifestSchema, self))

    @staticmethod
    def read(path: Path) -> "Manifest":
        """Read the manifest at `path`."""
        return load_record(ManifestSchema, files.read_document(path), Manifest)
