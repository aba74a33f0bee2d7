"""Schemas of a rule, and of an entry in the concept file."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from unshortcut.settings import Settings, Text

Segment = Literal["first", "second"]


class StoredRule(BaseModel):
    """A rule as it is stored. The concept file and `model.json` omit keys at their default."""

    keywords: list[str] = Field(default_factory=list)
    pattern: str | None = None
    weights: dict[str, float] = Field(default_factory=dict)
    cut: float = 0.0
    longer_than: int | None = None
    shorter_than: int | None = None
    column: str | None = None
    value: str | None = None
    groups: dict[str, dict[str, list[str] | str]] = Field(default_factory=dict)
    ambiguous: list[str] = Field(default_factory=list)
    contexts: list[str] = Field(default_factory=list)
    ignore: list[str] = Field(default_factory=list)
    half: Segment | None = None
    longer: Segment | None = None
    overlap: float | None = None
    inside: Segment | None = None
    order: list[Text] = Field(default_factory=list)


class ConceptFileRule(StoredRule, Settings):
    """A rule that a user may have written, so unknown and conflicting keys are rejected."""

    model_config = ConfigDict(**Settings.model_config)

    overlap: float | None = Field(None, gt=0, le=1)

    @model_validator(mode="after")
    def _check_key_combination(self) -> Self:
        is_kind_set = [
            bool(self.keywords),
            bool(self.pattern),
            bool(self.weights),
            self.longer_than is not None,
            self.shorter_than is not None,
            bool(self.column),
            bool(self.groups),
            bool(self.longer),
            bool(self.overlap),
            bool(self.inside),
            bool(self.order),
        ]
        if sum(is_kind_set) != 1:
            raise ValueError(
                "give exactly one of keywords, pattern, weights, longer_than, shorter_than, "
                "column and groups, or for pairs of texts longer, overlap, inside or order."
            )
        if self.half and not (self.keywords or self.pattern):
            raise ValueError("half goes with keywords or a pattern. Add one.")
        if len(self.order) == 1 or len(set(self.order)) < len(self.order):
            raise ValueError(
                "order lists the labels that name the two halves, and then any others."
            )
        if (self.ambiguous or self.contexts or self.ignore) and not self.groups:
            raise ValueError("ambiguous, contexts and ignore go with groups. Remove them.")
        if not all(word.strip() for word in self.keywords):
            raise ValueError("a keyword is empty. Remove it.")
        if (self.column is None) != (self.value is None):
            raise ValueError("column and value go together. Give both.")
        return self


class ConceptFileDecision(Settings):
    """The review decision of an entry. Its keys precede those of the rule."""

    answer: Literal["shortcut", "meaning", "open"] | None = None
    answered_by: str | None = None  # the LLM that decided, if no person did
    accept_association: bool = False  # whether a Bias@C without reliance passes the gate
