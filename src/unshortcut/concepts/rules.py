"""Rules, which define a concept without a model and tag any texts in the same way."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import GetCoreSchemaHandler, PlainValidator
from typing_extensions import override

from unshortcut.concepts import matching
from unshortcut.concepts.matching import Spans
from unshortcut.concepts.mentions import Members, MentionFinder, check_lexicon
from unshortcut.data.text_pairs import Segment, find_segment_offsets, get_other_segment, get_segment
from unshortcut.stored.concept_file import StoredRule

_MAX_DESCRIBED_WORDS = 12


class Rule(ABC):
    """The union of the rule types below. A property is empty for a type that lacks it.

    The stored form, `StoredRule`, is one flat mapping whose keys determine the type.
    """

    @abstractmethod
    def describe(self) -> str:
        """Return a short description for the user."""

    @abstractmethod
    def to_stored(self) -> StoredRule:
        """Convert the rule to its stored form."""

    @property
    def words(self) -> list[str]:
        """The words that indicate the concept."""
        return []

    @property
    def keywords(self) -> list[str]:
        """The words of a `KeywordRule`."""
        return []

    @property
    def patterns(self) -> list[str]:
        """The regular expressions that the rule matches."""
        return []

    @property
    def segment(self) -> Segment | None:
        """The segment of a pair that must have a match, while the other must have none."""
        return None

    @property
    def has_spans(self) -> bool:
        """Whether the concept is a part of a text, and not a property of all of it."""
        return False

    @property
    def compares_segments(self) -> bool:
        """Whether the rule applies only to pairs of texts."""
        return self.segment is not None

    def find_spans(self, texts: pl.Series) -> list[Spans]:
        """Return the concept's spans in each of `texts`."""
        return [[] for _ in range(len(texts))]

    def drop_segment(self) -> "Rule":
        """Return the rule that matches in any segment."""
        return self

    @staticmethod
    def from_stored(stored: StoredRule) -> "Rule":
        """Build a rule from its stored form."""
        if stored.pattern:
            return RegexRule(stored.pattern, stored.half)
        if stored.groups:
            return LexiconRule(stored.groups, stored.ambiguous, stored.contexts, stored.ignore)
        if stored.weights:
            return LinearRule(stored.weights, stored.cut)
        if stored.longer_than is not None:
            return LengthRule("over", stored.longer_than)
        if stored.shorter_than is not None:
            return LengthRule("under", stored.shorter_than)
        if stored.column is not None and stored.value is not None:
            return ColumnRule(stored.column, stored.value)
        if stored.longer:
            return LongerRule(stored.longer)
        if stored.overlap is not None:
            return OverlapRule(stored.overlap)
        if stored.inside:
            return ContainmentRule(stored.inside)
        if stored.order:
            return OrderRule(stored.order)
        return KeywordRule(stored.keywords, stored.half)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> Any:
        """Let pydantic build a field of this type from the stored form."""
        validator = PlainValidator(lambda values: cls.from_stored(StoredRule(**values)))
        return handler.generate_schema(Annotated[Any, validator])


@dataclass(frozen=True)
class KeywordRule(Rule):
    """A text has the concept if it has one of `phrases`, as `matching` defines that."""

    phrases: list[str]
    only_in: Segment | None = None

    @property
    @override
    def words(self) -> list[str]:
        return self.phrases

    @property
    @override
    def keywords(self) -> list[str]:
        return self.phrases

    @property
    @override
    def segment(self) -> Segment | None:
        return self.only_in

    @property
    @override
    def has_spans(self) -> bool:
        return bool(self.phrases)

    @override
    def find_spans(self, texts: pl.Series) -> list[Spans]:
        if self.only_in:
            return _find_segment_spans(texts, self.drop_segment(), self.only_in)
        spans_by_row = matching.find_keyword_spans(texts, self.phrases)
        return [spans_by_row.get(row, []) for row in range(len(texts))]

    @override
    def drop_segment(self) -> Rule:
        return KeywordRule(self.phrases)

    @override
    def describe(self) -> str:
        return ", ".join(self.phrases[:_MAX_DESCRIBED_WORDS]) + _describe_segment(self.only_in)

    @override
    def to_stored(self) -> StoredRule:
        return StoredRule(keywords=self.phrases, half=self.only_in)


@dataclass(frozen=True)
class RegexRule(Rule):
    """A text has the concept if `pattern` matches in it, without normalization."""

    pattern: str
    only_in: Segment | None = None

    @property
    @override
    def patterns(self) -> list[str]:
        return [self.pattern]

    @property
    @override
    def segment(self) -> Segment | None:
        return self.only_in

    @property
    @override
    def has_spans(self) -> bool:
        return True

    @override
    def find_spans(self, texts: pl.Series) -> list[Spans]:
        if self.only_in:
            return _find_segment_spans(texts, self.drop_segment(), self.only_in)
        return matching.find_pattern_spans(texts.fill_null(""), self.pattern)

    @override
    def drop_segment(self) -> Rule:
        return RegexRule(self.pattern)

    @override
    def describe(self) -> str:
        return f"texts that match {self.pattern}{_describe_segment(self.only_in)}"

    @override
    def to_stored(self) -> StoredRule:
        return StoredRule(pattern=self.pattern, half=self.only_in)


@dataclass(frozen=True)
class LexiconRule(Rule):
    """The rule of a pack: a text has the concept if it mentions any member of any group.

    Attributes:
        groups: The members of each group.
        ambiguous: The words that count only in one of `contexts`.
        contexts: Phrases with an underscore for an ambiguous word, such as "_ people".
        ignore: The phrases in which a member's word does not count.
    """

    groups: dict[str, Members]
    ambiguous: list[str] = field(default_factory=list)
    contexts: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)

    @property
    def members(self) -> Members:
        """The members of all groups."""
        return {name: entry for group in self.groups.values() for name, entry in group.items()}

    @property
    @override
    def words(self) -> list[str]:
        entries = self.members.values()
        return [word for entry in entries if isinstance(entry, list) for word in entry]

    @property
    @override
    def patterns(self) -> list[str]:
        return [entry for entry in self.members.values() if isinstance(entry, str)]

    @property
    @override
    def has_spans(self) -> bool:
        return True

    def find_mentions(self, texts: pl.Series) -> pl.DataFrame:
        """Return the row, the start, the end, the member and the word of each word's match."""
        return self._finder.find(texts)

    def find_member_rows(self, texts: pl.Series) -> pl.DataFrame:
        """Return each row and member that it has, with the word, which is null for a pattern."""
        frames = [self.find_mentions(texts).select("row", "member", "word")]
        for member, entry in self.members.items():
            if isinstance(entry, str):
                rows = texts.str.contains(entry).arg_true().cast(pl.Int64).to_frame("row")
                frames.append(
                    rows.with_columns(member=pl.lit(member), word=pl.lit(None, pl.String))
                )
        return pl.concat(frames).unique(maintain_order=True)

    @override
    def find_spans(self, texts: pl.Series) -> list[Spans]:
        span_lists: list[Spans] = [[] for _ in range(len(texts))]
        for row, start, end in self.find_mentions(texts).select("row", "start", "end").rows():
            span_lists[row].append((start, end))
        for pattern in self.patterns:
            for spans, matches in zip(
                span_lists, RegexRule(pattern).find_spans(texts), strict=True
            ):
                spans += matches
        return list(map(matching.merge_spans, span_lists))

    def select_group(self, group: str) -> "LexiconRule":
        """Return the rule of one `group`. It ignores other groups' phrases that have its words."""
        rule = LexiconRule({group: self.groups[group]})
        words = {word.lower() for word in rule.words}
        ignored_phrases = [
            phrase
            for phrase in [*self.ignore, *self.words]
            if phrase.lower() not in words and words & set(re.findall(r"\w+", phrase.lower()))
        ]
        ambiguous = [word for word in self.ambiguous if word.lower() in words]
        contexts = self.contexts if ambiguous else []
        return replace(rule, ambiguous=ambiguous, contexts=contexts, ignore=ignored_phrases)

    def validate(self, location: str) -> None:
        """Raise an InputError that names `location` if a user's lexicon is invalid."""
        check_lexicon(self.groups, self._finder, location)

    @override
    def describe(self) -> str:
        return f"any of {', '.join(self.groups if len(self.groups) > 1 else self.members)}"

    @override
    def to_stored(self) -> StoredRule:
        return StoredRule(
            groups=self.groups, ambiguous=self.ambiguous, contexts=self.contexts, ignore=self.ignore
        )

    @cached_property
    def _finder(self) -> MentionFinder:
        return MentionFinder(self.members, self.ambiguous, self.contexts, self.ignore)


@dataclass(frozen=True)
class LinearRule(Rule):
    """A text has the concept if `compute_linear_scores` exceeds `threshold`.

    `weights` has the most characteristic tokens first.
    """

    weights: dict[str, float]
    threshold: float

    @property
    @override
    def words(self) -> list[str]:
        return [word for word, weight in self.weights.items() if weight > 0]

    @override
    def describe(self) -> str:
        return ", ".join(self.words[:_MAX_DESCRIBED_WORDS])

    @override
    def to_stored(self) -> StoredRule:
        return StoredRule(weights=self.weights, cut=self.threshold)


@dataclass(frozen=True)
class LengthRule(Rule):
    """A text has the concept if it has over or under `character_count` characters."""

    direction: Literal["over", "under"]
    character_count: int

    @override
    def describe(self) -> str:
        return f"texts of {self.direction} {self.character_count:,} characters"

    @override
    def to_stored(self) -> StoredRule:
        if self.direction == "over":
            return StoredRule(longer_than=self.character_count)
        return StoredRule(shorter_than=self.character_count)


@dataclass(frozen=True)
class ColumnRule(Rule):
    """A row has the concept if its `column` has `value`."""

    column: str
    value: str

    @override
    def describe(self) -> str:
        return f"rows whose {self.column} is {self.value}"

    @override
    def to_stored(self) -> StoredRule:
        return StoredRule(column=self.column, value=self.value)


class PairRule(Rule):
    """A rule that compares the two segments of a pair."""

    @property
    @override
    def compares_segments(self) -> bool:
        return True


@dataclass(frozen=True)
class LongerRule(PairRule):
    """A pair has the concept if `longer_segment` has more characters than the other."""

    longer_segment: Segment

    @override
    def describe(self) -> str:
        return f"the {self.longer_segment} text is longer"

    @override
    def to_stored(self) -> StoredRule:
        return StoredRule(longer=self.longer_segment)


@dataclass(frozen=True)
class OverlapRule(PairRule):
    """A pair has the concept if its first segment has `min_proportion` of the second's words."""

    min_proportion: float

    @override
    def describe(self) -> str:
        return f"word overlap of {self.min_proportion:.0%} or more"

    @override
    def to_stored(self) -> StoredRule:
        return StoredRule(overlap=self.min_proportion)


@dataclass(frozen=True)
class ContainmentRule(PairRule):
    """A pair has the concept if the words of `inner_segment` are a contiguous part of the other."""

    inner_segment: Segment

    @override
    def describe(self) -> str:
        return f"full overlap: the {self.inner_segment} text is inside the other"

    @override
    def to_stored(self) -> StoredRule:
        return StoredRule(inside=self.inner_segment)


@dataclass(frozen=True)
class OrderRule(PairRule):
    """The order of the segments, which every pair has. The first two `labels` name the segments."""

    labels: list[str]

    @override
    def describe(self) -> str:
        return "the order of the two texts"

    @override
    def to_stored(self) -> StoredRule:
        return StoredRule(order=self.labels)


def _find_segment_spans(texts: pl.Series, rule: Rule, segment: Segment) -> list[Spans]:
    """Return the spans of `rule` in `segment`, for the pairs whose other segment has none."""
    span_lists = rule.find_spans(get_segment(texts, segment))
    other_span_lists = rule.find_spans(get_segment(texts, get_other_segment(segment)))
    offsets = find_segment_offsets(texts, segment)
    return [
        [] if other_spans else [(offset + start, offset + end) for start, end in spans]
        for spans, other_spans, offset in zip(span_lists, other_span_lists, offsets, strict=True)
    ]


def _describe_segment(segment: Segment | None) -> str:
    return f", in the {segment} text only" if segment else ""
