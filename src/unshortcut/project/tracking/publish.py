"""Logging a study's runs and model versions, each exactly once."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mlflow.entities.model_registry import ModelVersion

from unshortcut import files
from unshortcut.progress import create_progress_bar
from unshortcut.project.tracking import manifest
from unshortcut.project.tracking.publications import Publication
from unshortcut.project.tracking.store import MANIFEST_TAG, PARENT_TAG, Store

_REPORT_TAG = "unshortcut.report"


def publish(store: Store, publications: Sequence[Publication]) -> dict[str, ModelVersion]:
    """Log and register `publications`, and return their versions by name. No alias is moved."""
    versions = {}
    with create_progress_bar("publishing", len(publications), "run") as bar:
        for publication in publications:
            versions[publication.name] = _publish_run(store, publication)
            bar.update()
    return versions


def log_report(
    store: Store, winner: ModelVersion, pages: dict[str, str], experiment: str | None
) -> None:
    """Log the HTML `pages` to the run of `winner`.

    An `experiment` may share its winner with the workspace, so its pages get a separate directory.
    """
    client = store.client
    run_id = winner.run_id
    digest = files.hash_value(pages)
    is_logged = client.get_run(run_id).data.tags.get(_REPORT_TAG) == digest
    if not experiment and is_logged and client.list_artifacts(run_id, "report"):
        return
    for name, page in pages.items():
        client.log_text(
            run_id, page, f"experiments/{experiment}/{name}" if experiment else f"report/{name}"
        )
    if not experiment:
        client.set_tag(run_id, _REPORT_TAG, digest)


def _publish_run(store: Store, publication: Publication) -> ModelVersion:
    tags = {**publication.tags, "study": store.study, "cell": publication.name}
    *upstream, trained_on = publication.datasets
    run = store.log_once(
        publication.key,
        publication.title or publication.name,
        {**tags, "run_type": "training"},
        publication.params,
        publication.metrics,
        [(trained_on, "training"), *((dataset, "upstream") for dataset in upstream)],
        partial(_log_files, store, publication),
    )
    stored = store.client.list_artifacts(run.info.run_id, "model")
    if f"model/{manifest.FILE_NAME}" not in (item.path for item in stored):
        _log_files(store, publication, run.info.run_id)
        run = store.client.get_run(run.info.run_id)
    version = store.register_once(publication.key, run, tags, publication.name)
    number = str(version.version)
    child_tags = {"run_type": "evaluation", "model_version": number, PARENT_TAG: run.info.run_id}
    for evaluation in publication.evaluations:
        run = store.log_once(
            files.hash_value([publication.key, evaluation.key]),
            f"{evaluation.tags['concept'][:60]}, on {evaluation.tags['test_set']}",
            {**tags, **evaluation.tags, **child_tags},
            {**publication.params, **evaluation.params},
            evaluation.metrics,
            [(evaluation.dataset, "evaluation")],
        )
        if run.data.tags["model_version"] != number:  # the version was deleted, and made again
            store.client.set_tag(run.info.run_id, "model_version", number)
    return version


def _log_files(store: Store, publication: Publication, run_id: str) -> None:
    """Log the run's artifacts. The manifest is last, and so marks a complete upload."""
    from unshortcut.project.tracking.packaging import save_pyfunc

    client = store.client
    manifest_record = publication.manifest()
    for name, rows in publication.tables().items():
        # log_table adds to the file that is there, which may be left from a run that was cut short.
        client.log_dict(run_id, {"columns": list(rows[0]), "data": []}, f"{name}.json")
        client.log_table(
            run_id, {key: [row[key] for row in rows] for key in rows[0]}, f"{name}.json"
        )
    for name, page in publication.pages().items():
        client.log_text(run_id, page, f"{name}.html")
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory) / "model"
        manifest_path = Path(temporary_directory) / manifest.FILE_NAME
        # DVC may have made these files read-only, or links into its cache.
        writable_copy = shutil.copytree(
            publication.directory, Path(temporary_directory) / "cell", copy_function=shutil.copyfile
        )
        client.log_artifact(run_id, str(writable_copy / "predictions.parquet"))
        save_pyfunc(
            writable_copy / "model", publication.requirements, directory, publication.serving
        )
        client.log_artifacts(run_id, str(directory), "model")
        replace(manifest_record, package=files.hash_directory(directory)).write(manifest_path)
        client.set_tag(run_id, MANIFEST_TAG, files.hash_file(manifest_path))
        client.log_artifact(run_id, str(manifest_path), "model")
