"""How soon the fuzzy machine reaches 89% on IMDB's dev rows, and how fast it then predicts.

Run `python -m benchmarks.tsetlin.fuzzy_speed IMDB_FILE` on a quiet machine. Each of twelve settings
is timed with three seeds, and the fastest again with five others. A time is that of a whole `fit`
with the fewest epochs that reach the goal. Compilation is timed apart.
"""

import sys
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2

import unshortcut.models.tsetlin.training  # noqa: F401  (with JAX, before any clock starts)
from benchmarks.data.catalog import load_imdb_splits, print_row
from unshortcut import FuzzyTsetlinMachine

GOAL = 0.89
TERMS = 12_800
EPOCHS = (1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40)
SETTINGS = [
    {"clauses": clauses, "slack": slack, "batch_size": batch}
    for clauses in (2, 4, 8)
    for slack in (32, 64)
    for batch in (128, 256)
]

Splits = dict[str, tuple[sparse.csr_array, np.ndarray]]


def load_features(path: Path) -> Splits:
    """The words and word pairs that chi-squared ranks highest."""
    splits = load_imdb_splits(path)
    words = CountVectorizer(binary=True, ngram_range=(1, 2), min_df=5, dtype=np.uint8)
    counts = words.fit_transform(splits["train"]["text"]).astype(float)
    selected_columns = (
        SelectKBest(chi2, k=TERMS).fit(counts, splits["train"]["label"]).get_support(True)
    )
    return {
        name: (
            sparse.csr_array(
                words.transform(rows["text"])[:, selected_columns], dtype=bool
            ).sorted_indices(),
            (rows["label"] == "positive").to_numpy(),
        )
        for name, rows in splits.items()
    }


def measure_fit(data: Splits, **settings: Any) -> tuple[float, FuzzyTsetlinMachine]:
    started = time.perf_counter()
    machine = FuzzyTsetlinMachine(**settings).fit(*data["train"])
    return time.perf_counter() - started, machine


def measure_time_to_goal(
    data: Splits, settings: dict[str, int], seed: int
) -> tuple[float, FuzzyTsetlinMachine]:
    for epochs in EPOCHS:
        seconds, machine = measure_fit(data, **settings, epochs=epochs, random_state=seed)
        if machine.score(*data["dev"]) >= GOAL:
            return seconds, machine
    return np.inf, machine


def main(path: str) -> None:
    data = load_features(Path(path))
    trials = []
    print_row("Settings", "Seconds to compile", "Median seconds to the goal")
    for settings in SETTINGS:
        first, second = (measure_fit(data, **settings, epochs=1)[0] for _ in range(2))
        trials.append(
            np.median([measure_time_to_goal(data, settings, seed)[0] for seed in range(3)])
        )
        print_row(settings, f"{first - second:.2f}", f"{trials[-1]:.3f}")
    best = SETTINGS[np.argmin(trials)]
    times, machines = zip(
        *(measure_time_to_goal(data, best, seed) for seed in range(3, 8)), strict=True
    )
    unseen = sparse.vstack([data["dev"][0], data["test"][0]], format="csr")
    predicting = timeit.repeat(lambda: machines[0].predict(unseen), number=1, repeat=30)
    print_row("Fastest", "Seconds", "Test accuracy", f"Milliseconds for {unseen.shape[0]:,} rows")
    accuracy = 100 * np.median([machine.score(*data["test"]) for machine in machines])
    print_row(best, np.sort(times).round(3), accuracy, f"{1000 * np.median(predicting):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
