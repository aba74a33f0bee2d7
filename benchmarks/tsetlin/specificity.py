"""Table 3 of Yadav et al. 2022 in their setting: GloVe, and the mean of the last 50 epochs.

Run `python -m benchmarks.tsetlin.specificity GLOVE_FILE [S]...`. The paper does not say how many
epochs came before those 50, and here it is 50 more.
"""

import sys

import numpy as np
import polars as pl

from benchmarks.data.catalog import load_cad, print_row
from unshortcut.models.contract import Examples
from unshortcut.models.tsetlin.clauses import Clauses
from unshortcut.models.tsetlin.exact_training import train_exact
from unshortcut.models.tsetlin.features import TextFeatures
from unshortcut.models.tsetlin.settings import TsetlinSettings

PAPER = {"clauses": 3000, "threshold": 1280, "epochs": 100, "neighbours": 3}
WORDS = {"negation": False, "selection": "frequency", "vocabulary": 5000}
LAST = 50


def measure_accuracy(
    train: pl.DataFrame, test: pl.DataFrame, settings: TsetlinSettings
) -> list[float]:
    examples = Examples(train["text"].to_list(), train["label"].to_list(), [1.0] * train.height)
    (classes, targets) = examples.encode_labels()
    features = TextFeatures.fit(examples, settings)
    held_out = features.transform(test["text"].to_list())
    y_true = test["label"].to_numpy()
    accuracies = []

    def score(clauses: Clauses) -> None:
        predicted = np.array(classes)[clauses.votes(held_out).argmax(axis=1)]
        accuracies.append(100 * np.mean(predicted == y_true))

    rows = features.transform(examples.texts)
    clauses = train_exact(rows, targets, np.ones(train.height), settings, 0, after_epoch=score)
    positive, negated = (np.unpackbits(side).sum() for side in clauses.include)
    last = accuracies[-LAST:]
    return [np.mean(last), np.std(last), accuracies[3], 100 * negated / (positive + negated)]


def main(glove: str, *values: str) -> None:
    sets = load_cad()
    print_row(
        "Trained on", "s", "Mean of the last 50", "Their deviation", "After 4 epochs", "Negated"
    )
    for trained, tested in (("original", "revised"), ("revised", "original")):
        for s in map(float, values or (2, 5, 20, 50)):
            settings = TsetlinSettings(**PAPER, **WORDS, s=s, vectors=glove)
            print_row(
                trained, s, *measure_accuracy(sets[trained], sets[f"test_{tested}"], settings)
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
