"""The two estimators with fuzzy clauses. Each lists only how its settings differ."""

from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar, Literal

from unshortcut.models.tsetlin.classifier import TsetlinClassifier
from unshortcut.models.tsetlin.machine import TsetlinMachine


@dataclass(repr=False, eq=False)
class _Fuzzy:
    _rule: ClassVar[Literal["exact", "fuzzy"]] = "fuzzy"

    clauses: int = 10
    threshold: int | None = None
    s: float = 300.0
    epochs: int | None = None
    _: KW_ONLY
    slack: int = 32
    batch_size: int = 32
    # These three are the exact rule's, and so no arguments here.
    weighted: bool = field(default=True, init=False)
    boost: bool = field(default=True, init=False)
    dropout: float = field(default=0.0, init=False)


@dataclass(repr=False, eq=False)
class FuzzyTsetlinMachine(_Fuzzy, TsetlinMachine):
    """A `TsetlinMachine` with a few clauses, each of which bears up to `slack` false literals."""


@dataclass(repr=False, eq=False)
class FuzzyTsetlinClassifier(_Fuzzy, TsetlinClassifier):
    """A `TsetlinClassifier` with a few fuzzy clauses, so that all its rules can be read."""
