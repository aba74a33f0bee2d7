"""Train one model's runs, or take them from the cache, and predict dev and every test set."""

from unshortcut.project.artifacts import (
    create_project_resources,
    read_annotated,
    read_sets,
    write_runs,
)
from unshortcut.project.params import read_training_params
from unshortcut.study.runs import train_runs


def run(model: str) -> None:
    """Run the stage `train@<model>`."""
    params = read_training_params(model)
    write_runs(
        model, train_runs(model, read_annotated(), read_sets(), params, create_project_resources())
    )
