"""Discovered concepts, as a study and a scan report and save them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from unshortcut.concepts.concept import ConceptDecision
from unshortcut.concepts.rules import Rule
from unshortcut.stored.mapping import map_to_key

OFFERED = "it is new, and is offered as an addition"


@dataclass(frozen=True)
class Topic:
    """A discovered concept, with its statistics.

    Attributes:
        name: A unique name.
        words: Its most characteristic words.
        examples: A few texts that have it.
        proportion: The proportion of texts that have it.
        skew: Cramér's V between the topic and the label.
        majority_label: The label that is most over-represented with it.
        exclusion_reason: Why it is not used, if it is not.
        definition: Its rule. Without one, a tagger reads `words`.
        decision: The review decision of a scan's candidate, and None for any other topic.
        decided_by: The model that made the decision, if no person did.
    """

    name: str
    words: list[str]
    examples: list[str]
    proportion: Annotated[float, map_to_key("share")]
    skew: float | None = None
    majority_label: Annotated[str | None, map_to_key("leans")] = None
    exclusion_reason: Annotated[str | None, map_to_key("set_aside")] = None
    definition: Rule | None = None
    decision: Annotated[ConceptDecision | Literal["open"] | None, map_to_key("answer")] = None
    decided_by: Annotated[str | None, map_to_key("answered_by")] = None

    @property
    def description(self) -> str:
        """A summary of the rule, or the words."""
        return self.definition.describe() if self.definition else ", ".join(self.words)

    def exclude(self, reason: str) -> "Topic":
        """Return the topic as excluded for `reason`."""
        return replace(self, exclusion_reason=reason)


def limit_topics(topics: Sequence[Topic], count: int) -> list[Topic]:
    """Return the first `count` usable topics, followed by all others as excluded."""
    usable_topics = [topic for topic in topics if topic.exclusion_reason is None]
    excluded_topics = [topic for topic in topics if topic.exclusion_reason]
    surplus = [topic.exclude(f"not among the first {count}") for topic in usable_topics[count:]]
    return [*usable_topics[:count], *excluded_topics, *surplus]
