"""The CPU time of `patch.predict`, relative to its linear base, on 13,000 comments.

Run `python -m benchmarks.speed.patch`. It needs UNSHORTCUT_DATA_MIRROR.
"""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

import unshortcut as us
from benchmarks.data import planted as planted_cases
from benchmarks.data.catalog import print_row
from benchmarks.fixes.unreviewed import build_linear_model

REPEAT_COUNT = 5
SINGLE_TEXT_COUNT = 100
CONCEPTS = {
    "keywords": {"names": ["trump", "obama", "white house"]},
    "a pattern": {"link": {"pattern": r"(?:https?://|www\.)\S+"}},
    "places": "places",
    "identity": "identity",
    "format": "format",
}


def measure_seconds(model: Any, batches: Sequence[list[str]]) -> float:
    """Return the CPU time that `model` takes to predict `batches`."""
    start = time.process_time()
    for batch in batches:
        model.predict(batch)
    return time.process_time() - start


def measure_ratio(patched: Any, base: Any, batches: Sequence[list[str]]) -> float:
    """Return the median ratio of the two models' CPU times, measured in alternation."""
    patched.predict(batches[0][:SINGLE_TEXT_COUNT])
    ratios = [
        measure_seconds(patched, batches) / measure_seconds(base, batches)
        for _ in range(REPEAT_COUNT)
    ]
    return float(np.median(ratios))


def main() -> None:
    comments = planted_cases.load_texts("comments")
    texts = comments["text"].to_list()
    base = build_linear_model().fit(texts, comments["label"])
    single_texts = [[text] for text in texts[:SINGLE_TEXT_COUNT]]
    print_row("Concepts", f"{len(texts):,} texts", "One text")
    for name, concepts in CONCEPTS.items():
        patched = us.patch(base, concepts=concepts)
        ratios = [measure_ratio(patched, base, batches) for batches in ([texts], single_texts)]
        print_row(name, *(f"{ratio:.2f}" for ratio in ratios))


if __name__ == "__main__":
    main()
