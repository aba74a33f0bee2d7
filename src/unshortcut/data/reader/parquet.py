"""Parquet files, and directories of Parquet shards."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from unshortcut.data import limits
from unshortcut.data.reader.cells import convert_frame
from unshortcut.data.table import Table
from unshortcut.errors import InputError


def read_parquet(name: str, data: bytes) -> Table:
    """Read the content of a Parquet file."""
    import pyarrow.parquet

    with _translate_errors(f"{name} is a damaged or cut-off Parquet file. Write it again."):
        _check_limits(name, [pyarrow.parquet.read_metadata(pyarrow.BufferReader(data))])
        frame = pl.read_parquet(data)
    return convert_frame(name, frame)


def read_shards(directory: Path) -> Table:
    """Read a directory of Parquet shards as one table."""
    return convert_frame(str(directory), _load_shards(directory))


@contextmanager
def combine_shards(path: Path) -> Iterator[Path]:
    """Yield `path`, or for a directory of shards a temporary Parquet file with all its rows.

    A project's lineage stores each source as one file.
    """
    if not path.is_dir():
        yield path
        return
    with TemporaryDirectory() as directory:
        file_path = Path(directory) / f"{path.resolve().name.removesuffix('.parquet')}.parquet"
        _load_shards(path).write_parquet(file_path)
        yield file_path


def _load_shards(directory: Path) -> pl.DataFrame:
    """Load all shards under `directory` in the order of their paths, with any Hive partitions.

    Files that start with a dot or an underscore, such as Spark's `_SUCCESS`, are skipped.
    """
    import pyarrow.parquet

    paths = [
        path
        for path in sorted(directory.rglob("*.parquet"))
        if path.is_file()
        if not any(part.startswith((".", "_")) for part in path.relative_to(directory).parts)
    ]
    if not paths:
        raise InputError(f"{directory} is a directory with no .parquet file. Name a file.")
    if (directory / "_delta_log").is_dir():
        raise InputError(
            f"{directory} is a Delta table, whose shards can hold deleted rows. Export it as "
            "Parquet."
        )
    problem = f"The Parquet shards in {directory} are damaged, or differ in their columns."
    with _translate_errors(f"{problem} Write them again, or name one file."):
        _check_limits(str(directory), list(map(pyarrow.parquet.read_metadata, paths)))
        is_partitioned = "=" in str(paths[0].parent.relative_to(directory))
        return pl.read_parquet(paths, glob=False, hive_partitioning=is_partitioned)


def _check_limits(name: str, footers: Sequence[Any]) -> None:
    limits.check_row_count(sum(footer.num_rows for footer in footers), name)
    row_groups = (
        footer.row_group(index) for footer in footers for index in range(footer.num_row_groups)
    )
    limits.check_byte_count(sum(row_group.total_byte_size for row_group in row_groups), name)


@contextmanager
def _translate_errors(message: str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (OSError, pyarrow.ArrowException, pl.exceptions.PolarsError):
        raise InputError(message) from None
