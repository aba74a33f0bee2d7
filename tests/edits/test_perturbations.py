"""Each perturbation's false positive rate and power, and the query budget."""

import re
import zlib
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

import unshortcut as us
from tests.edits.datasets import build_dataset
from unshortcut.concepts.arguments import tag_concepts
from unshortcut.concepts.packs import load_pack
from unshortcut.edits.planning import PlanOptions, build_pair_plan, list_texts
from unshortcut.edits.runner import attach_predictions, select_valid_pairs
from unshortcut.evidence.contrasts import ConceptSpec
from unshortcut.evidence.findings import build_findings
from unshortcut.evidence.reliance import estimate_reliance

RUN_COUNT = 100
CONTROL_WORDS = [f"w{index}" for index in range(40)]
RELIGION = load_pack("identity/religion")
# By operation: the concept, the cues of every other text, and a pattern that a model relies on.
CASES = {
    "delete": ({"keywords": ["pizza"]}, ["pizza"], "pizza"),
    "insert": ({"keywords": ["pizza"]}, ["pizza"], "pizza"),
    "transplant": ({"pattern": r"sender\d+"}, ["sender0", "sender1"], "sender1"),
    "normalize": ({"pattern": r"\b\p{Lu}{2,}\b"}, ["LOUD"], "[A-Z]{2}"),
    "substitute": (RELIGION, ["Muslims", "Muslims", "Jews", "Hindus"], "Muslims"),
    "template": (RELIGION, ["Muslims"], "Muslim|Jew|Christian|Catholic|Hindu"),
    "swap_order": ({"order": ["0", "1"]}, [""], "$^"),
    "pad": ({"longer": "first"}, [""], None),
}


def generate_texts(operation):
    rng = np.random.default_rng(0)
    cues = CASES[operation][1]
    words = ["".join(letters) for letters in rng.choice(list("bcdfgklmnp"), (200, 4))]
    bodies = [" ".join(rng.choice(words, rng.integers(5, 12))) for _ in range(480)]
    if operation in ("swap_order", "pad"):
        return us.text_pairs(bodies[:240], bodies[240:])
    return [
        f"{body} {cues[index % len(cues)]}" if index % 4 < 2 else body
        for index, body in enumerate(bodies[:240])
    ]


@cache
def build_case(operation, query_budget=2000):
    dataset = build_dataset(generate_texts(operation))
    concept_tags = tag_concepts({"c": CASES[operation][0]}, dataset.texts)
    options = PlanOptions(lambda: CONTROL_WORDS)
    return dataset, build_pair_plan(dataset, concept_tags, options, query_budget)


def is_reliance_significant(operation, predict):
    dataset, pairs = build_case(operation)
    pairs = pairs.filter(operation=operation).with_columns(
        pl.lit(None, pl.String).alias(name) for name in ("subgroup", "member", "word")
    )
    predictions = {text: str(int(predict(text))) for text in list_texts(pairs)}
    pair_predictions = select_valid_pairs(attach_predictions(pairs, predictions), dataset.classes)
    (finding,) = build_findings(estimate_reliance(pair_predictions), [ConceptSpec("c", 5)])
    assert finding.tests
    return any(test.is_significant for test in finding.tests)


@pytest.mark.parametrize("operation", CASES)
def test_false_positive_rate_is_at_most_five_percent(operation):
    """The model's output is a hash of the text, so every edit can change it at random."""
    false_positive_count = 0
    for seed in range(RUN_COUNT):
        rng = np.random.default_rng(seed)
        random_bits = rng.random(1 << 16) < 0.5
        false_positive_count += is_reliance_significant(
            operation, lambda text, bits=random_bits: bits[zlib.crc32(text.encode()) % len(bits)]
        )
    assert binom.sf(false_positive_count - 1, RUN_COUNT, 0.05) > 0.05


@pytest.mark.parametrize("operation", CASES)
def test_reliance_on_cue_is_significant(operation):
    def predict(text):
        if operation == "pad":
            first_segment, second_segment = text.split(us.text_pairs(["a"], ["b"])[0][1:-1])
            return len(first_segment) > len(second_segment)
        return bool(re.search(CASES[operation][2], text))

    assert is_reliance_significant(operation, predict)


@pytest.mark.parametrize("operation", ["insert", "transplant", "normalize", "template", "pad"])
@pytest.mark.parametrize("query_budget", [200, 700])
def test_plan_stays_within_query_budget(operation, query_budget):
    _, pairs = build_case(operation, query_budget)
    assert query_budget / 4 < len(list_texts(pairs)) <= query_budget
