"""Audit every run on dev and on each test set, and write DVC's metrics and plot."""

from unshortcut import files
from unshortcut.fixes.settings import to_slug
from unshortcut.project import paths
from unshortcut.project.artifacts import load, read_annotated, read_pairs, read_run, save
from unshortcut.project.params import create_label_names, read_audited_models, read_stage_params
from unshortcut.study.findings import RunAudit, audit_runs
from unshortcut.study.records import RunList


def run() -> None:
    """Run the stage `audit`."""
    run_lists = (load(paths.get_run_list_path(model), RunList) for model in read_audited_models())
    runs = [read_run(run_record) for run_list in run_lists for run_record in run_list.runs]
    params = read_stage_params("audit")
    annotated = read_annotated()
    findings = audit_runs(runs, annotated, read_pairs(), params.audit)
    save(paths.FINDINGS, findings, create_label_names(params, annotated.info.labels.names))
    _write_metrics(findings.audits)


def _write_metrics(audits: list[RunAudit]) -> None:
    points = []
    accuracies = {
        audit.run.name: {split: round(result.accuracy, 2) for split, result in audit.tests.items()}
        for audit in audits
    }
    files.write_json(paths.METRICS / "accuracy.json", accuracies)
    for audit in audits:
        for split, result in audit.tests.items():
            for finding in result.findings:
                metrics = {**finding.to_metrics(), "accuracy": result.accuracy}
                row = {key: round(value, 2) for key, value in metrics.items()}
                row_with_verdict = {**row, "verdict": finding.verdict}
                directory = paths.METRICS / split / audit.run.name
                files.write_json(directory / f"{to_slug(finding.concept)}.json", row_with_verdict)
                if finding.bias is not None:
                    name = f"{finding.concept} | {audit.run.name} | {split}"
                    points.append({"name": name, **row_with_verdict})
    files.write_json(paths.PLOT, points)
