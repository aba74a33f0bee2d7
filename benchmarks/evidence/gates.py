"""Simulate comparisons with a baseline, scores, joint tests and the gate.

Run `python -m benchmarks.evidence.gates [RUNS [PATTERN]]`. The scenarios that need only the public
API are in `benchmarks.evidence.intervals`.
"""

import re
import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import expit, ndtri

from benchmarks.evidence.intervals import (
    Generator,
    Rows,
    build_accuracies,
    compute_rate,
    generate_grouped_rows,
    generate_independent_rows,
    print_rates,
)
from unshortcut.analysis.audit import Audit, run_audit
from unshortcut.analysis.results import AuditSummary
from unshortcut.concepts.concept import Concept, Tags
from unshortcut.data.dataset import Predictions
from unshortcut.evidence.gate import GatePolicy
from unshortcut.evidence.outcomes import LabeledPredictions, encode_predictions
from unshortcut.evidence.settings import AuditSettings


def encode_rows(rows: Rows, predictions: np.ndarray) -> LabeledPredictions:
    text = [pl.Series(column).cast(pl.String) for column in (rows.labels, predictions, rows.groups)]
    return encode_predictions(*text, None)


def attach_scores(rows: LabeledPredictions, scores: np.ndarray | None) -> LabeledPredictions:
    return replace(rows, predictions=Predictions(rows.y_pred, scores))


def simulate_baseline_change(rng: Generator, before: float, after: float) -> tuple[bool, bool]:
    """Return whether the interval covers the change in |Bias@C|, and whether it is "worse"."""
    old = generate_grouped_rows(rng, 600, 2, bias=before)
    new = Rows(old.labels, old.present, old.groups, build_accuracies(2, after))
    common = old.sample_noise(rng)  # two models tend to fail on the same rows
    encoded = [
        encode_rows(r, r.predict(rng, 0.8**0.5 * common + 0.2**0.5 * r.sample_noise(rng)))
        for r in (new, old)
    ]
    tags = [Tags(Concept("c", "column", "c"), pl.Series(old.present))]
    change = run_audit(encoded[0], tags, AuditSettings(), baseline=encoded[1]).changes["c"]
    return change.ci_low <= abs(after) - abs(before) <= change.ci_high, change.outcome == "worse"


def audit_rows(
    rng: Generator,
    rows: Rows,
    predictions: LabeledPredictions,
    baseline: LabeledPredictions | None = None,
) -> Audit:
    """Audit the concept of `rows`, followed by nine concepts with no effect."""
    flags = [rows.present, *((rng.random(len(rows.groups)) < 0.3)[rows.groups] for _ in range(9))]
    tags = [Tags(Concept(str(n), "column", "c"), pl.Series(f)) for n, f in enumerate(flags)]
    return run_audit(predictions, tags, AuditSettings(), baseline=baseline)


def has_shortcut(result: AuditSummary) -> bool:
    return any(finding.verdict == "shortcut" for finding in result.findings)


def audit_redirected_errors(
    rng: Generator, shift: float, harder: float = 0, labels: int = 3
) -> AuditSummary:
    """Audit a concept that moves `shift` points of the middle label's errors to the next label."""
    rows = generate_independent_rows(rng, np.outer([0.7, 0.7 - harder / 100], np.ones(labels)))
    predicted = rows.predict(rng)
    middle = labels // 2
    upwards = rng.random(len(predicted)) < 0.25 + rows.present * shift / 30
    wrong = (rows.labels == middle) & (predicted != middle)
    predicted[wrong] = np.where(upwards, middle + 1, middle - 1)[wrong]
    return audit_rows(rng, rows, encode_rows(rows, predicted)).summary


def audit_scores(
    rng: Generator, rows: Rows, use_scores: bool = True, temperature: float = 1
) -> AuditSummary:
    margins = rows.sample_margins(rng)
    upper = expit(margins * (2 * rows.labels - 1) / temperature)
    predictions = encode_rows(rows, (upper > 0.5).astype(int))
    scores = np.column_stack([1 - upper, upper]) if use_scores else None
    return audit_rows(rng, rows, attach_scores(predictions, scores)).summary


def is_score_bias_covered(rng: Generator) -> bool:
    rows = generate_grouped_rows(rng, 300, 2)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    logits = 2 * ndtri(0.8) * (ndtri(rows.accuracy)[..., None] - nodes)
    true_bias = replace(rows, accuracy=expit(logits) @ weights / weights.sum()).bias
    upper = expit(rows.sample_margins(rng) * (2 * rows.labels - 1))
    predictions = attach_scores(
        encode_rows(rows, (upper > 0.5) * 1), np.column_stack([1 - upper, upper])
    )
    strata = predictions.build_strata(rows.present.astype(np.int8))
    (estimate,) = strata.estimate(predictions.outcomes["scores"], np.array([[1.0, -1, -1, 1]]))
    low, high = estimate.compute_interval()
    return low <= true_bias <= high


def is_gate_failed(
    rng: Generator, before: float, after: float, rows: int, shared: float = 0
) -> bool:
    """Return whether the gate fails. `shared` is the correlation of the two models' noise."""
    old = generate_independent_rows(rng, build_accuracies(2, before), rows)
    common = old.sample_noise(rng)
    model, baseline = (
        encode_rows(
            r, r.predict(rng, shared**0.5 * common + (1 - shared) ** 0.5 * r.sample_noise(rng))
        )
        for r in (replace(old, accuracy=build_accuracies(2, after)), old)
    )
    audit = audit_rows(rng, old, model, baseline)
    return not audit.check_gate(GatePolicy(accept_weak=True)).passed


def find_required_row_count(verdict: str, bias: float, use_scores: bool, runs: int) -> int:
    """Return the row count at which the first concept gets `verdict` in 80% of runs."""
    low = 500.0
    high = 32_000.0
    while high / low > 1.07:
        rows = round((low * high) ** 0.5)

        def is_verdict_reached(rng: Generator, rows: int = rows) -> bool:
            result = audit_scores(
                rng, generate_independent_rows(rng, build_accuracies(2, bias), rows), use_scores
            )
            return result.findings[0].verdict == verdict

        low, high = (low, rows) if compute_rate(is_verdict_reached, runs) >= 80 else (rows, high)
    return int(round(high, -2))


def is_joint_test_significant(rng: Generator) -> bool:
    rows = generate_independent_rows(rng, build_accuracies(2, 0))
    value = rng.choice(6, len(rows.labels), p=[0.5, 0.25, 0.15, 0.06, 0.03, 0.01])
    tags = [Tags(Concept(f"f={v}", "column", "f", "f"), pl.Series(value == v)) for v in range(6)]
    audit = run_audit(encode_rows(rows, rows.predict(rng)), tags, AuditSettings())
    return audit.summary.families[0].p_joint < 0.05


RATES: dict[str, Callable[[Generator], bool]] = {
    "false alarm: joint test of 6 values": is_joint_test_significant,
    "false alarm: 3 labels, texts 15 points harder": lambda r: has_shortcut(
        audit_redirected_errors(r, 0, harder=15)
    ),
    "false alarm: 5 labels, uneven errors": lambda r: has_shortcut(
        audit_redirected_errors(r, 0, labels=5)
    ),
    "found: 15 points of errors redirected": lambda r: (
        audit_redirected_errors(r, 15).findings[0].rests_on == "errors"
    ),
    "covers: scores, 300 groups": is_score_bias_covered,
    "false alarm: scores": lambda r: has_shortcut(
        audit_scores(r, generate_independent_rows(r, build_accuracies(2, 0)))
    ),
    "found: 15 points with scores": lambda r: (
        audit_scores(r, generate_independent_rows(r, build_accuracies(2, 15))).findings[0].verdict
        == "shortcut"
    ),
    "clear: a 10-point bias behind timid scores": lambda r: (
        audit_scores(r, generate_independent_rows(r, build_accuracies(2, 10), 1000), temperature=20)
        .findings[0]
        .verdict
        == "clear"
    ),
    "gate fails: equal models, no bias, 400 rows": lambda r: is_gate_failed(r, 0, 0, 400),
    "gate fails: equal models, 10 points, 4,000 rows": lambda r: is_gate_failed(r, 10, 10, 4000),
    "gate fails: equal models, 20 points, 600 rows": lambda r: is_gate_failed(r, 20, 20, 600),
    "gate fails: equal and similar models, 10 points": lambda r: is_gate_failed(
        r, 10, 10, 4000, 0.8
    ),
    "gate fails: 0 to 15 points": lambda r: is_gate_failed(r, 0, 15, 4000),
    "gate fails: -15 to 15 points": lambda r: is_gate_failed(r, -15, 15, 4000),
    "paired covers: 15 to 0": lambda r: simulate_baseline_change(r, 15, 0)[0],
    "paired covers: 10 to 10": lambda r: simulate_baseline_change(r, 10, 10)[0],
    "paired covers: 10 to -10": lambda r: simulate_baseline_change(r, 10, -10)[0],
    "paired called worse: 10 to 10": lambda r: simulate_baseline_change(r, 10, 10)[1],
    "paired called worse: 10 to 20": lambda r: simulate_baseline_change(r, 10, 20)[1],
}


def main(runs: int, only: str = "") -> None:
    print_rates(RATES, runs, only)
    for verdict, bias in (("shortcut", 15), ("clear", 0)):
        if re.search(only, name := f"rows for {verdict}, without scores and with"):
            needed = (
                find_required_row_count(verdict, bias, use, runs // 10) for use in (False, True)
            )
            print(f"| {name} | {' | '.join(map('{:,}'.format, needed))} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000, *sys.argv[2:])
