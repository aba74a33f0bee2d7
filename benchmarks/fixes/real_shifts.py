"""Measure fixes and 50 new labels by balanced accuracy on another source.

Run `python -m benchmarks.fixes.real_shifts PART [CASE ...] [--encoder] [--seeds COUNT]`. It needs
UNSHORTCUT_DATA_MIRROR, with the directory `shifts`.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import Pipeline, make_pipeline

import unshortcut as us
from benchmarks.data.catalog import print_row
from benchmarks.data.planted import get_data_path
from unshortcut.concepts.encoder import DEFAULT_ENCODER

CASES = ("mailbox", "essays", "chinese")
ROUND_SIZES = (20, 15, 15)
ACCEPTED_COUNT = 8
OOD_ROW_COUNT = 200
POOL_PROPORTION = 0.8  # of the unlabelled pool, drawn for each seed
ENCODER_ROW_COUNT = 1_000
ENCODER_OPTIONS = {"max_tokens": 32, "epochs": 1}
ENCODER_POOL_SIZE = 500


def build_base(name: str) -> Pipeline:
    """Return class-balanced TF-IDF logistic regression, on character n-grams for Chinese."""
    options = {"analyzer": "char", "ngram_range": (1, 2)} if name == "chinese" else {}
    classifier = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
    return make_pipeline(TfidfVectorizer(sublinear_tf=True, **options), classifier)


@dataclass(frozen=True)
class Case:
    """One data set, with the linear base or with MiniLM."""

    name: str
    uses_encoder: bool

    @cached_property
    def splits(self) -> dict[str, pl.DataFrame]:
        rows = pl.read_csv(get_data_path(f"shifts/{self.name}.csv"))
        splits = {split: rows.filter(split=split) for split in rows["split"].unique()}
        if self.uses_encoder:
            splits["train"] = (
                splits["train"].sample(fraction=1, shuffle=True, seed=0).head(ENCODER_ROW_COUNT)
            )
        return splits

    def fit(self, method: str, **arguments: Any) -> us.RobustClassifier:
        """Fit the base on the split `train`. `arguments` go to `RobustClassifier.fit`."""
        if self.uses_encoder:
            model = us.RobustClassifier(DEFAULT_ENCODER, method, fine_tuning=ENCODER_OPTIONS)
        else:
            model = us.RobustClassifier(build_base(self.name), method)
        return model.fit(*self.splits["train"]["text", "label"], **arguments)

    def score(self, model: us.RobustClassifier) -> list[float]:
        """Return the balanced accuracy on the new source, and that on the old one."""
        return [
            100 * balanced_accuracy_score(rows["label"], model.predict(rows["text"]))
            for rows in (self.splits["target_test"], self.splits["test"])
        ]


def measure_labels(case: Case, seed_count: int) -> Iterator[tuple[str, list[float]]]:
    """Yield the scores with no labels, and with 50 random or selected ones, as means over seeds."""
    baseline = case.fit("original")
    yield "no labels", case.score(baseline)
    scores: dict[str, list[list[float]]] = {"random": [], "selected": []}
    for seed in range(seed_count):
        pool = case.splits["target_pool"].sample(fraction=POOL_PROPORTION, shuffle=True, seed=seed)
        pool = pool.head(ENCODER_POOL_SIZE) if case.uses_encoder else pool
        model = case.fit(
            "original", target_data=tuple(pool.head(sum(ROUND_SIZES))["text", "label"])
        )
        scores["random"].append(case.score(model))
        model = baseline
        indices: list[int] = []
        for count in ROUND_SIZES:
            indices += us.select_examples(
                model=model, texts=pool["text"], count=count, labeled_indices=indices
            )
            model = case.fit("original", target_data=tuple(pool[indices]["text", "label"]))
        scores["selected"].append(case.score(model))
    for method, values in scores.items():
        yield method, np.mean(values, axis=0).tolist()


def measure_fixes(case: Case, seed_count: int) -> Iterator[tuple[str, list[float]]]:
    """Accept the first suspects unseen, and yield the scores without `elsewhere` and with it."""
    yield "no fix", case.score(case.fit("original"))
    train = case.splits["train"]
    result = us.scan(texts=train["text"], labels=train["label"])
    decisions = {suspect.name: "shortcut" for suspect in result.suspects[:ACCEPTED_COUNT]}
    concepts = result.answer(decisions, default="meaning")
    model = case.fit("auto", concepts=concepts)
    yield model.method_, case.score(model)
    for seed in range(seed_count):
        ood_rows = case.splits["target_pool"].sample(OOD_ROW_COUNT, seed=seed)
        model = case.fit("auto", concepts=concepts, elsewhere=tuple(ood_rows["text", "label"]))
        yield f"with elsewhere {seed}: {model.method_}", case.score(model)


PARTS = {"labels": measure_labels, "fixes": measure_fixes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--encoder", action="store_true", help="fine-tune MiniLM")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    for name in options.cases:
        for method, scores in PARTS[options.part](Case(name, options.encoder), options.seeds):
            print_row(name, method, *scores)


if __name__ == "__main__":
    main()
