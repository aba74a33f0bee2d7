"""`unshortcut.select_examples`: which unlabelled texts to label next."""

from collections.abc import Iterable
from operator import index as to_index
from typing import Any

import numpy as np
import polars as pl

from unshortcut.data.conversion import to_texts
from unshortcut.data.model_output import ModelOutput
from unshortcut.data.sampling import sample_rows
from unshortcut.edits.planning import DEFAULT_QUERY_BUDGET
from unshortcut.errors import InputError
from unshortcut.fixes.target_data import select_spread_rows, select_uncertain_rows
from unshortcut.models.adapters.output_kinds import Outputs
from unshortcut.project.named_models import open_model
from unshortcut.search.surrogate import SurrogateModel


def select_examples(
    *,
    model: Any,
    texts: Iterable[str | None],
    count: int = 20,
    labeled_indices: Iterable[int] = (),
    outputs: Outputs | None = None,
) -> list[int]:
    """Return the positions of the texts to label next, for `RobustClassifier.fit(target_data=)`.

    The first round is spread evenly over the model's scores. Later rounds take the texts that the
    model is least certain of, so retrain it between rounds. Empty and repeated texts are skipped,
    and of more than 20,000 texts a random sample is considered.

    Args:
        model: Any model that `scan` takes. If it returns labels only, a linear surrogate of its
            predictions estimates its certainty.
        texts: Unlabelled texts from the source that the model will be used on.
        count: How many positions to return. There are fewer if the texts run out.
        labeled_indices: The positions in `texts` that earlier rounds have returned.
        outputs: What the model's numbers are, as in `audit`.

    Raises:
        InputError: A ValueError that names the argument at fault.
    """
    column = to_texts("texts", texts, None)
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"`count` must be a positive integer, but it is {count!r}.")
    labeled_rows = _check_indices(labeled_indices, len(column))
    is_available = column.is_first_distinct() & (column.str.strip_chars() != "")
    is_available &= ~column.is_in(column.gather(labeled_rows).implode())
    pool = column.set(~is_available.fill_null(False), None)
    if not pool.count():
        return []
    rows = sample_rows(pool, np.zeros(len(pool), int), DEFAULT_QUERY_BUDGET)
    pool = pool.gather(rows)
    predictions = list(open_model(model, outputs).predict_outputs(pool).values())
    # Of several outputs, the least certain one counts.
    margins = np.min([_compute_margins(item, pool) for item in predictions], axis=0)
    count = min(count, len(rows))
    if labeled_rows:
        return rows[select_uncertain_rows(margins, count)].tolist()
    return rows[select_spread_rows(_encode_labels(predictions[0]), margins, count)].tolist()


def _check_indices(indices: Iterable[int], text_count: int) -> list[int]:
    message = (
        f"`labeled_indices` takes positions in `texts`, as integers from 0 to {text_count - 1}."
    )
    try:
        values = list(indices)
        rows = [to_index(value) for value in values if not isinstance(value, bool)]
    except TypeError:
        raise InputError(message) from None
    if len(rows) < len(values) or not all(0 <= row < text_count for row in rows):
        raise InputError(message)
    return rows


def _encode_labels(predictions: ModelOutput) -> np.ndarray:
    return predictions.labels.fill_null("").rank("dense").to_numpy().astype(int) - 1


def _compute_margins(predictions: ModelOutput, texts: pl.Series) -> np.ndarray:
    """Return how far each text's predicted class is ahead of the next."""
    if (scores := predictions.get_class_scores(predictions.score_names)) is not None:
        second, first = np.sort(scores, axis=1)[:, -2:].T
        return first - second
    y_pred = _encode_labels(predictions)
    rows = np.arange(len(texts))
    return SurrogateModel(texts, y_pred, rows, y_pred.max() + 1).probabilities[rows, y_pred]
