"""Schemas of model inspections and explanations."""

from pydantic import Field

from unshortcut.stored.bias import AuditDocumentSchema
from unshortcut.stored.mapping import ResultSchema, VersionedSchema


class WordWeightSchema(ResultSchema):
    """A word of an explained text, with its character offsets and weight."""

    start: int
    end: int
    text: str
    weight: float


class ClauseSchema(ResultSchema):
    """A Tsetlin clause as text, with the terms that blocked its vote."""

    label: str
    vote: int
    rule: str
    blocked_by: list[str]


class ModelRuleSchema(ResultSchema):
    """A Tsetlin rule, with its positive and negated terms."""

    label: str
    vote: int
    asks_for: list[str]
    objects_to: list[str]
    concepts: dict[str, list[str]]


class ScoredWordSchema(ResultSchema):
    """One of a label's highest-scoring words."""

    label: str
    word: str
    score: int
    genuine: bool | None


class RuleBookSchema(ResultSchema):
    """The listed rules of a Tsetlin model. `count` is the number of all its rules."""

    rules: list[ModelRuleSchema]
    count: int
    terms: int
    is_fuzzy: bool
    has_neighbours: bool
    top_words: list[ScoredWordSchema] = Field(default_factory=list)


class ExplanationSchema(ResultSchema):
    """The explanation of one prediction. `rival` is the label that it is compared with."""

    text: str
    prediction: str
    rival: str
    votes: dict[str, float]
    base: float | None
    words: list[WordWeightSchema]
    rules: list[ClauseSchema] = Field(default_factory=list)


class InspectionInputSchema(ResultSchema):
    """The texts and words on which a trained model is inspected."""

    shown: list[str]
    texts: list[str]
    concept_words: dict[str, list[str]]
    genuine: dict[str, bool]
    associated: dict[str, list[str]] = Field(default_factory=dict)


class ConceptVoteSchema(ResultSchema):
    """The percentage of the vote that a concept's words account for."""

    concept: str
    share: float
    favours: str | None
    words: list[str]


class WordTreeSchema(ResultSchema):
    """A dendrogram of word embeddings."""

    leaves: list[tuple[str, str]]
    links: list[tuple[float, float, float, float, float]]


class InspectionSchema(ResultSchema):
    """A trained model's `reading.json`."""

    explanations: list[ExplanationSchema]
    top_words: list[ScoredWordSchema] = Field(default_factory=list)
    concept_votes: list[ConceptVoteSchema] = Field(default_factory=list)
    clauses: list[ClauseSchema] = Field(default_factory=list)
    negated_share: float | None = None
    tree: WordTreeSchema | None = None
    rule_book: RuleBookSchema | None = None


class ExplainCommandSchema(ExplanationSchema, VersionedSchema):
    """The output of `unshortcut explain --json` for a text."""


class RulesCommandSchema(RuleBookSchema, VersionedSchema):
    """The output of `unshortcut explain --json` without a text."""

    audit: AuditDocumentSchema | None
