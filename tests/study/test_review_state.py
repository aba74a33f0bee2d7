"""Which suspects of a scan of train hold up a promotion, as answers and rows come in."""

import polars as pl
import pytest

import unshortcut as us
from tests import leaky
from tests.support import collect_reason_codes
from unshortcut.reasons import list_codes

pytestmark = pytest.mark.slow  # the scan needs the sentence encoder


def run_study(rows, answers, earlier=None, **sections):
    params = {
        "concepts": {"file": str(answers), "offer": 10},
        "training_sets": {"methods": ["blind_all"]},
        "select": {"recall_budget": 40},  # the test rows share the leak
    }
    return us.run_study(rows, params | sections, champion=earlier)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    path = tmp_path_factory.mktemp("review") / "concepts.yaml"
    path.write_text("format_version: 1")
    return run_study(leaky.generate_reviews(), path), path


def answer(result, path, accepted):
    pending_names = [suspect.name for suspect in result.scan.pending]
    decisions = {name: "shortcut" if accepted(name) else "meaning" for name in pending_names}
    result.scan.answer(decisions).save(path)
    return path


def test_nothing_is_fixed_or_promoted_while_a_suspect_waits(first):
    result, path = first
    assert (result.winner, result.promotion.decision) == ("linear.original.s0", "needs review")
    assert "(Wire)" in result.promotion.reason
    unreviewed_study = run_study(
        leaky.generate_reviews(), path, result, select={"require_review": False}
    )
    assert not unreviewed_study.promotion.promoted  # no test was made that could have failed


@pytest.mark.exhaustive
def test_accepted_suspects_are_fixed_and_next_month_only_new_ones_are_asked(first, tmp_path):
    path = answer(first[0], tmp_path / "answers.yaml", lambda name: "(Wire)" in name)
    second = run_study(leaky.generate_reviews(), path, first[0])
    assert (second.winner, second.promotion.decision) == ("linear.blind_all.s0", "ship")
    assert "add methods" not in collect_reason_codes(second._report.promotion.advice)

    more = leaky.generate_reviews(1200, seed=1)
    signed = (
        pl.when(label="negative")
        .then(pl.col("text") + "\n--\nSent from my phone")
        .otherwise("text")
    )
    rows = pl.concat([leaky.generate_reviews(), more.with_columns(text=signed)]).unique(
        "text", maintain_order=True
    )
    pending_names = run_study(rows, path, second)._report.concepts.review.pending_names
    assert any("sent from" in name.lower() or "--" in name for name in pending_names)
    assert not any("Wire" in name for name in pending_names)
    assert {*pending_names}.isdisjoint(first[0]._report.concepts.review.pending_names)


def test_where_all_is_meaning_the_scan_is_the_evidence(first, tmp_path):
    path = answer(first[0], tmp_path / "answers.yaml", lambda _: False)
    promotion = run_study(leaky.generate_reviews(), path, None)._report.promotion
    assert list_codes(promotion.reason) in (["scan passed"], ["scan too weak"])
    assert promotion.promoted == (first[0].scan.minimum_detectable_effect < 15)
