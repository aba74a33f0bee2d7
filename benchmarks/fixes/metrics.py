"""The figures of benchmarks/fixes/methods.py, each with a bootstrap over the test set's groups."""

from functools import cache

import numpy as np
import polars as pl

_RESAMPLES = 1000


@cache
def _group_counts(groups: int) -> np.ndarray:
    drawn = np.random.default_rng(groups).multinomial(
        groups, np.full(groups, 1 / groups), _RESAMPLES
    )
    return np.vstack([np.ones(groups), drawn]).astype(np.float32)


def compute_stratum_means(
    test: pl.DataFrame, outcomes: np.ndarray, strata: np.ndarray
) -> np.ndarray:
    """Percent, by resample, seed and stratum. The first resample is the test set itself, and the
    rest are a bootstrap of its groups, the same for every method."""
    groups = test["group"].rank("dense").to_numpy().astype(int) - 1
    counts = _group_counts(groups.max() + 1)[:, groups]
    members = np.eye(strata.max() + 1)[strata]
    totals = np.stack([counts @ (members * outcome[:, None]) for outcome in outcomes], axis=1)
    return 100 * totals / (counts @ members)[:, None]


def compute_bias_and_accuracy(test: pl.DataFrame, predicted: np.ndarray) -> np.ndarray:
    """|Bias@C| and stratum accuracy, as means over the seeds, for each resample."""
    strata = (
        2 * np.unique(test["label"].to_numpy(), return_inverse=True)[1] + test["tag"].to_numpy()
    )
    accuracies = compute_stratum_means(test, predicted == test["label"].to_numpy(), strata)
    deltas = accuracies[..., 1::2] - accuracies[..., ::2]
    lower, upper = np.triu_indices(deltas.shape[-1], k=1)
    bias = (deltas[..., upper] - deltas[..., lower]).mean(axis=-1)
    return np.stack([np.abs(bias).mean(axis=1), accuracies.mean(axis=(1, 2))])


def format_interval(resampled: np.ndarray, digits: int = 0) -> str:
    low, high = np.percentile(resampled[1:], [2.5, 97.5])
    return f"{resampled[0]:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"
