"""The pandera schemas of the stored datasets, and their validated Parquet files."""

from collections.abc import Sequence
from pathlib import Path

import pandera.errors
import pandera.polars as pa
import polars as pl

from unshortcut import files
from unshortcut.data.names import (
    CONCEPT,
    LABELED_BY,
    OFFSET,
    PROVENANCE_COLUMNS,
    SCORE,
    SOURCE_COLUMN,
    SPLIT_PATTERN,
    TARGET_ORIGIN,
)
from unshortcut.errors import InputError, format_values
from unshortcut.stored import migrations

_KIND_KEY = "unshortcut.dataset"
_VERSION_KEY = "unshortcut.format_version"

_IS_TARGET = pl.col("origin") == TARGET_ORIGIN
_HAS_LABELER = pl.any_horizontal(
    False, pl.selectors.by_name(SOURCE_COLUMN + LABELED_BY, require_all=False).is_not_null()
)
_DERIVED = pl.col("origin").is_in(["changed", "generated"])


def _build_check(name: str, condition: pl.Expr) -> pa.Check:
    return pa.Check(lambda data: data.lazyframe.select(condition), name=name, error=name)


def _build_row_schema(
    name: str,
    origins: Sequence[str],
    columns: dict[str, pa.Column],
    checks: Sequence[pa.Check] = (),
) -> pa.DataFrameSchema:
    is_nonempty = pa.Check.str_length(min_value=1)
    return pa.DataFrameSchema(
        {
            "id": pa.Column(pl.String, is_nonempty, unique=True),
            "split": pa.Column(pl.String, pa.Check.str_matches(SPLIT_PATTERN)),
            "group": pa.Column(pl.String, is_nonempty),
            "text": pa.Column(pl.String, is_nonempty),
            "label": pa.Column(pl.String, is_nonempty),
            "origin": pa.Column(pl.String, pa.Check.isin(list(origins))),
            **columns,
        },
        checks=[
            _build_check("the dataset has rows", pl.len() > 0),
            _build_check(
                "no group is in two splits", pl.col("split").n_unique().over("group") == 1
            ),
            _build_check("target rows are in train", ~_IS_TARGET | (pl.col("split") == "train")),
            *checks,
        ],
        strict=True,
        name=name,
    )


def _build_prefixed_columns(prefix: str, dtype: type[pl.DataType]) -> dict[str, pa.Column]:
    return {f"^{prefix}.+$": pa.Column(dtype, nullable=True, regex=True, required=False)}


_INPUT_ORIGINS = ("source", "synthetic", TARGET_ORIGIN)
RAW = _build_row_schema(
    "raw",
    _INPUT_ORIGINS,
    _build_prefixed_columns(SOURCE_COLUMN, pl.String),
    [_build_check("each target row names its labeller", ~_IS_TARGET | _HAS_LABELER)],
)
ANNOTATED = _build_row_schema(
    "annotated", _INPUT_ORIGINS, _build_prefixed_columns(CONCEPT, pl.Boolean)
)
REBALANCED = _build_row_schema(
    "rebalanced",
    (*_INPUT_ORIGINS, "changed", "generated"),
    {
        "weight": pa.Column(pl.Float64, pa.Check.in_range(0, 1e9, include_min=False)),
        **{name: pa.Column(pl.String, nullable=True) for name in PROVENANCE_COLUMNS},
        **_build_prefixed_columns(OFFSET, pl.Float64),
        **_build_prefixed_columns(CONCEPT, pl.Boolean),
    },
    [
        _build_check("every row is in train", pl.col("split") == "train"),
        _build_check(
            "changed and generated rows, and no others, have a parent and a method",
            (pl.col("parent_id").is_not_null() == _DERIVED)
            & (pl.col("method").is_not_null() == _DERIVED),
        ),
    ],
)


PREDICTIONS = pa.DataFrameSchema(
    {
        "id": pa.Column(pl.String, unique=True),
        "split": pa.Column(pl.String),
        "prediction": pa.Column(pl.String),
    },
    strict=True,
    name="predictions",
)
SCORED_PREDICTIONS = pa.DataFrameSchema(
    {**PREDICTIONS.columns, **_build_prefixed_columns(SCORE, pl.Float64)},
    strict=True,
    name="answers",
)
EDITS = pa.DataFrameSchema(
    {
        **{name: pa.Column(pl.String) for name in ("concept", "test", "group")},
        "operation": pa.Column(pl.String, nullable=True),
        "row": pa.Column(pl.Int64, nullable=True),
        **{
            name: pa.Column(pl.String, nullable=True)
            for name in ("subgroup", "member", "word", "partner", "source_label", "swapped_label")
        },
        "is_control": pa.Column(pl.Boolean, nullable=True),
        **{name: pa.Column(pl.String) for name in ("text_with", "text_without")},
        **{
            name: pa.Column(pl.String, nullable=True)
            for name in ("prediction_with", "prediction_without")
        },
    },
    strict=True,
    name="edits",
)
SPLIT_ASSIGNMENTS = pa.DataFrameSchema(
    {name: pa.Column(pl.String) for name in ("id", "group", "text", "split")},
    strict=True,
    name="splits",
)
COUNTERFACTUALS = pa.DataFrameSchema(
    {
        name: pa.Column(pl.String, nullable=name not in ("text", "concept"))
        for name in ("text", "concept", "source", "parent_id", "label", "generator", "prompt_hash")
    },
    checks=[_build_check("each has a source", pl.coalesce("source", "parent_id").is_not_null())],
    strict=True,
    name="counterfactuals",
)
PAIRS = pa.DataFrameSchema(
    {
        name: pa.Column(pl.String, nullable=name == "label")
        for name in ("pair", "concept", "group", "label", "with", "without", "origin")
    },
    unique=["concept", "pair"],
    strict=True,
    name="pairs",
)


def check(rows: pl.DataFrame, schema: pa.DataFrameSchema, location: object) -> None:
    """Raise an InputError that names `location` unless `rows` satisfy `schema`."""
    try:
        schema.validate(rows)
    except (pandera.errors.SchemaError, pandera.errors.SchemaErrors) as error:
        reason = " ".join(str(error).split())[:400]
        raise InputError(f"{location} is not a valid {schema.name} dataset: {reason}") from None


def write_dataset(path: Path, rows: pl.DataFrame, schema: pa.DataFrameSchema) -> None:
    """Validate and write `rows`. The same rows in the same order give the same bytes."""
    check(rows, schema, path)
    metadata = {_KIND_KEY: str(schema.name), _VERSION_KEY: str(files.FORMAT_VERSION)}
    with files.write_atomically(path) as temporary_path:
        rows.rechunk().write_parquet(temporary_path, metadata=metadata, row_group_size=100_000)


def read_dataset(path: Path, schema: pa.DataFrameSchema) -> pl.DataFrame:
    """Read, migrate and validate the dataset at `path`."""
    try:
        with path.open("rb") as file:
            metadata = pl.read_parquet_metadata(file)
        files.check_version(path, int(metadata[_VERSION_KEY]))
        rows = pl.read_parquet(path, glob=False)
    except (OSError, KeyError, pl.exceptions.PolarsError) as error:
        raise files.create_corruption_error(path) from error
    if metadata[_KIND_KEY] != schema.name:
        raise InputError(
            f"{path} is a {format_values([metadata[_KIND_KEY]])} dataset, not {schema.name}."
        )
    if schema is EDITS:
        rows = migrations.migrate_edits(rows)
    check(rows, schema, path)
    return rows
