"""Synthetic rows and default params for the tests of studies and projects."""

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import unshortcut as us

CUE = "zorp"
LABELS = ("negative", "positive")


def generate_rows(row_count, cue_rates=(0.15, 0.85), seed=0, signal_rate=0.45, **constants):
    """Return labelled texts that contain `CUE` at the rate `cue_rates[label_index]`.

    Each of 8 words indicates the label with probability `signal_rate`, and is random otherwise.
    The column `cue` marks the texts with `CUE`, and `even` is a concept with no effect.
    """
    rng = np.random.default_rng(seed)
    label_indices = rng.integers(2, size=row_count)
    has_cue = rng.random(row_count) < np.array(cue_rates)[label_indices]
    texts = []
    for label_index, is_marked in zip(label_indices, has_cue, strict=True):
        word_classes = np.where(rng.random(8) < signal_rate, label_index, rng.integers(2, size=8))
        words = [f"{('bad', 'good')[index]}{rng.integers(4)}" for index in word_classes]
        words += [f"filler{index}" for index in rng.integers(20, size=3)]
        if is_marked:
            words.append(CUE)
        texts.append(" ".join(rng.permutation(words)))
    rows = pl.DataFrame(
        {
            "id": [f"{seed}-{index}" for index in range(row_count)],
            "text": texts,
            "label": np.array(LABELS)[label_indices],
            "cue": has_cue,
            "even": np.arange(row_count) % 2 == 0,
        }
    )
    return rows.with_columns(**{name: pl.lit(value) for name, value in constants.items()})


ROWS = pl.concat(
    [
        generate_rows(1200, seed=0, split="train"),
        generate_rows(600, seed=1, split="dev"),
        generate_rows(600, (0.5, 0.5), seed=2, split="test"),
    ]
)


def build_estimator():
    """Return an unfitted text classifier, for the model kind `estimator`."""
    return make_pipeline(TfidfVectorizer(), LogisticRegression())


def run_study(rows=ROWS, *, champion=None, counterfactuals=None, pairs=None, **sections):
    """Run a study of the concept `cue`, with no fix unless `sections` overrides the default."""
    params = {
        "concepts": {"columns": ["cue"]},
        "training_sets": {"methods": []},
        "models": {"linear": {"folds": 0}},
        **sections,
    }
    return us.run_study(
        rows, params, champion=champion, counterfactuals=counterfactuals, pairs=pairs
    )
