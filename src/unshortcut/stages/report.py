"""Write the study's HTML report, and the summary that ends a run."""

from unshortcut import files
from unshortcut.project import paths
from unshortcut.project.artifacts import load, read_annotated, read_inspection, save
from unshortcut.project.params import create_label_names, read_stage_params
from unshortcut.report.study import StudyReport
from unshortcut.study.findings import Findings
from unshortcut.study.promotion import decide_promotion
from unshortcut.study.records import ConceptList, RawInfo, TrainingSetList
from unshortcut.study.selection import Selection
from unshortcut.study.train_scan import TrainScan


def run() -> None:
    """Run the stage `report`."""
    findings = load(paths.FINDINGS, Findings)
    selection = load(paths.WINNER, Selection)
    params = read_stage_params("report")
    raw = load(paths.RAW_INFO, RawInfo)
    report = StudyReport(
        params.study,
        raw,
        load(paths.CONCEPTS, ConceptList),
        read_annotated(),
        load(paths.SETS, TrainingSetList),
        {audit.run.name: read_inspection(audit.run) for audit in findings.audits},
        findings,
        selection,
        decide_promotion(findings.get_audit(selection.winner), selection),
        create_label_names(params, raw.labels.names),
        load(paths.SCAN, TrainScan).scan if paths.SCAN.exists() else None,
    )
    save(paths.FIRST_SCREEN, report.summary)
    files.write_text(paths.REPORT, report.render_page())
    files.write_text(paths.CANDIDATES, report.render_candidates_page())
    files.write_text(paths.SUMMARY, report.format_results())
