"""Converting a model's reply for a batch of texts to a table with a row for each text.

The table has the column `LABEL`, or else a column for each score, which is null where a reply omits
it. `output_kinds` interprets the scores, from all replies together.
"""

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from unshortcut.data.conversion import convert_tensors, to_categories, to_column_dict
from unshortcut.errors import InputError

TEXT = "text"
LABEL = "label"
CLASS_SCORE = "score of "
INDEXED_SCORE = "score number "
_USAGE = (
    "Return a list with one answer for each text, in the same order. An answer is a label, a "
    'number, a row of scores, a dict like {"spam": 0.9, "ham": 0.1}, or a list of records like '
    '{"label": "spam", "score": 0.9}.'
)


class _InvalidReplyError(Exception):
    """An error whose message completes the sentence "The model returned ..., which"."""


def read_reply(reply: Any, texts: Sequence[str]) -> pl.DataFrame:
    """Return `reply` as a table, or raise an InputError that shows it."""
    reply = convert_tensors(list(reply) if isinstance(reply, Iterator) else reply)
    try:
        columns = _read_columns(to_column_dict(reply), texts)
    except _InvalidReplyError as error:
        summary = " ".join(reprlib.repr(reply).split())[:300]
        raise InputError(
            f"For {len(texts):,} texts the model returned {summary}, which {error}. {_USAGE}"
        ) from None
    return pl.DataFrame({TEXT: pl.Series(texts, dtype=pl.String), **columns})


def _read_columns(reply: Any, texts: Sequence[str]) -> dict[str, pl.Series]:
    if isinstance(reply, Mapping) or hasattr(reply, "columns"):
        return _read_table(dict(reply.items()), texts)
    if not _is_sequence(reply):
        raise _InvalidReplyError("is not a list")
    items = list(reply)
    if isinstance(reply, tuple) and any(_is_sequence(part, len(texts)) for part in items):
        raise _InvalidReplyError("is a tuple of lists for the whole batch")
    if len(items) != len(texts):
        raise _InvalidReplyError(f"holds {len(items):,} outputs for {len(texts):,} texts")
    if all(_is_sequence(entry, 1) and _is_scalar(entry[0]) for entry in items):
        items = [entry[0] for entry in items]
    if all(map(_is_number, items)):
        return {f"{INDEXED_SCORE}0": _to_score_column(items)}
    if all(map(_is_scalar, items)):
        return {LABEL: _to_label_column(items)}
    if all(
        _is_sequence(entry)
        and len(entry)
        and all(isinstance(value, Real | np.bool_) for value in entry)
        for entry in items
    ):
        if len(set(map(len, items))) > 1:
            raise _InvalidReplyError("has rows of different lengths")
        return {
            f"{INDEXED_SCORE}{index}": _to_score_column(column)
            for index, column in enumerate(zip(*items, strict=True))
        }
    if all(
        isinstance(entry, Mapping) and LABEL in entry and "score" not in entry for entry in items
    ):
        return _read_columns([entry[LABEL] for entry in items], texts)
    score_dicts = list(map(_read_scores, items))
    names = sorted({name for scores in score_dicts for name in scores})
    return {
        CLASS_SCORE + name: pl.Series(
            [scores.get(name) for scores in score_dicts], dtype=pl.Float64
        )
        for name in names
    }


def _read_table(columns: dict[Any, Any], texts: Sequence[str]) -> dict[str, pl.Series]:
    if not columns.keys().isdisjoint(texts):
        raise _InvalidReplyError("is a dict by text")
    if not columns or not all(_is_sequence(column, len(texts)) for column in columns.values()):
        raise _InvalidReplyError("has no column with a value for each text")
    if LABEL in columns:
        rows = zip(*columns.values(), strict=True)
        return _read_columns([dict(zip(columns, row, strict=True)) for row in rows], texts)
    if len(columns) == 1:
        return _read_columns(list(*columns.values()), texts)
    return {
        f"{CLASS_SCORE}{name}": _to_score_column(list(column)) for name, column in columns.items()
    }


def _read_scores(item: Any) -> dict[str, float]:
    """Return the scores of one text, from any form in which libraries pair labels with scores."""
    pairs: Any
    match item:
        case {"label": label, "score": score}:
            pairs = [(label, score)]
        case {"labels": labels, "scores": scores}:
            pairs = zip(labels, scores, strict=False)
        case Mapping():
            pairs = item.items()
        case [str() as label, score] if _is_number(score):
            pairs = [(label, score)]
        case [[str(), *_] as labels, scores] if _is_sequence(scores, len(labels)) and all(
            map(_is_number, scores)
        ):
            pairs = zip(labels, scores, strict=True)
        case _ if _is_sequence(item):
            pairs = map(_read_pair, item)
        case _:
            raise _InvalidReplyError(
                "mixes outputs of different kinds, or is missing for some texts"
            )
    pairs = list(pairs)
    numbers = _to_score_column([score for _, score in pairs])
    return dict(zip(_to_label_column([label for label, _ in pairs]), numbers, strict=True))


def _read_pair(item: Any) -> tuple[Any, Any]:
    match item:
        case {"label": label, "score": score} | [label, score] if _is_scalar(label):
            return label, score
        case str():
            return item, 1.0
    raise _InvalidReplyError("lists something that is not a label with its score")


def _to_label_column(items: list[Any]) -> pl.Series:
    if (labels := to_categories("the model's outputs", items, None)).has_nulls():
        raise _InvalidReplyError("is missing for some texts")
    return labels


def _to_score_column(values: Sequence[Any]) -> pl.Series:
    if not all(isinstance(value, Real | np.bool_) for value in values):
        raise _InvalidReplyError("has a score that is not a number")
    if not np.isfinite(numbers := np.array(values, float)).all():
        raise _InvalidReplyError("has a score that is missing or infinite")
    return pl.Series(numbers)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_scalar(value: Any) -> bool:
    return value is None or isinstance(value, str | bytes | Real | np.bool_)


def _is_sequence(value: Any, length: int | None = None) -> bool:
    is_list = isinstance(value, list | tuple) or (
        hasattr(value, "__array__") and np.ndim(value) > 0
    )
    return is_list and length in (None, len(value))
