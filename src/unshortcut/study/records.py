"""The records that each stage of a study passes to the next. Those without frames are JSON."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar

import polars as pl

from unshortcut import files
from unshortcut.concepts.concept import Concept, Tags
from unshortcut.concepts.described import TagQuality
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.concepts.rules import Rule
from unshortcut.concepts.topics import Topic
from unshortcut.data.labels import Labels
from unshortcut.data.names import CONCEPT, SOURCE_COLUMN, TARGET_ORIGIN
from unshortcut.data.table import Table
from unshortcut.edits.eraser import find_erasable_rules, find_span_only_concepts
from unshortcut.fixes.contract import JOINT_SUFFIX
from unshortcut.models.inspection import Inspection, InspectionInput
from unshortcut.reasons import Message
from unshortcut.stored.datasets import (
    AnnotatedInfoSchema,
    ConceptListSchema,
    RawInfoSchema,
    RunListSchema,
    TrainingSetListSchema,
)
from unshortcut.stored.findings import FindingSchema
from unshortcut.stored.mapping import ResultSchema, map_to_key

# The training rows other than `data.target_data`. Only these are scanned and rebalanced.
IS_SOURCE_TRAIN_ROW = (pl.col("split") == "train") & (pl.col("origin") != TARGET_ORIGIN)
METHOD_TITLES = {
    "original": "no fix",
    "offset": "logit offsets",
    "offset_half": "logit offsets from one half",
    "reweight": "rows reweighted",
    "refit": "last layer refitted",
    "swap": "cues swapped",
    "blind": "cues erased",
    "blind_offset": "cues erased + logit offsets",
    "patch": "patched",
    "downsample": "downsampled",
    "mask": "words masked",
    "splice": "sentences added",
    "upsample": "upsampled",
    "inject": "rewritten by an LLM",
    "biased": "biased on purpose",
    "skewed": "skewed on purpose",
}


@dataclass(frozen=True)
class Source:
    """A file or a frame that a study reads. `copy` is the path of its stored bytes, if any."""

    name: str
    role: str  # what it was read for
    copy: str
    sha256: str
    url: str | None = None
    credit: str | None = None
    licence: str | None = None

    @classmethod
    def from_path(cls, path: Path, role: str, **attribution: str | None) -> "Source":
        """Describe the file at `path`, which is read as `role`."""
        return cls(path.name, role, str(path), files.hash_file(path), **attribution)


@dataclass(frozen=True)
class RawInfo:
    """The description of the raw dataset. `dropped` counts the source rows that it lacks."""

    stored_schema: ClassVar[type[ResultSchema]] = RawInfoSchema

    labels: Labels
    sources: list[Source]
    notes: list[Message]
    left_out: dict[str, list[int]]
    dropped: int
    word_labels: dict[str, bool]
    absent_parts: list[str]
    split_rule: dict[str, float] | None = None  # None in an older dataset


@dataclass(frozen=True)
class RawData:
    """The output of the stage `ingest`."""

    rows: pl.DataFrame
    info: RawInfo
    counterfactuals: pl.DataFrame | None
    pairs: pl.DataFrame | None  # for the flip test
    split_assignments: pl.DataFrame | None = None  # an older dataset has none

    @property
    def other_columns(self) -> Table:
        """The source's columns besides the text and the label."""
        columns = [
            column.rename(column.name.removeprefix(SOURCE_COLUMN))
            for column in self.rows
            if column.name.startswith(SOURCE_COLUMN)
        ]
        name = self.info.sources[0].name
        return Table(name, pl.DataFrame(columns), self.rows["id"], unit="the row with the id")


@dataclass(frozen=True)
class Discovery:
    """The inputs from which a study discovered its topics."""

    study: str
    tagger: str
    count: int
    inputs: str  # a hash of the train rows and the settings


@dataclass(frozen=True)
class ReviewState:
    """The state of the review of a scan of the training rows."""

    pending_names: Annotated[list[str], map_to_key("waiting")]
    search: FindingSchema  # the weakest shortcut that the scan could have found
    # The reliance of each significant candidate without a review decision, largest first.
    unreviewed: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class ConceptList:
    """The output of the stage `discover`."""

    stored_schema: ClassVar[type[ResultSchema]] = ConceptListSchema

    concepts: list[Concept]
    sources: list[Source]
    topics: list[Topic]
    discovery: Discovery | None = None  # None in an older list
    answers: list[Concept] = field(default_factory=list)  # of the concept file, of either kind
    review: ReviewState | None = None  # None if train was not scanned


@dataclass(frozen=True)
class AnnotatedInfo:
    """The concepts of the annotated dataset, and how they were tagged."""

    stored_schema: ClassVar[type[ResultSchema]] = AnnotatedInfoSchema

    labels: Labels
    concepts: list[Concept]
    matched: dict[str, list[tuple[str, int]]]
    quality: dict[str, TagQuality]
    notes: list[str]
    review: ReviewState | None = None


@dataclass(frozen=True)
class AnnotatedData:
    """The output of the stage `annotate`: the rows, with a column for each concept."""

    rows: pl.DataFrame
    info: AnnotatedInfo

    @property
    def held_out(self) -> pl.DataFrame:
        """The rows of dev and of the test sets."""
        return self.rows.filter(pl.col("split") != "train")

    @cached_property
    def tags(self) -> list[Tags]:
        """The tags of all rows. A pack's parts are not stored, and are tagged again."""
        packs = [concept for concept in self.info.concepts if concept.source == "pack"]
        parts = {tags.name: tags.parts for tags in tag_by_rules(self.rows["text"], packs)}
        return [
            Tags(
                concept,
                self.rows[CONCEPT + concept.name],
                tuple(self.info.matched.get(concept.name, ())),
                parts=parts.get(concept.name, ()),
            )
            for concept in self.info.concepts
        ]

    @cached_property
    def erase_rules(self) -> dict[str, Rule]:
        """The rule of each concept that has erasable spans, by name."""
        return find_erasable_rules(self.tags, self.rows["text"])

    @cached_property
    def span_only_names(self) -> list[str]:
        """The concepts that consist of their spans."""
        return find_span_only_concepts(self.tags, self.erase_rules)

    @property
    def unreviewed_names(self) -> list[str]:
        """The concepts that have no review decision."""
        return [concept.name for concept in self.info.concepts if concept.decision is None]


@dataclass(frozen=True)
class TrainingSetInfo:
    """A training set, the method that built it, and what that changed."""

    name: str
    method: str
    concept: str | None
    is_skew: bool
    note: Message
    built: bool = True
    partial: bool = False
    rows: int = 0
    added: int = 0
    dropped: int = 0
    changed: int = 0
    details: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    base: str = "original"
    baseline: str | None = None  # the set that it was made from, and is compared with
    on_skew: bool = False
    targets: list[str] = field(default_factory=list)  # of a set that treats several concepts

    @property
    def concepts(self) -> list[str]:
        """The concepts that it treats."""
        return [self.concept] if self.concept else self.targets

    @property
    def title(self) -> str:
        """The method and its options, in words."""
        method = self.method.removesuffix(JOINT_SUFFIX)
        title = METHOD_TITLES.get(method, method)
        if (strength := self.details.get("strength", 1)) != 1:
            title += f" at strength {strength:g}"
        if self.concept:
            title += f" for {self.concept}"
        if self.base != "original":
            title += f", on {self.base}"
        return f"{title}, on skewed rows" if self.on_skew else title

    @property
    def variant(self) -> str:
        """The method, with the strength of its offsets."""
        return self.name.partition("-")[0] if self.baseline else self.method


ORIGINAL_SET = TrainingSetInfo("original", "original", None, False, "")


@dataclass(frozen=True)
class ConceptProfile:
    """A concept's row counts by label in the training rows, and its words of highest PMI."""

    labels_with: dict[str, int]  # how many rows of each label have it
    labels_without: dict[str, int]
    words: list[tuple[str, float]]  # those of highest PMI


@dataclass(frozen=True)
class TrainingSetList:
    """The description of all training sets."""

    stored_schema: ClassVar[type[ResultSchema]] = TrainingSetListSchema

    sets: list[TrainingSetInfo]
    profiles: dict[str, ConceptProfile] = field(default_factory=dict)
    inspection_input: InspectionInput | None = None


@dataclass(frozen=True)
class TrainingSets:
    """The output of the stage `rebalance`."""

    info: TrainingSetList
    get_rows: Callable[[str], pl.DataFrame]  # by a set's name
    pairs: pl.DataFrame  # for the flip test


@dataclass(frozen=True)
class Run:
    """One model, trained on one training set with one seed."""

    name: str
    model: str
    kind: str
    training_set: TrainingSetInfo
    seed: int
    fingerprint: str
    base_revision: str | None
    libraries: dict[str, str]
    model_files: dict[str, str]  # SHA-256 by file name

    @property
    def title(self) -> str:
        """Its display name, in reports, messages, MLflow and lineage."""
        title = f"{self.model}: {self.training_set.title}"
        return f"{title}, seed {self.seed}" if self.seed else title

    @property
    def baseline_name(self) -> str | None:
        """The run of the same model and seed without the fix, if this one has a fix."""
        baseline = self.training_set.baseline
        return baseline and format_run_name(self.model, baseline, self.seed)


def format_run_name(model: str, training_set: str, seed: int) -> str:
    """Return the name that identifies a run in paths, tags and Python."""
    return f"{model}.{training_set}.s{seed}"


@dataclass(frozen=True)
class RunList:
    """The runs of one model."""

    stored_schema: ClassVar[type[ResultSchema]] = RunListSchema

    runs: Annotated[list[Run], map_to_key("cells")]


@dataclass(frozen=True)
class TrainedRun:
    """A run with its stored model and its outputs."""

    run: Run
    model_directory: Path
    predictions: pl.DataFrame  # on dev and each test set
    pair_predictions: pl.DataFrame  # on the pairs of the flip test
    inspection: Inspection
    scored_predictions: pl.DataFrame  # the same with scores, and any cross-fitted training rows
    edits: pl.DataFrame  # pairs of perturbed dev texts, with their predictions
