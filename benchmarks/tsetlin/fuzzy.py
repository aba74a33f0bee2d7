"""Fuzzy clauses on IMDB: how accurate a model of few rules is, and how large.

Run `python -m benchmarks.tsetlin.fuzzy IMDB_FILE [dev]`. With `dev` it only compares settings on
dev. Otherwise it scores the chosen ones on test too, and writes the small model's page.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import unshortcut as us
from benchmarks.data.catalog import load_imdb_splits, print_row
from unshortcut.report.rules import render_rules_page

_BY_COUNTS = {"encoder": None, "word_pairs": True}
CHOSEN: dict[str, dict[str, Any]] = {
    "Large": {**_BY_COUNTS, "vocabulary": 12_800},
    "Small": {**_BY_COUNTS, "clauses": 5, "slack": 16, "vocabulary": 3000, "kept_terms": 400},
}
ALTERNATIVES: list[dict[str, Any]] = [
    {**CHOSEN["Large"], "clauses": 20, "slack": 64, "vocabulary": 20_000},
    {**CHOSEN["Small"], "vocabulary": 400, "kept_terms": None},
    {**CHOSEN["Small"], "vocabulary": 1000},
]


def main(path: str, only_dev: str = "") -> None:
    splits = load_imdb_splits(Path(path))
    train = splits.pop("train")
    tried = CHOSEN | {str(rival): rival for rival in ALTERNATIVES if only_dev}
    print_row("Model", "Dev", "Test", "Rules", "Terms", "Literals", "kB", "Seconds")
    for name, settings in tried.items():
        started = time.perf_counter()
        model = us.FuzzyTsetlinClassifier(**settings).fit(train["text"], train["label"])
        seconds = time.perf_counter() - started
        book = model.rules()
        scores = [
            None if only_dev and split != "dev" else 100 * model.score(rows["text"], rows["label"])
            for split, rows in splits.items()
        ]
        with TemporaryDirectory() as directory:
            model.save(directory)
            size = sum(file.stat().st_size for file in Path(directory).iterdir())
        literals = sum(len(rule.positive_terms) + len(rule.negated_terms) for rule in book.rules)
        print_row(name, *scores, book.count, book.terms, literals, size // 1000, seconds)
        if name == "Small":
            Path(".cache").mkdir(exist_ok=True)
            Path(".cache/imdb-rules.html").write_text(render_rules_page("IMDB", book), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
