"""Pairs of texts whose labels name one of the segments, as a judge's verdicts do."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from unshortcut.data.text_pairs import has_pairs, replace_segments, swap_segments

_SEGMENT_WORDS = (("first", "second"), ("a", "b"), ("left", "right"))
_MIN_SWAPPED_COUNT = 10
_MIN_SWAP_CONSISTENCY = 0.9


def find_swapped_indices(texts: pl.Series) -> np.ndarray:
    """Return for each pair the row that has it in the other order, or -1."""
    rows = (
        pl.DataFrame({"text": replace_segments(texts)})
        .with_row_index("swapped")
        .unique("text", keep="first")
    )
    swapped_rows = pl.DataFrame({"text": swap_segments(texts)}).join(
        rows, "text", "left", maintain_order="left"
    )
    swapped_indices = swapped_rows["swapped"].cast(pl.Int64).fill_null(-1).to_numpy()
    return np.where(
        (swap_segments(texts) == replace_segments(texts)).fill_null(True), -1, swapped_indices
    )


def find_segment_labels(
    texts: pl.Series, labels: pl.Series | None, names: Sequence[str]
) -> list[str]:
    """Return `names`, starting with the two that swap when the segments do, or else nothing.

    Rows that occur in both orders show which two. Without enough of them, the names must show it,
    as "model_a" and "model_b" do.
    """
    if not has_pairs(texts):
        return []
    segment_labels = _find_labels_by_name(names)
    swapped_indices = find_swapped_indices(texts)
    if labels is not None and (swapped_indices >= 0).sum() >= _MIN_SWAPPED_COUNT:
        label_pairs = pl.DataFrame(
            {
                "label": labels.filter(swapped_indices >= 0),
                "swapped": labels.gather(swapped_indices[swapped_indices >= 0]),
            }
        )
        change_counts = label_pairs.filter(pl.col("label") != pl.col("swapped"))[
            "label"
        ].value_counts()
        top_labels = sorted(change_counts.sort("count", "label")["label"].tail(2))
        top_pairs = label_pairs.filter(pl.col("label").is_in(top_labels))
        swapped_pairs = top_pairs.filter(
            pl.col("swapped").is_in(top_labels), pl.col("label") != pl.col("swapped")
        )
        segment_labels = (
            top_labels
            if len(top_labels) == 2
            and swapped_pairs.height >= _MIN_SWAP_CONSISTENCY * top_pairs.height
            else []
        )
    return (
        [*segment_labels, *(name for name in names if name not in segment_labels)]
        if segment_labels
        else []
    )


def _find_labels_by_name(names: Sequence[str]) -> list[str]:
    names_by_words = {tuple(re.findall(r"[^\W_]+", name.lower())): name for name in names}
    for first, second in _SEGMENT_WORDS:
        for label_words, name in names_by_words.items():
            other_name = names_by_words.get(
                tuple(second if word == first else word for word in label_words)
            )
            if first in label_words and other_name:
                return [name, other_name]
    return []
