"""The part of `peers` that runs in the peers' environment."""

import contextlib
import io
import logging
import os
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

os.environ.update(GSK_DISABLE_ANALYTICS="1", MLFLOW_DISABLE_TELEMETRY="1")

import giskard
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sliceline.slicefinder import Slicefinder

Tagger = Callable[[pd.DataFrame], np.ndarray]
SLICING_DETECTORS = ["performance_bias", "spurious_correlation", "overconfidence"]
WORDS_FOR_SLICELINE = 300


def run_giskard(model: Pipeline, rows: pd.DataFrame) -> list[Tagger]:
    """Its slices, the most severe first."""

    def wrap_dataset(frame: pd.DataFrame) -> giskard.Dataset:
        return giskard.Dataset(
            frame[["text", "label"]], "rows", "label", column_types={"text": "text"}
        )

    wrapped = giskard.Model(
        lambda frame: model.predict_proba(frame["text"]),
        model_type="classification",
        classification_labels=model.classes_.tolist(),
        feature_names=["text"],
    )
    # By default it would log a detector's crash, and report that it found nothing.
    report = giskard.scan(
        wrapped, wrap_dataset(rows), only=SLICING_DETECTORS, verbose=False, raise_exceptions=True
    )
    issues = sorted(report.issues, key=lambda i: (i.level.value != "major", -i.importance))
    return [
        lambda frame, i=i: frame.index.isin(wrap_dataset(frame).slice(i.slicing_fn).df.index)
        for i in issues
    ]


def run_sliceline(model: Pipeline, rows: pd.DataFrame) -> list[Tagger]:
    """It takes a table, so it gets a column for each of the commonest words."""
    words = CountVectorizer(binary=True, max_features=WORDS_FOR_SLICELINE).fit(rows["text"])
    wrong = (model.predict(rows["text"]) != rows["label"]).to_numpy() * 1.0
    finder = Slicefinder(alpha=0.95, k=3, max_l=1, min_sup=10, verbose=False)
    finder.fit(words.transform(rows["text"]).toarray(), wrong)
    return [
        lambda frame, n=n: finder.transform(words.transform(frame["text"]).toarray())[:, n]
        for n in range(len(finder.top_slices_))
    ]


def main(directories: list[Path]) -> None:
    logging.disable(logging.INFO)
    print("| Case | Tool | φ of the first three | φ of any | CPU seconds |")
    for directory in directories:
        train, rows, others = (
            pd.read_csv(directory / f"{part}.csv", dtype={"label": str}, keep_default_na=False)
            for part in ("train", "even", "others")
        )
        features = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
        model = make_pipeline(features, LogisticRegression(C=4, max_iter=300))
        model.fit(train["text"], train["label"])
        for name, tool in {"Giskard": run_giskard, "SliceLine": run_sliceline}.items():
            with (
                contextlib.redirect_stdout(io.StringIO()),
                warnings.catch_warnings(action="ignore"),
            ):
                started = time.process_time()
                taggers = tool(model, rows)
                seconds = time.process_time() - started
                phis = np.nan_to_num([np.corrcoef(t(others), others["tag"])[0, 1] for t in taggers])
            best = (f"{max([0, *some]):.2f}" for some in (phis[:3], phis))
            print(f"| {directory.name} | {name} | {' | '.join(best)} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
