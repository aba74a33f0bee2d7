"""Simulate how often a study selects the best candidate, or promotes a biased one.

Run `python -m benchmarks.evidence.selection [RUNS]`.

The models are simulated, so that their true Bias@C is known. All that follows their answers is the
pipeline's own code. A model's margin on a row is its skill, plus a difficulty that all models
share, plus noise of its own, plus a push towards label 1 where the concept is present.
"""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit, ndtr, ndtri

from unshortcut.concepts.concept import Concept
from unshortcut.data import schemas
from unshortcut.data.labels import Labels
from unshortcut.evidence.settings import AuditSettings
from unshortcut.models.inspection import Inspection
from unshortcut.study.findings import audit_runs
from unshortcut.study.params import SelectSettings
from unshortcut.study.promotion import decide_promotion
from unshortcut.study.records import AnnotatedData, AnnotatedInfo, Run, TrainedRun, TrainingSetInfo
from unshortcut.study.selection import select_winner

_SKILL = float(ndtri(0.85))
_MODEL_NOISE = 0.4  # of a margin whose whole spread is 1
_SHORTCUT = 15


@dataclass(frozen=True)
class Scenario:
    rows: int
    biases: dict[str, tuple[float, ...]]  # by training set, for each concept
    best: str | None
    share: float = 0.2  # of the rows, for each concept
    cross_fitted: bool = True
    label_1_with: float = 0.7  # of the rows with a concept; of the others, half
    wrong_labels: float = 0.0


def _push(bias: float) -> float:
    return brentq(lambda push: 100 * (ndtr(_SKILL + push) - ndtr(_SKILL - push)) - bias, -5, 5)


def _simulate_runs(
    scenario: Scenario, rows: pl.DataFrame, rng: np.random.Generator
) -> list[TrainedRun]:
    present = rows.select(pl.col("^concept:.*$")).to_numpy()
    sign = np.where(rows["label"] == "1", 1, -1)
    shared = sign * _SKILL + rng.normal(0, (1 - _MODEL_NOISE**2) ** 0.5, rows.height)
    cells = []
    for name, biases in scenario.biases.items():
        pushes = (present * [_push(bias) for bias in biases]).sum(axis=1)
        margin = shared + pushes + rng.normal(0, _MODEL_NOISE, rows.height)
        scores = {"score:0": expit(-2 * margin), "score:1": expit(2 * margin)}
        predicted = pl.Series("prediction", margin > 0).cast(pl.Int8).cast(pl.String)
        answers = rows.select("id", "split").with_columns(predicted, **scores)
        held_out = answers.filter(pl.col("split") != "train")
        method, _, concept = name.partition("-")
        baseline = None if name == "original" else "original"
        info = TrainingSetInfo(name, method, concept or None, False, "", baseline=baseline)
        cells.append(
            TrainedRun(
                Run(f"m.{name}.s0", "m", "linear", info, 0, "", None, {}, {}),
                Path(),
                held_out.select("id", "split", "prediction"),
                held_out.clear(),
                Inspection([]),
                answers if scenario.cross_fitted else held_out,
                pl.DataFrame(schema=dict.fromkeys(schemas.EDITS.columns, pl.String)),
            )
        )
    return cells


def simulate_study(scenario: Scenario, seed: int) -> tuple[str, bool]:
    """The winner's training set, and whether it is promoted."""
    rng = np.random.default_rng(seed)
    count = len(scenario.biases["original"])
    present = rng.random((scenario.rows, count)) < scenario.share
    ids = pl.int_range(scenario.rows, eager=True).cast(pl.String)
    is_1 = rng.random(scenario.rows) < np.where(present.any(axis=1), scenario.label_1_with, 0.5)
    rows = pl.DataFrame(
        {
            **{"id": ids, "text": ids, "group": "row:" + ids, "label": np.where(is_1, "1", "0")},
            "origin": ["synthetic"] * scenario.rows,
            "split": rng.choice(["train", "dev", "test"], scenario.rows, p=[0.6, 0.15, 0.25]),
            **{f"concept:c{n}": present[:, n] for n in range(count)},
        }
    )
    concepts = [Concept(f"c{n}", "column", "") for n in range(count)]
    cells = _simulate_runs(scenario, rows, rng)
    is_wrong = rng.random(scenario.rows) < scenario.wrong_labels
    rows = rows.with_columns(label=np.where(is_1 != is_wrong, "1", "0"))
    annotated = AnnotatedData(
        rows, AnnotatedInfo(Labels(("0", "1"), "numbers"), concepts, {}, {}, [])
    )
    pairs = pl.DataFrame(schema=dict.fromkeys(schemas.PAIRS.columns, pl.String))
    findings = audit_runs(cells, annotated, pairs, AuditSettings())
    choice = select_winner(findings, SelectSettings())
    winner = findings.get_audit(choice.winner)
    return winner.run.training_set.name, decide_promotion(winner, choice).promoted


SINGLE_FIX_WORKS = Scenario(
    3000, {"original": (30,), "reweight": (15,), "offset": (0,), "swap": (15,)}, "offset"
)
NO_FIX_WORKS = Scenario(3000, dict.fromkeys(SINGLE_FIX_WORKS.biases, (15,)), None)
JOINT_FIX_WORKS = Scenario(
    3000,
    {"original": (15,) * 4, "offset": (0,) * 4}
    | {f"downsample-c{n}": tuple(15 * (m != n) for m in range(4)) for n in range(4)},
    "offset",
    share=0.04,
)
SCENARIOS = {
    "One of three fixes works": SINGLE_FIX_WORKS,
    "The same, with no cross-fitting": replace(SINGLE_FIX_WORKS, cross_fitted=False),
    "Four rare concepts, and one fix for all": JOINT_FIX_WORKS,
    "Every candidate has 15 points": NO_FIX_WORKS,
    "No candidate has a bias": Scenario(3000, dict.fromkeys(NO_FIX_WORKS.biases, (0,)), "original"),
} | {
    f"{name}, with 4% wrong labels and a tie of {tie:.0%}": replace(
        case, wrong_labels=0.04, label_1_with=tie
    )
    for name, case in (("One fix works", SINGLE_FIX_WORKS), ("All have 15 points", NO_FIX_WORKS))
    for tie in (0.7, 0.9)
}


def main(runs: int = 200) -> None:
    print("| Case | Rows | Best chosen | Any promoted | A shortcut promoted |")
    for name, scenario in SCENARIOS.items():
        for rows in (1000, 6000) if scenario.wrong_labels else (1000, 3000, 10_000):
            ends = [simulate_study(replace(scenario, rows=rows), seed) for seed in range(runs)]
            counts = [
                sum(winner == scenario.best for winner, _ in ends),
                sum(promoted for _, promoted in ends),
                sum(up and max(scenario.biases[winner]) >= _SHORTCUT for winner, up in ends),
            ]
            shares = " | ".join(f"{100 * count / runs:.1f}" for count in counts)
            print(f"| {name} | {rows:,} | {shares} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
