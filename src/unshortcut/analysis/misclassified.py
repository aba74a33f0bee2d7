"""Samples of the misclassified texts behind a finding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import polars as pl

from unshortcut.analysis.results import AuditSummary
from unshortcut.concepts.concept import Tags
from unshortcut.data.dataset import UNKNOWN_LABEL
from unshortcut.data.rows import Rows
from unshortcut.evidence.outcomes import LabeledPredictions, encode_rows
from unshortcut.stored.mapping import map_to_key

EXAMPLE_COUNT = 5
MAX_EXAMPLE_LENGTH = 600


@dataclass(frozen=True)
class MisclassifiedRow:
    """A row with a wrong prediction. `location` is its line number or id, for the user."""

    location: Annotated[str, map_to_key("place")]
    text: str
    label: str
    prediction: str


def sample_errors(
    summary: AuditSummary,
    rows: LabeledPredictions,
    concept_tags: Sequence[Tags],
    texts: pl.Series,
    locations: pl.Series,
) -> dict[str, list[MisclassifiedRow]]:
    """Return errors that have each flagged concept, if possible in the direction of its bias."""
    names = rows.classes.names
    is_error = (rows.y_pred != rows.y_true) & (rows.y_pred != UNKNOWN_LABEL)
    examples = {}
    for result, tags in zip(summary.findings, concept_tags, strict=True):
        if not result.is_flagged:
            continue
        is_candidate = (tags.present.fill_null(False) & texts.is_not_null()).to_numpy() & is_error
        if result.verdict == "shortcut" and result.favours is not None:
            is_in_direction = is_candidate & (rows.y_pred == names.index(result.favours))
            is_candidate = is_in_direction if is_in_direction.any() else is_candidate
        indices = np.flatnonzero(is_candidate)
        candidates = pl.DataFrame({"index": indices, "text": texts.gather(indices)})
        # The order of the hashes is a random sample that does not depend on the order of the rows.
        sample = candidates.unique("text", keep="first").bottom_k(
            EXAMPLE_COUNT, by=pl.col("text").hash(0)
        )
        examples[result.concept] = [
            MisclassifiedRow(
                locations[index],
                _truncate(text),
                names[rows.y_true[index]],
                names[rows.y_pred[index]],
            )
            for index, text in sample.sort("text").iter_rows()
        ]
    return examples


def sample_misclassified_rows(
    rows: Rows, summary: AuditSummary, concept_tags: Sequence[Tags]
) -> dict[str, list[MisclassifiedRow]]:
    """Return `sample_errors` for the rows of a user's table, or nothing if it has no texts."""
    if rows.texts is None or not any(result.is_flagged for result in summary.findings):
        return {}
    locations = pl.select(pl.format(f"{rows.table.unit} {{}}", rows.table.positions)).to_series()
    return sample_errors(summary, encode_rows(rows)[0], concept_tags, rows.texts, locations)


def _truncate(text: str) -> str:
    return text if len(text) <= MAX_EXAMPLE_LENGTH else text[:MAX_EXAMPLE_LENGTH] + " [...]"
