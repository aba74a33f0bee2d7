"""The section `concepts` of the params, and the concepts that need no model."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import polars as pl
from pydantic import Field, field_validator, model_validator

from unshortcut.concepts.columns import tag_column, tag_metadata
from unshortcut.concepts.concept import Concept, Tags
from unshortcut.concepts.keywords import tag_keyword_file
from unshortcut.concepts.languages import AUTO
from unshortcut.data.limits import check_concept_count
from unshortcut.data.table import Table
from unshortcut.errors import InputError
from unshortcut.settings import Settings, Text


class ConceptSettings(Settings):
    """The keys under `concepts`. docs/params.md describes each."""

    columns: tuple[Text, ...] = ()
    metadata: tuple[Text, ...] = ()
    keywords: str | None = None
    packs: tuple[Text, ...] = ()  # names, or paths
    accept_association: tuple[Text, ...] = ()  # as the key of a concept file, for any source
    describe: dict[Text, Text | None] = Field(default_factory=dict)
    file: str | None = None
    discover: int | None = Field(None, ge=0, le=100)
    keep_discovered: bool = True  # from one run to the next
    offer: int = Field(0, ge=0, le=100)  # suspects that are not used until answered
    discovery_sample: int = Field(300, ge=5)
    tagger: Literal["local", "llm"] = "local"
    encoder: str = AUTO
    reference: tuple[Text, ...] = ()
    learn_rows: int = Field(0, ge=0)

    @field_validator("describe", mode="before")
    @classmethod
    def _expand_names(cls, values: Any) -> Any:
        return dict.fromkeys(map(str, values)) if isinstance(values, list) else values or {}

    @field_validator("packs", mode="before")
    @classmethod
    def _expand_pack(cls, values: Any) -> Any:
        return [values] if isinstance(values, str) else values or ()

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if not all(name.strip() for name in self.describe):
            raise ValueError("a concept has an empty name. Remove it.")
        if self.learn_rows and (not self.reference or self.tagger != "local"):
            raise ValueError("learn_rows needs the local tagger, and labels in reference.")
        return self

    @property
    def to_discover(self) -> int:
        """The number of concepts to discover. The default is ten, unless a source names any."""
        has_concepts = self.columns or self.metadata or self.keywords or self.describe or self.file
        return (0 if has_concepts or self.packs else 10) if self.discover is None else self.discover

    @property
    def to_review(self) -> int:
        """The number of candidates that a scan of train lists."""
        return max(self.to_discover, self.offer)


class OptionNames(NamedTuple):
    """What the caller's users call these settings, for error messages."""

    columns: str
    metadata: str


IN_PARAMS = OptionNames("concepts.columns", "concepts.metadata")


def tag_rows(
    table: Table,
    texts: pl.Series | None,
    settings: ConceptSettings,
    options: OptionNames,
    locate: Callable[[str], Path] = Path,
) -> list[Tags]:
    """Return the tags of the columns, the metadata and the keywords that `settings` names."""
    tags = []
    for column in dict.fromkeys(settings.columns):
        tags += tag_column(table, column, options.columns)
    for column in dict.fromkeys(settings.metadata):
        tags += tag_metadata(table, column, options.metadata)
    if settings.keywords and texts is not None:
        tags += tag_keyword_file(texts, locate(settings.keywords))
    return tags


def check_distinct(concepts: Sequence[Concept], location: str) -> None:
    """Raise an InputError if two `concepts` have one name, or there are too many."""
    check_concept_count(len(concepts), location)
    concepts_by_name: dict[str, Concept] = {}
    for concept in concepts:
        if (first := concepts_by_name.setdefault(concept.name, concept)) is not concept:
            raise InputError(
                f"The concept {concept.name!r} comes from both {first.describe()} and "
                f"{concept.describe()}. Rename it in one of them."
            )
