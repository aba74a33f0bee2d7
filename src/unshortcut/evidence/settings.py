"""The user's tolerances and exemptions, and their translation into concept specs."""

from collections.abc import Collection, Iterable
from typing import Self

from pydantic import Field, PositiveFloat

from unshortcut.concepts.concept import Concept, format_output_name
from unshortcut.data.table import normalize_name
from unshortcut.errors import InputError, suggest
from unshortcut.evidence.contrasts import ConceptSpec
from unshortcut.settings import Settings, Text


class AuditSettings(Settings):
    """Tolerances and expected concepts. A categorical column's name stands for all its values."""

    tolerance: float = Field(5.0, gt=0)
    tolerances: dict[Text, PositiveFloat] = Field(default_factory=dict)
    expected: tuple[Text, ...] = ()

    def check_names(self, concepts: Collection[Concept]) -> None:
        """Raise `InputError` if `expected` or `tolerances` names none of `concepts`."""
        column_names = sorted({concept.family for concept in concepts if concept.family})
        valid_names = [concept.name for concept in concepts] + column_names
        _check_names(self.expected, valid_names, "is marked expected")
        _check_names(self.tolerances, valid_names, "has a tolerance")

    def expand_for_outputs(self, outputs: Collection[str]) -> Self:
        """Return the settings for concept names that are prefixed with each of `outputs`."""
        tolerances = {
            format_output_name(output, name): tolerance
            for output in outputs
            for name, tolerance in self.tolerances.items()
        }
        expected = tuple(
            format_output_name(output, name) for output in outputs for name in self.expected
        )
        return self.model_copy(update={"tolerances": tolerances, "expected": expected})

    def is_expected(self, concept: Concept) -> bool:
        """Return whether the user has declared that `concept` should affect the label."""
        return any(
            normalize_name(name) in (normalize_name(concept.name), concept.family)
            for name in self.expected
        )

    def get_tolerance(self, concept: Concept) -> float:
        """Return the tolerance of `concept`, of its column, or the default."""
        tolerances = {normalize_name(name): value for name, value in self.tolerances.items()}
        column_tolerance = tolerances.get(concept.family or "", self.tolerance)
        return tolerances.get(normalize_name(concept.name), column_tolerance)

    def build_spec(self, concept: Concept) -> ConceptSpec:
        """Return the spec of `concept`, without its parts."""
        return ConceptSpec(
            concept.name,
            self.get_tolerance(concept),
            is_expected=self.is_expected(concept),
            accepts_association=concept.accepts_association,
            is_about_people=concept.is_about_people,
        )


def _check_names(names: Iterable[str], valid_names: list[str], usage: str) -> None:
    normalized_names = set(map(normalize_name, valid_names))
    for name in names:
        if normalize_name(name) not in normalized_names:
            suggestion = suggest(name, valid_names)
            raise InputError(f"{name!r} {usage}, but it is not a concept. {suggestion}")
