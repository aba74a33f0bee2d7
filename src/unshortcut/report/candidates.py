"""A study's candidates side by side, for its report and for MLflow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from unshortcut.report.messages import format_message
from unshortcut.report.numbers import MISSING, format_decimal
from unshortcut.report.tables import Row, Table
from unshortcut.study.findings import Findings, RunAudit
from unshortcut.study.promotion import Promotion
from unshortcut.study.records import Run
from unshortcut.study.scorecard import Scorecard
from unshortcut.study.selection import RankingRow, Selection

Status = Literal["winner", "eligible", "excluded"]
_STATUS_ORDER = ("winner", "eligible", "excluded")


@dataclass(frozen=True)
class Candidate:
    """One run in the comparison.

    Attributes:
        run: The model, training set and seed.
        scorecard: Its metrics.
        ranking: The metrics by which selection has compared it, if it took part.
        status: The result of the selection.
        decision: That result, with its reason.
    """

    run: Run
    scorecard: Scorecard
    ranking: RankingRow | None
    status: Status
    decision: str


def list_candidates(
    findings: Findings, selection: Selection, promotion: Promotion
) -> list[Candidate]:
    """Return every run: the winner first, then the eligible ones and the excluded ones by score."""
    rankings = {name: row for row in selection.ranking for name in row.run_names}
    winner_score = rankings[selection.winner].score or 0

    def describe_result(run: Run) -> tuple[Status, str]:
        ranking = rankings.get(run.name)
        if run.name == selection.winner:
            return "winner", f"winner: {promotion.decision}"
        if ranking is None:
            return "excluded", "for comparison only"
        if ranking.exclusion_reason:
            return "excluded", f"ruled out: {format_message(ranking.exclusion_reason)}"
        if ranking.name == selection.candidate_name:
            return "eligible", "the winner's fix, in another run"
        if (ranking.score or 0) < winner_score:
            return "eligible", "eligible, with a lower score"
        return "eligible", "eligible, but the winner is simpler or treats more concepts"

    def build_candidate(audit: RunAudit) -> Candidate:
        ranking = rankings.get(audit.run.name)
        scorecard = Scorecard.from_audit(audit)
        return Candidate(audit.run, scorecard, ranking, *describe_result(audit.run))

    def get_sort_key(candidate: Candidate) -> tuple[int, float]:
        score = candidate.ranking.score if candidate.ranking else None
        return _STATUS_ORDER.index(candidate.status), -(score or 0)

    return sorted(map(build_candidate, findings.audits), key=get_sort_key)


def build_candidate_table(candidates: Sequence[Candidate]) -> Table:
    """Return the metrics that decide the selection, with the result for each of `candidates`."""
    metric_names = ["Score", "Group-balanced\naccuracy", "Mean bias", "Accuracy"]
    rows = []
    for rank, candidate in enumerate(candidates, start=1):
        metrics = [MISSING] * len(metric_names)
        if ranking := candidate.ranking:
            values = [ranking.score, ranking.stratum_accuracy, ranking.bias, ranking.accuracy]
            metrics = list(map(format_decimal, values))
        name = f"{rank}. {candidate.run.title}"
        cells = [name, candidate.decision, *metrics, f"{candidate.scorecard.shortcuts_left}"]
        rows.append(Row(cells, candidate.status))
    caption = (
        "All values are from the validation set, in percent or points. Group-balanced accuracy "
        "weights each label equally, with each concept and without it. The score is that accuracy "
        "minus the mean bias, its standard error, and the percentage of predictions that change "
        "when cues are moved. The simplest candidate within one standard error of the best score "
        "wins."
    )
    header = ["Candidate", "Result", *metric_names, "Shortcuts\nleft"]
    return Table(header, rows, caption=caption, text_column_count=2)
