"""The file of text pairs for the flip test, with and without a concept.

The file has two rows for each pair, so that any model can add a column of predictions.
"""

import numpy as np
import polars as pl

from unshortcut.data import columns
from unshortcut.data.splits import link_groups
from unshortcut.data.table import HEADER_REMEDY, Table, normalize_name
from unshortcut.data.values import map_distinct, to_value_key
from unshortcut.errors import InputError, format_values

COLUMNS = ("pair", "concept", "side", "text")
CONDITIONS = ("with", "without")
TEXTS = ("text_with", "text_without")
SIDE_NAME = "side_name"  # the column that says which words a swap put on each side
UNCONTROLLED_SUFFIX = (
    "+plain"  # ends the id of a pair that repeats another's edit, without the control edit
)


def read_pairs(
    table: Table, values: dict[str, str], optional: dict[str, str] | None = None
) -> pl.DataFrame:
    """Return one row per pair, with the columns pair, concept, group and label.

    Args:
        table: The file.
        values: The headers of further columns, by prefix. Each gives the columns `<prefix>with`
            and `<prefix>without`.
        optional: The same for columns that may have missing values.
    """
    required_columns = {
        name: table.get_column(name, HEADER_REMEDY).str.strip_chars() for name in COLUMNS[:3]
    }
    required_columns |= {
        f"value{prefix}": table.get_column(column, HEADER_REMEDY)
        for prefix, column in values.items()
    }
    rows = pl.DataFrame(required_columns).with_row_index("row")
    for name, column in required_columns.items():
        if column.null_count():
            raise InputError(
                f"{table.locate_row(column.is_null().arg_true()[0])}: the column {column.name!r} "
                "is empty. Fill it in, or remove both rows of the pair."
            )
        if name in ("concept", "side"):
            rows = rows.with_columns(map_distinct(column, normalize_name, pl.String).alias(name))
    for prefix, header in (optional or {}).items():
        rows = rows.with_columns(table.get_column(header, HEADER_REMEDY).alias(f"value{prefix}"))
        values = {**values, prefix: header}
    label = (
        table.get_column("label", HEADER_REMEDY)
        if table.find("label")
        else pl.Series([None] * rows.height, dtype=pl.String)
    )
    group = columns.read_groups(table, "group", HEADER_REMEDY) if table.find("group") else None
    rows = rows.with_columns(
        label=label,
        key=map_distinct(label, to_value_key, pl.String),
        group=pl.coalesce(pl.lit(group, pl.String), "pair:" + pl.col("pair")),
    )
    key_columns = ["concept", "pair"]
    checks = {
        "needs one row with the side `with` and one with `without`": (
            pl.len().over(key_columns) != 2
        )
        | ~pl.col("side").is_in(CONDITIONS)
        | (pl.col("side").n_unique().over(key_columns) != 2),
        "has two labels, so more than the concept differs": pl.col("key")
        .n_unique()
        .over(key_columns)
        > 1,
    }
    for problem, is_invalid in checks.items():
        if (invalid_rows := rows.filter(is_invalid)).height:
            raise InputError(
                f"{table.locate_row(invalid_rows['row'][0])}: the pair "
                f"{format_values([invalid_rows['pair'][0]])} {problem}. Correct it or remove it."
            )
    with_side, without_side = (
        rows.filter(side=side).rename({f"value{prefix}": prefix + side for prefix in values})
        for side in CONDITIONS
    )
    value_names = [prefix + CONDITIONS[1] for prefix in values]
    pairs = with_side.join(
        without_side.select(*key_columns, *value_names), on=key_columns, maintain_order="left"
    )
    return pairs.drop("row", "side", "key")


def read_side_names(table: Table) -> dict[str, tuple[str, str]]:
    """Return for each concept whose words were swapped the words on each of its two sides."""
    if not table.find(SIDE_NAME):
        return {}
    rows = pl.DataFrame(
        {
            name: map_distinct(table.get_column(name, HEADER_REMEDY), normalize_name, pl.String)
            for name in COLUMNS[1:3]
        }
    ).with_columns(name=table.get_column(SIDE_NAME, HEADER_REMEDY).str.strip_chars())
    names = {}
    for (concept,), part in rows.filter(pl.col("name").count().over("concept") > 0).group_by(
        "concept"
    ):
        with_side, without_side = (
            " or ".join(part.filter(side=side)["name"].fill_null(default_name).unique().sort())
            for side, default_name in zip(CONDITIONS, ("the concept", "nothing"), strict=True)
        )
        names[concept] = with_side, without_side
    return names


def compute_pair_groups(pairs: pl.DataFrame) -> np.ndarray:
    """Return a group id for each pair. Pairs with the same `group` or the same text share one."""
    unique_id = "pair " + pl.int_range(pl.len()).cast(pl.String)
    group = "group " + pl.col("group").cast(pl.String) if "group" in pairs.columns else unique_id
    texts = [pl.col(name) for name in TEXTS if name in pairs.columns] or [unique_id]
    sides = [
        pairs.select(group=group.fill_null(unique_id), text=text.fill_null(unique_id))
        for text in texts
    ]
    return link_groups(pl.concat(sides)).head(pairs.height).to_numpy().astype(np.int64)


def expand_pairs(pairs: pl.DataFrame) -> pl.DataFrame:
    """Return two rows per pair. Any `name_with` and `name_without` become `SIDE_NAME`."""
    numbered = pairs.with_row_index("index")
    sides = [
        numbered.select(
            "index",
            "pair",
            "concept",
            pl.lit(side).alias("side"),
            "label",
            "group",
            pl.col(side).alias("text"),
            pl.col(f"^name_{side}$").alias(SIDE_NAME),
        )
        for side in CONDITIONS
    ]
    return pl.concat(sides).sort("index", maintain_order=True).drop("index")
