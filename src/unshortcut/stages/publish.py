"""Log the new results to MLflow, and copy the report to `reports/`."""

import os
from pathlib import Path

from unshortcut import files
from unshortcut.project import paths
from unshortcut.project.params import REPORT_DIRECTORY_VARIABLE, read_stage_params
from unshortcut.project.tracking.completion_marker import CompletionMarker, RunEnding
from unshortcut.report.summary import replace_summary
from unshortcut.study.params import Params

_RESULTS = (paths.ANNOTATED_ROWS, paths.FINDINGS, paths.WINNER, paths.REPORT)


def run() -> None:
    """Run the stage `publish`."""
    params = read_stage_params("publish")
    launcher_directory = os.environ.get(REPORT_DIRECTORY_VARIABLE)
    directory = Path(
        launcher_directory or paths.get_report_directory(params.study, paths.get_experiment_name())
    )
    # First, so that the report is there even if the tracking server is not.
    files.write_text(
        report := directory / paths.REPORT.name, page := paths.REPORT.read_text("utf-8")
    )
    outcome = _publish_results(params)
    files.write_text(report, replace_summary(page, outcome.opening))
    summary = f"{paths.SUMMARY.read_text('utf-8')}{outcome.lines}\nReport: {report}\n"
    files.write_text(directory / paths.SUMMARY.name, summary)
    if not launcher_directory:
        print(summary, end="")


def _publish_results(params: Params) -> RunEnding:
    results = [files.hash_file(path) for path in (*_RESULTS, paths.STAMPS / "publish.json")]
    marker = CompletionMarker(paths.get_project_root(), params.study, results)
    if not paths.get_experiment_name() and (unchanged := marker.read()):
        return unchanged
    # This takes seconds to load, and a run with nothing new needs none of it.
    from unshortcut.project.lineage.publishing import publish_study

    return publish_study(params, marker)
