"""Measure the accuracy cost of `fit` with no concepts, on data with no known shortcut.

Run `python -m benchmarks.fixes.unreviewed`. It needs UNSHORTCUT_DATA_MIRROR, with the directories
`natural` and `amazon`.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.pipeline import Pipeline, make_pipeline

import unshortcut as us
from benchmarks.data.catalog import print_row
from benchmarks.data.planted import get_data_path


def build_linear_model() -> Pipeline:
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, max_iter=1000))


def load_amazon_domains(directory: Path) -> pl.DataFrame:
    """Each review is labelled by its kind of product, and every third one is for testing."""
    rows = [
        (line.partition("\t")[2], path.name.partition(".")[0], "train" if number % 3 else "test")
        for path in sorted(directory.glob("*.task.test"))
        for number, line in enumerate(path.read_text("latin-1").splitlines())
    ]
    return pl.DataFrame(rows, ["text", "label", "split"], orient="row")


class FitCost(NamedTuple):
    """The effect of `fit` with no concepts on a control set. Metrics are in percentage points."""

    name: str
    baseline_accuracy: float
    fixed_accuracy: float
    worst_recall_change: float
    method: str
    seconds: float


def measure_fit_costs() -> Iterator[FitCost]:
    """Yield the cost of `fit` on each control set."""
    cases = {
        name: pl.read_csv(get_data_path(f"natural/{name}.csv")) for name in ("abuse", "banking")
    }
    for name, rows in (cases | {"amazon": load_amazon_domains(get_data_path("amazon"))}).items():
        train, test = (rows.filter(split=split)["text", "label"] for split in ("train", "test"))
        start = time.perf_counter()
        fixed = us.RobustClassifier(build_linear_model())
        models = build_linear_model().fit(*train), fixed.fit(*train)
        before, after = (
            recall_score(test["label"], model.predict(test["text"]), average=None)
            for model in models
        )
        accuracies = (100 * model.score(*test) for model in models)
        worst = 100 * float((after - before).min())
        yield FitCost(name, *accuracies, worst, fixed.method_, time.perf_counter() - start)


def main() -> None:
    print_row("Case", "Plain", "Unasked fit", "Worst change of a recall", "Method", "Seconds")
    for cost in measure_fit_costs():
        print_row(*cost)


if __name__ == "__main__":
    main()
