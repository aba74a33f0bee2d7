"""The CPU time of `RobustClassifier.fit` with six keywords, relative to fitting its base.

Run `python -m benchmarks.speed.fit`. It needs UNSHORTCUT_DATA_MIRROR.
"""

import time
from statistics import median
from typing import Any

import unshortcut as us
from benchmarks.data import planted as planted_cases
from benchmarks.data.catalog import print_row
from benchmarks.fixes.unreviewed import build_linear_model

REPEAT_COUNT = 3
CONCEPTS = {
    "identities": ["black", "white", "gay", "muslim", "jewish", "women"],
    "politics": ["trump", "obama", "liberals", "democrats", "republicans", "president"],
}


def measure_seconds(model: Any, *arguments: Any) -> float:
    """Return the CPU time of `model.fit(*arguments)`."""
    start_time = time.process_time()
    model.fit(*arguments)
    return time.process_time() - start_time


def main() -> None:
    rows = planted_cases.load_texts("comments").drop_nulls()
    data = rows["text"].to_list(), rows["label"].to_list()
    print_row("Keywords", "Base, s", "Fit, s", "Ratio")
    for name, keywords in CONCEPTS.items():
        pairs = [
            (
                measure_seconds(build_linear_model(), *data),
                measure_seconds(us.RobustClassifier(build_linear_model()), *data, {name: keywords}),
            )
            for _ in range(REPEAT_COUNT)
        ]
        base_seconds, fit_seconds = map(median, zip(*pairs, strict=True))
        print_row(name, base_seconds, fit_seconds, fit_seconds / base_seconds)


if __name__ == "__main__":
    main()
