"""The sheet on which a person checks a sample of the tags: drawing it, and reading it back.

Each row's `check_id` holds all that the correction needs, in a form that spreadsheets preserve: the
format version, a digest of the audited texts, the row's index in the sample and in the sorted
texts, and the sample size divided by the row's inclusion probability.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from unshortcut.concepts.concept import TagChecks, Tags
from unshortcut.data.conversion import to_categories, to_column_dict
from unshortcut.data.reader import read_table
from unshortcut.data.rows import Rows
from unshortcut.data.table import Table, to_header_key, to_safe_csv
from unshortcut.data.values import BOOLEAN_VALUES, MISSING_MARKERS, to_value_key
from unshortcut.errors import InputError, format_count, format_values
from unshortcut.evidence.outcomes import encode_presence, encode_rows
from unshortcut.evidence.tag_correction import (
    compute_inclusion_probabilities,
    sample_systematically,
)
from unshortcut.files import write_file

DEFAULT_CHECK_COUNT = 200
_ID = "check_id"
_VERSION = 1
_ID_PATTERN = re.compile(r"v(\d+)-([0-9a-f]{8})-(\d{1,9})-(\d{1,9})-([1-9]\d{0,11})")
_MIN_CHECK_COUNT = 30
_MAX_SKIPPED_PROPORTION = 0.2
_UNKNOWN_VALUES = {"?", "unknown", "unsure"}


@dataclass(frozen=True)
class AuditedRows:
    """An audit's rows and tags, from which a sample can be drawn."""

    rows: Rows
    tags: Sequence[Tags]

    def rows_to_check(self, count: int, path: str | PathLike[str] | None) -> pl.DataFrame:
        """Draw a sheet of `count` rows, and write it to `path` if there is one."""
        if not isinstance(count, Integral) or count < _MIN_CHECK_COUNT:
            raise InputError(f"Check at least {_MIN_CHECK_COUNT} rows: fewer show too little.")
        if path is not None:
            check_new_sheet(Path(path))
        texts, order, digest = _sort_texts(self.rows)
        if not (tags := [tag for tag in self.tags if tag.concept.can_be_checked]):
            raise InputError("Packs and metadata cannot be checked. Name another concept.")
        # Tags from a column may be exact, so where a machine made any, those choose the rows.
        uncertain_tags = [tag for tag in tags if tag.concept.has_tagger] or tags
        presences = [encode_presence(tag.present) for tag in uncertain_tags]
        dataset = encode_rows(self.rows)[0]
        inclusion_probabilities = compute_inclusion_probabilities(dataset, presences, count)[order]
        sorted_indices = sample_systematically(inclusion_probabilities, np.random.default_rng(0))
        weights = len(sorted_indices) / inclusion_probabilities
        ids = [
            f"v{_VERSION}-{digest}-{sample_index}-{sorted_index}-{round(weights[sorted_index])}"
            for sample_index, sorted_index in enumerate(sorted_indices, 1)
        ]
        columns = [pl.Series(_ID, ids), texts.gather(order[sorted_indices]).rename("text")]
        for tag in tags:
            columns.append(pl.Series(tag.concept.name, [None] * len(ids), pl.Boolean))
            columns.append(
                tag.present.gather(order[sorted_indices]).rename(f"{tag.concept.name}_tagged")
            )
        headers = pl.Series([to_header_key(column.name) for column in columns])
        if headers.is_duplicated().any():
            duplicate_headers = format_values(
                headers.filter(headers.is_duplicated()).unique().sort()
            )
            raise InputError(
                f"The sheet would have two columns like {duplicate_headers}. Rename a concept."
            )
        sheet = pl.DataFrame(columns)
        if path is not None:
            write_file(path, "\ufeff" + to_safe_csv(sheet))  # the BOM declares UTF-8
        return sheet


def check_new_sheet(path: Path) -> None:
    """Raise an InputError unless `path` is a new CSV file."""
    if path.suffix.lower() != ".csv" or path.exists():  # it may hold hours of answers
        raise InputError(f"Cannot write {path}. Name a new file that ends in .csv.")


@dataclass(frozen=True)
class FilledSheet:
    """A sheet that has been filled in."""

    by_concept: dict[str, TagChecks]
    examples: pl.DataFrame  # the same with their texts, for the tagger to learn from
    notes: list[str]

    @classmethod
    def read(cls, sheet: Any, audited: Rows, names: Sequence[str]) -> Self:
        """Read the columns `names` of `sheet`, which is a path or a frame."""
        table = _read_sheet(sheet)
        texts, order, digest = _sort_texts(audited)
        sample_indices, sorted_indices, weights = _read_ids(table, digest, len(order))
        by_concept = {}
        notes = list(table.notes)
        examples = [texts.gather(order[sorted_indices]).fill_null("").rename("text")]
        for name in names:
            if (header := table.find(name)) is None:
                continue
            values, is_read = _read_values(table, header)
            if not (is_known := values.is_not_null().to_numpy()).any():
                continue
            notes += _check_randomness(
                f"{table.name}: {name!r}", sample_indices[is_read], is_known.sum(), len(order)
            )
            # The first rows of the sample are a sample too, with lower probabilities.
            inclusion_probabilities = np.minimum(is_known.sum() / weights[is_known], 1)
            by_concept[name] = TagChecks(
                order[sorted_indices[is_known]],
                values.drop_nulls().to_numpy(),
                inclusion_probabilities,
            )
            examples.append(values.rename(name))
        if not by_concept:
            raise InputError(
                f"{table.name} has no answers for {format_values(names) or 'these concepts'}. "
                "Write yes or no in the column that is named after a concept."
            )
        return cls(by_concept, pl.DataFrame(examples), notes)

    def attach(self, tags: Sequence[Tags]) -> list[Tags]:
        """Return `tags` with the checks of each concept that the sheet has."""
        return [
            replace(tag, checks=checks, notes=(*tag.notes, *self.notes))
            if (checks := self.by_concept.get(tag.concept.name))
            else tag
            for tag in tags
        ]


def _sort_texts(audited: Rows) -> tuple[pl.Series, np.ndarray, str]:
    """Return the texts, an order that is independent of the file's, and their digest."""
    if (texts := audited.texts) is None:
        raise InputError("Checking tags needs the texts. Give them with --text, or as `texts`.")
    rows = pl.DataFrame({"text": texts.fill_null(""), "label": audited.labels}).with_row_index()
    rows = rows.sort("text", "label", "index")
    digest = hashlib.sha256(rows["text"].str.join("\0").item().encode()).hexdigest()[:8]
    return texts, rows["index"].to_numpy().astype(np.intp), digest


def _read_sheet(sheet: Any) -> Table:
    if isinstance(sheet, str | PathLike):
        return read_table(Path(sheet), [_ID, "text"])
    if not hasattr(sheet := to_column_dict(sheet), "items"):
        raise InputError("`checked` takes the frame from `rows_to_check`, or its file's path.")
    columns: list[pl.Series] = []
    for name, values in sheet.items():
        reference = (f"checked[{columns[0].name!r}]", len(columns[0])) if columns else None
        columns.append(to_categories(f"checked[{name!r}]", values, reference).rename(str(name)))
    frame = pl.DataFrame(columns)
    return Table("`checked`", frame, pl.int_range(frame.height, eager=True), "index")


def _read_ids(table: Table, digest: str, row_count: int) -> np.ndarray:
    """Return three arrays: the sample indices, the sorted indices and the weights."""
    if (header := table.find(_ID)) is None:
        raise InputError(
            f"{table.name} has no column {_ID!r}. Only a random sample can correct a figure, so "
            "fill in a sheet from --to-check or `rows_to_check`."
        )
    entries: dict[int, tuple[int, int, int]] = {}
    for row, value in enumerate(table.frame[header].fill_null("")):
        if not (parts := _ID_PATTERN.fullmatch(value.strip().lower())):
            raise InputError(
                f"{table.locate_row(row)}: {format_values([value])} is no {_ID}. Leave that "
                "column as it was written, and add no rows."
            )
        if int(parts[1]) > _VERSION:
            raise InputError(f"{table.name} is from a newer release. Upgrade unshortcut.")
        sample_index, sorted_index, weight = map(int, parts.groups()[2:])
        if parts[2] != digest or sorted_index >= row_count:
            raise InputError(
                f"{table.locate_row(row)} was drawn from other texts than these {row_count:,}. "
                "Audit the same rows as then, or draw a new sheet."
            )
        if sorted_index in entries:
            raise InputError(
                f"{table.locate_row(row)} repeats an earlier row. Remove one of the two."
            )
        entries[sorted_index] = sample_index, sorted_index, weight
    return np.array(list(entries.values()), np.intp).reshape(-1, 3).T


def _read_values(table: Table, header: str) -> tuple[pl.Series, np.ndarray]:
    """Return the checked tags, and whether each row has any entry."""
    keys = [to_value_key(value) for value in table.frame[header].fill_null("")]
    for row, key in enumerate(keys):
        if key and key not in {*BOOLEAN_VALUES, *_UNKNOWN_VALUES, *MISSING_MARKERS}:
            raise InputError(
                f"{table.locate_row(row)}: {header!r} holds "
                f"{format_values([table.frame[header][row]])}. Write yes, no, or ? if you cannot "
                "tell."
            )
    values = pl.Series([BOOLEAN_VALUES.get(key) for key in keys], dtype=pl.Boolean)
    return values, np.array([key in BOOLEAN_VALUES or key in _UNKNOWN_VALUES for key in keys], bool)


def _check_randomness(
    where: str, read_indices: np.ndarray, value_count: int, row_count: int
) -> list[str]:
    """Reject a sheet with many gaps, since selected rows are not a random sample."""
    last_index = int(read_indices.max())
    if (skipped_count := last_index - len(read_indices)) > _MAX_SKIPPED_PROPORTION * last_index:
        raise InputError(
            f"{where} has no answer in {skipped_count:,} of the sample's first {last_index:,} "
            "rows. Answer yes, no or ? in every row from the top, in the order drawn, also where "
            "the tag is right. You may stop early."
        )
    if value_count < min(_MIN_CHECK_COUNT, row_count):
        raise InputError(
            f"{where} has only {format_count(value_count, 'answer')}. Give at least "
            f"{_MIN_CHECK_COUNT}, or leave its column empty."
        )
    if value_count >= last_index:
        return []
    return [
        f"{where} is not known in {last_index - value_count:,} of {last_index:,} checked rows. The "
        "correction assumes that those are like the others."
    ]
