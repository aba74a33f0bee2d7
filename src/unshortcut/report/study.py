"""A whole study as a page, and as text for the terminal."""

from dataclasses import dataclass
from functools import cached_property

from unshortcut.analysis.results import BiasResult
from unshortcut.models.inspection import Inspection
from unshortcut.report import explanation
from unshortcut.report.candidates import build_candidate_table, list_candidates
from unshortcut.report.label_names import LabelNames
from unshortcut.report.pages import render
from unshortcut.report.rules import RulesView, build_rules_view
from unshortcut.report.study_summary import build_study_summary
from unshortcut.report.summary import Summary
from unshortcut.report.tables import format_tables
from unshortcut.report.text import escape_controls
from unshortcut.search.results import Scan
from unshortcut.study.findings import Findings, RunAudit
from unshortcut.study.promotion import Promotion
from unshortcut.study.records import AnnotatedData, ConceptList, RawInfo, TrainingSetList
from unshortcut.study.selection import Selection


@dataclass(frozen=True)
class StudyReport:
    """The outputs of a study's stages. `inspections` is by run name, and `scan` is of train."""

    name: str
    raw: RawInfo
    concepts: ConceptList
    annotated: AnnotatedData
    sets: TrainingSetList
    inspections: dict[str, Inspection]
    findings: Findings
    selection: Selection
    promotion: Promotion
    label_names: LabelNames
    scan: Scan | None = None

    @property
    def is_synthetic(self) -> bool:
        """Whether any row is synthetic."""
        return "synthetic" in self.annotated.rows["origin"]

    @property
    def split_sizes(self) -> dict[str, int]:
        """The number of rows in each split."""
        return dict(self.annotated.rows["split"].value_counts().sort("split").iter_rows())

    @property
    def unfixed_audits(self) -> list[RunAudit]:
        """Each model's first seed on the original training set."""
        audits: dict[str, RunAudit] = {}
        for audit in self.findings.audits:
            if audit.run.training_set.name == "original":
                audits.setdefault(audit.run.model, audit)
        return list(audits.values())

    @property
    def winner(self) -> RunAudit:
        """The audit of the selected run."""
        return self.findings.get_audit(self.selection.winner)

    @cached_property
    def summary(self) -> Summary:
        """The first screen."""
        report = self._display_copy
        return build_study_summary(report.findings, report.winner, report.promotion, report.scan)

    def list_unfixed_findings(self, is_flagged: bool) -> list[tuple[BiasResult, str]]:
        """Return the test findings of `unfixed_audits`, each with its model and split."""
        return [
            (finding, f"{audit.run.title}, on {split}")
            for audit in self.unfixed_audits
            for split, result in audit.tests.items()
            for finding in result.rank_findings()
            if finding.is_flagged == is_flagged
        ]

    def get_title(self, model: str, training_set: str) -> str:
        """Return the display name of the first run of `model` on `training_set`."""
        runs = (audit.run for audit in self.findings.audits if audit.run.model == model)
        return next(run.title for run in runs if run.training_set.name == training_set)

    def build_rules_view(self, audit: RunAudit) -> RulesView | None:
        """Return the rules of a Tsetlin run, with its vote shares before the fix and after it."""
        book = self.inspections[audit.run.name].rule_book
        return build_rules_view(book, *self.findings.get_vote_shares(audit)) if book else None

    def render_page(self) -> str:
        """Return the whole report."""
        return self._render("study.html.jinja")

    def render_candidates_page(self) -> str:
        """Return the comparison of the candidates alone."""
        return self._render("candidates.html.jinja")

    def format_results(self) -> str:
        """Return the headline and the tables of the first screen as text."""
        summary = self.summary
        origin = " (synthetic data)" if self.is_synthetic else ""
        headline = escape_controls(f"Study {self.name}{origin}. {summary.headline}.")
        paragraphs = [headline, format_tables(summary.tables), escape_controls(summary.warning)]
        return "".join(f"{paragraph}\n\n" for paragraph in paragraphs if paragraph)

    @cached_property
    def _display_copy(self) -> "StudyReport":
        return self.label_names.apply(self)

    def _render(self, template: str) -> str:
        report = self._display_copy
        candidates = list_candidates(report.findings, report.selection, report.promotion)
        return render(
            template,
            study=report,
            summary=self.summary,
            candidates=candidates,
            candidate_table=build_candidate_table(candidates),
            **explanation.TEMPLATE_FUNCTIONS,
        )
