"""The classes of a task, and their order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

import polars as pl

from unshortcut.data import limits
from unshortcut.data.table import normalize_name
from unshortcut.data.values import is_number, map_distinct, to_code_key, to_value_key
from unshortcut.errors import InputError, format_values

Ordering = Literal["given", "numbers", "words", "unordered"]
LabelOrder = Sequence[str] | Literal["unordered"] | None

_WORD_SCALES = [
    ["very negative", "negative", "somewhat negative", "neutral", "somewhat positive", "positive",
     "very positive"],
    ["neg", "neu", "pos"],
    ["no", "maybe", "yes"],
    ["n", "y"],
    ["terrible", "very bad", "bad", "poor", "ok", "good", "very good", "great", "excellent"],
    ["very low", "low", "medium", "high", "very high"],
    ["strongly disagree", "disagree", "neutral", "agree", "strongly agree"],
]  # fmt: skip
_MAX_DESCRIBED_LABELS = 8


@dataclass(frozen=True)
class Labels:
    """The classes of a task.

    Attributes:
        names: The labels, lowest first if they are ordered.
        ordering: The source of the order: the user, numbers, a scale of words, or none.
    """

    names: tuple[str, ...]
    ordering: Ordering

    @property
    def is_ordered(self) -> bool:
        """Whether the labels form a scale."""
        return self.ordering != "unordered"

    def find_name(self, value: str) -> str | None:
        """Return the label that `value` spells, or None."""
        index = self._find_indices([value])[value]
        return None if index is None else self.names[index]

    def encode(self, column: pl.Series) -> pl.Series:
        """Return each value's index in `names`, or null if it is not a label."""
        return map_distinct(column, self._find_indices(column.drop_nulls().unique()).get, pl.Int32)

    def describe(self) -> str:
        """Return a sentence that states the order."""
        if not self.is_ordered:
            return "The labels are treated as unordered."
        is_short = len(self.names) <= _MAX_DESCRIBED_LABELS
        chain = " < ".join(self.names if is_short else [self.names[0], "...", self.names[-1]])
        if self.ordering == "given":
            return f"Label order, as given: {chain}."
        return f"Assumed the label order {chain}."

    def _find_indices(self, values: Iterable[str]) -> dict[str, int | None]:
        """Match `7` with the label `007`, unless the labels or the values distinguish the two."""
        exact_indices = {to_code_key(name): index for index, name in enumerate(self.names)}
        indices = {value: exact_indices.get(to_code_key(value)) for value in values}
        matched_indices = set(indices.values())
        if None not in matched_indices:
            return indices
        numeric_indices: dict[str, int | None] = {}
        for index, key in enumerate(map(to_value_key, self.names)):
            is_ambiguous = key in numeric_indices or index in matched_indices
            numeric_indices[key] = None if is_ambiguous else index
        return {
            value: numeric_indices.get(to_value_key(value)) if index is None else index
            for value, index in indices.items()
        }


def find_labels(column: pl.Series, location: str, order: LabelOrder = None) -> Labels:
    """Return the distinct labels of `column`, each in its most frequent spelling.

    Args:
        column: The labels, without nulls.
        location: The column's name in error messages.
        order: The user's order. By default, numbers and common scales of words are ordered.
    """
    if column.n_unique() > limits.LABEL_SPELLINGS:
        raise _build_count_error(location, column.n_unique(), len(column))
    counts = column.rename("value").value_counts()
    names: dict[str, str] = {}
    for value in counts.sort("count", "value", descending=[True, False])["value"]:
        key = to_code_key(value)
        names.setdefault(key, key if is_number(normalize_name(value)) else " ".join(value.split()))
    if len(names) > min(limits.LABELS, max(limits.SPARSE_CATEGORIES, len(column) / 2)):
        raise _build_count_error(location, len(names), len(column))
    if len(names) < 2:
        raise InputError(
            f"{location} holds only the label {format_values(names.values())}. A shortcut is a "
            "difference between labels, so give rows of at least two."
        )
    keys, ordering = _sort_keys(sorted(names), location, order)
    return Labels(tuple(names[key] for key in keys), ordering)


def find_natural_order(keys: list[str]) -> list[str] | None:
    """Sort numbers or the words of a common scale. Return None for other `keys`."""
    if all(map(is_number, keys)):
        are_distinct = len(set(map(Decimal, keys))) == len(keys)  # 3.1 and 3.10 are codes
        return sorted(keys, key=Decimal) if are_distinct else None
    keys_by_word = {key.replace("_", " "): key for key in keys}
    for scale in _WORD_SCALES:
        if len(keys_by_word) == len(keys) and keys_by_word.keys() <= set(scale):
            return [keys_by_word[word] for word in scale if word in keys_by_word]
    return None


def infer_output_labels(predictions: set[str]) -> Labels:
    """Return a model's distinct `predictions` as labels, in their natural order if there is one."""
    names = {to_value_key(name): name for name in sorted(predictions)}
    if len(names) > 1 and (order := find_natural_order(list(names))):
        return Labels(tuple(names[key] for key in order), "given")
    return Labels(tuple(sorted(predictions)), "unordered")


def _sort_keys(keys: list[str], location: str, order: LabelOrder) -> tuple[list[str], Ordering]:
    if order is None:
        if natural_order := find_natural_order(keys):
            return natural_order, "numbers" if is_number(natural_order[0]) else "words"
        return keys, "unordered"
    if order == "unordered":
        return keys, "unordered"
    indices = Labels(tuple(keys), "unordered").encode(pl.Series(order, dtype=pl.String))
    ordered_keys = [
        to_code_key(name) if index is None else keys[index]
        for name, index in zip(order, indices, strict=True)
    ]
    if len(set(ordered_keys)) < len(ordered_keys):
        raise InputError(
            f"The label order {format_values(order, 10)} repeats a label. List each once."
        )
    if missing_keys := [key for key in keys if key not in ordered_keys]:
        raise InputError(
            f"The label order lacks {format_values(missing_keys)}, which {location} holds. List "
            "every label, lowest first."
        )
    return [key for key in ordered_keys if key in keys], "given"


def _build_count_error(location: str, distinct_count: int, row_count: int) -> InputError:
    return InputError(
        f"{location} has {distinct_count:,} different values in {row_count:,} rows, so it looks "
        "like an id, a text or a score. Name the column that holds the class (at most "
        f"{limits.LABELS:,} labels)."
    )
