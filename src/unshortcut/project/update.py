"""Adding a file of rows to a project. All checks run before anything is written."""

import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock

from unshortcut import files
from unshortcut.concepts.sources import IN_PARAMS, tag_rows
from unshortcut.data.difference import compare_datasets
from unshortcut.data.reader import read_table
from unshortcut.data.reader.parquet import combine_shards
from unshortcut.data.settings import DataSettings
from unshortcut.data.updates import check_same_rows, find_id_columns
from unshortcut.errors import InputError, format_count, format_values
from unshortcut.project import paths
from unshortcut.project.artifacts import create_project_resources
from unshortcut.project.params import edit_params, read_params
from unshortcut.project.previous_outputs import read_previous_raw
from unshortcut.report.messages import format_message
from unshortcut.settings import as_yaml, parse
from unshortcut.study.ingestion import ingest
from unshortcut.study.records import RawData

_DATA = Path("data")
_LOCK = Path(".cache/update.lock")


def update_dataset(
    source: Path, should_replace: bool, encoding: str | None, force: bool = False
) -> list[str]:
    """Copy `source` into the project, name it in params.yaml, and return the messages to print.

    Args:
        source: A file of rows, or a directory of Parquet shards.
        should_replace: Whether `source` replaces all earlier files, or is added to them.
        encoding: The encoding of `source`, if it is not UTF-8.
        force: Whether to accept ids that appear to identify different rows than before.
    """
    if not paths.PARAMS.is_file():
        raise InputError("There is no params.yaml here. Run this in a project's directory.")
    _LOCK.parent.mkdir(exist_ok=True)
    # A second update must start from the params that the first one wrote.
    with FileLock(_LOCK), combine_shards(source) as source_file:
        return _update_dataset(source_file, should_replace, encoding, force)


def _update_dataset(
    source: Path, should_replace: bool, encoding: str | None, force: bool
) -> list[str]:
    params = read_params()
    resources = replace(create_project_resources(), log_progress=lambda _: None)
    data = params.data
    stored = params.data.model_dump(mode="json")
    table = read_table(source, [data.label], header=data.header, encoding=encoding)
    current_paths = [
        paths.locate(name)
        for name in filter(None, [data.path, *(update.path for update in data.updates)])
    ]
    latest_paths = current_paths[-1:] if not should_replace or len(current_paths) == 1 else []
    if any(
        path.is_file() and files.hash_file(path) == files.hash_file(source) for path in latest_paths
    ):
        return [f"The study has this file already, as {current_paths[-1]}."]

    def build_changes(path: Path) -> dict[str, Any]:
        if should_replace:
            return {"path": path.as_posix(), "catalog": None, "encoding": encoding, "updates": []}
        return {"updates": [*stored["updates"], {"path": path.as_posix(), "encoding": encoding}]}

    before = read_previous_raw() if should_replace else None
    before = before or ingest(params, resources, {}, read_previous_raw())
    updated = parse(
        DataSettings, stored | build_changes(source), where=str(paths.PARAMS), under="data"
    )
    after = ingest(params.model_copy(update={"data": updated}), resources, {}, before)
    if not force:
        check_same_rows(before.rows, after.rows, source.name)
        if not data.id and not after.other_columns.find("id"):
            _check_unnamed_ids(before, after, source.name)
    difference = compare_datasets(before.rows, after.rows)
    concepts = params.concepts
    missing_columns = [
        name for name in (*concepts.columns, *concepts.metadata) if not table.find(name)
    ]
    if missing_columns and difference.total.added:
        raise InputError(
            f"{source.name} has new rows, but no column {format_values(missing_columns)}, from "
            "which the study takes its concepts. Add it."
        )
    tag_rows(after.other_columns, None, concepts, IN_PARAMS)

    target = _choose_target_path(source)
    if not target.exists():
        with files.write_atomically(target) as temporary_path:
            shutil.copyfile(source, temporary_path)
    edit_params(
        "data", {key: value for key, value in build_changes(target).items() if value != stored[key]}
    )
    return [
        *_describe_new_notes(before, after),
        difference.describe(),
        *_describe_retagged_rows(before, after, [*concepts.columns, *concepts.metadata]),
        f"The file is {target}, and params.yaml names it.",
    ]


def _check_unnamed_ids(before: RawData, after: RawData, name: str) -> None:
    """Refuse corrected texts if `data.id` is unset, since they would be added as new rows."""
    for header in find_id_columns(before.other_columns):
        if (new_header := after.other_columns.find(header)) is None:
            continue
        old = before.rows.select("text", id=before.other_columns.frame[header].str.strip_chars())
        new = after.rows.select("text", id=after.other_columns.frame[new_header].str.strip_chars())
        corrected_count = new.join(old, on="text", how="anti").join(old, on="id", how="semi").height
        if corrected_count:
            raise InputError(
                f"{name} has {format_count(corrected_count, 'new text')} with a {header!r} that "
                f"the study has already. If those are corrections, set `id: {as_yaml(header)}` "
                "under `data` in params.yaml, and update again. If they are new rows, add "
                "--force."
            )


def _describe_retagged_rows(before: RawData, after: RawData, columns: list[str]) -> list[str]:
    """Return a sentence for each of the concept `columns` whose values have changed."""

    def select_values(raw: RawData, header: str) -> pl.DataFrame:
        column_values = raw.other_columns.frame[header].str.strip_chars().fill_null("")
        return raw.rows.select("id", value=column_values)

    sentences = []
    for name in columns:
        old = before.other_columns.find(name)
        new = after.other_columns.find(name)
        if old and new:
            joined = select_values(before, old).join(
                select_values(after, new), on="id", suffix="_new"
            )
            changed = joined.filter(pl.col("value") != pl.col("value_new"))["value_new"]
            if changed.len():
                sentences.append(
                    f"{name!r} changes in {format_count(changed.len(), 'row')}, and is now empty "
                    f"in {(changed == '').sum():,} of them."
                )
    return sentences


def _describe_new_notes(before: RawData, after: RawData) -> list[str]:
    previous_notes = set(map(format_message, before.info.notes))
    notes = [note for note in map(format_message, after.info.notes) if note not in previous_notes]
    if new := [name for name in after.info.labels.names if name not in before.info.labels.names]:
        notes.append(f"New labels: {format_values(new)}. If one is a typo, correct it.")
    return notes


def _choose_target_path(source: Path) -> Path:
    """Return a path in data/ that overwrites no other content, which an old version may need."""
    stem, dot, suffixes = source.name.partition(".")
    names = (
        f"{stem}-{number}{dot}{suffixes}" if number > 1 else source.name for number in count(1)
    )
    digest = files.hash_file(source)
    return next(
        path
        for path in map(_DATA.joinpath, names)
        if not path.exists() or (path.is_file() and files.hash_file(path) == digest)
    )
