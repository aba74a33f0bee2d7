"""Simulate interval coverage under tag errors, with and without checked rows.

Run `python -m benchmarks.evidence.tag_errors [RUNS]`. With `reference` in place of RUNS it needs
`pip install ppi-python`, and prints the interval in tests/evidence/test_tag_correction.py.
"""

import sys
from dataclasses import dataclass

import numpy as np

from benchmarks.data.catalog import print_row
from unshortcut.concepts.concept import TagChecks
from unshortcut.data.dataset import Dataset, Predictions, RowGroups
from unshortcut.data.labels import Labels
from unshortcut.evidence.estimates import Estimate
from unshortcut.evidence.outcomes import LabeledPredictions, to_stratum_weights
from unshortcut.evidence.tag_correction import (
    CorrectedStrata,
    compute_inclusion_probabilities,
    sample_systematically,
)


@dataclass(frozen=True)
class Case:
    bias: float = 10
    share: float = 0.3  # of the rows that have the concept
    wrong_tags: float = 0.2
    follows_prediction: bool = False
    rows: int = 4000
    group_size: int = 1
    checked: int = 200


CASES = {
    "Errors at random": Case(),
    "Errors at random, no bias": Case(bias=0),
    "Errors follow the prediction": Case(follows_prediction=True),
    "Errors follow the prediction, no bias": Case(bias=0, follows_prediction=True),
    "The same, concept in 10% of rows": Case(bias=0, follows_prediction=True, share=0.1),
    "The same, rows in groups of 4": Case(bias=0, follows_prediction=True, group_size=4),
    "Errors at random, concept in 10% of rows": Case(share=0.1),
    "Errors at random, bias of 30": Case(bias=30),
    "Errors at random, 1,000 checked rows": Case(checked=1000),
    "Errors at random, 50 checked rows": Case(checked=50),
    "Tags 97% right": Case(wrong_tags=0.03),
}


def generate_rows(
    case: Case, random: np.random.Generator
) -> tuple[LabeledPredictions, np.ndarray, np.ndarray]:
    """A model's predictions, the concept's true presence, and its tags."""
    count = case.rows // case.group_size
    y_true, present, noise = np.repeat(random.random((3, count)), case.group_size, axis=1)
    y_true = (y_true < 0.5).astype(int)
    present = present < case.share
    noise = np.where(random.random(len(noise)) < 0.5, noise, random.random(len(noise)))
    right = noise < 0.8 + present * (2 * y_true - 1) * case.bias / 200
    predicted = np.where(right, y_true, 1 - y_true)
    # A tagger that follows the model sees the concept more readily where the model says 1.
    error_factor = np.where(predicted == present, 0.5, 1.5) if case.follows_prediction else 1
    tags = (present ^ (random.random(len(y_true)) < case.wrong_tags * error_factor)).astype(np.int8)

    groups = RowGroups.from_ids(np.arange(len(y_true)) // case.group_size)
    dataset = Dataset(Labels(("0", "1"), "numbers"), y_true, groups)
    return LabeledPredictions(dataset, Predictions(predicted)), present, tags


def simulate(case: Case, random: np.random.Generator) -> list[Estimate | None]:
    """Bias@C from the tags alone, and corrected. None where the checks leave it untestable."""
    model, present, tags = generate_rows(case, random)
    probabilities = compute_inclusion_probabilities(model, [tags], case.checked)
    drawn = sample_systematically(probabilities, random)
    checked = CorrectedStrata(model, tags, TagChecks(drawn, present[drawn], probabilities[drawn]))
    outcome = model.outcomes["predictions"]
    weights = to_stratum_weights([[-1, 1]])
    return [
        strata.estimate(outcome, weights)[0] if strata.is_testable.all() else None
        for strata in (model.build_strata(tags), checked)
    ]


def summarize_estimates(estimates: list[Estimate | None], bias: float) -> list[float]:
    """The mean figure, the median margin, and the percentage of intervals that hold the truth."""
    valid_estimates = [estimate for estimate in estimates if estimate]
    low, high = np.array([estimate.compute_interval() for estimate in valid_estimates]).T
    covered = 100 * np.mean((low <= bias) & (bias <= high))
    return [
        np.mean([estimate.value for estimate in valid_estimates]),
        np.median(high - low) / 2,
        covered,
    ]


REFERENCE = Case(follows_prediction=True, rows=20_000, checked=2000)


def print_reference() -> None:
    """The prediction-powered bootstrap of ppi_py, with the first rows checked."""
    from ppi_py import ppboot

    def compute_bias(kinds: np.ndarray, present: np.ndarray) -> float:
        counts = np.bincount((2 * kinds[:, 0] + present).astype(int)).reshape(2, 2, 2)
        accuracy = 100 * counts[:, 1] / counts.sum(axis=1)  # by label, then by presence
        return np.diff(np.diff(accuracy), axis=0).item()

    model, present, tags = generate_rows(REFERENCE, np.random.default_rng(0))
    kinds = (2 * model.y_true + model.is_correct)[:, None]
    count = REFERENCE.checked
    sides = {"X": kinds[:count], "X_unlabeled": kinds[count:]}
    print(
        ppboot(compute_bias, 1 * present[:count], tags[:count], tags[count:], alpha=0.05, **sides)
    )


def main(runs: int = 2000) -> None:
    metrics = ["mean", "margin", "covers"]
    print_row("Case", "True", *metrics, *(f"corrected {name}" for name in metrics), "untestable")
    for name, case in CASES.items():
        random = np.random.default_rng(1)
        uncorrected, corrected = zip(*(simulate(case, random) for _ in range(runs)), strict=True)
        both = (
            *summarize_estimates(uncorrected, case.bias),
            *summarize_estimates(corrected, case.bias),
        )
        print_row(name, case.bias, *both, corrected.count(None))


if __name__ == "__main__":
    print_reference() if sys.argv[1:] == ["reference"] else main(*map(int, sys.argv[1:]))
