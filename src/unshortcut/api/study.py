"""`unshortcut.run_study`: the pipeline's stages in one call, on frames in memory."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from unshortcut.api.displayed import Displayed
from unshortcut.api.scan import ScanResult
from unshortcut.data.frames import read_frame
from unshortcut.errors import InputError, suggest
from unshortcut.models import load_model
from unshortcut.models.contract import Model
from unshortcut.reasons import Message
from unshortcut.report.label_names import LabelNames, format_messages
from unshortcut.report.messages import format_message
from unshortcut.report.plots import PlotInterval, plot_intervals
from unshortcut.report.study import StudyReport
from unshortcut.report.study_summary import format_decision
from unshortcut.stored.mapping import dump_record
from unshortcut.stored.study import StudyDocumentSchema
from unshortcut.study import ingestion
from unshortcut.study.annotation import annotate, list_concepts
from unshortcut.study.champion import (
    ModelOutputs,
    compare_to_champion,
    find_incumbent,
    list_training_texts,
)
from unshortcut.study.evaluator import Evaluator
from unshortcut.study.findings import audit_runs
from unshortcut.study.params import parse_params
from unshortcut.study.promotion import Promotion, decide_promotion
from unshortcut.study.records import AnnotatedData, RawData, TrainedRun, TrainingSets
from unshortcut.study.resources import Resources
from unshortcut.study.runs import train_runs
from unshortcut.study.selection import select_winner
from unshortcut.study.train_scan import TrainScan, scan_train
from unshortcut.study.training_sets import build_training_sets


@dataclass(frozen=True, repr=False)
class StudyResult(Displayed):
    """A finished study.

    Attributes:
        winner: The name of the chosen cell.
        promotion: Its `decision`, such as "ship", with the `reason` and any `advice`.
    """

    winner: str
    promotion: Promotion
    _raw: RawData
    _report: StudyReport
    _sets: TrainingSets
    _runs: dict[str, TrainedRun]
    _scanned: TrainScan | None
    _temporary_directory: TemporaryDirectory[str]  # can hold the models

    @property
    def table(self) -> pl.DataFrame:
        """A row per cell, split and concept."""
        return pl.concat(
            result.table.select(
                pl.lit(audit.run.name).alias("cell"),
                pl.lit(split).alias("split"),
                pl.all(),
                accuracy=result.accuracy,
            )
            for audit in self._report.findings.audits
            for split, result in audit.results.items()
        )

    @property
    def scan(self) -> ScanResult | None:
        """The scan of train, if there was one. Answer it, and save it as the `concepts.file`."""
        return ScanResult(**vars(format_messages(self._report.scan))) if self._report.scan else None

    def model(self, cell: str | None = None) -> Model:
        """Return a cell's model, by default the winner's. Its `predict` takes a list of texts."""
        return load_model(self._get_run(cell).model_directory)

    def training_rows(self, cell: str | None = None) -> pl.DataFrame:
        """Return the rows that a cell was trained on, by default the winner's."""
        return self._sets.get_rows(self._get_run(cell).run.training_set.name)

    def to_dict(self) -> dict[str, Any]:
        """Return the findings, the selection and the promotion as JSON values."""
        report = self._report
        parts = {
            "findings": report.findings,
            "choice": report.selection,
            "promotion": self.promotion,
        }
        values = dump_record(StudyDocumentSchema, format_messages(parts, report.label_names))
        return dict(json.loads(json.dumps(values)))  # converts tuples to lists

    def _render_page(self) -> str:
        return self._report.render_page()

    def plot(self) -> Any:
        """Plot each concept's bias on test, for the winner and for its model with no fix."""
        original = f"{self._get_run(None).run.model}.original."
        titles = {name: trained.run.title for name, trained in self._runs.items()}
        runs = (pl.col("cell") == self.winner) | pl.col("cell").str.starts_with(original)
        rows = self.table.filter(runs, split="test").sort("concept", maintain_order=True)
        lines = rows.select(
            pl.format("{}: {}", "concept", pl.col("cell").replace(titles)),
            "bias",
            "ci_low",
            "ci_high",
            "verdict",
        )
        return plot_intervals(
            [PlotInterval(*line) for line in lines.rows()], "Bias on test, in points"
        )

    def __repr__(self) -> str:
        return self._report.format_results() + "\n".join(format_decision(self._report.summary))

    def _get_run(self, name: str | None) -> TrainedRun:
        if name is not None and name not in self._runs:
            raise InputError(f"There is no cell {name!r}. {suggest(name, self._runs)}")
        return self._runs[name or self.winner]

    def _query_as_champion(self, winner: ModelOutputs, annotated: AnnotatedData) -> ModelOutputs:
        training_texts = list_training_texts(self._report.annotated.rows, self.training_rows())
        return winner.query_other_model(
            self.winner, self.model().predict_batch, training_texts, annotated
        )


def run_study(
    rows: Any,
    params: Mapping[str, Any] | None = None,
    *,
    counterfactuals: Any = None,
    pairs: Any = None,
    champion: StudyResult | None = None,
    folder: str | Path | None = None,
    verbose: bool = False,
) -> StudyResult:
    """Build training sets, train and audit every cell, pick a winner and decide its promotion.

    Args:
        rows: A polars or pandas frame, with the columns that `data.path` would have.
        params: The sections of params.yaml. By default there is one model, `linear`.
        counterfactuals: A frame, in place of the file `data.counterfactuals`.
        pairs: A frame, in place of the file `data.pairs`.
        champion: An earlier result, whose winner the new one must match on today's dev rows.
            Its rows keep their splits, and its discovered concepts their definitions.
        folder: Finished cells and LLM replies are kept in its `.cache`, for later calls.
        verbose: Print each step's progress.

    Raises:
        InputError: A ValueError that names the argument or the key at fault.
    """
    sections = {"study": "study", "models": {"linear": {}}, **(params or {})}
    if isinstance(data := sections.get("data") or {}, Mapping):
        sections["data"] = {**data, "path": "`rows`", "catalog": None}
    study_params = parse_params(sections, "`params`")
    frames = {
        ingestion.ROWS: ("rows", rows),
        ingestion.COUNTERFACTUALS: ("counterfactuals", counterfactuals),
        ingestion.PAIRS: ("pairs", pairs),
    }
    tables = {
        role: read_frame(name, frame)
        for role, (name, frame) in frames.items()
        if frame is not None or role == ingestion.ROWS
    }
    temporary_directory = TemporaryDirectory()
    usage_log_path = Path(temporary_directory.name) / "spent.json"

    def log_progress(line: Message) -> None:
        if verbose:
            print(format_message(line))

    resources = Resources(
        Path(folder or temporary_directory.name).resolve(),
        usage_log_path,
        log_progress=log_progress,
    )

    raw = ingestion.ingest(study_params, resources, tables, champion._raw if champion else None)
    names = LabelNames(study_params.report.label_names, raw.info.labels.names, "report.label_names")
    scanned = scan_train(raw, study_params, resources, champion._scanned if champion else None)
    scan_result = scanned.scan if scanned else None
    previous_concepts = champion._report.concepts if champion else None
    concepts = list_concepts(raw, study_params, resources, scan_result, previous_concepts)
    annotated = annotate(raw, concepts, study_params, resources)
    sets = build_training_sets(raw, annotated, study_params, resources)
    runs = {
        trained.run.name: trained
        for model in study_params.models
        for trained in train_runs(model, annotated, sets, study_params, resources)
    }
    findings = audit_runs(list(runs.values()), annotated, sets.pairs, study_params.audit)
    selection = select_winner(findings, study_params.select, study_params.methods_by_model)
    audit = findings.get_audit(selection.winner)
    challenger = ModelOutputs.from_run(runs[selection.winner])
    opponent = find_incumbent(list(runs.values()), selection.winner, study_params.select)
    if champion:
        opponent = champion._query_as_champion(challenger, annotated)
    evaluator = Evaluator(annotated, study_params.audit)
    comparison = compare_to_champion(evaluator, audit, challenger, opponent) if opponent else None
    promotion = decide_promotion(audit, selection, comparison)
    inspections = {name: trained.inspection for name, trained in runs.items()}
    results = raw.info, concepts, annotated, sets.info, inspections, findings, selection, promotion
    report = StudyReport(study_params.study, *results, names, scan_result)
    promotion = format_messages(promotion, names)
    return StudyResult(
        selection.winner, promotion, raw, report, sets, runs, scanned, temporary_directory
    )
