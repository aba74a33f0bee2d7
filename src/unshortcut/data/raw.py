"""Building the raw dataset from a table: ids, labels, groups and splits."""

import hashlib
from collections import Counter
from dataclasses import dataclass

import polars as pl

from unshortcut.data import columns, splits
from unshortcut.data.labels import Labels
from unshortcut.data.names import SOURCE_COLUMN
from unshortcut.data.options import ValueOptions
from unshortcut.data.sampling import draw
from unshortcut.data.settings import DataSettings
from unshortcut.data.splits import assign_splits
from unshortcut.data.table import Table
from unshortcut.data.values import is_number, map_distinct, to_value_key
from unshortcut.errors import InputError, format_count, format_values, suggest


@dataclass(frozen=True)
class RawDataset:
    """The first dataset of a study.

    Attributes:
        rows: The rows, in the schema `RAW`.
        labels: Their classes.
        notes: What the user should know about how they were read and split.
        left_out: The positions of the excluded rows, by reason.
        assignments: The split of every row that has been assigned one, by digests.
    """

    rows: pl.DataFrame
    labels: Labels
    notes: list[str]
    left_out: dict[str, list[int]]
    assignments: pl.DataFrame

    def describe(self) -> str:
        """Return a sentence with the size of each split."""
        sizes = self.rows["split"].value_counts().sort("split").iter_rows()
        return "Rows: " + ", ".join(f"{split} {rows:,}" for split, rows in sizes) + "."


class RowIdentityError(InputError):
    """An error in the ids or the groups, which a setting or an edit of the file can correct."""


def build_raw(
    table: Table,
    settings: DataSettings,
    prefix: str = "data.",
    assignments: pl.DataFrame | None = None,
) -> RawDataset:
    """Validate `table`, and assign each row an id, a group and a split.

    Args:
        table: The user's rows.
        settings: The section `data` of the params.
        prefix: What precedes `text` and `label` where the user sets them, for error messages.
        assignments: The split assignments of an earlier dataset. Its rows keep their splits.
    """
    text_setting = f"{prefix}text"
    label_setting = f"{prefix}label"
    has_no_text = columns.read_texts(table, settings.text, text_setting).is_null()
    table = table.exclude_rows(has_no_text, "with no text")
    options = ValueOptions(
        settings.label_order,
        settings.no_label,
        settings.keep_labels,
        settings.one_label,
        interface="command" if prefix == "--" else "params",
    )
    header = table.get_column(settings.label, label_setting).name
    location = table.locate_column(header)
    table = columns.flatten_label_columns(table, header, [], lambda _: location, options)
    table = columns.exclude_unlabeled(table, header, location, options)
    table = columns.exclude_rare_labels(table, header)
    text = table.get_column(settings.text, text_setting)
    raw_labels = table.get_column(settings.label, label_setting)
    if text.name == raw_labels.name:
        raise InputError(
            f"{text_setting} and {label_setting} both name {text.name!r}. Change one of them."
        )
    labels, label = columns.normalize_labels(raw_labels, location, options)

    id_column = settings.id or table.find("id")
    group_column = settings.group or table.find("group")
    split_column = settings.split or table.find("split")
    ids = _read_ids(table, id_column) if id_column else compute_content_ids(text, label)
    notes = table.describe_reading()
    group = "row:" + ids
    if group_column:
        group_ids = columns.read_groups(table, group_column, "data.group")
        group = group_ids.fill_null(group)
        notes.append(f"Rows with the same {group_ids.name!r} are treated as dependent.")
        if group_ids.null_count():
            notes.append(
                f"{format_count(group_ids.null_count(), 'row')} with no group count as one group "
                "each."
            )
    split = splits.read_splits(table, split_column, "data.split") if split_column else "train"
    core_columns = {"id": ids, "split": split, "group": group, "text": text, "label": label}
    other_columns = table.frame.drop(text.name, raw_labels.name).rename(
        lambda name: SOURCE_COLUMN + name
    )
    rows = pl.DataFrame({**core_columns, "origin": _read_origins(table)}).hstack(
        other_columns.get_columns()
    )

    split_names = set(rows["split"])
    proportions = {} if "dev" in split_names else {"dev": settings.dev_share}
    if not any(name.startswith("test") for name in split_names):
        proportions["test"] = settings.test_share
    rows, assignments, move_notes = assign_splits(
        rows, proportions, settings.split_seed, settings.stratify, assignments
    )
    notes += move_notes + [
        f"Made {name} from {proportion:.0%} of the rows available for training."
        for name, proportion in proportions.items()
    ]
    if settings.allow_shared_groups:
        rows, overlap_notes = splits.split_shared_groups(rows)
        notes += overlap_notes
    _check_splits(table, rows, labels, {*split_names, *proportions, "train"})
    for name, max_count in settings.max_rows.items():
        if (split_rows := rows.filter(split=name)).is_empty():
            valid_names = sorted(set(rows["split"]))
            raise InputError(
                f"data.max_rows: there is no split {name!r}. {suggest(name, valid_names)}"
            )
        if split_rows.height > max_count:
            sampled_ids = draw(split_rows, max_count, settings.split_seed, by="id")["id"].implode()
            rows = rows.filter((pl.col("split") != name) | pl.col("id").is_in(sampled_ids))
            notes.append(f"Only {max_count:,} of the {split_rows.height:,} {name} rows are used.")
            _check_splits(table, rows, labels, {name})
    notes += splits.describe_repeated_texts(rows)
    return RawDataset(rows, labels, notes, table.group_exclusions_by_file(), assignments)


def _read_origins(table: Table) -> pl.Series | str:
    """Return each row's origin. A file marks rows with `synthetic` in the column `origin`."""
    if (column := table.find("origin")) is None:
        return "source"
    origins = table.frame[column].str.strip_chars().str.to_lowercase().fill_null("")
    return origins.replace_strict({"synthetic": "synthetic"}, default="source")


def _read_ids(table: Table, name: str) -> pl.Series:
    ids = table.get_column(name, "data.id").str.strip_chars()
    is_invalid = ids.is_null() | ~ids.is_first_distinct()
    if is_invalid.any():
        row = is_invalid.arg_true()[0]
        problem = "is empty" if ids[row] is None else f"{format_values([ids[row]])} was used before"
        raise RowIdentityError(
            f"{table.locate_row(row)}: the id {problem}. Give each row its own, or rename the "
            f"column {ids.name!r} to have ids made. If rows that share it belong together, make "
            "it data.group."
        )
    return ids


def compute_content_ids(texts: pl.Series, labels: pl.Series) -> pl.Series:
    """Return ids that do not change when other rows are added, removed or reordered."""
    digest_counts: Counter[str] = Counter()
    ids = []
    # Stored projects have ids, and so splits, that were made with `1` for a label written `01`.
    labels = map_distinct(
        labels, lambda label: to_value_key(label) if is_number(label) else label, pl.String
    )
    for text, label in zip(texts, labels, strict=True):
        digest = hashlib.sha256(f"{label}\n{text}".encode()).hexdigest()[:16]
        digest_counts[digest] += 1
        ids.append(digest if digest_counts[digest] == 1 else f"{digest}-{digest_counts[digest]}")
    return pl.Series(ids)


def _check_splits(table: Table, rows: pl.DataFrame, labels: Labels, names: set[str]) -> None:
    is_crossing = rows.select(pl.col("split") != pl.col("split").first().over("group")).to_series()
    if is_crossing.any():
        row = is_crossing.arg_true()[0]
        raise RowIdentityError(
            f"{table.locate_row(row)}: the group {format_values([rows['group'][row]])} is in more "
            "than one split, so the model would be tested on what it trained on. Move its rows "
            "to one split, or set data.allow_shared_groups."
        )
    for name in sorted(names):
        split_labels = set(rows.filter(pl.col("split") == name)["label"])
        missing_labels = [label for label in labels.names if label not in split_labels]
        if len(split_labels) < 2 or (missing_labels and name == "train"):
            raise InputError(
                f"{table.name}: the {name} split has no row labelled "
                f"{format_values(missing_labels)}. Add rows or groups with that label, or correct "
                "it if it is a typo."
            )
