"""Schemas of concepts and labels inside results. The concept file has its own format."""

from typing import Literal

from unshortcut.stored.concept_file import StoredRule
from unshortcut.stored.mapping import ResultSchema

SourceKind = Literal["column", "keywords", "local", "llm", "rule", "pack"]
ReviewDecision = Literal["shortcut", "meaning"]


class LabelsSchema(ResultSchema):
    """The classes of a task, lowest first if they are ordered."""

    names: tuple[str, ...]
    ordering: Literal["given", "numbers", "words", "unordered"]


class RuleSchema(StoredRule, ResultSchema):
    """A matching rule. `cut` is the threshold of `weights`, and `half` names a pair's segment."""


class SubstitutesSchema(ResultSchema):
    """A pack's replacement words by grammatical form, with templates and control words."""

    forms: dict[str, dict[str, list[str]]]
    templates: list[str]
    controls: dict[str, list[str]]


class ConceptSchema(ResultSchema):
    """A concept. `answer` is its review decision, and `family` names its parent."""

    name: str
    source: SourceKind
    detail: str
    family: str | None = None
    description: str = ""
    definition: RuleSchema | None = None
    answer: ReviewDecision | None = "shortcut"
    answered_by: str | None = None
    kind: str = ""
    substitutes: SubstitutesSchema | None = None
    accept_association: bool = False
    about_people: bool = False


class TopicSchema(ResultSchema):
    """A discovered concept. `leans` is its majority label, and `set_aside` an exclusion reason."""

    name: str
    words: list[str]
    examples: list[str]
    share: float
    skew: float | None = None
    leans: str | None = None
    set_aside: str | None = None
    definition: RuleSchema | None = None
    answer: ReviewDecision | Literal["open"] | None = None
    answered_by: str | None = None
