"""Later files that add rows to a study's first file, or correct its rows."""

import re
from dataclasses import replace

import polars as pl

from unshortcut.data.table import FILE_STRIDE, Table
from unshortcut.errors import InputError, format_count, format_values

_ID_HEADER = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|guid))$|[a-z](Id|ID)$")
_MIN_DISTINCT_PROPORTION = 0.9  # an id column can have a few duplicates by mistake
_SCIENTIFIC = r"^\d(\.\d+)?[eE]\+\d+$"
_SAMPLE_SIZE = 500  # of changed texts


def apply_update(
    table: Table, update: Table, text: str, label: str, id_name: str, split: str
) -> Table:
    """Merge `update` into `table`, matching rows by id, or by text if there are no ids.

    The other arguments are column names. A matched row takes the update's values, except in the
    columns that the update lacks or leaves empty in every row.
    """
    empty_headers = [column.name for column in update.frame if _is_empty(column)]
    update = replace(update, frame=update.frame.drop(empty_headers))
    headers = {
        old: update_header for old in table.frame.columns if (update_header := update.find(old))
    }
    key = table.find(id_name) or table.get_column(text, "data.text").name
    _require_columns(
        update, [key, table.get_column(label, "data.label").name], headers, "to match its rows"
    )
    frame = update.frame.rename({update_header: old for old, update_header in headers.items()})
    if table.find(id_name):
        frame = frame.with_columns(
            match_id_spellings(table.frame[key], update, headers[key]).alias(key)
        )
    # Saving a file again can change its accents' form and its line ends.
    value = pl.col(key).str.normalize("NFC").str.replace_all(r"\s+", " ").str.strip_chars()
    # The second of two equal texts is matched with the second.
    keys = {"": value, " ": value.cum_count().over(value)}
    row_indices = frame.select(**keys).join(
        table.frame.select(**keys).with_row_index(), list(keys), "left", maintain_order="left"
    )["index"]
    missing_headers = [name for name in table.frame.columns if name not in headers]
    frame = frame.with_columns(table.frame[name].gather(row_indices) for name in missing_headers)
    frame = frame.with_columns(table.frame[key].gather(row_indices).fill_null(frame[key]))
    notes = [f"{update.name}: {note}" for note in update.notes]
    if new_count := row_indices.null_count():
        _require_columns(
            update, [table.get_column(text, "data.text").name], headers, "for its new rows"
        )
        if (header := table.find(split)) in missing_headers:
            frame = frame.with_columns(pl.col(header).fill_null("train"))
        if missing_headers:
            notes.append(
                f"{update.name} has no values of {format_values(missing_headers)} for its new rows."
            )
    notes.append(
        f"{update.name} adds {format_count(new_count, 'row')}, and replaces "
        f"{len(row_indices) - new_count:,} with the same {key!r}."
    )
    # A corrected row keeps its index, so that nothing changes but the correction.
    target_indices = row_indices.fill_null(
        row_indices.is_null().cum_sum() + table.frame.height - 1
    ).cast(pl.Int64)
    order = pl.int_range(table.frame.height + new_count, eager=True).scatter(
        target_indices, pl.int_range(len(target_indices), eager=True) + table.frame.height
    )
    start = FILE_STRIDE * (len(table.updates) + 1)
    positions = [table.positions.cast(pl.Int64), update.positions.cast(pl.Int64) + start]
    left_out = dict(table.left_out)
    for reason, file_positions in update.left_out.items():
        left_out[reason] = [
            *left_out.get(reason, ()),
            *(position + start for position in file_positions),
        ]
    return replace(
        table.with_notes(notes),
        frame=pl.concat([table.frame, frame], how="diagonal")[order],
        positions=pl.concat(positions).gather(order),
        left_out=left_out,
        non_text_columns=table.non_text_columns | update.non_text_columns,
        updates=(*table.updates, (update.name, update.unit)),
    )


def _is_empty(column: pl.Series) -> bool:
    return column.len() > 0 and (column.cast(pl.String).str.strip_chars().fill_null("") == "").all()


def _require_columns(
    update: Table, required_names: list[str], headers: dict[str, str], purpose: str
) -> None:
    if missing_names := [name for name in required_names if name not in headers]:
        raise InputError(
            f"{update.name} needs the column {format_values(missing_names)} {purpose}, as in the "
            f"study's first file. It has {format_values(update.frame.columns, 10)}. Rename or add "
            "it."
        )


def find_id_columns(table: Table) -> list[str]:
    """Return the columns that are named like an id, and differ in nearly every row."""
    return [
        column.name
        for column in table.frame
        if _ID_HEADER.search(column.name.strip())
        and column.drop_nulls().n_unique() >= _MIN_DISTINCT_PROPORTION * len(column)
    ]


def match_id_spellings(known_ids: pl.Series, update: Table, header: str) -> pl.Series:
    """Return the ids of `update`, with `12.0` or `12` spelled as the known id `12` or `0012`."""
    ids = update.frame[header].str.strip_chars()
    known_ids = known_ids.str.strip_chars()
    is_new = ~ids.is_in(known_ids.implode())
    if (rounded_rows := (is_new & ids.str.contains(_SCIENTIFIC)).arg_true()).len():
        raise InputError(
            f"{update.locate_row(rounded_rows[0])}: the id {ids[rounded_rows[0]]!r} has been "
            f"rounded, as a spreadsheet does to long numbers. Export it again with {header!r} as "
            "text."
        )
    by_number = pl.DataFrame({"number": _extract_integers(known_ids), "id": known_ids}).drop_nulls()
    by_number = by_number.filter(pl.col("number").is_unique())
    matched_ids = _extract_integers(ids).replace_strict(
        *by_number, default=None, return_dtype=pl.String
    )
    return matched_ids.zip_with(is_new.fill_null(False), ids).fill_null(ids)


def _extract_integers(ids: pl.Series) -> pl.Series:
    return ids.str.extract(r"^0*(\d+?)(?:\.0+)?$")


def check_same_rows(before: pl.DataFrame, after: pl.DataFrame, name: str) -> None:
    """Raise an InputError if the ids of `after` belong to other rows than in `before`.

    A corrected text is more similar to its earlier version than to the texts of other rows.
    """
    pairs = before.select("id", old="text").join(after.select("id", new="text"), on="id")
    changed = pairs.filter(pl.col("old") != pl.col("new")).sort("id")
    if changed.height < 2:
        return
    from sklearn.feature_extraction.text import TfidfVectorizer

    sample = changed.gather_every(-(-changed.height // _SAMPLE_SIZE))
    other_texts = before.join(sample, on="id", how="anti")["text"].head(_SAMPLE_SIZE)
    texts = pl.concat([sample["new"], sample["old"], other_texts]).str.head(2000).str.pad_end(3)
    vectors = TfidfVectorizer(analyzer="char", ngram_range=(3, 3), sublinear_tf=True).fit_transform(
        texts
    )
    similarities = (vectors[: sample.height] @ vectors[sample.height :].T).toarray()
    diagonal = similarities.diagonal()
    # Files have near-copies, so a text need only be among the most similar few.
    is_unrelated = (diagonal == 0) | ((similarities > diagonal[:, None]).mean(axis=1) > 0.05)
    if is_unrelated.sum() > 1:
        row_id, old_text, new_text = sample.filter(is_unrelated).row(0)
        count = round(changed.height * is_unrelated.mean())
        raise InputError(
            f"{name} gives about {format_count(count, 'id')} to unrelated texts, so its ids seem "
            f"to start again. The id {row_id!r} was {format_values([old_text])}, and is now "
            f"{format_values([new_text])}. Give new rows new ids. If these texts really replace "
            "the old ones, add --force."
        )
