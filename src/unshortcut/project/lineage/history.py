"""A version's history, from its manifest and the files that the manifest names."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import polars as pl

from unshortcut.data.difference import Difference, compare_datasets
from unshortcut.data.names import LABELED_BY, SOURCE_COLUMN, TARGET_ORIGIN
from unshortcut.errors import InputError, format_count, format_values
from unshortcut.project.lineage.archive import Archive, MissingFileError
from unshortcut.project.lineage.authorship import DecisionRecord, find_decision_commits
from unshortcut.project.tracking.champion import (
    OUTCOME_TAG,
    REASON_TAG,
    ChampionMove,
    list_champion_moves,
)
from unshortcut.project.tracking.manifest import Dataset, Manifest
from unshortcut.project.tracking.registry import RegisteredVersion
from unshortcut.stored.mapping import map_to_key


@dataclass(frozen=True)
class DatasetStep:
    """A dataset, and its difference from the one that it was built from."""

    dataset: Dataset
    difference: Difference | None  # from the dataset before; None if either is missing
    authors: list[str]  # who or what labelled and wrote its new rows


@dataclass(frozen=True)
class VersionHistory:
    """The lineage of a registered version."""

    model: str
    aliases: list[str]
    promotion: str | None
    manifest: Manifest
    steps: list[DatasetStep]  # from the training set back to the raw rows
    missing_files: Annotated[list[str], map_to_key("lost")]
    decisions: Annotated[list[DecisionRecord], map_to_key("answers")]
    moves: list[ChampionMove]  # of the alias `champion` to it


def build_history(version: RegisteredVersion, archive: Archive, project: Path) -> VersionHistory:
    """Read the history of `version` from its manifest, its datasets and the git log."""
    manifest = version.manifest
    tags = version.version.tags
    frames: list[pl.DataFrame | None] = []
    missing_files = []
    for dataset in manifest.datasets:
        try:
            frames.append(archive.read_rows(dataset))
        except MissingFileError as error:
            frames.append(None)
            missing_files.append(str(error))
    empty = None if frames[0] is None else frames[0].clear()
    steps = [
        _build_step(manifest, dataset, *rows)
        for dataset, rows in zip(manifest.datasets, pairwise([empty, *frames]), strict=True)
    ]
    promotion = f"{tags[OUTCOME_TAG]}. {tags.get(REASON_TAG, '')}" if OUTCOME_TAG in tags else None
    aliases = sorted(version.version.aliases)
    decisions = find_decision_commits(manifest, project, version.download_directory)
    moves = list_champion_moves(version.version)
    return VersionHistory(
        version.uri, aliases, promotion, manifest, steps[::-1], missing_files, decisions, moves
    )


def verify_version(version: RegisteredVersion, archive: Archive) -> list[str]:
    """Return a sentence for each file of `version` that has changed or is missing."""
    return [
        *(
            failure
            for file in version.manifest.stored_files
            for failure in archive.find_corrupt_copies(file)
        ),
        *(
            failure
            for file in version.manifest.data_files
            for failure in archive.find_missing_copies(file)
        ),
        *version.verify_package(),
    ]


def _build_step(
    manifest: Manifest, dataset: Dataset, before: pl.DataFrame | None, after: pl.DataFrame | None
) -> DatasetStep:
    if dataset.schema == "annotated":
        authors = _describe_taggers(manifest)
    elif dataset.schema == "raw":
        authors = _describe_labelers(manifest, after)
    else:
        authors = [] if after is None else _describe_generators(after)
        before = None if before is None else before.filter(split="train")
    if before is None or after is None:
        return DatasetStep(dataset, None, authors)
    changes = compare_datasets(before, after)
    if dataset.schema == "raw":  # its notes say why
        changes = replace(changes, total=replace(changes.total, dropped=manifest.dropped))
    return DatasetStep(dataset, changes, authors)


def _describe_labelers(manifest: Manifest, rows: pl.DataFrame | None) -> list[str]:
    credits = defaultdict(list)
    for source in manifest.sources:
        if source.role == "rows":
            credits[source.credit or "not stated; data.credit can say"].append(source.name)
    sentences = [
        f"Texts and labels of {format_values(names)}: {credit}."
        for credit, names in credits.items()
    ]
    if rows is not None and (synthetic_count := rows.filter(origin="synthetic").height):
        sentences.append(f"The source marks {format_count(synthetic_count, 'row')} as synthetic.")
    if rows is not None and TARGET_ORIGIN in rows["origin"]:
        labelers = rows.filter(origin=TARGET_ORIGIN)[SOURCE_COLUMN + LABELED_BY]
        for labeler, row_count in sorted(labelers.value_counts().iter_rows()):
            sentences.append(f"{format_count(row_count, 'target row')} labelled by {labeler!r}.")
    return sentences


def _describe_taggers(manifest: Manifest) -> list[str]:
    names = defaultdict(list)
    for concept in manifest.concepts:
        names[concept.describe()].append(concept.name)
    return [f"Tags for {format_values(tagged, 20)}: {source}." for source, tagged in names.items()]


def _describe_generators(rows: pl.DataFrame) -> list[str]:
    sentences = []
    groups = rows.drop_nulls("method").group_by("method", "origin", maintain_order=True)
    for (method, origin), group_rows in groups:
        writers = group_rows["generator"].fill_null("an unnamed writer").unique(maintain_order=True)
        attribution = f", from {format_values(writers)}" if origin == "generated" else ""
        sentences.append(
            f"{format_count(group_rows.height, 'text')} {origin} by {method}{attribution}. Each "
            "keeps the label of its parent row."
        )
    return sentences


@dataclass(frozen=True)
class RowOccurrence:
    """A traced row in one dataset."""

    dataset: str
    row: dict[str, Any] | None  # its filled columns; None if it is not in this dataset
    children: list[str]  # the ids of rows there that were made from it


def find_row_occurrences(manifest: Manifest, archive: Archive, row_id: str) -> list[RowOccurrence]:
    """Follow the row `row_id` and its parents from the training set back to the raw rows."""
    occurrences = []
    current_id = row_id
    for dataset in reversed(manifest.datasets):
        rows = archive.read_rows(dataset)
        match = next(rows.filter(pl.col("id") == current_id).iter_rows(named=True), None)
        row = match and {name: value for name, value in match.items() if value is not None}
        has_parents = "parent_id" in rows.columns
        children = (
            rows.filter(pl.col("parent_id") == current_id)["id"].to_list() if has_parents else []
        )
        occurrences.append(RowOccurrence(dataset.name, row, children))
        current_id = (row or {}).get("parent_id", current_id)
    if not any(occurrence.row for occurrence in occurrences):
        raise InputError(
            f"No dataset of this version has the row {format_values([row_id])}. `--files DIR` "
            "copies them out, with every id."
        )
    return occurrences
