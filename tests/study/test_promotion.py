"""Promotion of synthetic models.

A model is its accuracy on labels 0 and 1 without the concept, and then with it.
"""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from tests.support import collect_reason_codes
from unshortcut.analysis.results import RelianceResult
from unshortcut.concepts.concept import Concept
from unshortcut.data import schemas
from unshortcut.data.labels import Labels
from unshortcut.evidence.settings import AuditSettings
from unshortcut.models.inspection import Inspection
from unshortcut.report.messages import format_message
from unshortcut.study.champion import (
    ModelOutputs,
    compare_to_champion,
    find_incumbent,
    list_training_texts,
)
from unshortcut.study.evaluation import POOLED_SPLIT
from unshortcut.study.evaluator import Evaluator
from unshortcut.study.findings import audit_runs
from unshortcut.study.params import SelectSettings
from unshortcut.study.promotion import decide_promotion
from unshortcut.study.records import ORIGINAL_SET, AnnotatedData, AnnotatedInfo, Run, TrainedRun
from unshortcut.study.selection import select_winner

FAIR = [0.8] * 4
BIASED = [0.8, 0.8, 0.7, 0.9]
VERY_BIASED = [0.8, 0.8, 0.5, 0.95]
SPLITS = ("dev", "test", "test_partner", "train")
RELIANCE = RelianceResult(concept="c", pairs=100, changed=30.0, verdict="shortcut")
FIXED_SET = replace(ORIGINAL_SET, name="offset", method="offset", baseline="original")


def build_empty_table(schema):
    return pl.DataFrame(schema=dict.fromkeys(schema.columns, pl.String))


class Study:
    """Rows with `stratum_size` rows in each stratum of each split."""

    def __init__(self, stratum_size=2000):
        blocks, ranks = np.divmod(np.arange(4 * len(SPLITS) * stratum_size), stratum_size)
        self.quantiles = ranks / stratum_size
        self.strata = blocks % 4
        self.split_indices = blocks // 4
        ids = np.arange(len(blocks)).astype(str)
        rows = pl.DataFrame(
            {
                **dict.fromkeys(["id", "group", "text"], ids),
                "split": np.array(SPLITS)[self.split_indices],
                "label": (self.strata % 2).astype(str),
                "concept:c": self.strata >= 2,
            }
        )
        info = AnnotatedInfo(
            Labels(("0", "1"), "numbers"), [Concept("c", "column", "")], {}, {}, []
        )
        self.annotated = AnnotatedData(rows.with_columns(origin=pl.lit("synthetic")), info)

    def build_run(self, model, accuracies, info=ORIGINAL_SET):
        """`accuracies` is a list, or a list by split. A missing split has those of dev."""
        by_split = accuracies if isinstance(accuracies, dict) else {"dev": accuracies}
        table = np.array([by_split.get(split, by_split["dev"]) for split in SPLITS])
        is_correct = self.quantiles < table[self.split_indices, self.strata]
        y_pred = pl.Series(np.where(is_correct, self.strata % 2, 1 - self.strata % 2).astype(str))
        predictions = self.annotated.rows.select("id", "split", prediction=y_pred)
        predictions = predictions.filter(pl.col("split") != "train")
        run = Run(f"{model}.{info.name}.s0", model, "linear", info, 0, "", None, {}, {})
        pairs = build_empty_table(schemas.EDITS)
        return TrainedRun(
            run, None, predictions, predictions.clear(), Inspection([]), predictions, pairs
        )

    def decide(
        self, accuracies, champion=None, baseline=None, edit=lambda audit: audit, **settings
    ):
        runs = [self.build_run("new", baseline or accuracies)]
        if baseline:
            runs.append(self.build_run("new", accuracies, FIXED_SET))
        findings = audit_runs(
            runs, self.annotated, build_empty_table(schemas.PAIRS), AuditSettings()
        )
        selection = select_winner(findings, SelectSettings(**settings))
        audit = edit(findings.audits[-1])
        if isinstance(champion, list):
            champion = ModelOutputs.from_run(self.build_run("old", champion))
        evaluator = Evaluator(self.annotated, AuditSettings())
        challenger = ModelOutputs.from_run(runs[-1])
        comparison = champion and compare_to_champion(evaluator, audit, challenger, champion)
        return decide_promotion(audit, selection, comparison)


STUDY = Study()


@pytest.mark.parametrize(
    ("accuracies", "stratum_size", "outcome", "decision", "code"),
    [
        (FAIR, 2000, "proven", "ship", "all clear"),
        (FAIR, 100, "unproven", "ship", "but inconclusive"),
        (FAIR, 20, "refused", "not enough evidence", "but underpowered"),
        (BIASED, 2000, "refused", "do not ship", "shortcut"),
        ([0.5] * 4, 2000, "refused", "do not ship", "chance"),
        ({"dev": FAIR, "test": BIASED}, 2000, "refused", "do not ship", "vetoed"),
        ({"dev": FAIR, "test_partner": BIASED}, 2000, "refused", "do not ship", "vetoed"),
        ({"dev": FAIR, "test": [0.5] * 4}, 2000, "refused", "do not ship", "vetoed on test"),
    ],
)
def test_decision_without_a_champion(accuracies, stratum_size, outcome, decision, code):
    promotion = Study(stratum_size).decide(accuracies)
    assert (promotion.outcome, promotion.decision) == (outcome, decision)
    assert code in collect_reason_codes(promotion.reason)


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        ({"reliance": {"c": RELIANCE}}, "refused"),
        ({"joint_shortcuts": ["c"]}, "refused"),
        ({"test_shortcuts": {POOLED_SPLIT: {"c": ""}}}, "refused"),
        ({"test_shortcuts": {"test": {"c": ""}}}, "refused"),
        ({"accepted_associations": ["c"]}, "unproven"),
    ],
)
def test_every_kind_of_evidence_counts(fields, outcome):
    def edit(audit):
        return replace(audit, evaluation=replace(audit.evaluation, **fields))

    assert STUDY.decide(FAIR, edit=edit).outcome == outcome


def test_flip_test_can_veto():
    assert not STUDY.decide(FAIR, edit=lambda audit: replace(audit, flips=[RELIANCE])).promoted


def test_weak_evidence_is_promoted_only_on_request():
    promotion = Study(20).decide(FAIR, require_evidence=False)
    assert (promotion.outcome, promotion.decision) == ("unproven", "not enough evidence")


@pytest.mark.parametrize(
    ("split", "accuracies", "settings", "is_promoted"),
    [
        ("test", [0.75] * 4, {}, True),  # accuracy on the training source is not limited here
        ("test", [0.92, 0.72] * 2, {}, False),
        ("test", [0.92, 0.72] * 2, {"recall_budget": 13}, True),
        ("test_partner", [0.92, 0.72] * 2, {}, False),
        ("test_partner", [0.77] * 4, {}, False),
        ("test_partner", [0.77] * 4, {"accuracy_budget": 3}, True),
    ],
)
def test_budgets_limit_the_losses_on_test_sets(split, accuracies, settings, is_promoted):
    promotion = STUDY.decide({"dev": FAIR, split: accuracies}, baseline=BIASED, **settings)
    assert (
        promotion.promoted
        == is_promoted
        == ("over budget" not in collect_reason_codes(promotion.reason))
    )


def test_loss_over_the_budget_is_not_promoted_over_a_failing_champion():
    promotion = STUDY.decide({"dev": FAIR, "test_partner": [0.7] * 4}, VERY_BIASED, BIASED)
    assert not promotion.promoted
    assert promotion.champion_fault


@pytest.mark.parametrize(
    ("winner", "champion", "stratum_size", "outcome", "code"),
    [
        (BIASED, FAIR, 2000, "refused", "gate failed"),
        ([0.82] * 4, FAIR, 2000, "proven", "beside the champion"),
        ([0.79] * 4, BIASED, 2000, "proven", "fairer than the champion"),
        ([0.79] * 4, FAIR, 2000, "refused", "points less accurate"),
        ([0.75] * 4, BIASED, 2000, "refused", "points less accurate"),
        ([0.95, 0.68] * 2, FAIR, 2000, "refused", "points less recall"),
        ([0.8, 0.8, 0.77, 0.83], FAIR, 130, "refused", "more biased"),
        (BIASED, VERY_BIASED, 2000, "unproven", "the better stands"),
        (VERY_BIASED, BIASED, 2000, "refused", "not clearly better"),
        (BIASED, BIASED, 2000, "refused", "not clearly better"),
    ],
)
def test_outcome_against_a_champion(winner, champion, stratum_size, outcome, code):
    promotion = Study(stratum_size).decide(winner, champion)
    assert promotion.outcome == outcome
    assert code in collect_reason_codes(promotion.reason)
    assert bool(promotion.champion_fault) == (champion is not FAIR)


def test_better_of_two_failing_models_is_not_called_fit_to_ship():
    assert STUDY.decide(BIASED, VERY_BIASED).decision == "do not ship"


def test_incumbent_is_the_first_run_of_its_model_unless_that_won():
    runs = [STUDY.build_run(model, FAIR) for model in ("new", "mine")]
    settings = SelectSettings(incumbent="mine")
    assert (
        find_incumbent(runs, "new.original.s0", settings).predictions is runs[1].scored_predictions
    )
    assert find_incumbent(runs, "mine.original.s0", settings) is None


@pytest.mark.parametrize(
    ("minimums", "is_promoted"),
    [
        ({"min_accuracy": 79, "min_macro_f1": 79, "min_recall": 69}, True),
        ({"min_accuracy": 81}, False),
        ({"min_macro_f1": 80}, False),
        ({"min_recall": 71}, False),
        ({"min_recall": {"0": 85}}, True),
        ({"min_recall": {"1": 85}}, False),
    ],
)
def test_minimums(minimums, is_promoted):
    promotion = STUDY.decide([0.9, 0.7] * 2, **minimums)
    assert (
        promotion.promoted
        == is_promoted
        == ("minimums missed" not in collect_reason_codes(promotion.reason))
    )


@pytest.mark.parametrize(
    ("minimums", "message"),
    [({"min_recall": {"2": 50}}, "no label '2'"), ({"min_accuracy": 0.8}, "as in 80")],
)
def test_minimum_that_cannot_fail_is_rejected(minimums, message):
    with pytest.raises(ValueError, match=message):
        Study(50).decide(FAIR, **minimums)


def test_champion_under_a_minimum_sets_no_bar():
    promotion = STUDY.decide(FAIR, [0.99, 0.7] * 2, min_recall=75)
    assert promotion.promoted
    assert "minimums missed" in collect_reason_codes(promotion.champion_fault)


def test_unavailable_champion_stays_and_the_decision_is_not_final():
    champion = ModelOutputs("version 1", error_message="Its files are missing.")
    promotion = STUDY.decide(FAIR, champion)
    assert (promotion.outcome, promotion.final) == ("refused", False)
    assert "Its files are missing." in format_message(promotion.reason)
    assert STUDY.decide(BIASED, champion).final


def test_champion_that_trained_on_every_dev_row_stays():
    trained = STUDY.build_run("old", FAIR)
    champion = ModelOutputs("old", trained.predictions.filter(split="test"), trained.edits)
    assert STUDY.decide(FAIR, champion).reason.code == "too few to compare"


def test_training_texts_include_the_parents_of_edited_rows():
    annotated_rows = pl.DataFrame({"id": ["1", "2", "3"], "text": ["same", "edited", "dropped"]})
    training_rows = pl.DataFrame({"text": ["same", "[MASK]"], "parent_id": [None, "2"]})
    assert list_training_texts(annotated_rows, training_rows) == {"same", "edited", "[MASK]"}
