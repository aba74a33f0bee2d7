"""MLflow's run table of a study: a row for each candidate, with the selection's columns."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

import mlflow
from mlflow.entities import Metric, ViewType
from mlflow.entities.model_registry import ModelVersion

from unshortcut.project.tracking.connection import iter_search_results
from unshortcut.project.tracking.store import Store
from unshortcut.stored.study import ScorecardSchema

DECISION = "decision"
CHAMPION = "champion"
_VIEW = "unshortcut"
_VIEW_TAG = f"mlflow.sharedViewState.{_VIEW}"  # MLflow's storage of a shared view
_DECISION_WIDTH = 220  # pixels


@dataclass(frozen=True)
class TableRow:
    """One candidate in the run table."""

    version: ModelVersion
    title: str
    metrics: dict[str, float]
    decision: str


def update_table(
    store: Store, rows: Sequence[TableRow], champion_run_id: str | None, experiment: str | None
) -> None:
    """Tag each of `rows` with its decision, and mark the runs of earlier results.

    An `experiment` does not change the rows that it shares with the workspace.
    """
    client = store.client
    now = time.time_ns() // 1_000_000
    runs = [client.get_run(row.version.run_id) for row in rows]
    for row, run in zip(rows, runs, strict=True):
        if experiment and DECISION in run.data.tags:
            continue
        decision = f"experiment {experiment}: {row.decision}" if experiment else row.decision
        decision = CHAMPION if run.info.run_id == champion_run_id else decision
        version = str(row.version.version)
        store.update_tags(
            run, {DECISION: decision, "version": version, "mlflow.runName": row.title}
        )
        if changed := row.metrics.items() - run.data.metrics.items():
            client.log_batch(run.info.run_id, [Metric(*metric, now, 0) for metric in changed])
    current_run_ids = {run.info.run_id for run in runs}
    for run in () if experiment else store.earlier_runs:
        decision = run.data.tags.get(DECISION, "")
        if run.data.tags.get("run_type") == "training" and run.info.run_id not in current_run_ids:
            previous_decision = (
                decision if decision.startswith(("experiment", "former")) else "of an earlier run"
            )
            previous_decision = f"former {CHAMPION}" if decision == CHAMPION else previous_decision
            store.update_tags(
                run,
                {DECISION: CHAMPION if run.info.run_id == champion_run_id else previous_decision},
            )
    metric_names = list(ScorecardSchema.model_fields)
    columns = [
        f"tags.`{DECISION}`",
        *(f"metrics.`{name}`" for name in metric_names),
        "tags.`version`",
    ]
    axes = {"xaxis": "accuracy", "yaxis": "worst_bias"}
    save_shared_view(store, columns, axes)


def save_shared_view(
    store: Store, columns: list[str], scatter: dict[str, str] | None = None
) -> None:
    """Save a view of the experiment with `columns`, and a chart with the axes `scatter`."""
    widths = {name: max(7 * len(name.partition(".")[2]) + 20, 90) for name in columns}
    view: dict[str, object] = {
        "selectedColumns": columns,
        "columnOrder": columns,
        "columnWidths": widths | {f"tags.`{DECISION}`": _DECISION_WIDTH},
        "runsHiddenMode": "SHOW_ALL",
    }
    if scatter:
        axes = {axis: {"key": key, "type": "METRIC"} for axis, key in scatter.items()}
        view["compareRunCharts"] = [
            {
                "type": "SCATTER",
                "uuid": _VIEW,
                "metricSectionId": _VIEW,
                "runsCountToCompare": 100,
                "deleted": False,
                "isGenerated": False,
                **axes,
            }
        ]
        view["compareRunSections"] = [
            {
                "uuid": _VIEW,
                "name": "Accuracy against bias",
                "display": True,
                "isReordered": False,
                "deleted": False,
                "isGenerated": False,
            }
        ]
    if store.client.get_experiment(store.experiment).tags.get(_VIEW_TAG) != (
        text := json.dumps(view)
    ):
        store.client.set_experiment_tag(store.experiment, _VIEW_TAG, text)


def list_study_urls(client: mlflow.MlflowClient) -> dict[str, str]:
    """Return the UI's URL fragment of each study's table. Its front page shows LLM traces."""
    return {
        study.name: f"#/experiments/{study.experiment_id}/runs?"
        + urlencode(
            {"workflowType": "machine_learning"}
            | ({"viewStateShareKey": _VIEW} if _VIEW_TAG in study.tags else {})
        )
        for study in iter_search_results(client.search_experiments, ViewType.ACTIVE_ONLY)
        if study.name != "Default"
    }
