"""From a study's sources, as files or as tables in memory, to its raw dataset."""

from collections.abc import Collection, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from unshortcut.data import pairs, schemas, side_files
from unshortcut.data.catalog import get_entry
from unshortcut.data.catalog.entry import RemoteFile
from unshortcut.data.raw import build_raw
from unshortcut.data.reader import read_table
from unshortcut.data.settings import DataSettings
from unshortcut.data.side_files import add_target_file, add_training_file
from unshortcut.data.splits import build_assignments
from unshortcut.data.table import Table
from unshortcut.data.text_pairs import add_pair_column
from unshortcut.data.updates import apply_update
from unshortcut.reasons import Message, Reason
from unshortcut.stored import migrations
from unshortcut.study.params import Params
from unshortcut.study.records import RawData, RawInfo, Source
from unshortcut.study.resources import Resources

ROWS = "rows"
COUNTERFACTUALS = "counterfactuals"
PAIRS = "flip-test pairs"
TARGET_ROWS = "target rows"
_WORD_LABELS = "word labels"


def ingest(
    params: Params,
    resources: Resources,
    tables: Mapping[str, Table],
    previous_raw: RawData | None = None,
) -> RawData:
    """Read the sources. Rows of `previous_raw` keep their splits.

    An entry of `tables` replaces the file that the params name for its role.
    """
    settings = params.data
    credit = {"credit": settings.credit, "licence": settings.licence}
    sources = [Source(table.name, role, "", "") for role, table in tables.items()]

    def read(
        name: str, role: str, required_columns: Collection[str], attribution: Any, **options: Any
    ) -> Table:
        table = read_table(resources.locate(name), required_columns, **options)
        sources.append(Source.from_path(resources.locate(name), role, **attribution))
        return table

    @cache
    def fetch(role: str, remote: RemoteFile) -> Path:
        attribution = {"url": remote.url, "credit": remote.credit, "licence": remote.licence}
        sources.append(
            Source.from_path(path := remote.fetch(resources.directory), role, **attribution)
        )
        return path

    def read_side_table(
        role: str, name: str | None, required_columns: Collection[str], published: Any
    ) -> Any:
        if role in tables:
            return tables[role]
        if name:
            return read(name, role, required_columns, {})
        return published and published(partial(fetch, role))

    entry = get_entry(settings.catalog) if settings.catalog else None
    if ROWS in tables:
        table = add_pair_column(tables[ROWS], settings.text)
    elif entry:
        table = entry.read(partial(fetch, ROWS))
    else:
        layout = {
            "header": settings.header,
            "encoding": settings.encoding,
            "text_column": settings.text,
        }
        table = read(str(settings.path), ROWS, [settings.text, settings.label], credit, **layout)
    names = settings.text, settings.label, settings.id or "id", settings.split or "split"
    for update in settings.updates:  # a file of corrections can have ids, and no texts
        layout = {"header": settings.header, "encoding": update.encoding}
        update_table = read(update.path, ROWS, [settings.label], credit, **layout)
        table = apply_update(table, add_pair_column(update_table, settings.text), *names)
    counterfactual_entry = (
        get_entry(settings.counterfactuals_of) if settings.counterfactuals_of else entry
    )
    rewrites = read_side_table(
        COUNTERFACTUALS,
        settings.counterfactuals,
        side_files.COUNTERFACTUAL_COLUMNS,
        counterfactual_entry and counterfactual_entry.counterfactuals,
    )
    rewrites = [rewrites] if isinstance(rewrites, Table) else rewrites or []
    word_label_table = read_side_table(
        _WORD_LABELS,
        settings.word_labels,
        side_files.WORD_LABEL_COLUMNS,
        entry and entry.word_labels,
    )
    pair_table = read_side_table(PAIRS, settings.pairs, pairs.COLUMNS, entry and entry.pairs)

    raw = build_raw(
        table, settings, assignments=_get_split_assignments(previous_raw, settings, resources)
    )
    absent_parts = []
    notes: list[Message] = []
    dropped_count = table.input_row_count - raw.rows.height
    for name, extra in settings.extra.items():
        if resources.locate(extra.path).is_file() or not extra.optional:
            attribution = {"credit": extra.credit, "licence": extra.licence}
            extra_table = read(
                extra.path,
                ROWS,
                [extra.text, extra.label],
                attribution,
                encoding=extra.encoding,
                text_column=extra.text,
            )
            raw = add_training_file(raw, name, extra_table, extra)
        else:
            absent_parts.append(name)
            notes.append(Reason("part left out", path=extra.path, part=name))
    if target := settings.target_data:
        layout = {"encoding": target.encoding, "text_column": target.text}
        target_table = read(target.path, TARGET_ROWS, [target.text, target.label], {}, **layout)
        raw = add_target_file(raw, target_table, target)
    flip_pairs = _read_pairs(pair_table) if pair_table else None
    notes = [
        *raw.notes,
        *notes,
        *([] if flip_pairs is None else _describe_leaked_pairs(flip_pairs, raw.rows)),
        *(
            Reason("on counterfactuals", remark=remark)
            for part in rewrites
            for remark in part.describe_reading()
        ),
    ]
    for line in (*raw.describe().split("\n"), raw.labels.describe(), *notes):
        resources.log_progress(line)
    word_labels = side_files.read_word_labels(word_label_table) if word_label_table else {}
    return RawData(
        raw.rows,
        RawInfo(
            raw.labels,
            sources,
            notes,
            raw.left_out,
            dropped_count,
            word_labels,
            absent_parts,
            settings.split_rule,
        ),
        pl.concat(map(side_files.read_counterfactuals, rewrites)) if rewrites else None,
        flip_pairs,
        raw.assignments,
    )


def _get_split_assignments(
    previous_raw: RawData | None, settings: DataSettings, resources: Resources
) -> pl.DataFrame | None:
    if previous_raw is None:
        return None
    if previous_raw.info.split_rule not in (None, settings.split_rule):
        resources.log_progress(Reason("split again"))
        return None
    return migrations.add_split_assignments(
        previous_raw.split_assignments, previous_raw.rows, build_assignments
    )


def _read_pairs(table: Table) -> pl.DataFrame:
    rows = pairs.read_pairs(table, {"": "text"}).with_columns(origin=pl.lit("source"))
    return rows.select(list(schemas.PAIRS.columns))


def _describe_leaked_pairs(flip_pairs: pl.DataFrame, rows: pl.DataFrame) -> list[Reason]:
    train_texts = rows.filter(split="train")["text"].implode()
    leaked_count = flip_pairs.filter(
        pl.any_horizontal(pl.col(*pairs.CONDITIONS).is_in(train_texts))
    ).height
    return [Reason("pairs in train", count=leaked_count)] if leaked_count else []
