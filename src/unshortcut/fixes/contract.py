"""The interface of a fix: its task, its result, and helpers for treating several concepts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Annotated, Any, Literal, Self, TypeVar

import polars as pl
from pydantic import Field

from unshortcut.concepts.concept import Tags
from unshortcut.concepts.encoder import SentenceEncoder
from unshortcut.concepts.rules import Rule
from unshortcut.data.labels import Labels
from unshortcut.data.names import CONCEPT, PROVENANCE_COLUMNS
from unshortcut.data.sampling import shuffle_keys
from unshortcut.edits.eraser import find_erasable_rules, find_span_only_concepts
from unshortcut.llm.client import Client
from unshortcut.reasons import Message
from unshortcut.settings import Settings, Text

JOINT_SUFFIX = "_all"  # after a method's name, it requests one training set for all concepts
Strength = Annotated[float, Field(ge=0.01, le=10)]
ResultT = TypeVar("ResultT")


class MethodSettings(Settings):
    """The keys of `training_sets` that the methods read. docs/params.md describes them."""

    seed: int = 0
    biased_keeps: dict[Text, list[Text]] = Field(default_factory=dict)
    skew: float = Field(0.0, ge=0, le=1)
    max_weight: float = Field(10.0, gt=1, le=1e5)
    max_added: int | None = Field(None, ge=1)
    inject_attempts: int = Field(3, ge=1)
    mask_words: int = Field(10, ge=1)
    mask_min_texts: int = Field(10, ge=1)


@dataclass(frozen=True)
class FixTask:
    """The concepts that a fix must treat, and the resources that it may use.

    Attributes:
        concepts: The names of the concepts. Each has a column in the training rows.
        labels: The classes.
        settings: The methods' settings.
        counterfactuals: The rewritten texts that `upsample` adds.
        encoder: The sentence encoder that checks generated texts.
        llm: The client that `inject` queries.
        tags: The tags of `concepts` in the original training rows.
        erase_rules: The rule of each concept that has erasable spans, by name.
        span_only_names: The concepts that consist of their spans.
    """

    concepts: tuple[str, ...]
    labels: Labels
    settings: MethodSettings = field(default_factory=MethodSettings)
    counterfactuals: pl.DataFrame | None = None
    encoder: SentenceEncoder = field(default_factory=SentenceEncoder)
    llm: Client | None = None
    tags: Sequence[Tags] = ()
    erase_rules: Mapping[str, Rule] = field(default_factory=dict)
    span_only_names: tuple[str, ...] = ()

    @classmethod
    def from_tags(
        cls, concept_tags: Sequence[Tags], texts: pl.Series, *arguments: Any, **options: Any
    ) -> Self:
        """Return a task for `concept_tags` of `texts`. The other arguments start at `labels`."""
        erase_rules = find_erasable_rules(concept_tags, texts)
        task = cls(tuple(tags.name for tags in concept_tags), *arguments, **options)
        span_only_names = tuple(find_span_only_concepts(concept_tags, erase_rules))
        return replace(
            task, tags=concept_tags, erase_rules=erase_rules, span_only_names=span_only_names
        )

    @property
    def concept(self) -> str:
        """The only concept of a task that `split_by_concept` returned."""
        (name,) = self.concepts
        return name

    @property
    def column(self) -> str:
        """The name of the column that holds the tags of `concept`."""
        return CONCEPT + self.concept

    @property
    def is_present(self) -> pl.Expr:
        """Whether a row has `concept`. A row with an unknown tag is never dropped or counted."""
        return pl.col(self.column).fill_null(False)

    def split_by_concept(self) -> list["FixTask"]:
        """Return one task for each of `concepts`."""
        return [replace(self, concepts=(name,)) for name in self.concepts]

    def count_labels(self, rows: pl.DataFrame, is_present: bool = True) -> dict[str, int]:
        """Return each label's number of `rows` whose tag for `concept` equals `is_present`."""
        labels = rows.filter(pl.col(self.column) == is_present)["label"]
        counts = dict(labels.value_counts().iter_rows())
        return {label: counts.get(label, 0) for label in self.labels.names}

    def limit_concept_rows(self, rows: pl.DataFrame, quotas: dict[str, int]) -> pl.DataFrame:
        """Return `rows` with at most `quotas[label]` rows of each label that have `concept`."""
        sample = self.sample_by_label(rows.filter(self.is_present), quotas)
        return rows.filter(~self.is_present | pl.col("id").is_in(sample["id"].implode()))

    def sample_by_label(self, rows: pl.DataFrame, quotas: dict[str, int]) -> pl.DataFrame:
        """Return `quotas[label]` rows of each label, sampled by id and so stable as rows change."""
        keyed_rows = rows.with_columns(sort_key=shuffle_keys(rows["id"], self.settings.seed))
        rank = pl.col("sort_key").rank("ordinal").over("label")
        quota = pl.col("label").replace_strict(quotas, return_dtype=pl.Int64)
        return keyed_rows.filter(rank <= quota).drop("sort_key")


@dataclass(frozen=True)
class TrainingSet:
    """The result of a fix.

    Attributes:
        rows: The rows to train on, in the rebalanced schema.
        note: What the fix changed.
        partial: Whether some concept or label could not be treated.
        details: Statistics of the method, as JSON values.
        options: What the model must do besides training on `rows`, such as erasing.
    """

    rows: pl.DataFrame
    note: Message
    partial: bool = False
    details: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)


class Complexity(IntEnum):
    """What a fix changes. Of two fixes with equal scores, that with the lower value is selected."""

    WEIGHTS = 1
    LOGITS = 2
    TEXTS = 3
    ERASER = 4  # the model needs an eraser at inference
    ERASER_AND_LOGITS = 5
    ADDS_ROWS = 6
    DROPS_ROWS = 7


@dataclass(frozen=True)
class Fix:
    """One method.

    Attributes:
        apply: Builds a training set from the training rows, for all concepts of the task.
        complexity: What it changes.
        required_capabilities: What the model must support.
        required_resource: What it needs that only a study has.
        is_default: Whether it is tried unless the user lists the methods.
        has_strength: Whether it is tried at each of `offset_strengths`.
        is_per_concept: Whether a study builds one set per concept, as Zhou et al. 2024 do.
        plants_shortcut: Whether it adds a bias for an experiment, and so is never selected.
    """

    apply: Callable[[pl.DataFrame, FixTask], TrainingSet]
    complexity: Complexity
    required_capabilities: tuple[str, ...] = ()
    required_resource: Literal["counterfactuals", "an LLM"] | None = None
    is_default: bool = True
    has_strength: bool = False
    is_per_concept: bool = False
    plants_shortcut: bool = False

    @property
    def needs_eraser(self) -> bool:
        """Whether the model must carry an eraser, so that rows alone cannot express the fix."""
        return self.complexity in (Complexity.ERASER, Complexity.ERASER_AND_LOGITS)


class NotApplicableError(Exception):
    """A method cannot be applied to these rows. A study continues with the other methods."""


def build_original_set(annotated_rows: pl.DataFrame) -> TrainingSet:
    """Return the train split of `annotated_rows` in the rebalanced schema, with no fix."""
    provenance = dict.fromkeys(PROVENANCE_COLUMNS, pl.lit(None, pl.String))
    rows = annotated_rows.filter(split="train").with_columns(weight=pl.lit(1.0), **provenance)
    return TrainingSet(rows, "The train split, unchanged.")


def map_concepts(
    function: Callable[[pl.DataFrame, FixTask], ResultT], rows: pl.DataFrame, task: FixTask
) -> tuple[dict[str, ResultT], dict[str, str]]:
    """Call `function` for each concept. Return the results and the skip reasons, by name.

    Raises:
        NotApplicableError: If `function` raises it for every concept.
    """
    results = {}
    skip_reasons = {}
    for concept_task in task.split_by_concept():
        try:
            results[concept_task.concept] = function(rows, concept_task)
        except NotApplicableError as error:
            skip_reasons[concept_task.concept] = str(error)
    if not results:
        raise NotApplicableError(format_skip_reasons(skip_reasons))
    return results, skip_reasons


def join_notes(sets_by_concept: Mapping[str, TrainingSet]) -> str:
    """Return the notes of several concepts' training sets as one text."""
    if len(sets_by_concept) == 1:
        return str(next(iter(sets_by_concept.values())).note)
    return " ".join(f"{name!r}: {item.note}" for name, item in sets_by_concept.items())


def mark_skipped_concepts(
    training_set: TrainingSet, skip_reasons: Mapping[str, str]
) -> TrainingSet:
    """Return `training_set` as a partial set, if `skip_reasons` has any concept."""
    if not skip_reasons:
        return training_set
    note = f"{training_set.note} Left out: {format_skip_reasons(skip_reasons)}."
    return replace(training_set, note=note, partial=True)


def format_skip_reasons(skip_reasons: Mapping[str, str]) -> str:
    """Return one clause for each distinct reason, with the concepts that it applies to."""
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in skip_reasons.items():
        names_by_reason.setdefault(reason, []).append(repr(name))
    return "; ".join(
        f"for {', '.join(names)}, {reason}" for reason, names in names_by_reason.items()
    )


def replace_texts(rows: pl.DataFrame, texts: Sequence[str], id_suffix: str) -> pl.DataFrame:
    """Return `rows` with `texts`, and with the provenance of each row that changes.

    `id_suffix` is appended to a changed row's id. Its part before any colon names the method.
    """
    edited_texts = pl.Series(texts, dtype=pl.String)
    when_changed = pl.when(rows["text"] != edited_texts)
    return rows.with_columns(
        text=edited_texts,
        id=when_changed.then(pl.col("id") + f"+{id_suffix}").otherwise("id"),
        origin=when_changed.then(pl.lit("changed")).otherwise("origin"),
        parent_id=when_changed.then("id").otherwise("parent_id"),
        method=when_changed.then(pl.lit(id_suffix.partition(":")[0])).otherwise("method"),
    )
