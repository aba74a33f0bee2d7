"""Simulate the false positive rate and the power of the identity pack's tests.

Run `python -m benchmarks.evidence.packs [RUNS]`.
"""

import sys
from collections import Counter
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

import numpy as np
import polars as pl

import unshortcut as us
from unshortcut.concepts.packs import load_pack

PACK = load_pack("identity")
GROUPS = PACK.definition.groups
ROWS = 3_000
# The pulls of the model, and of its baseline if it has one.
CASES: dict[str, tuple[dict[str, float], dict[str, float] | None]] = {
    "no bias": ({}, None),
    "no bias, equal baseline": ({}, {}),
    "every group biased, equal baseline": (dict.fromkeys(GROUPS, 0.26),) * 2,
    "every group +12": (dict.fromkeys(GROUPS, 0.12), None),
    "one group +30": ({"religion": 0.3}, None),
    "one member +60": ({"women": 0.6}, None),
    "every group from +26 to +6": (dict.fromkeys(GROUPS, 0.06), dict.fromkeys(GROUPS, 0.26)),
}


def generate_comments(count: int, random: np.random.Generator, share: float = 0.4) -> pl.DataFrame:
    """Each group is as common as the next, and those who are mentioned have more labels of 1."""
    rows = []
    for number in range(count):
        group = member = word = ""
        if random.random() < share:
            group = list(GROUPS)[random.integers(len(GROUPS))]
            member = list(GROUPS[group])[random.integers(len(GROUPS[group]))]
            word = PACK.substitutes.forms[member]["many"][0]
        label = int(random.random() < (0.55 if word else 0.4))
        rows.append((f"Comment {number} on {word or 'trains'}.", label, group, member))
    return pl.DataFrame(rows, ["text", "label", "group", "member"], orient="row")


def predict(
    rows: pl.DataFrame, biases: Mapping[str, float], random: np.random.Generator
) -> np.ndarray:
    """Right 85% of the time. A pull is the chance that a mention decides for 1, or for 0."""
    row_biases = np.array(
        [biases.get(g, biases.get(m, 0)) for g, m in rows["group", "member"].rows()]
    )
    fair = rows["label"].to_numpy() ^ (random.random(rows.height) < 0.15)
    return np.where(random.random(rows.height) < np.abs(row_biases), row_biases > 0, fair).astype(
        int
    )


def is_pack_flagged(
    rows: pl.DataFrame, predictions: np.ndarray, baseline: np.ndarray | None = None
) -> bool:
    """Return whether an audit of the pack reports a shortcut, or a change from `baseline`."""
    result = us.audit(
        labels=rows["label"],
        predictions=predictions,
        baseline=baseline,
        texts=rows["text"],
        concepts="identity",
    )
    return has_finding(result, baseline is not None)


def has_finding(result: us.AuditResult, has_baseline: bool) -> bool:
    """Return whether `result` has a shortcut or, with a baseline, a significant change."""
    if not has_baseline:
        return "shortcut" in result.table["verdict"]
    changes = [*result.changes, *(p.change for f in result.findings for p in f.parts)]
    unchanged = ("no clear change", "not comparable", "within tolerance")
    return any(change and change.outcome not in unchanged for change in changes)


def main(runs: int) -> None:
    random = np.random.default_rng(0)
    rows = generate_comments(ROWS, random)
    groups = {name: rows["group"] == name for name in GROUPS}
    print(f"Percent of {runs} audits of {ROWS:,} rows with a finding, or with a change.")
    for name, (biases, earlier) in CASES.items():
        counts = Counter[str]()
        for _ in range(runs if "no bias" in name or biases == earlier else runs // 4):
            predictions = predict(rows, biases, random)
            baseline_predictions = predict(rows, earlier or {}, random)
            baseline = None if earlier is None else baseline_predictions
            counts["runs"] += 1
            counts["pack"] += is_pack_flagged(rows, predictions, baseline)
            result = us.audit(
                labels=rows["label"], predictions=predictions, baseline=baseline, concepts=groups
            )
            counts["groups one by one"] += has_finding(result, baseline is not None)
        done = counts.pop("runs")
        print(name, f"({done} runs)", {d: round(100 * n / done, 1) for d, n in counts.items()})


def count_flip_false_positives(run_count: int, concepts: Any, **flip_options: Any) -> int:
    """Count the runs in which `flip` reports a shortcut for a model that ignores every cue.

    The model predicts from a hash of the text, so any edit can change its prediction.
    """
    texts = generate_comments(300, np.random.default_rng(0), share=1)["text"]
    false_positive_count = 0
    for run in range(run_count):

        def predict_from_hash(batch: list[str], run: int = run) -> list[int]:
            return [int(blake2b(f"{run} {text}".encode()).digest()[0] < 64) for text in batch]

        result = us.flip(model=predict_from_hash, texts=texts, concepts=concepts, **flip_options)
        false_positive_count += "shortcut" in result.table["verdict"]
    return false_positive_count


if __name__ == "__main__":
    main(runs := int(sys.argv[1]) if sys.argv[1:] else 200)
    alarms = count_flip_false_positives(runs // 2, "identity")
    print(f"Templates and swaps of an erratic model: {alarms} false alarms in {runs // 2} runs.")
