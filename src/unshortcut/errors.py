"""The exception for bad input, and helpers for its messages."""

import difflib
import io
import sys
from collections.abc import Iterable


class InputError(ValueError):
    """Bad data or settings. The message names the cause and the remedy; commands exit with 2."""


def suggest(value: str, valid_values: Iterable[str]) -> str:
    """Return a sentence that names the nearest of `valid_values`, or else lists them."""
    choices = list(valid_values)
    nearest = difflib.get_close_matches(value, choices, n=1, cutoff=0.6)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from {format_values(choices, limit=15)}." if choices else "There are none."


def format_values(values: Iterable[object], limit: int = 5) -> str:
    """Return the first `limit` of `values`, quoted and truncated so that they are safe to print."""
    items = list(values)
    text = ", ".join(_truncate(repr(item)) for item in items[:limit])
    return text if len(items) <= limit else f"{text} and {len(items) - limit:,} more"


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun`, in the plural unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _truncate(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:75]}...{text[-1]}"


def escape_unencodable() -> None:
    """Make standard output escape the characters that its encoding lacks, instead of failing."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
