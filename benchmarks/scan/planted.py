"""Measure the scan's recall of planted shortcuts, and its false positive rate.

Run `python -m benchmarks.scan.planted PART [SEED]`, where PART is maze, planted or innocent.
"""

import sys
import time
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

import unshortcut as us
from benchmarks.data import planted as cases
from benchmarks.data.planted import Case

MIN_PHI = 0.7
SEED = 4  # the scan's constants were set on the maze, and on the seeds 0 to 3
SOURCES = ("tweets", "comments", "yelp", "amazon")


def fit_linear(train: pl.DataFrame) -> Pipeline:
    features = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    model = make_pipeline(features, LogisticRegression(C=4, max_iter=300))
    return model.fit(train["text"].to_list(), train["label"].to_list())


def compute_best_phi(tags: pl.DataFrame, y_true: pl.Series) -> float:
    """Of the first three suspects. One that is the tag's opposite does not count."""
    columns = [column for column in tags.get_columns()[:3] if column.n_unique() == 2]
    return max([0.0, *(float(np.corrcoef(column, y_true)[0, 1]) for column in columns)])


def scan_case(case: Case, model: Any, input_kind: str) -> tuple[float, float, str]:
    """The best φ, the seconds and the first suspect. `given` is "predictions" or "model"."""
    rows = case.even if input_kind == "predictions" else case.skewed
    if input_kind == "predictions":
        options = {"predictions": model.predict(rows["text"].to_list())}
    else:
        options = {"model": model, "train_texts": case.train["text"]}
        options["train_labels"] = case.train["label"]
    started = time.process_time()
    result = us.scan(texts=rows["text"], labels=rows["label"], **options)
    seconds = time.process_time() - started
    phi = compute_best_phi(result.tag(case.others["text"]), case.others["tag"])
    return phi, seconds, result.suspects[0].name if result.suspects else ""


def iter_planted_cases(seed: int) -> Iterator[tuple[tuple[str, str, str], Case]]:
    """Each plant at each strength, in two of the four sources by turns."""
    for turn, (plant, strength) in enumerate(product(cases.PLANTS, cases.STRENGTHS)):
        for source in (SOURCES[(turn + seed + step) % 4] for step in (0, 2)):
            yield (
                (plant, strength, source),
                cases.generate_planted_case(source, plant, strength, seed),
            )


def measure_maze(seed: int) -> None:
    for name in cases.MAZE:
        model = fit_linear((case := cases.load_maze_case(name)).train)
        for input_kind in ("predictions", "model"):
            phi, seconds, first = scan_case(case, model, input_kind)
            print(f"| {name} | {input_kind} | {phi:.2f} | {seconds:.1f} | {first} |", flush=True)


def measure_planted(seed: int) -> None:
    rows = []
    for (plant, strength, source), case in iter_planted_cases(seed):
        model = fit_linear(case.train)
        for input_kind in ("predictions", "model"):
            phi, _, first = scan_case(case, model, input_kind)
            print(
                f"| {plant} | {strength} | {source} | {input_kind} | {phi:.2f} | {first} |",
                flush=True,
            )
            rows.append((plant, strength, input_kind, phi >= MIN_PHI))
    table = pl.DataFrame(rows, ["plant", "strength", "given", "found"], orient="row")
    for by in ("plant", "strength"):
        print(table.pivot("given", index=by, values="found", aggregate_function="sum"))


def has_false_positive(rows: pl.DataFrame, layout: str, rng: np.random.Generator) -> bool:
    """Errors fall at random within each label, and alike on a group's rows."""
    rows = rows.sample(
        1_500 if layout in ("independent", "rare errors") else 500, seed=rng.integers(2**31)
    )
    sizes = np.ones(rows.height, int)
    if layout in ("groups", "repeats"):
        sizes = np.minimum(rng.zipf(1.8, rows.height), 40)
    group = np.repeat(np.arange(rows.height), sizes)
    texts = rows["text"].gather(group)
    labels = rows["label"].to_numpy()[group]
    if layout == "groups":  # like edits of one text
        texts += pl.Series([f" {number}" for number in range(len(group))])
    rates = np.array([0.01, 0.04] if layout == "rare errors" else [0.1, 0.3])
    wrong = rng.random(rows.height)[group] < rates[labels]
    result = us.scan(
        texts=texts,
        labels=labels,
        predictions=labels ^ wrong,
        groups=group if layout == "groups" else None,
    )
    return "shortcut" in result.table["verdict"]


def has_multiclass_false_positive(
    classes: int, rows: pl.DataFrame, rng: np.random.Generator
) -> bool:
    """Labels and errors have nothing to do with the texts."""
    texts = rows["text"].sample(2_000, seed=rng.integers(2**31))
    labels, others = rng.integers(classes, size=(2, len(texts)))
    predictions = np.where(rng.random(len(texts)) < 0.1, others, labels)
    result = us.scan(texts=texts, labels=labels, predictions=predictions, label_order="unordered")
    return "shortcut" in result.table["verdict"]


def count_false_alarms(seed: int, run_count: int) -> Iterator[tuple[str, int]]:
    """Yield each scenario with random errors, and how many of its scans report a shortcut."""
    sources = [cases.load_texts(name).drop_nulls() for name in SOURCES]
    samples = [sources[run % len(sources)] for run in range(run_count)]
    rng = np.random.default_rng(seed)
    for layout in ("independent", "rare errors", "groups", "repeats"):
        yield layout, sum(has_false_positive(rows, layout, rng) for rows in samples)
    for classes in (30, 100):
        yield (
            f"{classes} classes",
            sum(has_multiclass_false_positive(classes, rows, rng) for rows in samples),
        )


def measure_innocent(seed: int, runs: int = 20) -> None:
    for scenario, alarm_count in count_false_alarms(seed, runs):
        print(f"| {scenario} | {alarm_count} of {runs} |", flush=True)


PARTS = {"maze": measure_maze, "planted": measure_planted, "innocent": measure_innocent}

if __name__ == "__main__":
    PARTS[sys.argv[1]](int(sys.argv[2]) if len(sys.argv) > 2 else SEED)
