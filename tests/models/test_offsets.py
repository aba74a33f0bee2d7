"""Every trainable kind learns the tied word without offsets, and hardly with them."""

from dataclasses import replace

import pytest

import unshortcut as us
from tests.skewed import generate_skewed_rows, measure_accuracy, measure_cue_effect
from tests.support import save_tiny_network
from unshortcut.models import get_model_class
from unshortcut.models.contract import Examples

ROWS = generate_skewed_rows()
SLOW = pytest.mark.slow
NETWORK = {"epochs": 3, "learning_rate": 0.01}


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("linear", {}),
        ("linear", {"learner": "svm"}),
        ("estimator", {"estimator": "tests.skewed:build_pipeline"}),
        pytest.param("tsetlin", {"encoder": None, "clauses": 300}, marks=SLOW),
        pytest.param("bilstm", {"epochs": 1, "learning_rate": 0.01}, marks=SLOW),
        pytest.param("encoder", {**NETWORK, "freeze_embeddings": False}, marks=SLOW),
        pytest.param("lora", NETWORK, marks=SLOW),
    ],
)
def test_offsets_remove_most_of_the_sway(kind, settings, tmp_path):
    if kind in ("encoder", "lora"):
        settings = {
            **settings,
            "pretrained": str(save_tiny_network(tmp_path, kind, ROWS["text"], 0.1)),
        }
    sets = us.rebalance(texts=ROWS["text"], labels=ROWS["label"], concepts={"z": ["zorp"]})
    baseline_examples = Examples(sets.texts, list(map(str, sets.labels)), sets.weights.tolist())
    model = get_model_class(kind)
    before, after = (
        model.fit(examples, model.settings(**settings), 0).predict
        for examples in (
            baseline_examples,
            replace(baseline_examples, offsets=sets.offsets.tolist()),
        )
    )
    assert "offsets" in model.capabilities
    assert measure_cue_effect(before) > 25
    assert abs(measure_cue_effect(after)) < measure_cue_effect(before) / 2
    assert measure_accuracy(after) > max(measure_accuracy(before), 62)
