"""Interpreting a model's numbers. If they are ambiguous, the user must set `outputs`."""

from typing import Literal

import numpy as np
import polars as pl
from scipy.special import expit, logsumexp, softmax

from unshortcut.data.model_output import ModelOutput
from unshortcut.data.scores import ROUNDING_ERROR, Scores, compute_sum_tolerance, is_in_unit_range
from unshortcut.errors import InputError
from unshortcut.models.adapters.replies import CLASS_SCORE, INDEXED_SCORE, LABEL, TEXT

Outputs = Literal["classes", "independent", "score"]
SINGLE_OUTPUT = ""  # the name of the output of a model that has just one
NO_AND_YES = ("no", "yes")
LOW_AND_HIGH = ("low", "high")
_LOCATION = "The model's scores"
_OUTPUTS_REMEDY = (
    'Say what they are with outputs="classes" (--outputs classes) if exactly one label applies to '
    'a text, or with outputs="independent" if any number of them can.'
)


def decode_replies(replies: pl.DataFrame, declared: Outputs | None) -> dict[str, ModelOutput]:
    """Return the model's output for `replies`, by the name of each independent output.

    `declared` is the kind of output that the model's library or the user has stated.
    """
    columns = replies.drop(TEXT, LABEL, strict=False)
    columns = columns.select(sorted(columns.columns, key=lambda name: (len(name), name)))
    names = tuple(
        name.removeprefix(CLASS_SCORE).removeprefix(INDEXED_SCORE) for name in columns.columns
    )
    values = (
        columns.to_numpy().reshape(replies.height, len(names))
        if names
        else np.empty((replies.height, 0))
    )
    has_class_names = {name.startswith(CLASS_SCORE) for name in columns.columns}
    if len(has_class_names) > 1 or (LABEL in replies.columns and replies[LABEL].has_nulls()):
        raise InputError("The model's outputs change their form from call to call. Give one form.")
    scores = Scores(values, names if True in has_class_names else None, _LOCATION)
    if LABEL in replies.columns:
        return {SINGLE_OUTPUT: ModelOutput(replies[LABEL], scores if names else None)}
    if len(names) == 1 and not np.isnan(values).any():
        return {SINGLE_OUTPUT: _decode_number(scores, declared)}
    outputs = declared or _infer_outputs(values, replies)
    if outputs == "classes":
        return {SINGLE_OUTPUT: _decode_classes(scores, names, replies)}
    if outputs == "score":
        return {name: _to_score_output(values[:, index]) for index, name in enumerate(names)}
    probabilities = np.nan_to_num(values if is_in_unit_range(values) else expit(values))
    if not names:
        raise _build_reply_error(
            replies, "name no label for any text", "Give texts that get some label."
        )
    return {name: _to_binary_output(probabilities[:, index]) for index, name in enumerate(names)}


def _infer_outputs(values: np.ndarray, replies: pl.DataFrame) -> Outputs:
    counts = (~np.isnan(values)).sum(axis=1)
    width = values.shape[1]
    if not counts.all():
        raise _build_reply_error(
            replies.filter(counts == 0), "are empty for some texts", _OUTPUTS_REMEDY
        )
    sums = np.nansum(values, axis=1)
    tolerance = compute_sum_tolerance(width)
    if (counts == width).all():
        totals = (
            (sums, sums / 100)
            if values.min() >= 0
            else (np.exp(logsumexp(values, axis=1).clip(max=1)),)
        )
        if any(np.allclose(total, 1, atol=tolerance) for total in totals):
            return "classes"
        if is_in_unit_range(values):
            return "independent"
        raise _build_reply_error(
            replies, "are no probabilities, and so could be logits of either kind", _OUTPUTS_REMEDY
        )
    # Each reply lists only the highest scores.
    if counts.min() < counts.max() or (is_in_unit_range(values) and sums.max() > 1 + tolerance):
        return "independent"
    highest = np.nanmax(values, axis=1)
    if is_in_unit_range(values) and (is_low := highest < 1 / width - ROUNDING_ERROR).any():
        problem = f"put a label first whose score is too low for the best of {width} classes"
        raise _build_reply_error(replies.filter(is_low), problem, _OUTPUTS_REMEDY)
    return "classes"


def _decode_number(scores: Scores, declared: Outputs | None) -> ModelOutput:
    numbers = scores.values[:, 0]
    if declared != "score" and not scores.names and not (numbers % 1).any():
        return ModelOutput(pl.Series(numbers).cast(pl.Int64).cast(pl.String), None)
    if declared == "score" or not is_in_unit_range(numbers):
        return _to_score_output(numbers)
    return ModelOutput(pl.Series(numbers > 0.5).cast(pl.Int8).cast(pl.String), scores, False)


def _decode_classes(scores: Scores, names: tuple[str, ...], replies: pl.DataFrame) -> ModelOutput:
    values = scores.values
    is_unlisted = np.isnan(scores.values)
    if is_unlisted.all(axis=1).any():
        empty_replies = replies.filter(is_unlisted.all(axis=1))
        raise _build_reply_error(
            empty_replies, "are empty for some texts", "Give a label for each text."
        )
    labels = pl.Series(names).gather(np.nanargmax(values, axis=1))
    if is_unlisted.any():
        return ModelOutput(labels, None)
    is_proportion = is_in_unit_range(values) or (
        np.allclose(values.sum(axis=1), 100, rtol=0.1) and values.min() >= 0
    )
    proportions = (values + 1e-12) if is_proportion else softmax(values, axis=1)
    return ModelOutput(
        labels,
        Scores(proportions / proportions.sum(axis=1, keepdims=True), scores.names, _LOCATION),
        False,
    )


def _to_binary_output(probabilities: np.ndarray) -> ModelOutput:
    scores = Scores(np.column_stack([1 - probabilities, probabilities]), NO_AND_YES, _LOCATION)
    return ModelOutput(
        pl.Series(NO_AND_YES).gather((probabilities > 0.5).astype(int)), scores, False
    )


def _to_score_output(numbers: np.ndarray) -> ModelOutput:
    low = float(numbers.min())
    high = float(numbers.max())
    labels = pl.Series(LOW_AND_HIGH).gather((numbers > (low + high) / 2).astype(int))
    return ModelOutput(labels, Scores(numbers[:, None], None, _LOCATION), False, (low, high))


def _build_reply_error(replies: pl.DataFrame, problem: str, remedy: str) -> InputError:
    first_reply = replies.drop(TEXT).row(0, named=True) if replies.width > 1 else {}
    items = [
        f"{name.removeprefix(CLASS_SCORE).removeprefix(INDEXED_SCORE)!r}: {value:.3g}"
        for name, value in first_reply.items()
        if value is not None
    ]
    example = f"{{{', '.join(items[:8])}}}" if items else "[]"
    return InputError(f"The model's outputs {problem}. One of them is {example}. {remedy}")
