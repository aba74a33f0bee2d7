"""Measure the fixes for negation and word overlap in an inference model.

Run `python -m benchmarks.fixes.inference DIRECTORY [METHOD ...]`. It needs UNSHORTCUT_DATA_MIRROR,
and keeps its models in the directory. A script accepts the suspects for overlap and for negation.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import unshortcut as us
from benchmarks.data.catalog import print_row
from benchmarks.data.planted import get_data_path
from unshortcut.concepts.encoder import DEFAULT_ENCODER
from unshortcut.data.sampling import draw
from unshortcut.search.suspects import Suspect

NEGATION = r"(?i)\b(no|never|nothing|nobody)\b"  # for scoring, as in Sagawa et al. 2020
HANS_ROWS = 4_000
FINE_TUNING = {"max_tokens": 64, "precision": "bfloat16"}  # for a processor that has it


def pairs(name: str) -> pl.DataFrame:
    rows = pl.read_csv(get_data_path(f"pairs/{name}.csv"))
    return rows.with_columns(text=pl.Series(us.text_pairs(rows["premise"], rows["hypothesis"])))


def load_or_train(
    directory: Path, rows: pl.DataFrame, method: str, concepts: object = None
) -> us.RobustClassifier:
    if not (path := directory / method).exists():
        name, _, strength = method.partition("@")
        options = {"strength": float(strength)} if strength else {}
        model = us.RobustClassifier(DEFAULT_ENCODER, name, fine_tuning=FINE_TUNING, **options)
        model.fit(rows["text"], rows["label"], concepts).save(path)
    return us.RobustClassifier.load(path)


def score_rows(model: us.RobustClassifier, rows: pl.DataFrame) -> np.ndarray:
    predictions = model.predict(rows["text"])
    if "non-entailment" in rows["label"]:
        predictions = np.where(predictions == "entailment", predictions, "non-entailment")
    return 100.0 * (predictions == rows["label"].to_numpy())


def list_groups(rows: pl.DataFrame) -> list[np.ndarray]:
    negated = rows["hypothesis"].str.contains(NEGATION)
    sides = [
        (rows["label"] == label) & (negated == n)
        for label in sorted(set(rows["label"]))
        for n in (False, True)
    ]
    return [np.flatnonzero(side) for side in sides]


def format_gain(before: np.ndarray, after: np.ndarray, groups: list[np.ndarray]) -> str:
    """In the worst group, with a paired bootstrap's 95% interval."""
    rng = np.random.default_rng(0)

    def compute_worst_accuracy(of: np.ndarray, drawn: list[np.ndarray]) -> float:
        return min(of[group].mean() for group in drawn)

    draws = ([rng.choice(group, len(group)) for group in groups] for _ in range(1000))
    low, high = np.quantile(
        [compute_worst_accuracy(after, d) - compute_worst_accuracy(before, d) for d in draws],
        [0.025, 0.975],
    )
    old, new = (compute_worst_accuracy(scores, groups) for scores in (before, after))
    return f"{old:.1f} to {new:.1f} ({low:+.1f} to {high:+.1f})"


def is_known(suspect: Suspect) -> bool:
    negates = not {"no", "not", "never"}.isdisjoint(suspect.words)
    return "overlap" in suspect.name or (negates and suspect.rule.segment == "second")


def main(directory: str, *methods: str) -> None:
    rows = pairs("nli_train")
    train = rows.filter(pl.col("group") % 5 > 0)
    dev = rows.filter(pl.col("group") % 5 == 0)
    baseline = load_or_train(Path(directory), train, "original")
    if not (answers := Path(directory) / "concepts.yaml").exists():
        scan_options = {
            "train_texts": train["text"],
            "train_labels": train["label"],
            "groups": dev["group"],
        }
        found = us.scan(
            texts=dev["text"], labels=dev["label"], model=baseline, budget=8_000, **scan_options
        )
        print(found)
        decisions = {s.name: "shortcut" if is_known(s) else "meaning" for s in found.suspects}
        found.answer(decisions).save(answers)
    tests = [dev, pairs("mnli_dev"), draw(pairs("hans"), HANS_ROWS)]
    before = [score_rows(baseline, test_rows) for test_rows in tests] if methods else []
    print_row("Method", "Dev", "Its worst group", "MNLI", "Its worst group", "HANS")
    for method in methods:
        fixed = load_or_train(Path(directory), train, method, answers)
        cells = []
        for test_rows, old in zip(tests, before, strict=True):
            new = score_rows(fixed, test_rows)
            cells.append(format_gain(old, new, [np.arange(test_rows.height)]))
            cells += (
                [] if test_rows is tests[-1] else [format_gain(old, new, list_groups(test_rows))]
            )
        print_row(f"{method}: {fixed.method_}", *cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
