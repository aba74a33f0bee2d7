"""The path of each stage output. dvc.yaml lists the same paths."""

import os
from pathlib import Path

from unshortcut.data.names import MIRROR_VARIABLE

PARAMS = Path("params.yaml")
CONCEPT_FILE = Path("concepts.yaml")  # the default of `concepts.file`
_ARTIFACTS = Path("artifacts")
STAMPS = _ARTIFACTS / "stamps"
LLM_USAGE_LOG = _ARTIFACTS / "llm-spent.json"  # covers one `dvc repro`; not a DVC output
RAW_ROWS = _ARTIFACTS / "raw" / "rows.parquet"
RAW_INFO = _ARTIFACTS / "raw" / "dataset.json"
COUNTERFACTUALS = _ARTIFACTS / "raw" / "counterfactuals.parquet"
USER_PAIRS = _ARTIFACTS / "raw" / "pairs.parquet"
SPLIT_ASSIGNMENTS = _ARTIFACTS / "raw" / "splits.parquet"
SOURCES = _ARTIFACTS / "raw" / "sources"
CONCEPTS = _ARTIFACTS / "concepts" / "concepts.json"
DISCOVERED = _ARTIFACTS / "concepts" / "concepts.yaml"
SCAN = _ARTIFACTS / "concepts" / "scan.json"
CONCEPT_SOURCES = _ARTIFACTS / "concepts" / "sources"
ANNOTATED_ROWS = _ARTIFACTS / "annotated" / "rows.parquet"
ANNOTATED_INFO = _ARTIFACTS / "annotated" / "dataset.json"
REBALANCED = _ARTIFACTS / "rebalanced"
SETS = REBALANCED / "sets.json"
PAIRS = _ARTIFACTS / "pairs.parquet"
MODELS = _ARTIFACTS / "models"
FINDINGS = _ARTIFACTS / "findings.json"
METRICS = _ARTIFACTS / "metrics"
PLOT = _ARTIFACTS / "bias.json"
WINNER = _ARTIFACTS / "winner.json"
SCORECARD = _ARTIFACTS / "metrics.json"
CANDIDATES = _ARTIFACTS / "report" / "candidates.html"
REPORT = _ARTIFACTS / "report" / "index.html"
PREDICTIONS = "predictions.parquet"  # in a run's directory
PAIR_PREDICTIONS = "pair-predictions.parquet"  # in a run's directory
SCORED_PREDICTIONS = "answers.parquet"  # in a run's directory
EDITS = "edits.parquet"  # in a run's directory
INSPECTION = "reading.json"  # in a run's directory
FIRST_SCREEN = _ARTIFACTS / "report" / "opening.json"
SUMMARY = _ARTIFACTS / "report" / "summary.txt"


def get_project_root() -> Path:
    """Return the project directory, also while `dvc exp run --temp` works in a copy of it."""
    return Path(os.environ.get("DVC_ROOT") or Path.cwd())


def get_experiment_name() -> str | None:
    """Return the name of the DVC experiment that this process belongs to, if any."""
    return os.environ.get("DVC_EXP_NAME") or None


def locate(file_name: str) -> Path:
    """Resolve `file_name` against the working directory, the project root and the data mirror.

    The project root matters in an experiment, whose temporary copy lacks untracked files.
    """
    path = Path(file_name).expanduser()
    mirror = Path(os.environ.get(MIRROR_VARIABLE, "")).expanduser()
    return next(
        (
            candidate
            for candidate in (path, get_project_root() / path, get_project_root() / mirror / path)
            if candidate.exists()
        ),
        path,
    )


def get_training_set_path(name: str) -> Path:
    """Return the Parquet file of the training set `name`."""
    return REBALANCED / f"{name}.parquet"


def get_report_directory(study: str, experiment: str | None = None) -> Path:
    """Return the directory of the report of `study`, or of one of its experiments."""
    directory = get_project_root() / "reports" / study
    return directory / "experiments" / experiment if experiment else directory


def get_run_list_path(model: str) -> Path:
    """Return the JSON file that lists the runs of `model`."""
    return MODELS / model / "cells.json"


def get_run_directory(model: str, name: str) -> Path:
    """Return the directory with the model and predictions of the run `name`."""
    return MODELS / model / name


def find_project_directory() -> Path:
    """Return the nearest enclosing DVC project, or the working directory if there is none."""
    root = get_project_root()
    return next(
        (directory for directory in (root, *root.parents) if (directory / ".dvc").is_dir()), root
    )
