"""Cells that hold JSON, as annotation tools and model pipelines write it."""

import ast
import json
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import polars as pl

from unshortcut.data.conversion import convert_scalar, to_python
from unshortcut.data.values import map_distinct
from unshortcut.errors import InputError, format_values

SKIPPED = "<NA>"
# Where Label Studio, Prodigy, Argilla, doccano, spaCy and transformers put the label.
_LABEL_KEYS = (
    "choices", "accept", "labels", "label", "taxonomy", "rating", "cats", "value", "values",
    "result", "annotations", "annotation", "responses", "spans", "entities", "tags", "category",
    "categories", "class", "name",
)  # fmt: skip
_MAX_LITERAL_LENGTH = 100_000


def extract_labels(column: pl.Series, locate_row: Callable[[int], str]) -> pl.Series:
    """Replace each JSON cell by the labels in it, joined by commas. `locate_row` names a row."""
    is_structured = column.str.contains(r"^\s*[\[{]").fill_null(False)
    if not is_structured.any():
        return column

    def extract_cell(cell: str) -> str:
        if (parsed := parse_cell(cell)) is None:  # such as [deleted]
            return cell
        try:
            return ", ".join(_extract_names(parsed))
        except (LookupError, RecursionError, ValueError):
            raise InputError(
                f"{locate_row((column == cell).arg_true()[0])}: {column.name!r} holds JSON with "
                f"no label that can be read ({format_values([cell])}). Write the plain value, or "
                "JSON like "
                '{"choices": ["food"]}.'
            ) from None

    return map_distinct(column.set(~is_structured, None), extract_cell, pl.String).fill_null(column)


def parse_cell(cell: str) -> Any:
    """Parse JSON, or the literal that Python or NumPy prints. Return None for any other `cell`."""
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    if len(cell) > _MAX_LITERAL_LENGTH:
        return None
    errors = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
    with suppress(*errors), warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(re.sub(r"(?<=[\w'\"])(['\"])\s+(['\"])", r"\1, \2", cell))
    return None


def _extract_names(value: Any) -> list[str]:
    if isinstance(value, dict):
        return _extract_from_object(value)
    if not isinstance(value, list | tuple | set):
        return [] if (name := convert_scalar(value)) is None else [name]
    items = list(value)
    if list(map(type, items)) == [int, int, str]:  # a span: start, end, label
        return [items[2]]
    if all(isinstance(item, int | float) for item in items):  # a vector, whose order matters
        return [name for item in items for name in _extract_names(item)]
    if len(items) > 1 and (scores := extract_class_scores(items)):
        return _select_labels(scores)
    names = {name for item in items for name in _extract_names(item)}
    return sorted(names - {SKIPPED} or names)


def _extract_from_object(value: dict[Any, Any]) -> list[str]:
    status = value.get("answer") or value.get("status")
    if value.get("was_cancelled") is True or status in ("ignore", "discarded"):
        return [SKIPPED]
    if status == "reject":
        return []
    if isinstance(value.get("labels"), list) and (scores := extract_class_scores(value)):
        return _select_labels(scores)
    if keys := [key for key in _LABEL_KEYS if key in value]:
        return next(filter(None, (_extract_names(value[key]) for key in keys)), [])
    scores = extract_class_scores(value)
    if scores is not None and all(0 <= score <= 1 for score in scores.values()):
        return _select_labels(scores)
    if len(value) == 1:  # under the name of the question
        return _extract_names(*value.values())
    raise LookupError


def extract_class_scores(value: Any) -> dict[str, float] | None:
    """Return the score of each class, or None if `value` has another structure.

    The forms are `{"a": 0.9}`, `[{"label": "a", "score": 0.9}]` and `{"labels": ["a"], "scores":
    [0.9]}`.
    """
    with suppress(LookupError, TypeError, ValueError):
        if not isinstance(value, dict):
            pairs = [(item["label"], item["score"]) for item in value]
        elif "scores" in value:
            pairs = list(zip(value["labels"], value["scores"], strict=True))
        else:
            pairs = list(value.items())
        if not any(isinstance(score, str) for _, score in pairs):
            return {convert_scalar(to_python(name)) or "": float(score) for name, score in pairs}
    return None


def _select_labels(scores: dict[str, float]) -> list[str]:
    """Return the top class if the scores sum to 1, and otherwise each with at least 0.5."""
    if abs(sum(scores.values()) - 1) < 0.02:
        return [max(scores, key=scores.__getitem__)]
    return sorted(name for name, score in scores.items() if score >= 0.5)
