"""Synthetic texts of made-up words, in which a shortcut can be planted."""

import numpy as np
import polars as pl

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
WORDS = np.array([first + second + "x" for first in SYLLABLES[::4] for second in SYLLABLES[::3]])
CHARACTERS = np.array([chr(0x4E00 + 7 * index) for index in range(len(WORDS))])


def generate_rows(count=900, seed=0, rates=(0.3, 0.3), spaced=True):
    """Return random texts. The column `tag` is True for the proportion `rates` of each label."""
    rng = np.random.default_rng(seed)
    weights = 1 / np.arange(3, len(WORDS) + 3)
    tokens = WORDS if spaced else CHARACTERS
    separator = " " if spaced else ""
    texts = [
        separator.join(rng.choice(tokens, rng.integers(6, 14), p=weights / weights.sum()))
        for _ in range(count)
    ]
    labels = rng.integers(len(rates), size=count)
    tags = rng.random(count) < np.array(rates)[labels]
    return pl.DataFrame({"text": texts, "label": labels, "tag": tags, "noise": rng.random(count)})


def insert_cue(frame, template="{} quux"):
    """Apply `template` to the tagged texts, and add predictions that it moves to 1."""
    texts = [template.format(text) if tag else text for text, tag in frame["text", "tag"].rows()]
    noise = pl.col("noise")
    label = pl.col("label")
    unbiased = pl.when(noise > 0.9).then((label + 1) % (label.max() + 1)).otherwise(label)
    prediction = pl.when(pl.col("tag") & (noise < 0.6)).then(1).otherwise(unbiased)
    return frame.with_columns(text=pl.Series(texts), unbiased=unbiased, prediction=prediction)


def generate_cue_texts(row_count, **masks):
    """Return filler texts that have each keyword of `masks` in the rows of its mask."""
    rng = np.random.default_rng(1)
    texts = []
    for row in range(row_count):
        words = [f"w{number}" for number in rng.integers(200, size=rng.integers(3, 30))]
        words += [cue for cue, mask in masks.items() if mask[row]]
        texts.append(" ".join(rng.permutation(words)))
    return pl.Series(texts)


def add_label_words(frame):
    """Give most texts one of many words that predict the label, so that a model can learn it."""
    rng = np.random.default_rng(len(frame))
    texts = [
        f"{text} clue{label}n{rng.integers(40)}" if rng.random() < 0.7 else text
        for text, label in frame["text", "label"].rows()
    ]
    return frame.with_columns(text=pl.Series(texts))


def add_headers(frame, seed=0):
    """Put each text under a header that predicts its label."""
    rng = np.random.default_rng(seed)

    def add_header(text, label):
        source = f"host{label}n{rng.integers(6)}"
        return f"From: {source}\nDate: {rng.integers(30)}\nPath: {source} relay{label}\n\n{text}"

    texts = [add_header(*row) for row in frame["text", "label"].rows()]
    return frame.with_columns(text=pl.Series(texts), body=frame["text"])


def compute_phi(first, second):
    return np.corrcoef(first, second)[0, 1]
