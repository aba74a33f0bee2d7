"""List the study's concepts: those that the params name, and any that are found in train."""

from dataclasses import replace

from pydantic import ValidationError

from unshortcut import files
from unshortcut.concepts.concept_writer import format_concept_file
from unshortcut.errors import InputError
from unshortcut.project import paths
from unshortcut.project.artifacts import (
    copy_sources,
    create_project_resources,
    load,
    read_raw,
    save,
)
from unshortcut.project.params import read_stage_params
from unshortcut.project.previous_outputs import find_previous_file, read_previous_concepts
from unshortcut.study.annotation import list_concepts
from unshortcut.study.train_scan import TrainScan, scan_train


def run() -> None:
    """Run the stage `discover`."""
    params = read_stage_params("discover")
    raw = read_raw()
    resources = create_project_resources()
    train_scan = scan_train(raw, params, resources, _read_previous_scan())
    concept_list = list_concepts(
        raw, params, resources, train_scan.scan if train_scan else None, read_previous_concepts()
    )
    copies = copy_sources(concept_list.sources, paths.CONCEPT_SOURCES)
    save(paths.CONCEPTS, replace(concept_list, sources=copies))
    if train_scan:
        save(paths.SCAN, train_scan)
    if concept_list.topics:
        files.write_text(paths.DISCOVERED, format_concept_file(concept_list.topics))
    if concept_list.topics and not train_scan:
        print(
            f"To change what was discovered or take up an offer, copy {paths.DISCOVERED}, edit it "
            "and name it as concepts.file."
        )


def _read_previous_scan() -> TrainScan | None:
    """Return the last scan of train. It only saves time, so an unreadable one is ignored."""
    try:
        return load(path, TrainScan) if (path := find_previous_file(paths.SCAN)) else None
    except (ValidationError, InputError):
        return None
