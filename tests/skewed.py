"""Synthetic texts in which the word "zorp" is correlated with the label, and means nothing."""

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline


def generate_skewed_rows(rows=900, rates=(0.1, 0.9), seed=0):
    """`rates` are each label's proportion of rows with the word. Most other words fit the label."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(len(rates), size=rows)
    tags = rng.random(rows) < np.array(rates)[labels]
    texts = []
    for label, tag in zip(labels, tags, strict=True):
        word_labels = np.where(rng.random(6) < 0.35, label, rng.integers(len(rates), size=6))
        words = [f"{'abc'[word_label]}x{rng.integers(4)}" for word_label in word_labels] + [
            "zorp"
        ] * int(tag)
        texts.append(" ".join(rng.permutation(words)))
    return pl.DataFrame({"text": texts, "label": labels, "tag": tags})


UNSKEWED_ROWS = generate_skewed_rows(1200, (0.5, 0.5), seed=99)


def measure_cue_effect(predict, texts=UNSKEWED_ROWS.filter(~pl.col("tag"))["text"]):  # noqa: B008
    """The net percentage of predictions that adding the word moves to label 1."""
    without_cue, with_cue = (
        np.array(predict(t.to_list())).astype(int) for t in (texts, texts + " zorp")
    )
    return 100 * float(np.mean(with_cue == 1) - np.mean(without_cue == 1))


def measure_accuracy(predict, rows=UNSKEWED_ROWS):
    predicted = np.array(predict(rows["text"].to_list())).astype(int)
    return 100 * float(np.mean(predicted == rows["label"].to_numpy()))


def build_pipeline(last=None):
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=3) if last is None else last)
