"""Train, dev and test splits that keep groups and repeated texts together."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import coo_array

from unshortcut.data.names import SPLIT_PATTERN
from unshortcut.data.sampling import shuffle_keys
from unshortcut.data.table import Table, normalize_name
from unshortcut.data.values import map_distinct
from unshortcut.errors import InputError, format_count, format_values

_ALIASES = {
    "training": "train",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
    "development": "dev",
    "testing": "test",
}
# A row that its source put in no group has a group of its own, named after its id.
IS_UNGROUPED = pl.col("group").str.ends_with("row:" + pl.col("id"))
_TEXT = pl.col("text")
# Skipping ASCII texts and single spaces, which would not change, makes this five times faster.
TEXT_KEY = (
    pl.when(_TEXT.str.len_bytes() != _TEXT.str.len_chars())
    .then(_TEXT)
    .str.normalize("NFKC")
    .fill_null(_TEXT)
    .str.to_lowercase()
    .str.replace_all(r"\s{2,}|[^\S ]", " ")
    .str.strip_chars()
)


# The columns that are picked up by their names, and what each one does.
SPLITTING_COLUMNS = {
    "group": "rows that share a value stay in one split",
    "split": "it names the splits",
}
_ASSIGNMENT_SCHEMA = dict.fromkeys(["id", "group", "text", "split"], pl.String)
_UNGROUPED = ""
_DRAW_DIGITS = 12


def describe_splitting(table: Table) -> list[str]:
    """Return a note on each column that was used for splitting because of its name."""
    return [
        f"The column {header!r}, with "
        f"{format_count(table.frame[header].drop_nulls().n_unique(), 'value')}, was used for "
        f"splitting: {effect}. If it means something else, rename it in the file. "
        f"To split by another column, set data.{role} in params.yaml."
        for role, effect in SPLITTING_COLUMNS.items()
        if (header := table.find(role))
    ]


def read_splits(table: Table, name: str, setting: str) -> pl.Series:
    """Return the file's splits under the standard names. Any `test...` name is a test set."""
    column = table.get_column(name, setting)
    splits = map_distinct(
        column,
        lambda value: _ALIASES.get(normalize_name(value), re.sub(" ", "_", normalize_name(value))),
        pl.String,
    )
    is_invalid = ~splits.str.contains(SPLIT_PATTERN).fill_null(False)
    if is_invalid.any():
        row = is_invalid.arg_true()[0]
        raise InputError(
            f"{table.locate_row(row)}: the split is {format_values([column[row] or ''])}. Use "
            "train, dev, test, or a name that starts with test, such as test_revised."
        )
    return splits


def draw_stratified_splits(
    rows: pl.DataFrame, unit: pl.Series, proportions: dict[str, float], seed: int
) -> pl.Series:
    """Give each split its proportion of every label, and train the rest.

    Rows move in the units of `link_groups`. A unit's split depends on its ids, the other units and
    `seed`, and not on the order of the file.
    """
    train = rows.with_columns(unit=unit)
    units = train.group_by("unit").agg(pl.col("id").min(), pl.col("label").mode().min(), pl.len())
    draws = shuffle_keys(units["id"], seed)
    quantile = (pl.col("len").cum_sum() - pl.col("len") / 2) / pl.col("len").sum()
    split = _select_split(quantile.over("label"), proportions)
    units = units.with_columns(draw=draws).sort("draw").select("unit", split=split)
    return train.select("unit").join(units, on="unit", maintain_order="left")["split"]


def link_groups(rows: pl.DataFrame) -> pl.Series:
    """Return a unit id for each row. Groups that have a text in common share one."""
    group_ids = rows["group"].rank("dense").to_numpy()
    text_ids = rows.select(TEXT_KEY.rank("dense")).to_series().to_numpy()
    return pl.Series(merge_groups(group_ids, text_ids))


def merge_groups(first_ids: np.ndarray, second_ids: np.ndarray) -> np.ndarray:
    """Return ids that two rows share if a chain of equal ids in either array connects them."""
    from scipy.sparse.csgraph import connected_components  # slow to import

    second_nodes = second_ids.astype(np.int64) + first_ids.max() + 1
    shape = (second_nodes.max() + 1,) * 2
    edges = coo_array((np.ones(len(first_ids)), (first_ids, second_nodes)), shape)
    return connected_components(edges, directed=False)[1][first_ids]


def _select_split(quantile: pl.Expr | pl.Series, proportions: dict[str, float]) -> pl.Expr:
    """Return the split whose part of the range 0 to 1 contains `quantile`. Train has the rest."""
    split = pl.lit("train")
    upper_bound = sum(proportions.values())
    for name, proportion in proportions.items():
        split = pl.when(quantile < upper_bound).then(pl.lit(name)).otherwise(split)
        upper_bound -= proportion
    return split


def split_shared_groups(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Divide each group by split, and return notes on the held-out rows with a group in train."""
    is_in_train = (pl.col("split") == "train").any().over("group")
    proportions = (
        rows.select("split", shared=is_in_train).group_by("split").mean().sort("split").iter_rows()
    )
    notes = [
        f"{proportion:.1%} of the {split} rows share their group with a train row, which "
        "inflates the scores."
        for split, proportion in proportions
        if split != "train" and proportion
    ]
    return rows.with_columns(group=pl.format("{}:{}", "split", "group")), notes


def describe_repeated_texts(rows: pl.DataFrame) -> list[str]:
    """Return a note on each kind of duplicate text."""
    repeats = (
        rows.group_by(TEXT_KEY, maintain_order=True)
        .agg("id", labels=pl.col("label").n_unique(), splits=pl.col("split").n_unique())
        .filter(pl.col("id").list.len() > 1)
    )
    kinds = {
        "in more than one row": repeats,
        "with conflicting labels": repeats.filter(pl.col("labels") > 1),
        "in more than one split, which inflates the scores": repeats.filter(pl.col("splits") > 1),
    }
    return [
        f"Found {format_count(texts.height, 'text')} {kind} (the first has the ids "
        f"{format_values(texts['id'][0], 3)})."
        for kind, texts in kinds.items()
        if texts.height
    ]


class SplitAssignment(NamedTuple):
    """The rows with their splits, the digests of all rows assigned so far, and notes."""

    rows: pl.DataFrame
    assignments: pl.DataFrame
    notes: list[str]


def build_assignments(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the split of each row, with digests of its id, its group and its text."""
    keys = rows.select(
        "id",
        group=pl.when(IS_UNGROUPED).then(None).otherwise("group"),
        text=TEXT_KEY,
        split="split",
    )
    digests = {name: shuffle_keys(keys[name], "").str.head(20) for name in ("id", "group", "text")}
    digests["group"] = digests["group"].set(keys["group"].is_null(), _UNGROUPED)
    return keys.with_columns(**digests)


def assign_splits(
    rows: pl.DataFrame,
    proportions: dict[str, float],
    seed: int,
    stratify: bool,
    assignments: pl.DataFrame | None = None,
) -> SplitAssignment:
    """Move `proportions` of the train rows to each named split.

    A row in `assignments` keeps its split, and a new row joins its group or an equal text. The
    split of any other row depends only on its own text or group.
    """
    is_unassigned = rows["split"] == "train"
    if not proportions or not is_unassigned.any():
        return SplitAssignment(rows, pl.DataFrame(schema=_ASSIGNMENT_SCHEMA), [])
    unassigned_rows = rows.filter(is_unassigned)
    keys = build_assignments(unassigned_rows).drop("split")
    units = link_groups(unassigned_rows)
    if assignments is None or not assignments["text"].is_in(keys["text"].implode()).any():
        assignments = pl.DataFrame(schema=_ASSIGNMENT_SCHEMA)  # it is of other data
    known_splits, moved_count = _lookup_splits(
        keys,
        unassigned_rows["group"],
        units,
        assignments.filter(pl.col("split").is_in(["train", *proportions])),
    )
    split = _ensure_train_labels(
        known_splits.fill_null(_draw_splits(keys, units, proportions, seed)),
        known_splits,
        unassigned_rows,
        units,
    )
    if assignments.is_empty() and (
        stratify or not _is_balanced(split, unassigned_rows["label"], proportions)
    ):
        split = draw_stratified_splits(unassigned_rows, units, proportions, seed)
    current_assignments = keys.with_columns(split=split)
    past_assignments = assignments.join(current_assignments, on=["id", "text"], how="anti").join(
        current_assignments, on=["group", "text"], how="anti"
    )
    notes = [f"{format_count(moved_count, 'row')} changed split, to join the rest of their group."]
    return SplitAssignment(
        rows.with_columns(rows["split"].clone().scatter(is_unassigned.arg_true(), split)),
        pl.concat([current_assignments, past_assignments]).sort(pl.all()),
        notes if moved_count else [],
    )


def _lookup_splits(
    keys: pl.DataFrame, groups: pl.Series, units: pl.Series, assignments: pl.DataFrame
) -> tuple[pl.Series, int]:
    """Return each row's earlier split or null, and the number of rows that regrouping moves.

    If linked rows had different splits, "train" sorts last and wins, so that no model is tested on
    its training rows.
    """

    def lookup_split(*names: str) -> pl.Series:
        entries = (
            assignments.filter(pl.col("group") != _UNGROUPED)
            if names == ("group",)
            else assignments
        )
        splits = entries.group_by(names).agg(pl.col("split").max())
        return keys.join(splits, on=names, how="left", maintain_order="left")["split"]

    row_splits = lookup_split("id", "text").fill_null(lookup_split("group", "text"))
    candidates = {
        "row": row_splits,
        "group": lookup_split("group"),
        "text": lookup_split("text"),
        "id": lookup_split("id"),
    }
    group_split = pl.coalesce(pl.col(*candidates).max().over("key"))
    frame = pl.DataFrame({**candidates, "key": groups, "unit": units}).with_columns(
        split=group_split
    )
    known_splits = frame.select(
        pl.col("split").fill_null(pl.col("split").max().over("unit"))
    ).to_series()
    return known_splits, int((known_splits != row_splits).sum())


def _draw_splits(
    keys: pl.DataFrame, units: pl.Series, proportions: dict[str, float], seed: int
) -> pl.Series:
    group = pl.when(pl.col("group") != _UNGROUPED).then("group").min().over("unit")
    first = group.fill_null(pl.col("text").min().over("unit"))
    key = keys.with_columns(unit=units).select(first).to_series()
    draws = shuffle_keys(key, seed).str.head(_DRAW_DIGITS).str.to_integer(base=16)
    return pl.select(_select_split(draws / 16**_DRAW_DIGITS, proportions)).to_series()


def _ensure_train_labels(
    split: pl.Series, known_splits: pl.Series, rows: pl.DataFrame, units: pl.Series
) -> pl.Series:
    """Move one new row to train for each label that has no train row."""
    frame = rows.select("label", "text", split=split, new=known_splits.is_null(), unit=units)
    new_label_rows = frame.filter(~(pl.col("split") == "train").any().over("label"), "new")
    selected_units = new_label_rows.sort("text").unique("label", keep="first")["unit"]
    return split.set(units.is_in(selected_units.implode()), "train")


def _is_balanced(split: pl.Series, labels: pl.Series, proportions: dict[str, float]) -> bool:
    """Return whether each split has two labels, and half its expected size or more."""
    expected_proportions = {"train": 1 - sum(proportions.values()), **proportions}
    return all(
        (split_labels := labels.filter(split == name)).n_unique() > 1
        and len(split_labels) >= proportion * len(split) / 2
        for name, proportion in expected_proportions.items()
    )
