"""Golden values of Bias@C and its interval, recorded from release 0abd382.

Each case audits one concept, so no interval depends on a correction across concepts. The data
come from `np.random.RandomState`, whose stream NumPy keeps constant between releases.
"""

from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import unshortcut as us

# The output of `rows_to_check(150)` for the case "weighted", with the true tags filled in.
CHECKED_ROWS_PATH = Path(__file__).with_name("golden_checked_rows.csv")

# Case name: (bias, ci_low, ci_high), in percentage points.
GOLDEN_VALUES = {
    "binary": (24.87545767, 13.16007671, 36.61079683),
    "binary, few rows": (40.02986858, 2.49781466, 77.44092670),
    "binary, imbalanced": (-41.24888330, -54.14453502, -26.95509677),
    "grouped": (33.55006607, 21.80622726, 45.19133222),
    "grouped by text": (33.55006607, 21.80622726, 45.19133222),
    "grouped, dominant group": (32.64498447, 19.55239476, 45.67270040),
    "scores": (27.25788758, 22.44751974, 32.25093740),
    "weighted": (18.45619641, -3.45525479, 40.36764761),
    "ordinal, 3 labels": (14.75071994, 7.33547082, 22.37139536),
    "ordinal, 5 labels, grouped": (-10.28305809, -14.88708911, -5.34380880),
    "unordered, 2 labels": (26.47769382, 14.77111186, 38.39779120),
    "unordered, 3 labels": (35.31961816, 24.03699984, 46.24380141),
    "unordered, 4 labels, grouped": (23.88369487, 12.90442409, 34.81328044),
}


def simulate_rows(seed, row_count, label_probabilities, target_label=1, group_size=1):
    """Return `audit` arguments for a model that the concept biases to `target_label`."""
    rng = np.random.RandomState(seed)
    class_count = len(label_probabilities)
    group_ids = rng.randint(row_count // group_size, size=row_count)
    labels = rng.choice(class_count, row_count, p=label_probabilities)
    tags = rng.rand(row_count) < 0.25 + 0.3 * labels / (class_count - 1)
    noise = rng.rand(row_count)
    override_noise = rng.rand(row_count)
    if group_size > 1:
        noise = noise[group_ids]
        override_noise = override_noise[group_ids]
    wrong_labels = (labels + rng.randint(1, class_count, row_count)) % class_count
    predictions = np.where(noise < 0.8, labels, wrong_labels)
    predictions = np.where(tags & (override_noise < 0.3), target_label, predictions)
    arguments = {"labels": labels, "predictions": predictions, "concepts": {"food": tags}}
    if group_size > 1:
        arguments["groups"] = group_ids
    return arguments


def build_dominant_group_case():
    """Return rows of which a quarter share one group, which lowers the degrees of freedom."""
    arguments = simulate_rows(5, 800, [0.5, 0.5], group_size=2)
    arguments["groups"][:200] = 0
    return arguments


def build_duplicate_text_case():
    """Return the case "grouped", with equal texts in place of `groups`."""
    arguments = simulate_rows(4, 1200, [0.5, 0.5], group_size=6)
    arguments["texts"] = [f"text {group_id}" for group_id in arguments.pop("groups")]
    return arguments


def build_score_case():
    """Return rows that have probabilities of the label 1 in place of predictions."""
    arguments = simulate_rows(6, 1000, [0.5, 0.5])
    del arguments["predictions"]
    noise = np.random.RandomState(60).randn(1000)
    logits = 3 * arguments["labels"] - 1.5 + arguments["concepts"]["food"] + noise
    return arguments | {"scores": expit(logits), "score_of": 1}


def build_weighted_case():
    """Return rows with 15% wrong tags, and a sample with unequal inclusion probabilities."""
    arguments = simulate_rows(7, 1500, [0.5, 0.5])
    is_wrong = np.random.RandomState(70).rand(1500) < 0.15
    return arguments | {
        "concepts": {"food": arguments["concepts"]["food"] ^ is_wrong},
        "texts": [f"text {index}" for index in range(1500)],
        "checked": CHECKED_ROWS_PATH,
    }


UNORDERED = {"label_order": "unordered"}
CASES = {
    "binary": lambda: simulate_rows(1, 1000, [0.5, 0.5]),
    "binary, few rows": lambda: simulate_rows(2, 90, [0.5, 0.5]),
    "binary, imbalanced": lambda: simulate_rows(3, 2000, [0.9, 0.1], target_label=0),
    "grouped": lambda: simulate_rows(4, 1200, [0.5, 0.5], group_size=6),
    "grouped by text": build_duplicate_text_case,
    "grouped, dominant group": build_dominant_group_case,
    "scores": build_score_case,
    "weighted": build_weighted_case,
    "ordinal, 3 labels": lambda: simulate_rows(8, 1500, [0.3, 0.3, 0.4], target_label=2),
    "ordinal, 5 labels, grouped": lambda: simulate_rows(9, 3000, [0.2] * 5, 0, group_size=4),
    "unordered, 2 labels": lambda: simulate_rows(10, 1000, [0.5, 0.5]) | UNORDERED,
    # The largest of several one-vs-rest biases is reported, at the level 0.05 / label count.
    "unordered, 3 labels": lambda: simulate_rows(11, 1500, [0.3, 0.3, 0.4]) | UNORDERED,
    "unordered, 4 labels, grouped": lambda: simulate_rows(12, 2400, [0.25] * 4, 2, 4) | UNORDERED,
}


def compute_reference_bias(arguments):
    """Compute Bias@C from its definition in docs/method.md, without unshortcut."""
    labels = arguments["labels"]
    tags = arguments["concepts"]["food"]
    if "scores" in arguments:
        outcomes = np.where(labels == 1, arguments["scores"], 1 - arguments["scores"])
    else:
        outcomes = arguments["predictions"] == labels
    differences = [
        100
        * (outcomes[tags & (labels == label)].mean() - outcomes[~tags & (labels == label)].mean())
        for label in np.unique(labels)
    ]
    if arguments.get("label_order") == "unordered":
        return max(
            difference - np.delete(differences, index).mean()
            for index, difference in enumerate(differences)
        )
    return np.mean([higher - lower for lower, higher in combinations(differences, 2)])


@pytest.mark.parametrize("case_name", CASES)
def test_bias_and_interval_match_golden_values(case_name):
    table = us.audit(**CASES[case_name]()).table
    actual = table.select("bias", "ci_low", "ci_high").row(0)
    assert actual == pytest.approx(GOLDEN_VALUES[case_name], abs=1e-6)


@pytest.mark.parametrize("case_name", [name for name in CASES if name != "weighted"])
def test_golden_bias_matches_the_definition(case_name):
    expected = compute_reference_bias(CASES[case_name]())
    assert GOLDEN_VALUES[case_name][0] == pytest.approx(expected, abs=1e-6)


def test_weighted_bias_equals_bias_of_true_tags_when_every_row_is_checked():
    true_arguments = simulate_rows(7, 1500, [0.5, 0.5])
    expected = compute_reference_bias(true_arguments)
    arguments = build_weighted_case() | {"checked": None}
    true_tags = pl.DataFrame({"text": arguments["texts"], **true_arguments["concepts"]})
    sample = us.audit(**arguments).rows_to_check(1500)
    arguments["checked"] = sample.drop("food").join(true_tags, on="text")
    assert us.audit(**arguments).table["bias"].item() == pytest.approx(expected, abs=1e-6)
    _, ci_low, ci_high = GOLDEN_VALUES["weighted"]
    assert ci_low < expected < ci_high
