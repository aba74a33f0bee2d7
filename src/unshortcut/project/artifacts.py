"""Reading and writing a study's datasets and trained runs under `artifacts/`."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import polars as pl

from unshortcut import files
from unshortcut.data import schemas
from unshortcut.data.schemas import read_dataset, write_dataset
from unshortcut.models.inspection import Inspection
from unshortcut.project import paths
from unshortcut.reasons import Message
from unshortcut.report.label_names import LabelNames, format_messages
from unshortcut.report.messages import format_message
from unshortcut.stored.mapping import StoredRecord, dump_record, load_record
from unshortcut.study import records
from unshortcut.study.resources import Resources

_RAW_PARTS = {
    "counterfactuals": (paths.COUNTERFACTUALS, schemas.COUNTERFACTUALS),
    "pairs": (paths.USER_PAIRS, schemas.PAIRS),
    "split_assignments": (paths.SPLIT_ASSIGNMENTS, schemas.SPLIT_ASSIGNMENTS),
}
_RUN_PARTS = {
    "predictions": (paths.PREDICTIONS, schemas.PREDICTIONS),
    "pair_predictions": (paths.PAIR_PREDICTIONS, schemas.PREDICTIONS),
    "scored_predictions": (paths.SCORED_PREDICTIONS, schemas.SCORED_PREDICTIONS),
    "edits": (paths.EDITS, schemas.EDITS),
}
RecordT = TypeVar("RecordT", bound=StoredRecord)


def create_project_resources() -> Resources:
    """Return the `Resources` of the project in the working directory, which print progress."""

    def print_message(message: Message) -> None:
        print(format_message(message), flush=True)

    return Resources(paths.get_project_root(), paths.LLM_USAGE_LOG, paths.locate, print_message)


def copy_sources(sources: list[records.Source], directory: Path) -> list[records.Source]:
    """Copy the source files into `directory`, so that DVC versions them with the dataset."""
    copies = []
    for index, source in enumerate(sources):
        directory.mkdir(parents=True, exist_ok=True)
        copy = shutil.copyfile(source.copy, directory / f"{index}-{source.name}")
        copies.append(replace(source, copy=copy.as_posix()))
    return copies


def write_raw(raw: records.RawData) -> None:
    """Write the outputs of the stage `ingest`."""
    save(paths.RAW_INFO, replace(raw.info, sources=copy_sources(raw.info.sources, paths.SOURCES)))
    write_dataset(paths.RAW_ROWS, raw.rows, schemas.RAW)
    for name, (path, schema) in _RAW_PARTS.items():
        if (rows := getattr(raw, name)) is not None:
            write_dataset(path, rows, schema)


def read_raw(resolve_path: Callable[[Path], Path] = Path) -> records.RawData:
    """Read the outputs of the stage `ingest`, each from the path that `resolve_path` maps it to."""
    parts = {
        name: read_dataset(resolve_path(path), schema) if resolve_path(path).exists() else None
        for name, (path, schema) in _RAW_PARTS.items()
    }
    rows = read_dataset(resolve_path(paths.RAW_ROWS), schemas.RAW)
    return records.RawData(rows, load(resolve_path(paths.RAW_INFO), records.RawInfo), **parts)


def write_annotated(annotated: records.AnnotatedData) -> None:
    """Write the outputs of the stage `annotate`."""
    write_dataset(paths.ANNOTATED_ROWS, annotated.rows, schemas.ANNOTATED)
    save(paths.ANNOTATED_INFO, annotated.info)


def read_annotated() -> records.AnnotatedData:
    """Read the outputs of the stage `annotate`."""
    rows = read_dataset(paths.ANNOTATED_ROWS, schemas.ANNOTATED)
    return records.AnnotatedData(rows, load(paths.ANNOTATED_INFO, records.AnnotatedInfo))


def write_sets(sets: records.TrainingSets) -> None:
    """Write the outputs of the stage `rebalance`."""
    for name in (info.name for info in sets.info.sets if info.built):
        write_dataset(paths.get_training_set_path(name), sets.get_rows(name), schemas.REBALANCED)
    write_dataset(paths.PAIRS, sets.pairs, schemas.PAIRS)
    save(paths.SETS, sets.info)


def read_pairs() -> pl.DataFrame:
    """Read the text pairs of the reliance tests."""
    return read_dataset(paths.PAIRS, schemas.PAIRS)


def read_sets() -> records.TrainingSets:
    """Read the outputs of the stage `rebalance`. Rows are loaded on demand."""
    return records.TrainingSets(
        load(paths.SETS, records.TrainingSetList),
        lambda name: read_dataset(paths.get_training_set_path(name), schemas.REBALANCED),
        read_pairs(),
    )


def write_runs(model: str, trained_runs: Iterable[records.TrainedRun]) -> None:
    """Write the outputs of the train stage of `model`."""
    runs = []
    for trained in trained_runs:
        directory = paths.get_run_directory(model, trained.run.name)
        shutil.copytree(trained.model_directory, directory / "model", dirs_exist_ok=True)
        for part, (name, schema) in _RUN_PARTS.items():
            write_dataset(directory / name, getattr(trained, part), schema)
        save(directory / paths.INSPECTION, trained.inspection)
        runs.append(trained.run)
    save(paths.get_run_list_path(model), records.RunList(runs))


def read_run(run: records.Run) -> records.TrainedRun:
    """Read the predictions and the inspection of `run`."""
    directory = paths.get_run_directory(run.model, run.name)
    parts = {
        part: read_dataset(directory / name, schema) for part, (name, schema) in _RUN_PARTS.items()
    }
    return records.TrainedRun(run, directory / "model", inspection=read_inspection(run), **parts)


def read_inspection(run: records.Run) -> Inspection:
    """Read the inspection of `run`, such as its clauses and top words."""
    return load(paths.get_run_directory(run.model, run.name) / paths.INSPECTION, Inspection)


def save(path: Path, record: StoredRecord, names: LabelNames | None = None) -> None:
    """Write `record` in its schema, with each reason as a sentence that uses the label `names`."""
    files.write_document(path, dump_record(record.stored_schema, format_messages(record, names)))


def load(path: Path, record_type: type[RecordT]) -> RecordT:
    """Read the file that `save` wrote for a record of `record_type`."""
    return load_record(record_type.stored_schema, files.read_document(path), record_type)
