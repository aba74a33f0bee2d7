"""Synthetic texts, stub models and a command runner for the tests of known faults.

A known fault is a strict expected failure that names its exception, usually `AssertionError`.
Preconditions therefore use `require`, whose `SetupError` fails the test despite the marker.
"""

import gc
import io
import random
import sys
from contextlib import redirect_stderr, redirect_stdout
from importlib.metadata import entry_points
from typing import NamedTuple
from unittest.mock import patch

import yaml

# Filler words and cues have six letters, so that the length of a text is not a cue itself.
FILLER_WORDS = [
    first + second
    for first in ("bra", "dre", "fli", "glo", "kru", "plo", "smi", "snu")
    for second in ("rap", "sek", "tim", "vol", "zun")
]
# Indexed by label.
SENTIMENT_WORDS = ("faulty", "superb")


class SetupError(Exception):
    """A test's precondition is false, so its result says nothing about the fault."""


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


class RecordingModel:
    """A constant classifier that stores the last batch that it received."""

    def __init__(self):
        self.last_batch = []

    def __call__(self, texts):
        self.last_batch = list(texts)
        return ["accept"] * len(texts)


def require(condition, message):
    """Raise `SetupError` with `message` unless `condition` is true."""
    if not condition:
        raise SetupError(message)


def build_text(rng, cues=(), word_count=10):
    """Return `cues` and random filler words, `word_count` items in all, in random order."""
    words = [*cues, *rng.choices(FILLER_WORDS, k=word_count - len(cues))]
    rng.shuffle(words)
    return " ".join(words)


def sample_sentiment(rng, label, coverage=0.8, error_rate=0.1):
    """Return a list with one noisy sentiment word for `label`, or an empty list."""
    if rng.random() >= coverage:
        return []
    is_wrong = rng.random() < error_rate
    return [SENTIMENT_WORDS[1 - label if is_wrong else label]]


def sample_cues(rng, rates):
    """Return each key of `rates` with the probability that is its value."""
    return [cue for cue, rate in rates.items() if rng.random() < rate]


def generate_rows(row_count, cue="coupon"):
    """Return texts and alternating 0/1 labels, with `cue` mostly in the texts of label 1."""
    rng = random.Random(0)
    labels = [index % 2 for index in range(row_count)]
    texts = [
        build_text(rng, sample_sentiment(rng, label) + sample_cues(rng, {cue: (0.1, 0.5)[label]}))
        for label in labels
    ]
    return texts, labels


def write_decisions(path, decisions):
    """Write a concept file with one keyword entry for each word in `decisions`."""
    entries = {word: {"keywords": [word], "answer": answer} for word, answer in decisions.items()}
    path.write_text(yaml.safe_dump(entries))
    return path


def call_as_main(function, arguments):
    """Call `function` with `arguments` as `sys.argv`, and return its exit code."""
    thresholds = gc.get_threshold()
    try:
        with patch.object(sys, "argv", [str(argument) for argument in arguments]):
            function()
    except SystemExit as system_exit:
        return system_exit.code or 0
    finally:
        # The entry points tune the garbage collector for a process that is about to exit.
        gc.unfreeze()
        gc.set_threshold(*thresholds)
    return 0


def call_entry_point(*arguments):
    """Call the `unshortcut` console script in this process, and return its exit code."""
    (entry_point,) = entry_points(group="console_scripts", name="unshortcut")
    return call_as_main(entry_point.load(), ["unshortcut", *arguments])


def run_command(*arguments):
    """Run the `unshortcut` console script in this process, and capture its output."""
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        exit_code = call_entry_point(*arguments)
    return CommandResult(exit_code, stdout.getvalue(), stderr.getvalue())
