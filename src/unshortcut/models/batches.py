"""Batches of texts of similar length, which need little padding."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unshortcut.progress import create_progress_bar

_PREDICTION_BATCH_SIZE = 64
_BATCHES_PER_POOL = 20


def build_batches(
    tokens: list[list[int]], batch_size: int, epochs: int, rng: np.random.Generator
) -> list[list[int]]:
    """Return the row indices of each batch of all epochs.

    Rows are sorted by length within shuffled pools, so the batches stay random.
    """
    schedule = []
    pool_size = batch_size * _BATCHES_PER_POOL
    for _ in range(epochs):
        shuffled = rng.permutation(len(tokens)).tolist()
        order = [
            row
            for start in range(0, len(tokens), pool_size)
            for row in sorted(shuffled[start : start + pool_size], key=lambda row: len(tokens[row]))
        ]
        batches = [order[start : start + batch_size] for start in range(0, len(order), batch_size)]
        schedule += [batches[index] for index in rng.permutation(len(batches))]
    return schedule


def map_batches(tokens: list[list[int]], compute: Callable[[list[list[int]]], Any]) -> list[Any]:
    """Call `compute` on batches of `tokens`, and return its rows in the order of `tokens`."""
    import torch

    order = sorted(range(len(tokens)), key=lambda row: len(tokens[row]))
    results: dict[int, Any] = {}
    with (
        torch.inference_mode(),
        create_progress_bar("predicting", sum(map(len, tokens)), "token") as bar,
    ):
        for start in range(0, len(order), _PREDICTION_BATCH_SIZE):
            batch = order[start : start + _PREDICTION_BATCH_SIZE]
            rows = [tokens[row] for row in batch]
            results.update(zip(batch, compute(rows).tolist(), strict=True))
            bar.update(sum(map(len, rows)))
    return [results[row] for row in range(len(tokens))]
