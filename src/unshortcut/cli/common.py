"""Exit codes, error messages and output paths, for every command."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import typer

from unshortcut.errors import InputError
from unshortcut.report.text import escape_controls

FAILED = 1  # a gate or a verification
BAD_INPUT = 2


def print_lines(lines: Iterable[str], stream: TextIO | None = None) -> None:
    """Print `lines` with their control characters escaped."""
    for line in lines:
        print(escape_controls(line), file=stream)


@contextmanager
def handle_input_errors() -> Iterator[None]:
    """Print an InputError or OSError without a traceback, and exit with `BAD_INPUT`."""
    try:
        yield
    except (InputError, OSError) as error:
        print_lines(f"error: {error}".split("\n"), sys.stderr)
        raise typer.Exit(BAD_INPUT) from None


def check_outputs(
    html_path: Path | None, concept_path: Path | None, input_paths: list[Path]
) -> None:
    """Raise an InputError if --html would overwrite an input, or --save-concepts any file."""
    if (
        html_path
        and html_path.exists()
        and any(path.exists() and html_path.samefile(path) for path in input_paths)
    ):
        raise InputError(f"--html would overwrite the input {html_path}. Choose another name.")
    if concept_path and concept_path.exists():  # it may have been edited since
        raise InputError(f"--save-concepts would overwrite {concept_path}. Choose another name.")
