from benchmarks.papers.study_table import group_by_training_set


def build_evaluation(training_set, bias):
    return {
        "concept": "food",
        "model": "linear",
        "method": "mask",
        "training_set": training_set,
        "bias_at_c": bias,
        "ci_low": bias - 4,
        "ci_high": bias + 4,
        "accuracy": 90.0,
        "bias_change_low": -1.0,
        "bias_change_high": 1.0,
    }


def test_seeds_are_averaged_and_two_sets_of_one_method_are_not():
    skewed = [build_evaluation("mask-skewed-food", bias) for bias in (20.0, 30.0)]
    table = group_by_training_set([build_evaluation("mask-food", 10.0), *skewed])
    assert table.drop("concept", "model").to_dicts() == [
        {"mask": "+10.0 ±4.0 (90.0)", "mask-skewed": "+25.0 ±4.0 (90.0)"}
    ]
