"""Our Tsetlin Machine beside three libraries from PyPI, on CAD's original reviews.

Run `python -m benchmarks.tsetlin.exact_speed [green|others]...` on a quiet Linux machine. The peers
run in a virtual environment at `.cache/peers`, since tmu needs NumPy 1. docs/benchmarks.md has
their versions. Training includes compilation. Importing a library is timed apart, and reading the
data is not.
"""

import json
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.data.catalog import load_cad, print_row
from benchmarks.tsetlin import worker

PEERS = Path(".cache/peers")
WORK = {"clauses": 3000, "threshold": 1280, "s": 2, "epochs": 4}
CLOSEST = ("unshortcut", "green-tsetlin")  # these are timed in turn, since memory speed drifts
ROUNDS = 3

Result = dict[str, float]


def write(path: Path, encode: Callable[[list[str]], Any], splits: dict[str, pl.DataFrame]) -> Path:
    arrays = {}
    for name, rows in splits.items():
        arrays[name] = encode(rows["text"].to_list()).toarray().astype(np.uint8)
        arrays[f"{name}_labels"] = (rows["label"] == "positive").to_numpy().astype(np.uint32)
    np.savez(path, **arrays)
    return path


def run(
    library: str, data: Path, settings: Mapping[str, float], timeout_seconds: float = 0
) -> Result | None:
    """None if training takes longer than `patience` seconds."""
    python = sys.executable if library.startswith("unshortcut") else PEERS / "bin" / "python"
    command = [python, worker.__file__, library, data, json.dumps(settings), str(timeout_seconds)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == -signal.SIGALRM:
        return None
    if done.returncode:
        raise SystemExit(f"{library} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def show(name: str, results: list[Any]) -> None:
    median = {key: float(np.median([result[key] for result in results])) for key in results[0]}
    each = ", ".join(f"{result['train']:.1f} + {result['import']:.1f}" for result in results)
    print_row(
        name, median["train"], median["import"], median["test"], f"{median['memory']:.2f}", each
    )


def main(parts: list[str], directory: Path) -> None:
    sets = load_cad()
    # The file is sorted by label, and not every library shuffles.
    train = sets["original"].sample(fraction=1, shuffle=True, seed=0)
    words = CountVectorizer(max_features=5000, binary=True).fit(train["text"])
    splits = {"train": train, "dev": sets["dev_original"], "test": sets["test_original"]}
    data = write(directory / "rows.npz", words.transform, splits)
    for part in parts:
        print_row(part, "Seconds to train", "To import", "Test", "Peak GB", "Each run")
        names = ("pyTsetlinMachineParallel", "tmu") if part == "others" else CLOSEST
        seeds = range(1, 1 + (ROUNDS if part == "green" else 1))
        rounds = [[run(name, data, {**WORK, "seed": seed}) for name in names] for seed in seeds]
        for name, results in zip(names, zip(*rounds, strict=True), strict=True):
            show(name, list(results))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(sys.argv[1:] or ["green", "others"], Path(temporary_directory))
