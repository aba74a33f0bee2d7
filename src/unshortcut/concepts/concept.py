"""A concept, and its presence in some rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Annotated, Literal

import numpy as np
import polars as pl

from unshortcut.concepts.rules import KeywordRule, LexiconRule, Rule
from unshortcut.data.table import normalize_name
from unshortcut.stored.mapping import map_to_key

SourceKind = Literal["column", "keywords", "local", "llm", "rule", "pack"]
ConceptDecision = Literal["shortcut", "meaning"]
Forms = dict[str, list[str]]  # words, by their grammatical form
WordCounts = tuple[tuple[str, int], ...]
TAGGER_SOURCES = ("local", "llm")


@dataclass(frozen=True)
class Substitutes:
    """The words and sentences with which a pack's members are exchanged.

    Attributes:
        forms: The words of each member that has any.
        templates: Neutral sentences, each with one form in braces.
        controls: Words that name no member.
    """

    forms: dict[str, Forms]
    templates: list[str]
    controls: Forms


@dataclass(frozen=True)
class Concept:
    """A property of a text: a topic, a word, a format, a column's value or a pack.

    Attributes:
        name: A unique name.
        source: What produces its tags.
        detail: The column, the file or the model of that source.
        family: The name of the concept that this is a part of.
        description: The text that a tagger reads, or a summary of the rule.
        definition: The rule, for the sources "rule" and "pack".
        decision: The review decision. A concept that the user names is a shortcut, and a scan's
            candidate starts with none.
        decided_by: The model that made the decision, if no person did.
        kind: The generator of a scan's candidate, such as "word" or "style".
        substitutes: The replacement words of a pack.
        accepts_association: Whether its Bias@C is exempt from the gate. Its reliance still counts.
        is_about_people: Whether its pack declares that it names groups of people.
    """

    name: str
    source: SourceKind
    detail: str
    family: str | None = None
    description: str = ""
    definition: Rule | None = None
    decision: Annotated[ConceptDecision | None, map_to_key("answer")] = "shortcut"
    decided_by: Annotated[str | None, map_to_key("answered_by")] = None
    kind: str = ""
    substitutes: Substitutes | None = None
    accepts_association: Annotated[bool, map_to_key("accept_association")] = False
    is_about_people: Annotated[bool, map_to_key("about_people")] = False

    @classmethod
    def from_rule(cls, name: str, rule: Rule, source_name: str) -> "Concept":
        """Return the concept that `rule` defines."""
        return cls(name, "rule", source_name, description=rule.describe(), definition=rule)

    @classmethod
    def from_candidate(cls, name: str, kind: str, rule: Rule) -> "Concept":
        """Return the concept of a scan's candidate, which has no decision yet."""
        return replace(cls.from_rule(name, rule, "the scan"), decision=None, kind=kind)

    @property
    def rule(self) -> Rule:
        """The definition, or a rule without keywords if there is none."""
        return self.definition or KeywordRule([])

    @property
    def lexicon(self) -> LexiconRule:
        """The definition of a pack, or an empty lexicon for any other concept."""
        return self.definition if isinstance(self.definition, LexiconRule) else LexiconRule({})

    @property
    def parts(self) -> list["Concept"]:
        """The groups of a pack, or its members if it has only one group."""
        groups = self.lexicon.groups
        rules: dict[str, Rule | None] = dict.fromkeys(self.lexicon.members)
        if len(groups) > 1:
            rules = {group: LexiconRule({group: members}) for group, members in groups.items()}
        return [
            Concept(f"{self.name}/{name}", "pack", self.detail, self.name, definition=rule)
            for name, rule in rules.items()
        ]

    @property
    def is_suspect(self) -> bool:
        """Whether a scan has proposed it."""
        return bool(self.kind) or self.decision is None

    @property
    def has_tagger(self) -> bool:
        """Whether a model tags it from its description."""
        return self.source in TAGGER_SOURCES

    @property
    def can_be_checked(self) -> bool:
        """Whether checked rows can correct its tags. They cannot correct those of parts."""
        return self.source != "pack" and not self.family

    def with_output(self, output: str) -> "Concept":
        """Return the concept as it is named in the test of one `output` of a model."""
        family = self.family and format_output_name(output, self.family)
        return replace(self, name=format_output_name(output, self.name), family=family)

    def describe(self) -> str:
        """Return the source of its tags, for a message."""
        return {
            "column": f"the column {self.detail!r}",
            "keywords": f"keywords in {self.detail}",
            "local": f"the local tagger ({self.detail})",
            "llm": f"the LLM {self.detail}",
            "rule": f"a rule in {self.detail}",
            "pack": f"the pack {self.detail}",
        }[self.source]


@dataclass(frozen=True)
class TagChecks:
    """The verified tags of a random sample of the rows.

    Attributes:
        rows: The indices of the sample.
        present: Whether each of those rows has the concept.
        inclusion_probabilities: The probability with which each was sampled.
    """

    rows: np.ndarray
    present: np.ndarray
    inclusion_probabilities: np.ndarray


@dataclass(frozen=True)
class Tags:
    """The presence of a concept in some rows.

    Attributes:
        concept: The concept.
        present: A Boolean for each row. Null means unknown.
        matched: The words behind the tags, each with its number of rows.
        notes: What the user should know about how the tags were made.
        checks: The verified sample, if there is one.
        parts: The tags of a pack's groups or members.
    """

    concept: Concept
    present: pl.Series
    matched: WordCounts = ()
    notes: tuple[str, ...] = ()
    checks: TagChecks | None = None
    parts: tuple["Tags", ...] = ()

    @classmethod
    def from_parts(cls, concept: Concept, parts: Iterable["Tags"]) -> "Tags":
        """Return the tags of a concept that a row has if it has any of `parts`."""
        parts = tuple(parts)
        present = pl.select(pl.any_horizontal(part.present for part in parts)).to_series()
        return cls(concept, present, parts=parts)

    @property
    def name(self) -> str:
        """The concept's name."""
        return self.concept.name

    @property
    def rule(self) -> Rule:
        """The concept's rule if it has spans, and otherwise the words behind the tags."""
        if self.concept.rule.has_spans:
            return self.concept.rule
        return KeywordRule([word for word, _ in self.matched])

    def select_rows(self, indices: np.ndarray | pl.Series) -> "Tags":
        """Return the tags at `indices`, in that order."""
        parts = tuple(part.select_rows(indices) for part in self.parts)
        return replace(self, present=self.present.gather(indices), parts=parts)

    def with_output(self, output: str) -> "Tags":
        """Return the tags with `Concept.with_output` applied to the concept and its parts."""
        parts = tuple(part.with_output(output) for part in self.parts)
        return replace(self, concept=self.concept.with_output(output), parts=parts)

    def iter_parts(self) -> Iterator["Tags"]:
        """Yield each part, followed by its own parts."""
        for part in self.parts:
            yield part
            yield from part.iter_parts()


def format_output_name(output: str, name: str) -> str:
    """Return the name of a concept in the test of one `output` of a model that has several."""
    return f"{normalize_name(output)}: {name}" if output else name


def count_words(word_lists: pl.Series) -> WordCounts:
    """Return each word with the number of `word_lists` that have it, the most frequent first."""
    words = word_lists.list.unique().explode().drop_nulls().rename("word")
    return tuple(words.value_counts().sort("count", "word", descending=[True, False]).iter_rows())


def make_name_unique(name: str, existing_names: Iterable[str]) -> str:
    """Return `name`, with a number if a concept file would confuse it with an existing name."""
    keys = set(map(normalize_name, existing_names))
    variants = (f"{name} ({number})" if number > 1 else name for number in count(1))
    return next(variant for variant in variants if normalize_name(variant) not in keys)
