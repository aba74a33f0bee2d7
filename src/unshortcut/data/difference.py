"""The differences between two datasets, counted by concept and label."""

from dataclasses import dataclass

import polars as pl

from unshortcut.data.names import CONCEPT, list_concept_names
from unshortcut.errors import format_count

CHANGES = ("added", "dropped", "changed", "reweighted")
_EXAMPLE_COUNT = 3


@dataclass(frozen=True)
class ChangeCounts:
    """The changes among the rows that have `concept` and `label`. None stands for any.

    `rows` is their number afterwards. A changed row has another text, label, split or tag.
    """

    concept: str | None
    label: str | None
    rows: int
    added: int
    dropped: int
    changed: int
    reweighted: int


@dataclass(frozen=True)
class Difference:
    """The changes between two datasets.

    Attributes:
        total: The counts for all rows.
        tallies: The counts by concept and label.
        examples: A few ids for each kind of change.
        relabelled: The number of changed rows with another label.
        edited: The number with another text.
        moved: The number in another split.
    """

    total: ChangeCounts
    tallies: list[ChangeCounts]
    examples: dict[str, list[str]]
    relabelled: int = 0
    edited: int = 0
    moved: int = 0

    def describe(self) -> str:
        """Return a sentence with the total counts."""
        return (
            f"{format_count(self.total.rows, 'row')}: {self.total.added:,} added, "
            f"{self.total.dropped:,} removed, {self.relabelled:,} relabelled, {self.edited:,} with "
            f"another text, and {self.moved:,} in another split."
        )


def compare_datasets(before: pl.DataFrame, after: pl.DataFrame) -> Difference:
    """Count the changes. A row counts under its new label and tags, or its old ones if dropped."""
    old = _add_keys(before)
    new = _match_by_text(_add_keys(after), old)
    concept_columns = [
        CONCEPT + name for name in list_concept_names(new) if CONCEPT + name in old.columns
    ]
    is_matched = pl.col("id_old").is_not_null()

    def has_changed(*names: str) -> pl.Expr:
        return is_matched & pl.any_horizontal(
            pl.col(name).ne_missing(pl.col(f"{name}_old")) for name in names
        )

    remaining = new.join(old, on="key", how="left", suffix="_old", maintain_order="left").select(
        *new.columns,
        rows=True,
        added=~is_matched,
        changed=has_changed("text", "label", "split", *concept_columns),
        reweighted=has_changed("weight"),
        relabelled=has_changed("label"),
        edited=has_changed("text"),
        moved=has_changed("split"),
    )
    dropped_rows = old.join(new, on="key", how="anti", maintain_order="left").with_columns(
        dropped=True
    )
    rows = pl.concat([remaining, dropped_rows], how="diagonal")

    counts = pl.col("rows", *CHANGES).sum()
    tallies = [
        ChangeCounts(concept, *row)
        for concept in [None, *list_concept_names(rows)]
        for row in (rows if concept is None else rows.filter(CONCEPT + concept))
        .group_by("label")
        .agg(counts)
        .sort("label")
        .iter_rows()
    ]
    examples = {
        kind: rows.filter(kind)["id"].head(_EXAMPLE_COUNT).to_list()
        for kind in (*CHANGES, "relabelled")
    }
    return Difference(
        ChangeCounts(None, None, *rows.select(counts).row(0)),
        tallies,
        {kind: ids for kind, ids in examples.items() if ids},
        *rows.select(pl.col("relabelled", "edited", "moved").sum()).row(0),
    )


def _match_by_text(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """Match the remaining rows by text, because a content id changes with the label."""

    def select_unmatched(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
        unmatched_rows = rows.filter(pl.col("origin") != "generated").join(
            others, on="key", how="anti", maintain_order="left"
        )
        return unmatched_rows.select("key", "text", turn=pl.int_range(pl.len()).over("text"))

    pairs = select_unmatched(new, old).join(select_unmatched(old, new), on=["text", "turn"])
    return new.with_columns(pl.col("key").replace(pairs["key"], pairs["key_right"]))


def _add_keys(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the column `key`: the id, or for a changed row the id of its parent."""
    if "parent_id" not in rows.columns:
        return rows.with_columns(key="id", weight=1.0)
    return rows.with_columns(
        key=pl.when(pl.col("origin") == "changed").then("parent_id").otherwise("id")
    )
