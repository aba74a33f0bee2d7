"""The balanced selection beside the default, trained on CAD's original reviews.

Run `python -m benchmarks.tsetlin.balance`. It scores five seeds on each test set.
"""

from typing import Any

import numpy as np
from sklearn.metrics import balanced_accuracy_score

import unshortcut as us
from benchmarks.data.catalog import load_cad, print_row
from benchmarks.tsetlin.robustness import ANCHORS, SEEDS

SELECTIONS: dict[str, dict[str, Any]] = {
    "default": {},
    "anchors": {"anchors": ANCHORS},
    "balanced": {"selection": "balanced"},
}
DOMAINS = ("original", "revised", "amazon", "twitter", "yelp")


def main() -> None:
    sets = load_cad()
    train = sets["original"]
    tests = [sets[f"test_{name}"] for name in DOMAINS]
    print_row("Selection", *DOMAINS)
    for name, settings in SELECTIONS.items():
        scores = []
        for seed in SEEDS:
            model = us.TsetlinClassifier(**settings, random_state=seed)
            model.fit(train["text"], train["label"])
            scores.append(
                [balanced_accuracy_score(t["label"], model.predict(t["text"])) for t in tests]
            )
        print_row(name, *100 * np.mean(scores, axis=0))


if __name__ == "__main__":
    main()
