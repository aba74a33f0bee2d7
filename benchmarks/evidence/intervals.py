"""Simulate the coverage of confidence intervals and the error rates of verdicts.

Run `python -m benchmarks.evidence.intervals [RUNS [PATTERN]]`. The tests run the same cases fewer
times.
"""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtri

import unshortcut as us

Generator = np.random.Generator


@dataclass(frozen=True)
class Rows:
    labels: np.ndarray
    present: np.ndarray
    groups: np.ndarray
    accuracy: np.ndarray  # the truth: (without, with the concept) by label
    compared: int | None = None  # how many labels, from the lowest, have rows enough

    @property
    def bias(self) -> float:
        delta = (self.accuracy[1] - self.accuracy[0])[: self.compared]
        return 100 * np.mean([delta[i] - delta[j] for i in range(len(delta)) for j in range(i)])

    def sample_noise(self, rng: Generator, correlation: float = 0.5) -> np.ndarray:
        """Standard normal for each row, correlated within a group."""
        shared = rng.normal(size=self.groups.max() + 1)[self.groups]
        return correlation**0.5 * shared + (1 - correlation) ** 0.5 * rng.normal(size=len(shared))

    def predict(self, rng: Generator, noise: np.ndarray | None = None) -> np.ndarray:
        count = self.accuracy.shape[1]
        noise = self.sample_noise(rng) if noise is None else noise
        right = noise < ndtri(self.accuracy[self.present.astype(int), self.labels])
        return np.where(
            right, self.labels, (self.labels + rng.integers(1, count, len(noise))) % count
        )

    def sample_margins(self, rng: Generator) -> np.ndarray:
        """For two labels, the logit of the true one, from a model that is about calibrated."""
        center = ndtri(self.accuracy[self.present.astype(int), self.labels])
        return 2 * ndtri(self.accuracy[0].mean()) * (center - self.sample_noise(rng))


def build_accuracies(labels: int, bias: float, base: float = 0.8) -> np.ndarray:
    """Δ rises evenly from -bias/2 on the lowest label to +bias/2 on the highest."""
    return base + np.outer([0, 1], np.linspace(-bias, bias, labels) / 200)


def generate_grouped_rows(
    rng: Generator, groups: int, labels: int, size: int = 6, bias: float = 10
) -> Rows:
    """Like edits of reviews: a group's rows mostly share their label and their concept."""
    member = np.repeat(np.arange(groups), rng.integers(1, 2 * size, groups))
    departs = rng.random((2, len(member))) < 0.2
    label = np.where(departs[0], rng.integers(labels, size=len(member)), member % labels)
    present = np.where(departs[1], rng.random(len(member)) < 0.4, (member // labels % 5 % 2 == 1))
    return Rows(label, present, member, build_accuracies(labels, bias))


def generate_independent_rows(rng: Generator, accuracy: np.ndarray, rows: int = 4000) -> Rows:
    labels = rng.permutation(np.arange(rows) % accuracy.shape[1])
    return Rows(labels, rng.random(rows) < 0.3, np.arange(rows), accuracy)


def _build_strata(sizes: list[int], accuracy: np.ndarray) -> Rows:
    stratum = np.repeat(np.arange(4), sizes)
    return Rows(stratum % 2, stratum >= 2, np.arange(len(stratum)), accuracy)


def generate_small_stratum(rng: Generator) -> Rows:
    return _build_strata([700, 700, 15, 300], np.array([[0.8, 0.8], [0.95, 0.8]]))


def generate_dominant_group(rng: Generator) -> Rows:
    rows = _build_strata([700, 700, 300, 300], build_accuracies(2, 10))
    rows.groups[-150:] = rows.groups[-150]
    return rows


def generate_rare_label(rng: Generator, bias: float = 10, rows: int = 4000) -> Rows:
    """Two labels, and a third that has six rows."""
    two = generate_independent_rows(rng, build_accuracies(2, bias), rows)
    two.labels[:6] = 2
    return replace(two, accuracy=np.column_stack([two.accuracy, [0.3, 0.3]]), compared=2)


def generate_single_label_concept(rng: Generator, bias: float) -> Rows:
    """Two labels, of which the lower never has the concept."""
    rows = generate_independent_rows(rng, 0.8 + np.array([[0, 0], [0, bias / 100]]))
    return replace(rows, present=rows.present & (rows.labels == 1))


COVERAGE: dict[str, Callable[[Generator], Rows]] = {
    "300 groups, 2 labels": partial(generate_grouped_rows, groups=300, labels=2),
    "300 groups, 5 labels": partial(generate_grouped_rows, groups=300, labels=5),
    "1,000 groups, 2 labels": partial(generate_grouped_rows, groups=1000, labels=2),
    "1,000 groups, 5 labels": partial(generate_grouped_rows, groups=1000, labels=5),
    "one stratum of 15 rows at 95% accuracy": generate_small_stratum,
    "12 groups": partial(generate_grouped_rows, groups=12, labels=2, size=50),
    "one group holds half a stratum": generate_dominant_group,
    "a third label with six rows": generate_rare_label,
    "one label never has the concept": partial(generate_single_label_concept, bias=10),
}


def is_covered(rng: Generator, scenario: str, use_groups: bool = True) -> bool:
    rows = COVERAGE[scenario](rng)
    finding = us.audit(
        labels=rows.labels,
        predictions=rows.predict(rng),
        concepts={"c": rows.present},
        groups=rows.groups if use_groups else None,
    ).findings[0]
    return finding.ci_low is not None and finding.ci_low <= rows.bias <= finding.ci_high


def compute_verdicts(
    rng: Generator, rows: Rows, share: float = 0.3, **options: object
) -> list[str]:
    """The verdict on the rows' own concept, then on nine innocent ones."""
    innocent = {f"c{i}": (rng.random(len(rows.groups)) < share)[rows.groups] for i in range(9)}
    result = us.audit(
        labels=rows.labels,
        predictions=rows.predict(rng),
        concepts={"planted": rows.present, **innocent},
        groups=rows.groups,
        **options,
    )
    return result.table["verdict"].to_list()


MIDDLE_LABEL_BIAS = np.array([[0.7, 0.7, 0.7], [0.6, 0.85, 0.6]])
RATES: dict[str, Callable[[Generator], bool]] = {
    "false alarm: 10 innocent concepts": lambda r: (
        "shortcut" in compute_verdicts(r, generate_independent_rows(r, build_accuracies(2, 0)))
    ),
    "false alarm: 5 labels, 300 groups": lambda r: (
        "shortcut" in compute_verdicts(r, generate_grouped_rows(r, 300, 5, bias=0))
    ),
    "false alarm: 4 unordered labels": lambda r: (
        "shortcut"
        in compute_verdicts(
            r, generate_independent_rows(r, build_accuracies(4, 0)), label_order="unordered"
        )
    ),
    "false alarm: rare concepts, 95% accuracy": lambda r: (
        "shortcut"
        in compute_verdicts(r, generate_independent_rows(r, build_accuracies(2, 0, 0.95)), 0.008)
    ),
    "found: 15-point shortcut": lambda r: (
        compute_verdicts(r, generate_independent_rows(r, build_accuracies(2, 15)))[0] == "shortcut"
    ),
    "found: pull to the middle label": lambda r: (
        compute_verdicts(r, generate_independent_rows(r, MIDDLE_LABEL_BIAS))[0] == "shortcut"
    ),
    "clear: innocent, 4,000 rows": lambda r: (
        compute_verdicts(r, generate_independent_rows(r, build_accuracies(2, 0)))[0] == "clear"
    ),
    "clear: innocent, 8,000 rows": lambda r: (
        compute_verdicts(r, generate_independent_rows(r, build_accuracies(2, 0), 8000))[0]
        == "clear"
    ),
    "clear: innocent, 16,000 rows": lambda r: (
        compute_verdicts(r, generate_independent_rows(r, build_accuracies(2, 0), 16000))[0]
        == "clear"
    ),
    "false alarm: a label with six rows": lambda r: (
        "shortcut" in compute_verdicts(r, generate_rare_label(r, 0))
    ),
    "found: 15 points beside a label with six rows": lambda r: (
        compute_verdicts(r, generate_rare_label(r, 15))[0] == "shortcut"
    ),
    "false alarm: one label to test": lambda r: (
        "shortcut" in compute_verdicts(r, generate_single_label_concept(r, 0))
    ),
    "found: 15 points on the one label": lambda r: (
        compute_verdicts(r, generate_single_label_concept(r, 15))[0] == "shortcut"
    ),
}


def compute_rate(scenario: Callable[[Generator], bool], runs: int, seed: int = 0) -> float:
    rng = np.random.default_rng(seed)
    return 100 * float(np.mean([scenario(rng) for _ in range(runs)]))


def print_rates(
    scenarios: dict[str, Callable[[Generator], bool]], run_count: int, pattern: str
) -> None:
    """Print the rate of each scenario whose name matches the regular expression `pattern`."""
    for name, scenario in scenarios.items():
        if re.search(pattern, name):
            print(f"| {name} | {compute_rate(scenario, run_count):.1f} |", flush=True)


def main(runs: int, only: str = "") -> None:
    scenarios = {f"covers: {name}": partial(is_covered, scenario=name) for name in COVERAGE}
    first = next(iter(COVERAGE))
    scenarios[f"covers, if groups are ignored: {first}"] = partial(
        is_covered, scenario=first, use_groups=False
    )
    print_rates(scenarios | RATES, runs, only)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000, *sys.argv[2:])
