"""Runs the console script in this process, and builds its input rows."""

import gc
import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from importlib.metadata import entry_points
from typing import NamedTuple
from unittest import mock

import polars as pl

(ENTRY_POINT,) = entry_points(group="console_scripts", name="unshortcut")


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


def run_command(*arguments):
    """Run `unshortcut` with `arguments`. Any exception other than `SystemExit` propagates."""
    stdout = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    stderr = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with (
        mock.patch.object(sys, "argv", ["unshortcut", *map(str, arguments)]),
        mock.patch.object(sys, "stdin", io.StringIO()),
        mock.patch.object(sys, "excepthook", sys.excepthook),
        # The entry point tunes the garbage collector for a process that is about to exit.
        mock.patch.multiple(gc, freeze=mock.DEFAULT, set_threshold=mock.DEFAULT),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
    ):
        try:
            exit_code = ENTRY_POINT.load()()
        except SystemExit as error:
            exit_code = error.code
    outputs = [stream.buffer.getvalue().decode() for stream in (stdout, stderr)]
    return CommandResult(exit_code or 0, *outputs)


def run_json(*arguments, exit_code=0):
    """Run a command with `--json`, assert its exit code, and return the parsed output."""
    result = run_command(*arguments, "--json")
    assert result.exit_code == exit_code, result
    return json.loads(result.stdout)


def get_column(output, name):
    """Return a column of the table in a command's JSON output, keyed by concept."""
    return {row["concept"]: row[name] for row in output["concepts"]}


def expand_counts(counts):
    """Return string columns from the row count of each (label, prediction, food)."""
    rows = [tuple(map(str, row)) for row, count in counts.items() for _ in range(count)]
    return pl.DataFrame(rows, schema=["label", "prediction", "food"], orient="row")


def build_binary_rows(correct_counts, stratum_size=50):
    """Return rows with `correct_counts` for labels 0 and 1 without food, and then with it."""
    counts = {}
    strata = [(0, 0), (0, 1), (1, 0), (1, 1)]
    for (food, label), correct_count in zip(strata, correct_counts, strict=True):
        counts[label, label, food] = correct_count
        counts[label, 1 - label, food] = stratum_size - correct_count
    return expand_counts(counts)
