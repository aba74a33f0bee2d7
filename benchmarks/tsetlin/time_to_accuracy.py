"""How soon each Tsetlin library reaches 87% on IMDB's dev rows, with its settings tuned alike.

Run `python -m benchmarks.tsetlin.time_to_accuracy IMDB_FILE [LIBRARY]...` as
`benchmarks.tsetlin.exact_speed` is run. Each library gets the same terms and the same number of
trials. A trial changes two settings of the best so far, runs in a new process, and counts if the
median of three seeds reaches the goal. The best settings are then timed with five other seeds.
"""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.data.catalog import load_imdb_splits, print_row
from benchmarks.tsetlin.exact_speed import Result, run, write
from unshortcut.models.contract import Examples
from unshortcut.models.tsetlin.features import TextFeatures
from unshortcut.models.tsetlin.settings import TsetlinSettings

GOAL = 87.0  # percent; for each library; seconds for each
TRIALS = 30
TIMEOUT_SECONDS = 12.0
LIBRARIES = ("unshortcut", "green-tsetlin", "pyTsetlinMachineParallel", "tmu")
TERMS = (500, 1000, 2000)
# The values of each setting, of which the search starts from the middle one.
EXACT = {
    "clauses": (12, 24, 50, 100, 200, 400, 800),
    "threshold": (250, 500, 1000, 2000, 4000, 8000, 16000),
    "s": (1.1, 1.3, 1.5, 2, 3, 5, 10),
    "terms": TERMS,
    "epochs": (1, 2, 3),
}
SPACES = {"green-tsetlin": {**EXACT, "jobs": (2, 1)}}


def run_trial(
    library: str,
    data: dict[int, Path],
    settings: dict[str, float],
    seeds: Iterable[int],
    timeout_seconds: float = 0,
) -> Result | None:
    rows = data[int(settings["terms"])]
    runs = [
        item
        for s in seeds
        if (item := run(library, rows, {**settings, "seed": s}, timeout_seconds))
    ]
    return (
        {key: float(np.median([item[key] for item in runs])) for key in runs[0]} if runs else None
    )


def search_settings(library: str, data: dict[int, Path]) -> dict[str, float]:
    space = SPACES.get(library, EXACT)
    rng = np.random.default_rng(0)
    results: dict[tuple[int, ...], Result | None] = {}
    indices = tuple(len(values) // 2 for values in space.values())

    def get_settings(indices: tuple[int, ...]) -> dict[str, float]:
        return {name: space[name][index] for name, index in zip(space, indices, strict=True)}

    def compute_cost(indices: tuple[int, ...]) -> float:
        if (result := results[indices]) is None:
            return np.inf
        return result["train"] if result["dev"] >= GOAL else TIMEOUT_SECONDS + GOAL - result["dev"]

    while len(results) < TRIALS:
        if indices not in results:
            timeout_seconds = min([TIMEOUT_SECONDS, *map(compute_cost, results)])
            results[indices] = run_trial(
                library, data, get_settings(indices), (1,), timeout_seconds
            )
            if compute_cost(indices) < timeout_seconds:
                results[indices] = run_trial(library, data, get_settings(indices), (2, 3, 4))
        best = min(results, key=compute_cost)
        moved = np.array(best)
        moved[rng.choice(len(space), 2, replace=False)] += rng.integers(-1, 2, 2)
        indices = tuple(np.clip(moved, 0, [len(values) - 1 for values in space.values()]).tolist())
    return get_settings(best)


def main(directory: Path, path: str, *libraries: str) -> None:
    splits = load_imdb_splits(Path(path))
    data = {}
    train = splits["train"]
    examples = Examples(train["text"].to_list(), train["label"].to_list(), [1.0] * train.height)
    for terms in TERMS:
        settings = TsetlinSettings(encoder=None, word_pairs=True, vocabulary=terms)
        data[terms] = write(
            directory / f"{terms}.npz", TextFeatures.fit(examples, settings).transform, splits
        )
    print_row("Library", "Median seconds", "Dev", "Test", "Settings")
    for library in libraries or LIBRARIES:
        best = search_settings(library, data)
        timed = run_trial(library, data, best, range(5, 10))
        print_row(library, f"{timed['train']:.2f}", timed["dev"], timed["test"], best)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory), *sys.argv[1:])
