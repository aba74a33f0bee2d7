"""Time and peak memory of the whole `unshortcut scan` command, on real texts.

Run `python -m benchmarks.speed.scan` on a quiet machine.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.speed.audit import run


def write(path: Path, rows: int, with_predictions: bool) -> None:
    """Beyond the texts that there are, each row joins the halves of two."""
    import numpy as np
    import polars as pl

    from benchmarks.data.planted import load_texts

    rng = np.random.default_rng(0)
    frame = load_texts("comments").sample(rows, with_replacement=rows > 13_000, seed=0)
    if rows > 13_000:
        half = pl.col("text").str.len_chars() // 2
        others = pl.col("text").str.slice(half).shuffle(1).over("label")
        frame = frame.with_columns(pl.col("text").str.head(half) + " " + others)
    if with_predictions:
        is_biased = frame["text"].str.contains(r"\bpeople\b") & pl.Series(rng.random(rows) < 0.4)
        noisy = frame["label"] ^ pl.Series(rng.random(rows) < 0.15).cast(int)
        frame = frame.with_columns(prediction=pl.when(is_biased).then(1).otherwise(noisy))
    frame.write_csv(path)


def write_intents(path: Path) -> None:
    from benchmarks.data.natural import load_natural_case

    load_natural_case("banking").train.select("text", "label").write_csv(path)


def write_long(path: Path) -> None:
    """2,000 texts of about 5,000 words, each joined from reviews of one label."""
    import polars as pl

    from benchmarks.data.planted import get_data_path

    reviews = pl.read_csv(get_data_path("imdb/train.csv.gz")).sample(
        44_000, with_replacement=True, seed=0
    )
    joined = reviews.group_by("label", part=pl.int_range(pl.len()) % 1_000, maintain_order=True)
    joined.agg(pl.col("text").str.join(" ")).drop("part").write_csv(path)


CASES = {
    "10,000 texts with predictions": partial(write, rows=10_000, with_predictions=True),
    "10,000 texts with labels alone": partial(write, rows=10_000, with_predictions=False),
    "A million with predictions": partial(write, rows=1_000_000, with_predictions=True),
    "A million with labels alone": partial(write, rows=1_000_000, with_predictions=False),
    "4,000 texts of 77 classes": write_intents,
    "2,000 texts of 5,000 words": write_long,
}


def main() -> None:
    print("| Rows | Seconds | Peak GB |\n| --- | --- | --- |")
    for name, write_case in CASES.items():
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "rows.csv"
            with ProcessPoolExecutor(1) as executor:  # or the child would inherit our memory peak
                executor.submit(write_case, path).result()
            command = [str(Path(sys.executable).with_name("unshortcut")), "scan", str(path)]
            seconds, memory = run([*command, "--html", f"{directory}/page.html"])
        print(f"| {name} | {seconds:.1f} | {memory:.2f} |", flush=True)


if __name__ == "__main__":
    main()
