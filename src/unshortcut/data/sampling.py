"""Seeded samples that do not depend on the order of the rows."""

import hashlib
from collections.abc import Iterable

import numpy as np
import polars as pl

MAX_ROW_COUNT = 100_000
MAX_CHARACTER_COUNT = 16_000_000


def shuffle_keys(keys: Iterable[object], seed: object) -> pl.Series:
    """Return a digest of each key. Sorting by it shuffles, and is stable as keys are added."""
    digests = [hashlib.sha256(f"{seed}:{key}".encode()).hexdigest() for key in keys]
    return pl.Series("digest", digests, pl.String)


def draw(rows: pl.DataFrame, count: int, seed: object = 0, by: str = "text") -> pl.DataFrame:
    """Return a sample of `count` rows, which depends only on `seed` and the column `by`."""
    return rows[shuffle_keys(rows[by], seed).arg_sort().head(count)]


def assign_folds(keys: Iterable[object], fold_count: int, seed: int) -> np.ndarray:
    """Return the fold of each key, which depends on no other key."""
    return np.array([int(key[:8], 16) % fold_count for key in shuffle_keys(keys, seed)], int)


def sample_rows(
    texts: pl.Series,
    label_indices: np.ndarray,
    max_row_count: int,
    max_character_count: int = MAX_CHARACTER_COUNT,
) -> np.ndarray:
    """Return the indices of a sample of the rows with a text. It has a row of every label."""
    keys = pl.DataFrame({"text": texts, "label": label_indices}).with_row_index().drop_nulls()
    sorted_indices = keys.sort("text", "label")["index"].to_numpy()
    rows = np.random.default_rng(0).permutation(sorted_indices).astype(np.intp)
    first_indices = np.unique(label_indices[rows], return_index=True)[1]
    rows = np.concatenate([rows[first_indices], np.delete(rows, first_indices)])
    fitting_count = np.searchsorted(
        np.cumsum(texts.str.len_chars().to_numpy()[rows]), max_character_count
    )
    return rows[: max(min(max_row_count, int(fitting_count)), len(first_indices))]
