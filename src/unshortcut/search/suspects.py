"""A suspect: a candidate with its test results, its examples and its review decision."""

from dataclasses import dataclass, field, replace
from typing import Annotated

from unshortcut.concepts.concept import Concept, ConceptDecision
from unshortcut.concepts.packs import has_identity_words
from unshortcut.concepts.rules import Rule
from unshortcut.concepts.topics import Topic
from unshortcut.evidence.estimates import ALPHA
from unshortcut.evidence.findings import Verdict
from unshortcut.search.excerpts import Excerpt
from unshortcut.stored.findings import Evidence
from unshortcut.stored.mapping import map_to_key
from unshortcut.stored.reliance import RelianceSchema

CLAIMS = {
    "data": "tied in the data",
    "predictions": "associated with errors",
    "scores": "associated with errors",
    "edits": "shown to be the cause",
}
LOOKS_LIKE_MEANING = "it looks like the label's own meaning"
MARKED_EXPECTED = "it is marked expected"
COVERED = "a concept that is answered as a shortcut covers it"


@dataclass(frozen=True)
class ConditionalCounts:
    """The rows with a candidate and without it, and how many of each meet some condition."""

    row_count_with: Annotated[int, map_to_key("texts_with")]
    match_count_with: Annotated[int, map_to_key("counted_with")]
    row_count_without: Annotated[int, map_to_key("texts_without")]
    match_count_without: Annotated[int, map_to_key("counted_without")]

    @property
    def rate_with(self) -> float:
        """The percentage of the rows with the candidate that meet the condition."""
        return 100 * self.match_count_with / max(self.row_count_with, 1)

    @property
    def rate_without(self) -> float:
        """The same percentage among the other rows."""
        return 100 * self.match_count_without / max(self.row_count_without, 1)


@dataclass(frozen=True)
class Suspect:
    """A tested candidate.

    Attributes:
        name: A short name. Decisions are matched by `rule`, and not by this.
        kind: The generator that proposed it, or "concept" for an entry of the concept file.
        rule: What it matches.
        test_verdict: The verdict of its tests, before any exemption by the user.
        evidence: What those tests used.
        p_adjusted: Their p-value, corrected for the number of candidates.
        target_label: The label that it favors. None if that depends on a span's wording.
        reliance: The points by which it moves the model's output on a text that has it.
        prevalence: The proportion of the texts that `reliance` describes.
        label_relevance: The heuristic score for being part of the label's meaning.
        words: Its most frequent or most characteristic words.
        excerpts: Examples of it in the texts.
        label_counts: How often the label is `target_label`.
        error_counts: How often a text of another label is predicted as `target_label`.
        edit_summary: The result of the perturbations, if there were any.
        choice_rate: For the order of a pair, the percentage of predictions that are `target_label`.
        is_probe: Whether it was tested in a pack's templates, as opposed to the rows.
        apart: Why it is displayed apart from the main list, if it is.
        decision: The review decision.
        decided_by: The model that made the decision, if no person did.
        accuracy_cost: The points of accuracy on all rows that are lost when its spans are deleted.
        keyword_frequencies: The number of texts that have each of its keywords.
        required_sample_size: The additional rows that the gate needs, if the evidence is too weak.
        has_large_effect: Whether it, or a duplicate that it replaces, has a significant reliance of
            three times the tolerance.
        is_function_word: Whether it is a stop word, punctuation or an incomplete phrase.
        priority: Its display order among suspects with the same verdict, highest first.
    """

    name: str
    kind: str
    rule: Annotated[Rule, map_to_key("definition")]
    test_verdict: Annotated[Verdict, map_to_key("measured")]
    evidence: Evidence
    p_adjusted: float
    target_label: Annotated[str | None, map_to_key("towards")]
    reliance: float
    prevalence: Annotated[float, map_to_key("share")]
    label_relevance: Annotated[float, map_to_key("meaning")] = 0.0
    words: list[str] = field(default_factory=list)
    excerpts: Annotated[list[Excerpt], map_to_key("shown")] = field(default_factory=list)
    label_counts: Annotated[ConditionalCounts | None, map_to_key("labelled")] = None
    error_counts: Annotated[ConditionalCounts | None, map_to_key("mistaken")] = None
    edit_summary: Annotated[RelianceSchema | None, map_to_key("edits")] = None
    choice_rate: Annotated[float | None, map_to_key("picked")] = None
    is_probe: bool = False
    apart: str | None = None
    decision: Annotated[ConceptDecision | None, map_to_key("answer")] = None
    decided_by: Annotated[str | None, map_to_key("answered_by")] = None
    accuracy_cost: float | None = None
    keyword_frequencies: dict[str, int] = field(default_factory=dict)
    required_sample_size: int | None = None
    has_large_effect: bool = False
    is_function_word: bool = False
    priority: float = 0.0

    @property
    def verdict(self) -> Verdict:
        """`test_verdict`, or "expected" if the user has said that it should affect the label."""
        is_exempt = self.decision == "meaning" or self.apart == MARKED_EXPECTED
        return "expected" if is_exempt else self.test_verdict

    @property
    def is_significant(self) -> bool:
        """Whether its corrected p-value is below `ALPHA`."""
        return self.p_adjusted < ALPHA

    @property
    def lacks_evidence(self) -> bool:
        """Whether the rows can neither show a large effect nor rule it out."""
        return self.verdict == "inconclusive" and self.required_sample_size is not None

    @property
    def is_unreviewed(self) -> bool:
        """Whether it has no decision, and is a shortcut or cannot be tested."""
        return self.decision is None and (self.verdict == "shortcut" or self.lacks_evidence)

    @property
    def has_identity_words(self) -> bool:
        """Whether the identity pack lists one of its words. This affects only the display."""
        return self.rule.has_spans and has_identity_words(self.words)

    @property
    def concept(self) -> Concept:
        """The concept with its rule and its decision."""
        concept = Concept.from_candidate(self.name, self.kind, self.rule)
        return replace(concept, decision=self.decision, decided_by=self.decided_by)

    @property
    def claim(self) -> str:
        """What its tests show, in words."""
        return CLAIMS[self.evidence] if self.is_significant else "not shown"

    @property
    def mean_effect(self) -> float:
        """The points by which it moves the model's output on an average text."""
        return self.prevalence * self.reliance

    harm = mean_effect  # the key in the table and in JSON

    @property
    def examples(self) -> list[str]:
        """The text of each of `excerpts`."""
        return [excerpt.text for excerpt in self.excerpts]

    def to_topic(self) -> Topic:
        """Return its entry for a concept file. `skew` is its correlation with `target_label`."""
        skew = None
        if counts := self.label_counts:
            difference = (counts.rate_with - counts.rate_without) / 100
            label_rate = counts.rate_without / 100 + self.prevalence * difference
            variance = self.prevalence * (1 - self.prevalence)
            skew = abs(difference) * (variance / max(label_rate * (1 - label_rate), 1e-9)) ** 0.5
        return Topic(
            self.name,
            self.words,
            self.examples,
            proportion=self.prevalence,
            skew=skew,
            majority_label=self.target_label,
            exclusion_reason=self.apart,
            definition=self.rule,
            decision=self.decision or "open",
            decided_by=self.decided_by,
        )
