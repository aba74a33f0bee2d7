"""Read the source files into the raw dataset."""

from unshortcut.project.artifacts import create_project_resources, write_raw
from unshortcut.project.params import read_stage_params
from unshortcut.project.previous_outputs import read_previous_raw, write_raw_without_history
from unshortcut.study.ingestion import ingest


def run() -> None:
    """Run the stage `ingest`."""
    previous_raw = read_previous_raw()
    raw = ingest(read_stage_params("ingest"), create_project_resources(), {}, previous_raw)
    if previous_raw:
        write_raw(raw)
    else:
        write_raw_without_history(raw)
