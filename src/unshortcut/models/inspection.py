"""The inspection of an interpretable model, and its explanation of one text."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar

import numpy as np

from unshortcut.stored.inspection import InspectionSchema
from unshortcut.stored.mapping import ResultSchema, dump_record, map_to_key


@dataclass(frozen=True)
class Word:
    """A word of an explained text, with its character offsets and its weight."""

    start: int
    end: int
    text: str
    weight: float


@dataclass(frozen=True)
class ClauseText:
    """A Tsetlin clause as text.

    Attributes:
        label: The label whose vote it changes.
        vote: Its weight, which is negative if it votes against `label`.
        rule: Its first literals.
        blocked_by: The terms of the text that keep it from voting.
    """

    label: str
    vote: int
    rule: str
    blocked_by: list[str]


@dataclass(frozen=True)
class ModelRule:
    """A Tsetlin clause with all its literals. Each list has the highest absolute scores first.

    Attributes:
        label: The label whose vote it changes.
        vote: Its weight. For a fuzzy clause, its maximum vote.
        positive_terms: The terms that a text must have.
        negated_terms: The terms that a text must lack.
        concepts: Its terms that belong to each concept.
    """

    label: str
    vote: int
    positive_terms: Annotated[list[str], map_to_key("asks_for")]
    negated_terms: Annotated[list[str], map_to_key("objects_to")]
    concepts: dict[str, list[str]]


@dataclass(frozen=True)
class ScoredWord:
    """A word with its clause score for `label`. `genuine` is its annotation in the dataset."""

    label: str
    word: str
    score: int
    genuine: bool | None


@dataclass(frozen=True)
class RuleBook:
    """The heaviest rules of a Tsetlin Machine.

    Attributes:
        rules: Those rules, by label.
        count: The number of all its rules.
        terms: The number of terms that they use.
        is_fuzzy: Whether a rule still votes when some of its literals fail.
        has_neighbours: Whether a word also counts as its nearest terms.
        top_words: Each label's highest-scoring terms that have no digit.
    """

    rules: list[ModelRule]
    count: int
    terms: int
    is_fuzzy: bool
    has_neighbours: bool
    top_words: list[ScoredWord] = field(default_factory=list)


def is_identifier(term: str) -> bool:
    """Return whether `term` has a digit, as numbers and ids do. Displays list such terms last."""
    return any(map(str.isdigit, term))


@dataclass(frozen=True)
class Explanation:
    """One prediction, with a weight for each word.

    With a `base`, it and the weights add up to the `margin` of `prediction` over `rival`. Without
    one they are attention weights, which add up to 1.
    """

    text: str
    prediction: str
    rival: str
    votes: dict[str, float]
    base: float | None  # the margin for an empty text
    words: list[Word]
    rules: list[ClauseText] = field(default_factory=list)

    @property
    def margin(self) -> float:
        """The vote for `prediction` minus that for `rival`."""
        return self.votes[self.prediction] - self.votes[self.rival]

    def split_text(self) -> list[tuple[str, float]]:
        """Return the whole text in pieces, each with its weight relative to the largest."""
        max_weight = max((abs(word.weight) for word in self.words), default=0) or 1
        pieces = []
        offset = 0
        for word in self.words:
            pieces += [(self.text[offset : word.start], 0.0), (word.text, word.weight / max_weight)]
            offset = word.end
        return [*pieces, (self.text[offset:], 0.0)]


@dataclass(frozen=True)
class InspectionInput:
    """The texts and words on which a trained model is inspected.

    Attributes:
        example_texts: The texts to explain.
        texts: The texts on which each concept's share of the vote is measured.
        concept_words: The words of each concept.
        genuine: Whether the dataset marks a word as one that should decide the label.
        associated: Each concept's words of highest PMI.
    """

    example_texts: Annotated[list[str], map_to_key("shown")]
    texts: list[str]
    concept_words: dict[str, list[str]]
    genuine: dict[str, bool]
    associated: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class ConceptVote:
    """The percentage `share` of the vote that a concept accounts for, and its heaviest `words`."""

    concept: str
    share: float
    target_label: Annotated[str | None, map_to_key("favours")]
    words: list[str]


@dataclass(frozen=True)
class WordTree:
    """A dendrogram.

    Attributes:
        leaves: Each word with its concept, in drawing order.
        links: The position and height of two branches, and then the height of their join.
    """

    leaves: list[tuple[str, str]]
    links: list[tuple[float, float, float, float, float]]


def cluster_words(concepts_by_word: dict[str, str], vectors: np.ndarray) -> WordTree | None:
    """Cluster the words by average linkage on cosine distances. None for fewer than three."""
    from scipy.cluster.hierarchy import dendrogram, linkage

    if len(concepts_by_word) < 3:
        return None
    layout = dendrogram(linkage(vectors, "average", "cosine", optimal_ordering=True), no_plot=True)
    words = list(concepts_by_word.items())
    links = [  # SciPy puts the leaves at 5, 15, 25 and so on
        (x[0] / 10 - 0.5, float(y[0]), x[3] / 10 - 0.5, float(y[3]), float(y[1]))
        for x, y in zip(layout["icoord"], layout["dcoord"], strict=True)
    ]
    return WordTree([words[leaf] for leaf in layout["leaves"]], links)


@dataclass(frozen=True)
class Inspection:
    """What a trained model reports about itself. Each kind fills the fields that apply to it."""

    stored_schema: ClassVar[type[ResultSchema]] = InspectionSchema

    explanations: list[Explanation]
    top_words: list[ScoredWord] = field(default_factory=list)
    concept_votes: list[ConceptVote] = field(default_factory=list)
    clauses: list[ClauseText] = field(default_factory=list)
    negated_share: float | None = None  # percent of the included literals
    tree: WordTree | None = None
    rule_book: RuleBook | None = None

    @property
    def has_word_labels(self) -> bool:
        """Whether the dataset marks any of `top_words` as genuine or spurious."""
        return any(word.genuine is not None for word in self.top_words)

    def count_top_words(self, is_genuine: bool) -> int:
        """Return how many of `top_words` are marked as genuine, or else as spurious."""
        return sum(word.genuine is is_genuine for word in self.top_words)

    def to_metrics(self) -> dict[str, float]:
        """Return the metrics for MLflow."""
        metrics = {} if self.negated_share is None else {"negated_share": self.negated_share}
        if self.has_word_labels:
            metrics["top_genuine"] = self.count_top_words(True)
            metrics["top_spurious"] = self.count_top_words(False)
        return metrics

    def to_tables(self, includes_texts: bool) -> dict[str, list[dict[str, Any]]]:
        """Return the tables for MLflow. Explanations quote texts, so need `includes_texts`."""
        values = dump_record(
            InspectionSchema, self if includes_texts else replace(self, explanations=[])
        )
        return {name: rows for name, rows in values.items() if rows and isinstance(rows, list)}
