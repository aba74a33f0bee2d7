"""A study's further files: counterfactuals, labelled words and additional training rows."""

from dataclasses import replace

import polars as pl

from unshortcut.data import columns
from unshortcut.data.columns import find_missing_predictions
from unshortcut.data.json_cells import extract_labels
from unshortcut.data.names import LABELED_BY, PART, SOURCE_COLUMN, TARGET_ORIGIN
from unshortcut.data.options import ValueOptions
from unshortcut.data.prediction_map import apply_map
from unshortcut.data.raw import RawDataset, compute_content_ids
from unshortcut.data.sampling import draw
from unshortcut.data.schemas import COUNTERFACTUALS
from unshortcut.data.settings import ExtraFile, LabeledFile, TargetFile
from unshortcut.data.splits import TEXT_KEY
from unshortcut.data.table import HEADER_REMEDY, Table, normalize_name
from unshortcut.data.values import to_value_key
from unshortcut.errors import InputError, format_count, format_values

COUNTERFACTUAL_COLUMNS = tuple(COUNTERFACTUALS.columns)
WORD_LABEL_COLUMNS = ("term", "causal")
_BOOLEAN_VALUES = {"1": True, "yes": True, "0": False, "no": False}
# Copies of one text often differ in their quotes, markup and spaces.
_LETTERS = TEXT_KEY.str.replace_all(r"<[^<>]{1,20}>|[\W_]", "")


def read_counterfactuals(table: Table) -> pl.DataFrame:
    """Read rows that have a text, the concept inserted into it, and a `source` or `parent_id`."""
    columns.read_texts(table, "text", HEADER_REMEDY)
    table.get_column("concept", HEADER_REMEDY)
    headers = {name: table.find(name) for name in COUNTERFACTUAL_COLUMNS}
    frame = table.frame.select(
        (pl.lit(None, pl.String) if header is None else pl.lit(table.frame[header])).alias(name)
        for name, header in headers.items()
    )
    has_source = frame["source"].is_not_null() | frame["parent_id"].is_not_null()
    is_incomplete = frame["text"].is_null() | frame["concept"].is_null() | ~has_source
    if is_incomplete.any():
        raise InputError(
            f"{table.locate_row(is_incomplete.arg_true()[0])}: a counterfactual needs a text, a "
            "concept, and either source (the text that it was made from) or parent_id. Fill them "
            "in."
        )
    return frame


def read_word_labels(table: Table) -> dict[str, bool]:
    """Read whether each term is causal."""
    word_columns = [table.get_column(name, HEADER_REMEDY) for name in WORD_LABEL_COLUMNS]
    causality: dict[str, bool] = {}
    for row, (term, causal) in enumerate(pl.DataFrame(word_columns).iter_rows()):
        is_causal = _BOOLEAN_VALUES.get(to_value_key(causal or ""))
        if term is None or is_causal is None:
            raise InputError(
                f"{table.locate_row(row)}: found {format_values([term or '', causal or ''])}. "
                "Give a word as `term`, and 1 or 0 as `causal`."
            )
        if causality.setdefault(normalize_name(term), is_causal) != is_causal:
            raise InputError(
                f"{table.locate_row(row)}: {format_values([term])} was marked otherwise before. "
                "Keep one."
            )
    return causality


def add_training_file(raw: RawDataset, name: str, table: Table, file: ExtraFile) -> RawDataset:
    """Return `raw` with the rows of `table` in train, as the part `name`."""
    rows, table = _read_training_rows(raw, name, table, file, f"data.extra.{name}")
    rows = draw(rows, file.rows or rows.height, by="id")
    rows = rows.with_columns(pl.lit(name).alias(SOURCE_COLUMN + PART), origin=pl.lit("source"))
    note = f"Added {format_count(rows.height, 'train row')} as the part {name!r}."
    return _append_rows(raw, name, rows, table, note)


def add_target_file(raw: RawDataset, table: Table, file: TargetFile) -> RawDataset:
    """Return `raw` with the rows of `table` as target rows, each with the name of its labeller."""
    rows, table = _read_training_rows(raw, "data.target", table, file, "data.target_data")
    header = table.find(LABELED_BY)
    labelers = (
        table.frame[header] if header else pl.repeat(None, rows.height, dtype=pl.String, eager=True)
    )
    if file.labeled_by:
        labelers = labelers.fill_null(file.labeled_by)
    if labelers.has_nulls():
        raise InputError(
            f"{table.locate_row(labelers.is_null().arg_true()[0])} does not say who labelled it. "
            f"Fill in the column {LABELED_BY!r}, or set data.target_data.{LABELED_BY}."
        )
    rows = rows.with_columns(
        labelers.alias(SOURCE_COLUMN + LABELED_BY), origin=pl.lit(TARGET_ORIGIN)
    )
    note = f"Added {format_count(rows.height, 'target row')} to every training set."
    return _append_rows(raw, "target_data", rows, table, note)


def _read_training_rows(
    raw: RawDataset, id_prefix: str, table: Table, file: LabeledFile, setting: str
) -> tuple[pl.DataFrame, Table]:
    """Return the labelled rows whose text is in no held-out split, and the matching `table`."""
    has_no_text = columns.read_texts(table, file.text, f"{setting}.text").is_null()
    table = table.exclude_rows(has_no_text, "with no text")
    values = extract_labels(table.get_column(file.label, f"{setting}.label"), table.locate_row)
    table = replace(table, frame=table.frame.with_columns(values))
    classes = pl.Series(raw.labels.names)
    is_missing = find_missing_predictions(values, classes, ValueOptions(prediction_map=file.labels))
    table = columns.exclude_missing(table, is_missing, values.name, f"{setting}.label", "label")
    texts = table.get_column(file.text, f"{setting}.text").rename("text")
    held_out_keys = raw.rows.filter(pl.col("split") != "train").select(_LETTERS).to_series()
    is_leak = texts.to_frame().select(_LETTERS.is_in(held_out_keys.implode())).to_series()
    table = table.exclude_rows(is_leak, "whose text is in dev or a test set")
    texts = texts.filter(~is_leak)

    values = table.get_column(file.label, f"{setting}.label")
    labels = classes.gather(raw.labels.encode(apply_map(values, file.labels)))
    if labels.null_count():
        row = labels.is_null().arg_true()[0]
        raise InputError(
            f"{table.locate_row(row)}: the label {format_values([values[row]])} is none of "
            f"{format_values(raw.labels.names)}. Say what it stands for in {setting}.labels."
        )
    ids = f"{id_prefix}:" + compute_content_ids(texts, labels)
    rows = pl.DataFrame({"id": ids, "group": "row:" + ids, "text": texts, "label": labels})
    return rows.with_columns(split=pl.lit("train")), table


def _append_rows(
    raw: RawDataset, name: str, rows: pl.DataFrame, table: Table, note: str
) -> RawDataset:
    left_out = {f"{name}: {reason}": lines for reason, lines in table.left_out.items()}
    return replace(
        raw,
        rows=pl.concat([raw.rows, rows], how="diagonal"),
        notes=[*raw.notes, " ".join([note, *table.describe_reading()])],
        left_out=raw.left_out | left_out,
    )
