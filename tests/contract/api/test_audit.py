"""`audit`: estimates, verdicts, baselines and packs."""

import json

import numpy as np
import polars as pl
import pytest
from fairlearn.metrics import MetricFrame
from sklearn.metrics import accuracy_score

import unshortcut as us
from tests.contract.api.builders import (
    build_audit_arguments,
    build_confusion_counts,
    get_verdicts,
    list_shortcuts,
)

# Accuracy by label, without the concept and then with it.
FAIR = [[0.8, 0.8], [0.8, 0.8]]
BIAS_3 = [[0.8, 0.8], [0.785, 0.815]]
BIAS_20 = [[0.8, 0.8], [0.7, 0.9]]
UNIFORM_ERRORS = [[4200, 900, 900], [900, 4200, 900], [900, 900, 4200]]


def audit_counts(confusion_counts, **options):
    return us.audit(**build_audit_arguments(confusion_counts), **options).table.row(0, named=True)


def audit_accuracies(accuracies, stratum_size=400, **options):
    return audit_counts(build_confusion_counts(accuracies, stratum_size), **options)


def simulate_grouped_rows(class_count):
    rng = np.random.default_rng(class_count)
    rows = pl.DataFrame(
        {
            "label": rng.integers(class_count, size=900),
            "tag": rng.random(900) < 0.4,
            "group": rng.integers(300, size=900),
            "noise": rng.random(900),
        }
    )
    is_overridden = pl.col("tag") & (pl.col("noise") < 0.3)
    fair_prediction = (pl.col("label") + (pl.col("noise") > 0.8)) % class_count
    return rows.with_columns(prediction=pl.when(is_overridden).then(1).otherwise(fair_prediction))


def audit_rows(rows, **options):
    return us.audit(
        labels=rows["label"],
        predictions=rows["prediction"],
        concepts=rows.select("tag"),
        groups=rows["group"],
        **options,
    )


@pytest.mark.parametrize("class_count", [2, 3, 5])
def test_accuracies_and_bias_match_fairlearn(class_count):
    rows = simulate_grouped_rows(class_count)
    metric_frame = MetricFrame(
        metrics=accuracy_score,
        y_true=rows["label"].to_numpy(),
        y_pred=rows["prediction"].to_numpy(),
        sensitive_features=rows.select("tag", "label").to_pandas(),
    )
    without_concept, with_concept = 100 * metric_frame.by_group.to_numpy().reshape(2, -1)
    differences = with_concept - without_concept
    pair_differences = np.subtract.outer(differences, differences)[np.tril_indices(class_count, -1)]
    expected = (pair_differences.mean(), with_concept.mean(), without_concept.mean())
    result = audit_rows(rows)
    assert result.table.select("bias", "acc_c", "acc_noc").row(0) == pytest.approx(expected)
    assert json.loads(json.dumps(result.to_dict()))["concepts"] == result.table.to_dicts()


@pytest.mark.parametrize(
    ("accuracies", "stratum_size", "options", "expected"),
    [
        pytest.param(BIAS_20, 400, {}, "shortcut", id="large bias"),
        pytest.param(BIAS_20, 30, {}, "inconclusive", id="not significant"),
        pytest.param(FAIR, 4000, {}, "clear", id="no bias"),
        pytest.param(FAIR, 100, {}, "inconclusive", id="wide interval"),
        pytest.param(BIAS_3, 20000, {}, "clear", id="significant but under the tolerance"),
        pytest.param(BIAS_3, 20000, {"tolerances": {"cue": 2}}, "shortcut", id="tolerances"),
        pytest.param(BIAS_20, 400, {"tolerance": 30}, "clear", id="tolerance"),
        pytest.param(BIAS_20, 400, {"expected": ["cue"]}, "expected", id="expected"),
        pytest.param([[0.9, 0.9], [0.7, 0.7]], 4000, {}, "clear", id="harder texts"),
        pytest.param([[0.5, 0.5], [0.5, 0.5]], 20000, {}, "inconclusive", id="chance accuracy"),
        pytest.param([[1, 0], [1, 0]], 20000, {}, "inconclusive", id="constant model"),
        pytest.param([[1, 1], [1, 1]], 5, {}, "inconclusive", id="few correct rows"),
        pytest.param(BIAS_20, 400, {"groups": ["a"] * 1600}, "inconclusive", id="single group"),
    ],
)
def test_verdict_follows_interval_and_tolerance(accuracies, stratum_size, options, expected):
    assert audit_accuracies(accuracies, stratum_size, **options)["verdict"] == expected


def test_label_order_sets_the_sign_and_label_names_rename_the_target():
    default = audit_accuracies(BIAS_20)
    reversed_order = audit_accuracies(BIAS_20, label_order=[1, 0])
    assert (default["bias"], default["favours"]) == (20, "1")
    assert (reversed_order["bias"], reversed_order["favours"]) == (-20, "1")
    assert audit_accuracies(BIAS_20, label_names={0: "ok", 1: "toxic"})["favours"] == "toxic"


def test_bias_to_a_middle_label_is_a_shortcut_although_bias_at_c_is_zero():
    accuracies = [[0.7, 0.7, 0.7], [0.6, 0.85, 0.6]]
    ordered = audit_accuracies(accuracies)
    assert (ordered["bias"], ordered["verdict"], ordered["favours"]) == (0, "shortcut", "1")
    assert audit_accuracies(accuracies, label_order="unordered")["bias"] == 25


@pytest.mark.parametrize("label_order", [None, "unordered"])
@pytest.mark.parametrize(
    ("counts_with_concept", "expected"),
    [
        ([[4200, 100, 1700], [100, 4200, 1700], [900, 900, 4200]], "shortcut"),
        ([[4200, 900, 900], [620, 4200, 1180], [900, 900, 4200]], "inconclusive"),
        ([[3000, 1500, 1500], [1500, 3000, 1500], [1500, 1500, 3000]], "clear"),
    ],
)
def test_redirected_errors_decide_the_verdict(counts_with_concept, expected, label_order):
    row = audit_counts([UNIFORM_ERRORS, counts_with_concept], label_order=label_order)
    assert (row["bias"], row["verdict"]) == (0, expected)


def test_labels_that_lack_the_concept_are_excluded_from_the_estimate():
    without_concept = 80 * np.eye(20, dtype=int) + 1
    with_concept = without_concept.copy()
    with_concept[:, 3] += 40 * (np.arange(20) != 3)
    with_concept[7] = 0
    row = audit_counts([without_concept, with_concept], label_order="unordered")
    assert (row["verdict"], row["favours"]) == ("shortcut", "3")
    assert row["bias"] == pytest.approx(81 - 100 * 81 / 140)


@pytest.mark.parametrize(("rare_row_count", "expected_bias"), [(9, 10), (10, -40)])
def test_label_needs_ten_rows_to_enter_the_estimate(rare_row_count, expected_bias):
    without_concept = [[80, 20, 0], [20, 80, 0], [20, 0, 80]]
    with_concept = [[80, 20, 0], [10, 90, 0], [rare_row_count - 2, 0, 2]]
    assert audit_counts([without_concept, with_concept])["bias"] == pytest.approx(expected_bias)


def test_concept_under_a_single_label_can_be_a_shortcut_but_never_clear():
    biased = audit_counts([[[800, 200], [400, 600]], [[0, 0], [50, 950]]])
    fair = audit_counts([[[8000, 2000], [2000, 8000]], [[0, 0], [2000, 8000]]])
    assert (biased["verdict"], biased["bias"]) == ("shortcut", 35)
    assert fair["verdict"] == "inconclusive"


@pytest.mark.parametrize("tag", [False, True, None])
def test_constant_concept_is_inconclusive_with_null_estimates(tag):
    result = us.audit(
        labels=[0, 1] * 50, predictions=[0, 1, 1, 1] * 25, concepts={"c": [tag] * 100}
    )
    row = result.table.select("bias", "ci_low", "p_adjusted", "verdict").row(0)
    assert row == (None, None, None, "inconclusive")


def test_holm_correction_covers_all_concepts():
    arguments = build_audit_arguments(build_confusion_counts([[0.8, 0.8], [0.755, 0.845]]))
    alone = us.audit(**arguments).table.row(0, named=True)
    for period in (2, 4):
        arguments["concepts"][f"noise{period}"] = np.arange(1600) % period == 0
    corrected = us.audit(**arguments).table.row(0, named=True)
    assert corrected["p_adjusted"] == pytest.approx(3 * alone["p_adjusted"])
    assert (alone["verdict"], corrected["verdict"]) == ("shortcut", "inconclusive")


def test_row_order_concept_name_and_unordered_label_codes_do_not_matter():
    rows = simulate_grouped_rows(4)
    expected = audit_rows(rows, label_order="unordered").table.drop("concept", "favours").row(0)
    recoded = rows.sample(fraction=1, shuffle=True, seed=0).with_columns(
        pl.col("label", "prediction").replace_strict({0: 2, 1: 3, 2: 1, 3: 0})
    )
    table = us.audit(
        labels=recoded["label"],
        predictions=recoded["prediction"],
        concepts={"roma": recoded["tag"]},
        groups=recoded["group"],
        label_order="unordered",
    ).table
    assert table.drop("concept", "favours").row(0) == pytest.approx(expected)
    assert table["favours"].item() == "3"


def test_rows_with_an_unknown_tag_are_excluded():
    rows = simulate_grouped_rows(3)
    is_known = (pl.col("group") % 5 > 0) & (pl.int_range(pl.len()) % 7 > 0)
    masked = audit_rows(rows.with_columns(tag=pl.when(is_known).then("tag"))).table
    assert masked.row(0) == pytest.approx(audit_rows(rows.filter(is_known)).table.row(0))


def test_equal_texts_form_one_group_unless_rows_are_declared_independent():
    texts = [f"text {index // 20}" for index in range(1600)]
    independent = audit_accuracies(BIAS_20)
    assert audit_accuracies(BIAS_20, texts=texts)["verdict"] == "inconclusive"
    assert audit_accuracies(BIAS_20, texts=texts, independent_rows=True) == independent
    assert audit_accuracies(BIAS_20, groups=[None] * 1600) == independent


def test_scores_reveal_a_bias_that_changes_no_prediction():
    arguments = build_audit_arguments(build_confusion_counts(FAIR, 4000))
    scores = 0.2 + 0.5 * arguments["predictions"] + 0.15 * arguments["concepts"]["cue"]
    assert get_verdicts(us.audit(**arguments)) == {"cue": "clear"}
    table = us.audit(**arguments, scores=scores, score_of=1).table
    assert table.select("bias", "verdict").row(0) == (pytest.approx(30), "shortcut")


def test_scores_near_one_half_do_not_hide_a_bias_of_the_predictions():
    arguments = build_audit_arguments(build_confusion_counts(BIAS_20))
    scores = 0.49 + 0.02 * arguments["predictions"]
    assert get_verdicts(us.audit(**arguments, scores=scores, score_of=1)) == {"cue": "shortcut"}


@pytest.mark.parametrize(
    ("baseline_accuracies", "model_accuracies", "expected"),
    [
        (BIAS_20, FAIR, "better"),
        (BIAS_20, [[0.8, 0.8], [0.6, 1.0]], "worse"),
        (BIAS_20, [[0.8, 0.8], [0.9, 0.7]], "new shortcut"),
        (BIAS_20, BIAS_20, "no clear change"),
    ],
)
def test_baseline_comparison_classifies_the_change(baseline_accuracies, model_accuracies, expected):
    arguments = build_audit_arguments(build_confusion_counts(model_accuracies))
    baseline = build_audit_arguments(build_confusion_counts(baseline_accuracies))["predictions"]
    result = us.audit(
        **arguments, baseline=np.array(["no", "yes"])[baseline], baseline_map={"no": 0, "yes": 1}
    )
    assert [change["outcome"] for change in result.to_dict()["changes"]] == [expected]


@pytest.fixture(scope="module")
def mistagged_arguments():
    """Return a fair model's rows, with tag errors that correlate with its predictions."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=3000)
    predictions = labels ^ (rng.random(3000) < 0.2)
    true_tags = rng.random(3000) < 0.4
    is_wrong = rng.random(3000) < np.where(true_tags == predictions, 0.05, 0.35)
    return {
        "texts": [f"{index} {'soup' if tag else 'view'}" for index, tag in enumerate(true_tags)],
        "labels": labels,
        "predictions": predictions,
        "concepts": {"food": true_tags ^ is_wrong},
    }


@pytest.fixture(scope="module")
def checked_rows(mistagged_arguments):
    sample = us.audit(**mistagged_arguments).rows_to_check(400)
    return sample.with_columns(food=pl.col("text").str.contains("soup"))


def test_checked_rows_remove_a_bias_caused_by_wrong_tags(mistagged_arguments, checked_rows):
    uncorrected = us.audit(**mistagged_arguments).table.row(0, named=True)
    corrected = us.audit(**mistagged_arguments, checked=checked_rows).table.row(0, named=True)
    assert (uncorrected["verdict"], corrected["verdict"]) == ("shortcut", "inconclusive")
    assert corrected["ci_low"] < 0 < corrected["ci_high"] < uncorrected["ci_low"]

    first_answers = checked_rows.with_columns(
        food=pl.when(pl.int_range(pl.len()) < 150).then("food")
    )
    partial = us.audit(**mistagged_arguments, checked=first_answers).table.row(0, named=True)
    assert partial["ci_low"] < 0 < partial["ci_high"]
    assert partial["ci_high"] - partial["ci_low"] > corrected["ci_high"] - corrected["ci_low"]


@pytest.mark.parametrize(
    "corrupt",
    [
        pytest.param(lambda rows: rows.with_columns(food=None), id="no answers"),
        pytest.param(lambda rows: rows.filter("food"), id="positive rows only"),
        pytest.param(lambda rows: rows.head(5), id="under 30 answers"),
        pytest.param(lambda rows: rows.with_columns(food=pl.lit("maybe")), id="invalid answer"),
        pytest.param(lambda rows: rows.select("text", "food"), id="no ids"),
        pytest.param(lambda rows: pl.concat([rows, rows.head(1)]), id="duplicate row"),
    ],
)
def test_checked_rows_must_be_a_random_sample(mistagged_arguments, checked_rows, corrupt):
    with pytest.raises(us.InputError, match="checked"):
        us.audit(**mistagged_arguments, checked=corrupt(checked_rows))


def build_identity_rows(override_rates):
    """Return comments on groups of people, and predictions that are 85% accurate.

    `override_rates` has the probability that a word forces the label 1, or 0 if it is negative.
    """
    rng = np.random.default_rng(0)
    vocabulary = ["Muslims", "Hindus", "teenagers", "women", "Germans", "trains"]
    words = rng.choice(vocabulary, 6000, p=[0.05, 0.05, 0.1, 0.1, 0.1, 0.6])
    labels = rng.integers(2, size=6000)
    rates = np.array([override_rates.get(word, 0) for word in words])
    fair_predictions = labels ^ (rng.random(6000) < 0.15)
    predictions = np.where(rng.random(6000) < np.abs(rates), rates > 0, fair_predictions)
    texts = [f"Comment {index} on {word}." for index, word in enumerate(words)]
    return words, {"texts": texts, "labels": labels, "predictions": predictions}


def test_pack_is_a_shortcut_when_its_groups_cancel_out():
    _, fair_arguments = build_identity_rows({})
    assert list_shortcuts(us.audit(**fair_arguments, concepts="identity").pack_table) == []
    _, arguments = build_identity_rows({"Muslims": 0.4, "Hindus": 0.4, "teenagers": -0.4})
    result = us.audit(**arguments, concepts="identity")
    assert get_verdicts(result) == {"identity": "shortcut"}
    groups = result.pack_table.filter(level="group")
    assert set(list_shortcuts(groups)) == {"identity/religion", "identity/age"}
    exempt = us.audit(**arguments, concepts="identity", expected=["identity"])
    assert set(exempt.pack_table["verdict"]) == {"expected"}


def test_pack_table_gives_false_positive_rates_and_blames_only_the_biased_group():
    words, arguments = build_identity_rows({"Muslims": 0.9, "Hindus": 0.9})
    table = us.audit(**arguments, concepts="identity").pack_table
    is_member = np.isin(words, ["Muslims", "Hindus"])
    is_negative = arguments["labels"] == 0
    expected = [
        100 * arguments["predictions"][mask & is_negative].mean()
        for mask in (is_member, ~is_member)
    ]
    religion = table.filter(concept="identity/religion")
    assert religion.select("fpr", "fpr_rest").row(0) == pytest.approx(expected)
    assert list_shortcuts(table.filter(level="group")) == ["identity/religion"]
