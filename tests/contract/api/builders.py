"""Seeded datasets and scripted models whose true effects are known."""

import re

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

CUE_CONCEPT = {"cue": ["zorp"]}
HEADER_CONCEPT = {"header": {"pattern": r"(?s)\AFrom:.*?\n\n"}}

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
FILLER_WORDS = [f"{first}{second}x" for first in _SYLLABLES[::4] for second in _SYLLABLES[::3]]


def build_audit_arguments(confusion_counts):
    """Expand counts, indexed by (concept present, label, prediction), into `audit` arguments."""
    cell_indices = np.indices(np.shape(confusion_counts)).reshape(3, -1)
    tags, labels, predictions = np.repeat(cell_indices, np.ravel(confusion_counts), axis=1)
    return {"labels": labels, "predictions": predictions, "concepts": {"cue": tags == 1}}


def build_confusion_counts(accuracies, stratum_size=400):
    """Return counts with exact accuracies, which are indexed by (concept present, label).

    The errors of a stratum are spread evenly over the other labels.
    """
    correct_counts = np.round(stratum_size * np.array(accuracies))[:, :, None]
    class_count = correct_counts.shape[1]
    error_counts = (stratum_size - correct_counts) / (class_count - 1)
    return np.where(np.eye(class_count, dtype=bool), correct_counts, error_counts).astype(int)


def build_filler_texts(row_count, seed=0):
    """Return distinct texts of 6 to 13 invented words that carry no signal."""
    rng = np.random.default_rng(seed)
    vocabulary = np.array(FILLER_WORDS)
    return [" ".join(rng.choice(vocabulary, rng.integers(6, 14))) for _ in range(row_count)]


def build_scan_rows(row_count=900, seed=0, template="{} zorp", class_count=2):
    """Return rows in which 30% of the texts get the cue in `template`, whatever their label.

    The column `fair_prediction` is 90% accurate. The column `prediction` is the same, except
    that it is 1 for 60% of the texts with the cue.
    """
    rng = np.random.default_rng([seed, 1])
    labels = rng.integers(class_count, size=row_count)
    tags = rng.random(row_count) < 0.3
    fair_predictions = (labels + (rng.random(row_count) < 0.1)) % class_count
    texts = [
        template.format(text) if has_cue else text
        for text, has_cue in zip(build_filler_texts(row_count, seed), tags, strict=True)
    ]
    return pl.DataFrame(
        {
            "text": texts,
            "label": labels,
            "tag": tags,
            "fair_prediction": fair_predictions,
            "prediction": np.where(tags & (rng.random(row_count) < 0.6), 1, fair_predictions),
        }
    )


def build_training_rows(row_count=900, cue_rates=(0.15, 0.85), seed=0):
    """Return texts of weakly predictive words, with "zorp" at each label's rate in `cue_rates`."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(len(cue_rates), size=row_count)
    tags = rng.random(row_count) < np.array(cue_rates)[labels]
    texts = []
    for label, has_cue in zip(labels, tags, strict=True):
        word_classes = np.where(rng.random(6) < 0.35, label, rng.integers(len(cue_rates), size=6))
        words = [f"{'abc'[index]}x{rng.integers(4)}" for index in word_classes]
        if has_cue:
            words.append("zorp")
        texts.append(" ".join(rng.permutation(words)))
    return pl.DataFrame({"text": texts, "label": labels, "tag": tags})


# The cue is independent of the label in these rows.
UNSKEWED_ROWS = build_training_rows(1200, (0.5, 0.5), seed=99)


def add_headers(texts, labels):
    """Prefix each text with a header that reveals its entry in `labels`."""
    rng = np.random.default_rng(0)
    return [
        f"From: host{label}n{rng.integers(6)}\nDate: {rng.integers(30)}\n"
        f"Path: host{label}n{rng.integers(6)} relay{label}\n\n{text}"
        for text, label in zip(texts, labels, strict=True)
    ]


def build_pipeline(classifier=None):
    """Return an unfitted TF-IDF pipeline that ends in `classifier` or logistic regression."""
    if classifier is None:
        classifier = LogisticRegression(C=3)
    return make_pipeline(TfidfVectorizer(), classifier)


def measure_cue_effect(predict):
    """Return the net percentage of predictions that appending "zorp" changes to the label 1."""
    texts = UNSKEWED_ROWS.filter(~pl.col("tag"))["text"]
    without_cue = np.array(predict(texts.to_list())).astype(int)
    with_cue = np.array(predict((texts + " zorp").to_list())).astype(int)
    return 100 * (np.mean(with_cue == 1) - np.mean(without_cue == 1))


def measure_unskewed_accuracy(predict):
    """Return the accuracy on `UNSKEWED_ROWS`, in percent."""
    predictions = np.array(predict(UNSKEWED_ROWS["text"].to_list())).astype(int)
    return 100 * np.mean(predictions == UNSKEWED_ROWS["label"].to_numpy())


def build_regex_model(pattern):
    """Return a model that predicts 1 for the texts that match `pattern`, and 0 for the others."""
    return lambda texts: [int(bool(re.search(pattern, text))) for text in texts]


class RecordingModel:
    """A model that delegates to `predict` and stores every text that it receives."""

    def __init__(self, predict):
        self._predict = predict
        self.received_texts = []

    def __call__(self, texts):
        self.received_texts.extend(texts)
        return self._predict(texts)


def get_verdicts(result):
    """Return the verdict of each concept in `result.table`, by concept name."""
    return dict(result.table.select("concept", "verdict").rows())


def list_shortcuts(table):
    """Return the distinct names of the concepts in `table` whose verdict is "shortcut"."""
    return table.filter(verdict="shortcut")["concept"].unique(maintain_order=True).to_list()


def find_candidate_name(scan_result, texts, expected_tags):
    """Return the name of the first candidate that tags exactly `expected_tags`, or None.

    Tests identify a candidate by its rows, because generated names are not a contract.
    """
    tags = scan_result.tag(texts)
    for candidate in scan_result.suspects:
        if tags[candidate.name].to_list() == list(expected_tags):
            return candidate.name
    return None
