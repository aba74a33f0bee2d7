"""Time and peak memory of the whole `unshortcut audit` command, on synthetic files.

Run `python -m benchmarks.speed.audit` on a quiet machine.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

CONCEPTS = [f"c{number}" for number in range(20)]
CASES = [
    ("csv", "Boolean columns", False, (10_000, 100_000, 1_000_000)),
    ("csv", "Boolean columns", True, (1_000_000,)),
    ("csv", "name column", False, (10_000, 100_000, 1_000_000)),
    ("parquet", "Boolean columns", False, (1_000_000,)),
    ("jsonl", "Boolean columns", False, (1_000_000,)),
]


def write(path: Path, rows: int, form: str) -> None:
    import numpy as np
    import polars as pl

    from unshortcut.data import demo

    rng = np.random.default_rng(0)
    texts = demo.generate_reviews({"test": 5000})["text"].gather(rng.integers(5000, size=rows))
    label = rng.integers(2, size=rows)
    present = rng.random((len(CONCEPTS), rows)) < 0.3
    accuracy = 0.8 + 0.1 * present[0] * (2 * label - 1)
    frame = pl.DataFrame(
        {
            "text": texts,
            "label": label,
            "prediction": np.where(rng.random(rows) < accuracy, label, 1 - label),
            "review": rng.integers(rows // 4, size=rows),
            **dict(zip(CONCEPTS, present, strict=True)),
        }
    )
    if form == "name column":
        names = [pl.when(pl.col(name)).then(pl.lit(name)) for name in CONCEPTS]
        frame = frame.with_columns(
            concepts=pl.concat_str(names, separator=", ", ignore_nulls=True)
        ).drop(CONCEPTS)
    {".csv": frame.write_csv, ".parquet": frame.write_parquet, ".jsonl": frame.write_ndjson}[
        path.suffix
    ](path)


def run(command: list[str]) -> tuple[float, float]:
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024**2


def main(repeats: int) -> None:
    print("| File | Concepts | Rows | Seconds | Peak GB |\n| --- | --- | --- | --- | --- |")
    for suffix, form, grouped, sizes in CASES:
        for rows in sizes:
            with tempfile.TemporaryDirectory() as directory:
                path = Path(directory) / f"rows.{suffix}"
                with ProcessPoolExecutor(
                    1
                ) as executor:  # or the child would inherit our memory peak
                    executor.submit(write, path, rows, form).result()
                command = [
                    str(Path(sys.executable).with_name("unshortcut")),
                    "audit",
                    str(path),
                    "--html",
                    f"{directory}/page.html",
                ]
                command += [
                    f"--concept-column={name}"
                    for name in (["concepts"] if form == "name column" else CONCEPTS)
                ]
                seconds, memory = zip(
                    *(run(command + ["--group=review"] * grouped) for _ in range(repeats)),
                    strict=True,
                )
            print(
                f"| {suffix} | {form}{', grouped' * grouped} | {rows:,} | "
                f"{statistics.median(seconds):.1f} | {max(memory):.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
