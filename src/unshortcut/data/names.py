"""Column names of the stored datasets, importable without pandera."""

import polars as pl

MIRROR_VARIABLE = "UNSHORTCUT_DATA_MIRROR"
SOURCE_COLUMN = "column:"  # the prefix of a column carried over from the source file
CONCEPT = "concept:"  # the prefix of a concept's column: true, false, or null for unknown
OFFSET = "offset:"  # the prefix of a label's column of logit offsets, in a training set
SCORE = "score:"  # the prefix of a label's column of probabilities, among a run's predictions
PROBABILITY = "chance:"  # the prefix of a concept's column of probabilities, which is never stored
TARGET_ORIGIN = "target"  # the origin of a labelled row from the source that a model will serve
LABELED_BY = "labeled_by"  # the source column that says who labelled such a row
PART = "part"  # the source column that divides train among base training sets
SAMPLE_WEIGHT = "sample_weight"  # a caller's own weights, which multiply those of a fix
ROW_COLUMNS = ("id", "split", "group", "text", "label", "origin")
PROVENANCE_COLUMNS = ("parent_id", "method", "generator", "prompt_hash", "prompt")
SPLIT_PATTERN = r"^(train|dev|test[a-z0-9_-]*)$"


def list_concept_names(rows: pl.DataFrame) -> list[str]:
    """Return the concepts that have a column in `rows`."""
    return [name.removeprefix(CONCEPT) for name in rows.columns if name.startswith(CONCEPT)]
