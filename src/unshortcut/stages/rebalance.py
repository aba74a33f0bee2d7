"""Build the training sets and the flip test's pairs from the annotated dataset."""

from unshortcut.project.artifacts import (
    create_project_resources,
    read_annotated,
    read_raw,
    write_sets,
)
from unshortcut.project.params import read_stage_params
from unshortcut.study.training_sets import build_training_sets


def run() -> None:
    """Run the stage `rebalance`."""
    params = read_stage_params("rebalance")
    write_sets(
        build_training_sets(read_raw(), read_annotated(), params, create_project_resources())
    )
