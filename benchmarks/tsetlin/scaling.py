"""How the time and memory of both Tsetlin rules grow with the rows and with the classes.

Run `python -m benchmarks.tsetlin.scaling IMDB_FILE` on a quiet machine. Each fit has a process of
its own, and its time includes compilation. The 77 banking intents are also merged into 7 classes.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.data.catalog import load_imdb_splits, print_row
from benchmarks.data.natural import load_natural_case
from benchmarks.tsetlin.exact_speed import WORK, run

RULES = {"unshortcut": WORK, "unshortcut, fuzzy": {"epochs": 20}}


def measure(case: str, rows: pl.DataFrame, words: CountVectorizer, path: Path) -> None:
    features = words.transform(rows["text"]).astype(np.uint8).toarray()
    labels = np.unique(rows["label"], return_inverse=True)[1]
    scored = dict.fromkeys(("dev", "test"), features[:100])
    truths = {f"{name}_labels": labels[:100] for name in scored}
    np.savez(path, train=features, train_labels=labels, **scored, **truths)
    for library, settings in RULES.items():
        result = run(library, path, settings)
        print_row(case, library, result["train"], f"{result['memory']:.2f}")


def main(imdb: Path, path: Path) -> None:
    print_row("Case", "Rule", "Seconds", "Peak GB")
    reviews = load_imdb_splits(imdb)["train"]
    words = CountVectorizer(max_features=5000, binary=True).fit(reviews["text"])
    for count in (2000, 20_000):
        measure(f"{count:,} reviews", reviews[:count], words, path)
    queries = load_natural_case("banking").train
    words = CountVectorizer(binary=True).fit(queries["text"])
    for classes in (7, 77):
        merged = queries.with_columns(pl.col("label").rank("dense") % classes)
        measure(f"{queries.height:,} queries, {classes} classes", merged, words, path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(sys.argv[1]), Path(temporary_directory) / "rows.npz")
