"""How soon `unshortcut audit` refuses input past a limit, with its address space capped at 4 GB.

Run `python -m benchmarks.speed.limits` on Linux. The largest file takes 1.3 GB of temporary space.
"""

import gzip
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from unshortcut.data import limits

CAP = 4 * 1024**3
HEADER = "text,label,prediction,food\n"
ROW = "good,1,1,0\n"
RECORD = '{"text":"good","label":1,"prediction":1,"food":0}'
OVER = limits.ROWS + 10


def write_repeated(
    head: str, row: str, rows: int, tail: str, path: Path, codec: str = "utf-8"
) -> None:
    opener = partial(gzip.open, compresslevel=1) if path.suffix == ".gz" else open
    batch = max(10_000_000 // len(row), 1)
    with opener(path, "wt", encoding=codec) as file:
        file.write(head)
        for done in range(0, rows, batch):
            file.write(row * min(batch, rows - done))
        file.write(tail)


def write_parquet(path: Path) -> None:
    pl.select(label=pl.repeat(1, OVER, dtype=pl.Int8)).write_parquet(path)


def write_sparse(path: Path) -> None:
    with path.open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)


def build_csv_writer(row: str, rows: int, codec: str = "utf-8") -> Callable[[Path], None]:
    return partial(write_repeated, HEADER, row, rows, "bad,0,0,1\n", codec=codec)


CASES = {
    "just-over.csv": build_csv_writer(ROW, OVER),
    "21-million.csv": build_csv_writer(ROW, 21_000_000),
    "quoted-lines.csv": build_csv_writer('"so\ngood","1","1","0"\n', OVER),
    "utf-16.csv": build_csv_writer(ROW, OVER, "utf-16"),
    "rows.csv.gz": build_csv_writer(ROW, OVER),
    "rows.jsonl": partial(write_repeated, "", RECORD + "\n", OVER, ""),
    "rows.jsonl.gz": partial(write_repeated, "", RECORD + "\n", OVER, ""),
    "records.json": partial(write_repeated, "[", RECORD + ",", OVER, RECORD + "]"),
    "records.json.gz": partial(write_repeated, "[", RECORD + ",", OVER, RECORD + "]"),
    "columns.json": partial(write_repeated, '{"label":[', "1,", OVER, "1]}"),
    "rows.parquet": write_parquet,
    "bytes.csv": write_sparse,
    "bytes.csv.gz": build_csv_writer("good " * 200 + ROW, limits.FILE_BYTES // 1000),
    "long-text.csv": build_csv_writer("a" * limits.TEXT_CHARACTERS + ROW, 1),
}


def main() -> None:
    program = Path(sys.executable).with_name("unshortcut")
    print("| File | Seconds | CPU seconds | Refused |\n| --- | --- | --- | --- |")
    for name, write in CASES.items():
        with tempfile.TemporaryDirectory() as directory:
            write(Path(directory) / name)
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            started = time.perf_counter()
            done = subprocess.run(
                ["prlimit", f"--as={CAP}", program, "audit", name, "--concept-column=food"],
                cwd=directory,
                capture_output=True,
                text=True,
            )
            seconds = time.perf_counter() - started
        used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
        refused = done.returncode == 2 and "limit" in done.stderr
        outcome = "yes" if refused else f"no: exit {done.returncode}, {done.stderr[-200:]!r}"
        print(f"| {name} | {seconds:.1f} | {used:.1f} | {outcome} |", flush=True)


if __name__ == "__main__":
    main()
