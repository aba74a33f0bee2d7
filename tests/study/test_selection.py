"""Selection among synthetic candidates. A model is its accuracy by condition and label."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import unshortcut as us
from tests.skewed import build_pipeline, generate_skewed_rows
from tests.support import make_exact_rows
from unshortcut.analysis.results import RelianceResult
from unshortcut.evidence.comparison import EffectChange
from unshortcut.evidence.estimates import Estimate
from unshortcut.evidence.gate import GateResult
from unshortcut.reasons import Reason, list_codes
from unshortcut.study.candidates import CandidateModel, EvaluatedRun
from unshortcut.study.evaluation import Evaluation
from unshortcut.study.params import SelectSettings
from unshortcut.study.records import ORIGINAL_SET
from unshortcut.study.selection import select_model

UNBIASED = [[0.9, 0.9], [0.9, 0.9]]


def build_evaluation(accuracies, row_count=400, expected=(), **fields):
    audit = make_exact_rows(accuracies, row_count, expected=expected)
    (finding,) = audit.findings
    standard_error = (finding.ci_high - finding.ci_low) / 3.92
    estimate = Estimate(finding.bias, finding.bias, standard_error, row_count)
    signed_biases = {} if expected else {"c": estimate}
    evaluation = Evaluation(audit, GateResult(True, [], None), {}, signed_biases=signed_biases)
    return replace(evaluation, **fields)


def build_candidate(name, accuracies, baseline=None, method="reweight", targets=("c",), **options):
    info = replace(ORIGINAL_SET, name=method, method=method, baseline="original")
    run = EvaluatedRun(f"{name}.s0", build_evaluation(accuracies, **options), targets)
    return CandidateModel(name, [run], info if baseline else ORIGINAL_SET, baseline)


BIASED = build_candidate("biased", [[0.9, 0.9], [0.8, 1.0]])
FAIRER = build_candidate("fairer", [[0.89, 0.89], [0.86, 0.92]], BIASED)
WEAK = build_candidate("weak", [[0.8, 0.8], [0.8, 0.8]], BIASED)


def select(*candidates, **settings):
    return select_model(candidates, SelectSettings(**settings))


def select_name(*candidates, **settings):
    return select(*candidates, **settings).candidate_name


def list_exclusions(selection):
    return [row.exclusion_reason and row.exclusion_reason.code for row in selection.ranking]


def test_accuracy_budget_limits_the_cost_of_a_fix():
    assert select_name(BIASED, FAIRER, WEAK, accuracy_budget=0) == "biased"
    assert select_name(BIASED, FAIRER, WEAK, accuracy_budget=1) == "fairer"
    assert select_name(BIASED, WEAK, accuracy_budget=10, recall_budget=20) == "weak"


def test_advice_names_the_candidate_that_only_a_budget_excludes():
    advice = select(replace(BIASED, untried_methods=["swap"]), WEAK).advice
    assert (advice.code, advice.facts["name"]) == ("widen the budgets", "weak")
    assert "add methods" in list_codes(select(replace(BIASED, untried_methods=["swap"])).advice)


def test_shortcut_without_a_signed_bias_still_counts():
    to_middle = build_candidate("to middle", [[0.9] * 3, [0.8, 1.0, 0.8]])
    mild = build_candidate("mild", [[0.89] * 3, [0.88, 0.89, 0.9]])
    selection = select(to_middle, mild, accuracy_budget=5)
    assert (selection.candidate_name, list_exclusions(selection)) == (
        "mild",
        ["has shortcuts", None],
    )
    reliance = {"c": RelianceResult(concept="c", pairs=100, changed=30.0, verdict="shortcut")}
    reliant = build_candidate("reliant", UNBIASED, reliance=reliance)
    assert select_name(reliant, build_candidate("mild", [[0.9] * 2, [0.88, 0.92]])) == "mild"


def test_fix_may_not_lose_a_label_or_worsen_another_concept():
    unbalanced = build_candidate("unbalanced", [[0.74, 1.0], [0.74, 1.0]], BIASED)
    reason = select(BIASED, unbalanced, accuracy_budget=3).ranking[1].exclusion_reason
    assert reason.facts == {"cost": 11, "label": "0", "measure": "recall"}
    assert select_name(BIASED, unbalanced, accuracy_budget=3, recall_budget=11) == "unbalanced"
    assert (
        select_name(BIASED, replace(FAIRER, changes=[EffectChange("other", "worse")])) == "biased"
    )


def test_fix_within_the_recall_budget_beats_a_slightly_better_one_over_it():
    def build(name, accuracies, stratum_recall, baseline=None):
        recalls = {"c": {"0": stratum_recall, "1": stratum_recall}}
        return build_candidate(name, accuracies, baseline, stratum_recalls=recalls)

    baseline = build("biased", [[0.9, 0.9], [0.8, 1.0]], 70)
    costly = build("costly", [[0.95, 0.8]] * 2, 88, baseline)
    cheap = build("cheap", [[0.87, 0.87]] * 2, 84, baseline)
    assert select_name(baseline, costly, cheap) == "cheap"
    assert select_name(baseline, costly, cheap, recall_budget=16) == "costly"


def test_more_accurate_fix_does_not_win_with_more_bias_or_raise_the_bar():
    accurate = build_candidate("accurate", [[0.99, 0.99], [0.78, 1.0]], BIASED)
    assert accurate.accuracy > BIASED.accuracy + 2
    assert select_name(BIASED, accurate) == "biased"
    assert select_name(BIASED, accurate, FAIRER) == "fairer"


def test_model_without_a_shortcut_is_not_fixed():
    baseline = build_candidate("baseline", [[0.9, 0.9], [0.88, 0.92]])
    selection = select(baseline, build_candidate("fixed", UNBIASED, baseline))
    assert (selection.candidate_name, list_exclusions(selection)) == (
        "baseline",
        [None, "not needed"],
    )


def test_constant_model_does_not_win_by_having_no_bias():
    constant = build_candidate("constant", [[1, 0], [1, 0]])
    assert select_name(constant, BIASED, accuracy_budget=100, recall_budget=100) == "biased"


@pytest.mark.parametrize("options", [{"expected": ["c"]}, {"targets": []}])
def test_only_gated_targets_count(options):
    fair = build_candidate("fair", [[0.875] * 2] * 2, row_count=40, **options)
    accurate = build_candidate("accurate", [[0.9, 0.9], [0.85, 0.975]], row_count=40, **options)
    assert select_name(fair, accurate, accuracy_budget=5) == "accurate"


def test_seeds_are_averaged():
    runs = [
        EvaluatedRun("s0", build_evaluation(UNBIASED), ["c"]),
        EvaluatedRun("s1", build_evaluation([[0.9, 0.9], [0.78, 1.0]]), ["c"]),
    ]
    stable = build_candidate("stable", [[0.9] * 2, [0.89, 0.92]])
    assert select_name(CandidateModel("unstable", runs), stable) == "stable"


@pytest.mark.parametrize(
    ("with_concept", "row_count", "expected"),
    [([0.88, 0.9], 400, "swap"), ([0.88, 0.9], 10_000, "blind"), ([0.86, 0.92], 100, "blind")],
)
def test_swap_beats_the_eraser_only_within_a_standard_error(with_concept, row_count, expected):
    swap = build_candidate("swap", [[0.89] * 2, with_concept], BIASED, "swap", row_count=row_count)
    blind = build_candidate("blind", [[0.89] * 2] * 2, BIASED, "blind", row_count=row_count)
    assert select_name(BIASED, blind, swap) == expected


def test_rows_are_dropped_only_if_no_other_fix_works():
    dropping = build_candidate("dropping", UNBIASED, BIASED, "downsample_all")
    weighting = build_candidate("weighting", [[0.89] * 2, [0.87, 0.91]], BIASED)
    assert list_exclusions(select(BIASED, dropping, weighting)) == [
        "has shortcuts",
        "drops rows",
        None,
    ]
    assert select_name(BIASED, dropping, WEAK) == "dropping"


def test_joint_fix_beats_a_slightly_better_fix_of_a_single_concept():
    single = build_candidate("single", [[0.89] * 2] * 2, BIASED)
    joint = build_candidate("joint", [[0.89] * 2, [0.87, 0.91]], BIASED, "swap")
    assert select_name(BIASED, replace(single, omits_targets=True), joint) == "joint"
    assert select_name(BIASED, single, joint) == "single"


def test_model_does_not_win_by_having_few_validation_rows():
    few = build_candidate("few", UNBIASED, row_count=30)
    many = build_candidate("many", [[0.9] * 2, [0.89, 0.91]], row_count=2000)
    assert select_name(few, many) == "many"


def test_only_a_reviewed_concept_excuses_a_loss_of_overall_accuracy():
    baseline = build_candidate(
        "biased", [[0.9, 0.9], [0.8, 1.0]], stratum_recalls={"c": {"0": 75, "1": 75}}
    )
    fixed = build_candidate(
        "fixed", [[0.8] * 2] * 2, baseline, stratum_recalls={"c": {"0": 80, "1": 80}}
    )
    assert select_name(baseline, fixed) == "fixed"
    selection = select(*(replace(item, unreviewed_names=["c"]) for item in (baseline, fixed)))
    assert (selection.candidate_name, list_codes(selection.advice)) == (
        "biased",
        ["name the concepts"],
    )


@pytest.mark.parametrize(
    ("accuracies", "code"),
    [
        ([[0.79, 1.0], [0.79, 1.0]], "costs recall"),
        ([[0.9, 0.9], [0.82, 0.97]], "leaves over half"),
    ],
)
def test_unreviewed_fix_must_halve_the_bias_within_five_points_of_recall(accuracies, code):
    fixed = build_candidate("fixed", accuracies, BIASED)
    assert select_name(BIASED, fixed) == "fixed"
    assert list_exclusions(select(BIASED, replace(fixed, unreviewed_names=["c"]))) == [None, code]


def test_forced_fix_is_selected_unless_it_has_a_veto():
    assert select_model([BIASED, WEAK], SelectSettings(), force=True).candidate_name == "weak"
    selection = select_model(
        [BIASED, WEAK], SelectSettings(), force=True, vetoes={"weak": Reason("not needed")}
    )
    assert selection.candidate_name == "biased"


@pytest.mark.parametrize(("rates", "seed"), [((0.05, 0.95), 0), ((0.25, 0.75), 1), ((0.5, 0.5), 2)])
def test_robust_classifier_and_run_study_return_the_same_model(rates, seed):
    """A study needs some dev and test rows. They are too few to change the selection."""
    splits = np.repeat(["train", "dev", "test"], [1500, 30, 30])
    rows = generate_skewed_rows(len(splits), rates, seed).with_columns(split=pl.Series(splits))
    train_rows = rows.filter(split="train")
    model = us.RobustClassifier(build_pipeline())
    model.fit(train_rows["text"], train_rows["label"], train_rows.select("tag"))
    models = {"mine": {"kind": "estimator", "estimator": "tests.skewed:build_pipeline"}}
    study = us.run_study(rows, {"concepts": {"columns": ["tag"]}, "models": models})
    assert (model.method_ == "original") == (rates[0] == rates[1])
    assert study.winner.split(".")[1].startswith(model.method_)
    texts = rows["text"].to_list()
    assert study.model().predict_proba(texts) == pytest.approx(model.predict_proba(texts), abs=0.02)
