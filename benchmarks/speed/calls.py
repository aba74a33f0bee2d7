"""The wall time of each public call, in Python and on the command line.

Run `python -m benchmarks.speed.calls [CALL ...]` on a quiet machine. It needs
UNSHORTCUT_DATA_MIRROR. A Python time is that of a second call, so it excludes imports.
"""

import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

import unshortcut as us
from benchmarks.data.catalog import print_row
from benchmarks.data.planted import load_texts
from benchmarks.fixes.unreviewed import build_linear_model

ROW_COUNTS = (500, 10_000)
TAGGED_PROPORTION = 0.05  # of the rows, for the local tagger
KEYWORDS = {"weekdays": ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday"]}
COMMANDS = {
    "audit": "audit rows.csv --keywords keywords.yaml",
    "flip": "flip rows.csv --model model --concept-file concepts.yaml",
    "scan": "scan rows.csv --model model",
}


def build_calls(rows: pl.DataFrame, model: Any) -> dict[str, Callable[[], Any]]:
    """Return each public call on `rows`, by name."""
    texts = rows["text"]
    labels = rows["label"]
    data = {"texts": texts, "labels": labels}
    patched = us.patch(model, concepts=KEYWORDS)
    tagged_texts = texts.head(int(TAGGED_PROPORTION * rows.height))
    return {
        "audit": lambda: us.audit(**data, predictions=rows["prediction"], concepts=KEYWORDS),
        "flip": lambda: us.flip(model=model, texts=texts, concepts=KEYWORDS),
        "scan": lambda: us.scan(**data, model=model),
        "fit": lambda: us.RobustClassifier(build_linear_model()).fit(texts, labels, KEYWORDS),
        "patch": lambda: patched.predict(texts),
        "rebalance": lambda: us.rebalance(**data, concepts=KEYWORDS, method="offset"),
        "select_examples": lambda: us.select_examples(model=model, texts=texts, count=20),
        "tag": lambda: us.tag(tagged_texts, concepts={"sport": "games, teams and athletes"}),
        "tsetlin": lambda: us.TsetlinClassifier().fit(texts, labels),
    }


def measure_seconds(function: Callable[..., Any], *arguments: Any, **options: Any) -> str:
    """Return the formatted wall time of a call."""
    start_time = time.perf_counter()
    function(*arguments, **options)
    return f"{time.perf_counter() - start_time:.2f}"


def main(directory: Path, names: list[str]) -> None:
    warnings.simplefilter("ignore", UserWarning)
    tweets = load_texts("tweets").drop_nulls().sample(fraction=1, shuffle=True, seed=0)
    model = us.RobustClassifier(build_linear_model(), "original")
    model.fit(*tweets.tail(3_000)["text", "label"]).save(directory / "model")
    reviews = load_texts("amazon").sample(fraction=1, shuffle=True, seed=0)
    rows = pl.concat([tweets.head(-3_000), reviews])
    rows = rows.with_columns(prediction=model.predict(rows["text"]))
    (directory / "keywords.yaml").write_text(str(KEYWORDS))
    concept_file = {name: {"keywords": words} for name, words in KEYWORDS.items()}
    (directory / "concepts.yaml").write_text(str(concept_file))
    for name, call in build_calls(rows.head(400), model).items():
        if name in (names or [name]):
            call()
    print_row("Call", "Rows", "Python, s", "Command, s")
    program = Path(sys.executable).with_name("unshortcut")
    for row_count in ROW_COUNTS:
        sample = rows.head(row_count)
        sample.write_csv(directory / "rows.csv")
        for name, call in build_calls(sample, model).items():
            if name not in (names or [name]):
                continue
            command_seconds = None
            if name in COMMANDS:
                command = [program, *COMMANDS[name].split()]
                options = {"cwd": directory, "check": True, "stdout": subprocess.DEVNULL}
                command_seconds = measure_seconds(subprocess.run, command, **options)
            print_row(name, sample.height, measure_seconds(call), command_seconds)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory), sys.argv[1:])
