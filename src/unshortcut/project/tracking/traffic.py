"""Logging the drift of a model's cues in new texts, for comparison over time."""

from collections.abc import Sequence
from pathlib import Path

from unshortcut import files
from unshortcut.fixes.settings import to_slug
from unshortcut.project.tracking.connection import resolve_model_uri
from unshortcut.project.tracking.run_table import save_shared_view
from unshortcut.project.tracking.store import open_store
from unshortcut.search.drift import Drift
from unshortcut.stored.mapping import dump_record
from unshortcut.stored.scan import DriftDocumentSchema

_MAX_CUE_COLUMNS = 4  # cues in the table


def log_traffic(
    project: Path, study: str, model: str, traffic: Path, train: Path, drifts: Sequence[Drift]
) -> str:
    """Log `drifts` once for these files and this model, and return the experiment's name."""
    experiment = f"{study}-traffic"
    model = resolve_model_uri(model)
    params = {"model": model, "traffic": traffic.name, "train": train.name}
    params |= {"traffic_sha256": files.hash_file(traffic), "train_sha256": files.hash_file(train)}
    metrics = {"cues_changed": float(sum(drift.has_changed for drift in drifts))}
    for drift in drifts:
        rates = {
            "share": drift.current_rate,
            "share_in_train": drift.train_rate,
            "answers_resting": drift.dependent_rate,
        }
        metrics |= {_build_metric_name(name, drift): round(rate, 2) for name, rate in rates.items()}
    with open_store(project, experiment) as store:

        def add_table(run_id: str) -> None:
            document = dump_record(DriftDocumentSchema, {"cues": drifts})
            store.client.log_dict(run_id, document, "drift.json")

        key = files.hash_value([params, metrics])
        tags = {"run_type": "traffic", "study": study}
        store.log_once(key, traffic.name, tags, params, metrics, [], add_table)
        metric_names = [
            _build_metric_name(name, drift)
            for drift in drifts[:_MAX_CUE_COLUMNS]
            for name in ("share", "answers_resting")
        ]
        columns = [
            "params.`model`",
            *(f"metrics.`{name}`" for name in ["cues_changed", *metric_names]),
        ]
        save_shared_view(store, columns)
    return experiment


def _build_metric_name(rate_name: str, drift: Drift) -> str:
    return f"{rate_name}/{to_slug(drift.name.lower())}"
