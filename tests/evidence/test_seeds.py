"""Paired comparisons over seeds, and the proportion of a bias that a fix removes."""

import numpy as np
import pytest

from unshortcut.data.dataset import Dataset, Predictions, RowGroups
from unshortcut.data.labels import Labels
from unshortcut.evidence.outcomes import LabeledPredictions
from unshortcut.evidence.seeds import SkewExperiment, compare_seeds, measure_skew_removal


class ModelSimulator:
    """Generates models on shared rows. Their noise depends on the group, and partly on the seed."""

    def __init__(self, rng, row_count=1500):
        self.rng = rng
        self.labels, self.presence = rng.integers(2, size=(2, row_count))
        group_ids = np.arange(row_count) // 3
        self.group_noise = rng.random(row_count)[group_ids]
        classes = Labels(("no", "yes"), "words")
        self.dataset = Dataset(classes, self.labels, RowGroups.from_ids(group_ids))

    def generate_models(self, bias, seed_count=2, accuracy=0.75):
        row_count = len(self.labels)
        accuracies = accuracy + self.presence * (self.labels - 0.5) * bias / 100
        models = []
        for _ in range(seed_count):
            is_shared = self.rng.random(row_count) < 0.7
            noise = np.where(is_shared, self.group_noise, self.rng.random(row_count))
            predictions = Predictions(self.labels ^ (noise >= accuracies))
            models.append(LabeledPredictions(self.dataset, predictions))
        return models

    def generate_experiment(self, direction, biases):
        return SkewExperiment(self.presence, direction, *map(self.generate_models, biases))


def test_comparison_is_mean_over_seeds():
    simulator = ModelSimulator(np.random.default_rng(0), 6000)
    after = simulator.generate_models(0, 3, accuracy=0.7)
    before = simulator.generate_models(30, 3)
    arguments = {"c": simulator.presence}, {"c": 5}
    comparison = compare_seeds(after, before, *arguments)
    biases_by_seed = [
        compare_seeds([model], [baseline], *arguments).changes[0].before
        for model, baseline in zip(after, before, strict=True)
    ]
    (change,) = comparison.changes
    assert change.before == pytest.approx(np.mean(biases_by_seed))
    assert comparison.accuracy.value == pytest.approx(np.mean(comparison.accuracy_by_seed))
    assert change.outcome == "better"
    assert change.ci_low < -27
    assert change.ci_high > -33
    assert comparison.accuracy.ci_low < -5 < comparison.accuracy.ci_high < 0
    assert comparison.recalls["no"].value > 0 > comparison.recalls["yes"].value


@pytest.mark.slow
def test_skew_removal_intervals_cover_true_values_on_reused_rows():
    rng = np.random.default_rng(0)
    is_covered = []
    for _ in range(60):
        experiment = ModelSimulator(rng).generate_experiment(-1, (0, -30, -6))
        removal = measure_skew_removal({"a": experiment, "copy": experiment})
        true_values = (removal.added, 60), (removal.removed, 48), (removal.share, 80)
        is_covered.append([item.ci_low <= value <= item.ci_high for item, value in true_values])
    assert (np.mean(is_covered, axis=0) >= 0.9).all()
    single = measure_skew_removal({"a": experiment}).removed
    width = removal.removed.ci_high - removal.removed.ci_low
    assert width == pytest.approx(2 * (single.ci_high - single.ci_low), rel=0.05)
    assert removal.share.ci_high - removal.share.ci_low < 60


def test_ratio_is_unbounded_if_skew_added_no_bias():
    experiment = ModelSimulator(np.random.default_rng(1)).generate_experiment(1, (0, 0, 0))
    assert measure_skew_removal({"a": experiment}).share.ci_low is None
