"""The settings of a Tsetlin Machine. docs/params.md describes them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from unshortcut.concepts.encoder import DEFAULT_ENCODER
from unshortcut.settings import Settings, Text

_MAX_THRESHOLD = 10**8
_FUZZY_EXAMPLES = 160_000
_FUZZY_THRESHOLD_FACTOR = 3.5
Selection = Literal["supervised", "balanced", "frequency"]
FUZZY = {"clauses": 10, "threshold": None, "s": 300.0, "epochs": None}


class MachineSettings(Settings):
    """The hyperparameters of a machine on Boolean features."""

    clauses: int = Field(3000, ge=1)  # per class
    threshold: int | None = Field(1280, ge=1, le=_MAX_THRESHOLD)
    s: float = Field(2.0, ge=1)
    epochs: int | None = Field(10, ge=1)
    weighted: bool = True
    boost: bool = True
    literal_budget: int | None = Field(None, ge=1)
    dropout: float = Field(0.0, ge=0, lt=1)
    rule: Literal["exact", "fuzzy"] = "exact"
    slack: int = Field(32, ge=1, le=10_000)  # this and the next are for the fuzzy rule
    batch_size: int = Field(32, ge=1, le=4096)
    kept_terms: int | None = Field(None, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _apply_rule_defaults(cls, values: Any) -> Any:
        if not isinstance(values, Mapping) or values.get("rule") != "fuzzy":
            return values
        defaults = {key: value for key, value in FUZZY.items() if key in cls.model_fields}
        return {**defaults, **values}

    @model_validator(mode="after")
    def _check_rule_options(self) -> Self:
        if self.rule == "fuzzy" and self.dropout:
            raise ValueError("the fuzzy rule has no dropout. Remove it.")
        if self.rule == "exact" and (self.epochs is None or self.clauses < 2):
            raise ValueError("the exact rule needs epochs, and two clauses or more. Give them.")
        return self

    def get_epoch_count(self, row_count: int) -> int:
        """Return `epochs`. By default, the fuzzy rule gets more of them on a small dataset."""
        return self.epochs or min(max(_FUZZY_EXAMPLES // row_count, 4), 100)

    def get_threshold(self, row_count: int, class_count: int) -> int:
        """Return `threshold`, or else one that is just above the votes that training reaches.

        Votes grow with the clauses and with the examples of each class. Such a threshold averages
        over many weak clauses, while a far higher one never corrects an error.
        """
        if self.rule == "fuzzy":
            return self.threshold or round(
                _FUZZY_THRESHOLD_FACTOR * (self.clauses * self.slack) ** 0.5
            )
        expected_vote = (
            self.clauses * self.get_epoch_count(row_count) * row_count // (100 * class_count)
        )
        return self.threshold or min(max(expected_vote, 1), _MAX_THRESHOLD)


class TsetlinSettings(MachineSettings):
    """The settings for texts. docs/benchmarks.md has how the defaults were chosen."""

    clauses: int = Field(1000, ge=1)
    threshold: int | None = Field(None, ge=1, le=_MAX_THRESHOLD)
    s: float = Field(1.3, ge=1)
    epochs: int | None = Field(6, ge=1)
    negation: bool = True
    word_pairs: bool = False
    selection: Selection = "supervised"
    vocabulary: int | None = Field(None, ge=1)
    encoder: str | None = DEFAULT_ENCODER
    anchors: dict[Text, Annotated[list[Text], Field(min_length=1)]] | None = None
    neighbours: int | None = Field(None, ge=0, le=50)
    vectors: str | None = None

    @model_validator(mode="after")
    def _check_text_options(self) -> Self:
        if self.anchors and (self.encoder is None or self.selection == "frequency"):
            raise ValueError("anchors need an encoder, and the supervised or balanced selection.")
        if self.neighbours and self.encoder is None and self.vectors is None:
            raise ValueError("neighbours need an encoder, or a file of vectors.")
        if self.vectors and self.neighbours == 0:
            raise ValueError("vectors serve only to find neighbours, so ask for at least one.")
        return self

    @property
    def neighbour_count(self) -> int:
        """The number of neighbours of each word."""
        available = int(bool(self.encoder or self.vectors))
        return available if self.neighbours is None else self.neighbours

    def get_threshold(self, row_count: int, class_count: int) -> int:
        """Return a higher default with anchors, which have removed most spurious terms."""
        return super().get_threshold(3 * row_count if self.anchors else row_count, class_count)

    def get_vocabulary_size(self, row_count: int, class_count: int) -> int:
        """Return `vocabulary`, or else a size that grows with the rows and the classes."""
        by_rows = 5 * row_count // 12 if self.selection == "balanced" else row_count // 2
        return self.vocabulary or min(max(200 * class_count, by_rows), max(2000, 20 * class_count))
