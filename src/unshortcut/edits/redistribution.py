"""Moving cues between texts until they are independent of the label."""

from collections.abc import Mapping, Sequence
from random import Random

import numpy as np
import polars as pl

from unshortcut.concepts.matching import Spans
from unshortcut.edits.spans import erase_spans, extract_cues, insert_cues


def redistribute_cues(
    texts: Sequence[str],
    labels: np.ndarray,
    spans_by_row: Mapping[int, Spans],
    copy_count: int,
    seed: int,
) -> pl.DataFrame:
    """Make `copy_count` copies of each text, each with the cues of a random row for its own.

    A new cue never takes over an old cue's position, since its neighbors would then reveal that
    the text had one. A copy that would be empty is the unchanged text.

    Returns:
        The columns `row`, `text`, and `source_row`, which supplied the cues.
    """
    cues = [extract_cues(text, spans_by_row.get(row, [])) for row, text in enumerate(texts)]
    keys = [(len(row_cues), [cue.text.lower() for cue in row_cues]) for row_cues in cues]
    sorted_rows = np.array(sorted(range(len(texts)), key=keys.__getitem__))
    source_rows = _sample_source_rows(sorted_rows, labels.repeat(copy_count), seed)
    rng = Random(seed)
    records = []
    for row, row_sources in enumerate(source_rows.reshape(-1, copy_count).tolist()):
        erased_text = erase_spans(texts[row], spans_by_row.get(row, []))
        for source in row_sources:
            text = insert_cues(erased_text, cues[source], rng) if cues[source] else erased_text
            records.append((row, text, source) if text.strip() else (row, texts[row], row))
    return pl.DataFrame(records, ["row", "text", "source_row"], orient="row")


def _sample_source_rows(sorted_rows: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """Draw a systematic sample for each label, so that all labels get the same mix of cues."""
    rng = np.random.default_rng(seed)
    source_rows = np.zeros(len(labels), int)
    for label in np.unique(labels):
        indices = rng.permutation(np.flatnonzero(labels == label))
        positions = (np.arange(len(indices)) + rng.random()) * len(sorted_rows) / len(indices)
        source_rows[indices] = sorted_rows[positions.astype(int)]
    return source_rows
