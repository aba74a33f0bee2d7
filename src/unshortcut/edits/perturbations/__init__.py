"""Perturbations: each generates pairs of texts that differ by one concept."""

from collections.abc import Sequence
from random import Random
from typing import Any, Protocol

import polars as pl

from unshortcut.concepts.concept import Tags
from unshortcut.data.dataset import Dataset
from unshortcut.evidence.reliance import PAIR_SCHEMA

# Pairs of one `rank` are kept or dropped together, and the runner drops the highest ranks first.
RANKED_PAIR_SCHEMA = PAIR_SCHEMA | {"rank": pl.Int64}


class Perturbation(Protocol):
    """One way to add, remove or change a concept in a text."""

    def generate_pairs(
        self, dataset: Dataset, concept: Tags, pair_count: int, rng: Random
    ) -> pl.DataFrame:
        """Edit up to `pair_count` rows of `dataset`, and return a table of `RANKED_PAIR_SCHEMA`.

        The runner fills in the columns `concept`, `test` and `group`.
        """


def build_pair_table(pairs: Sequence[dict[str, Any]]) -> pl.DataFrame:
    """Return a table of `RANKED_PAIR_SCHEMA`, with null for each key that a pair lacks."""
    return pl.DataFrame(
        {name: [pair.get(name) for pair in pairs] for name in RANKED_PAIR_SCHEMA},
        RANKED_PAIR_SCHEMA,
    )


def get_texts(dataset: Dataset) -> pl.Series:
    """Return the texts of a dataset that has them."""
    assert dataset.texts is not None
    return dataset.texts


def sample_eligible_rows(is_eligible: pl.Series, row_count: int, rng: Random) -> list[int]:
    """Return the indices of up to `row_count` eligible rows, in random order."""
    rows = is_eligible.arg_true()
    return rows.gather(rng.sample(range(len(rows)), min(len(rows), row_count))).to_list()
