"""Measure the Bias@C that each fix method removes, and its cost in accuracy.

Run `python -m benchmarks.fixes.methods [PART]...`; `PARTS` lists them. Each fit's predictions are
kept in .cache/fixes, so a run that is stopped goes on where it was. Empty it after changing the
code.
"""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import unshortcut as us
from benchmarks.data import tagged as tagged_cases
from benchmarks.data.catalog import print_row
from benchmarks.data.tagged import Case
from benchmarks.fixes.metrics import compute_bias_and_accuracy, format_interval

BASES = {
    "linear": make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        LogisticRegression(C=10, max_iter=1000),
    ),
    "tsetlin": us.TsetlinClassifier(random_state=None, encoder=None),
}
DRO_ROUNDS = 15
OTHER_METHODS = ("downsample", "mask", "splice", "reweight", "swap", "GroupDRO")
# Each is a method and what it is told. With no folds it is applied as it is, without trials.
METHODS: dict[str, dict[str, Any]] = {
    "none": {"method": "original"},
    "auto": {},
    "offset at 1": {"method": "offset", "folds": 0},
    **{name: {"method": name, "folds": 0} for name in OTHER_METHODS},
}


def group_dro(pipeline: Any, train: pl.DataFrame) -> Any:
    """Sagawa et al. 2020, on all rows at once: the groups that do worst gain weight each round."""
    model = clone(pipeline)
    groups = train.select(pl.struct("label", "tag").rank("dense") - 1).to_series().to_numpy()
    features = model[:-1].fit_transform(train["text"].to_list())
    labels = train["label"].to_list()
    sizes = np.bincount(groups)
    targets = np.unique(labels, return_inverse=True)[1]
    shares = np.full(len(sizes), 1 / len(sizes))
    model[-1].set_params(warm_start=True)
    for _ in range(DRO_ROUNDS):
        model[-1].fit(features, labels, (len(labels) * shares / sizes)[groups])
        losses = -model[-1].predict_log_proba(features)[np.arange(len(labels)), targets]
        shares *= np.exp(np.bincount(groups, losses) / sizes)
        shares /= shares.sum()
    return model


def fit(base: str, method: str, case: Case, seed: int) -> Any:
    if method == "GroupDRO":
        return group_dro(BASES[base], case.train)
    model = us.RobustClassifier(BASES[base], random_state=seed, **METHODS[method])
    model.fit(case.train["text"], case.train["label"], {"tag": case.train["tag"]})
    print(*repr(model.report_).split("\n")[:2], file=sys.stderr)
    return model


@dataclass(frozen=True)
class Run:
    directory: Path
    seeds: int
    cases: Sequence[Case]

    def load_predictions(self, base: str, method: str, case: Case) -> np.ndarray:
        """A row for each seed. Slow fits get one, and so do those that draw nothing."""
        draws = method not in ("splice", "GroupDRO") and (base, method) != ("linear", "none")
        seeds = range(self.seeds if draws else 1)
        paths = [self.directory / f"{base}.{case.name}.{method}.{seed}.npy" for seed in seeds]
        for seed, path in enumerate(paths):
            if not path.exists():
                started = time.process_time()
                predicted = fit(base, method, case, seed).predict(case.test["text"].to_list())
                np.save(partial := path.with_suffix(".part.npy"), np.array(predicted, str))
                partial.replace(path)
                print(f"{path.stem}: {time.process_time() - started:.0f} CPU s", file=sys.stderr)
        return np.stack([np.load(path) for path in paths])

    def evaluate_fix(self, base: str, method: str, case: Case) -> tuple[np.ndarray, ...]:
        """Return |Bias@C|, the change in stratum accuracy and the % removed, for each resample."""
        old_bias, old_accuracy = compute_bias_and_accuracy(
            case.test, self.load_predictions(base, "none", case)
        )
        bias, accuracy = compute_bias_and_accuracy(
            case.test, self.load_predictions(base, method, case)
        )
        return bias, accuracy - old_accuracy, 100 * (1 - bias / old_bias)

    def compare(self, base: str, methods: Sequence[str]) -> None:
        """Each entry is |Bias@C|, and then stratum accuracy, or its change from no fix."""
        cases = self.cases
        print_row(base, *(case.name for case in cases), "mean share removed")
        before = [
            compute_bias_and_accuracy(c.test, self.load_predictions(base, "none", c)) for c in cases
        ]
        print_row(
            "none",
            *(f"{format_interval(bias)}; {accuracy[0]:.1f}" for bias, accuracy in before),
            None,
        )
        for method in methods:
            entries = list[str | None]()
            removed = []
            for case in cases:
                try:
                    bias, accuracy_change, percent_removed = self.evaluate_fix(base, method, case)
                except us.InputError as error:
                    print(f"{case.name}: {error}", file=sys.stderr)
                    entries.append(None)
                    continue
                entries.append(f"{format_interval(bias)}; {format_interval(accuracy_change, 1)}")
                removed.append(percent_removed)
            print_row(
                method, *entries, format_interval(np.mean(removed, axis=0)) if removed else None
            )


PARTS: dict[str, Callable[[Run], None]] = {
    "linear": lambda run: run.compare("linear", ["auto", "offset at 1"]),
    "rivals": lambda run: run.compare("linear", OTHER_METHODS),
    "tsetlin": lambda run: run.compare("tsetlin", ["auto"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--directory", type=Path, default=Path(".cache/fixes"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cases", nargs="+", help="word, author, beer, cebab or jigsaw")
    options = parser.parse_args()
    options.directory.mkdir(parents=True, exist_ok=True)
    cases = [
        case
        for case in tagged_cases.load_all_cases()
        if case.name in (options.cases or [case.name])
    ]
    for part in options.parts:
        PARTS[part](Run(options.directory, options.seeds, cases))


if __name__ == "__main__":
    main()
