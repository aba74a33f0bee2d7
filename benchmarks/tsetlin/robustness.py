"""Measure the effect of `s` and of the features, on CAD's 1,707 original reviews.

Run `python -m benchmarks.tsetlin.robustness [GLOVE_FILE]`. Tsetlin figures are means of five seeds.
"""

import sys
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegressionCV

import unshortcut as us
from benchmarks.data.catalog import load_cad, print_row
from unshortcut.models.contract import Examples
from unshortcut.models.tsetlin.features import TextFeatures
from unshortcut.models.tsetlin.settings import TsetlinSettings

ANCHORS = {
    "positive": ["positive", "good", "excellent"],
    "negative": ["negative", "bad", "terrible"],
}
POSITIVE = {"negation": False, "selection": "frequency", "vocabulary": 5000, "neighbours": 0}
FEATURES: dict[str, dict[str, Any]] = {
    "5,000 most frequent words": POSITIVE,
    "those, with negation": {**POSITIVE, "negation": True},
    "negation, selected by counts": {"encoder": None, "neighbours": 0},
    "selected by counts and meaning": {"neighbours": 0},
    "and nearest words (default)": {},
    "and anchors": {"anchors": ANCHORS},
}
SEEDS = range(5)


def main(glove: str | None = None) -> None:
    sets = load_cad()
    train = sets["original"]
    tests = [sets["test_original"], sets["test_revised"]]
    examples = Examples(train["text"].to_list(), train["label"].to_list(), [1.0] * train.height)
    ways = dict(FEATURES)
    if glove:
        ways["5,000 words, 3 GloVe neighbours"] = {**POSITIVE, "neighbours": 3, "vectors": glove}
    for name, options in ways.items():
        settings = TsetlinSettings(**options)
        features = TextFeatures.fit(examples, settings)
        rows, *held_out = (features.transform(part["text"].to_list()) for part in (train, *tests))
        machine = settings.model_dump(include=set(us.TsetlinMachine().get_params()))
        linear = LogisticRegressionCV(
            Cs=7, l1_ratios=(0,), scoring="neg_log_loss", max_iter=1000, use_legacy_attributes=False
        )
        machine["threshold"] = settings.get_threshold(train.height, 2)
        groups = [
            [us.TsetlinMachine(**{**machine, "s": s}, random_state=seed) for seed in SEEDS]
            for s in (settings.s, 20)
        ]
        metrics = []
        for models in (*groups, [linear]):
            scores = 100 * np.array(
                [
                    [
                        np.mean(fitted.predict(x) == test["label"].to_numpy())
                        for x, test in zip(held_out, tests, strict=True)
                    ]
                    for fitted in (model.fit(rows, examples.labels) for model in models)
                ]
            )
            metrics.append(
                "{:.1f} / {:.1f} (sd {:.1f}, {:.1f})".format(*scores.mean(0), *scores.std(0))
            )
        print_row(name, *metrics)


if __name__ == "__main__":
    main(*sys.argv[1:])
