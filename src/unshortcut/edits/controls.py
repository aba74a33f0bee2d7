"""The control edit: label-neutral words in place of a cue, with as many words as the cue has."""

import re
from collections.abc import Iterable, Sequence
from random import Random

import numpy as np
import polars as pl

from unshortcut.concepts.tokens import find_proper_names, tokenize
from unshortcut.edits.spans import match_case

MAX_CONTROL_WORD_COUNT = 100
MIN_DOCUMENT_FREQUENCY = 3


def select_control_words(texts: pl.Series, labels: pl.Series) -> list[str]:
    """Return the frequent words whose association with `labels` has the lowest upper bound.

    At most a third of the vocabulary is returned, and no proper names.
    """
    word = pl.col("word")
    counts = (
        pl.DataFrame({"word": tokenize(texts).list.unique(), "label": labels})
        .explode("word")
        .filter(word.str.contains(r"\p{L}"), pl.len().over("word") >= MIN_DOCUMENT_FREQUENCY)
        .filter(~word.is_in(find_proper_names(texts)))
        .pivot("label", index="word", values="label", aggregate_function="len", sort_columns=True)
        .sort("word")
    )
    if counts.is_empty():
        return []
    priors = dict(labels.rename("label").value_counts(normalize=True).iter_rows())
    label_counts = counts.drop("word").fill_null(0)
    totals = label_counts.sum_horizontal().to_numpy()
    proportions = label_counts.to_numpy() / totals[:, None]
    deviations = np.abs(proportions - [priors[name] for name in label_counts.columns]).max(axis=1)
    upper_bounds = deviations + 0.5 / np.sqrt(totals)
    word_count = min(MAX_CONTROL_WORD_COUNT, -(-len(totals) // 3))
    return counts["word"].gather(np.argsort(upper_bounds, kind="stable")[:word_count]).to_list()


def exclude_cue_words(control_words: Sequence[str], phrases: Iterable[str]) -> list[str]:
    """Return `control_words` without the words of `phrases`."""
    cue_words = set(tokenize(pl.Series(list(phrases), dtype=pl.String)).explode())
    return [word for word in control_words if word not in cue_words]


def build_control(cue: str, control_words: Sequence[str], rng: Random) -> str:
    """Replace each word of `cue` by a control word in its case, and keep the whitespace."""
    return re.sub(r"\S+", lambda match: match_case(rng.choice(control_words), match[0]), cue)
