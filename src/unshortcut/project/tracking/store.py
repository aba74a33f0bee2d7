"""Idempotent writes to a study's experiment and registered model."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import mlflow
from filelock import FileLock
from mlflow import entities
from mlflow.entities.model_registry import ModelVersion

from unshortcut.files import FORMAT_VERSION
from unshortcut.project.tracking import local
from unshortcut.project.tracking.connection import connect, iter_search_results
from unshortcut.project.tracking.manifest import Dataset
from unshortcut.project.tracking.publisher_lock import acquire_registry_lock

KEY_TAG = "unshortcut.key"
FORMAT_TAG = "unshortcut.format_version"
MANIFEST_TAG = "unshortcut.manifest_sha256"
Version = ModelVersion
PARENT_TAG = "mlflow.parentRunId"
_FORMAT = {FORMAT_TAG: str(FORMAT_VERSION)}
# Tells the UI that these are no LLM traces. Some versions need `list_study_urls`.
_TRAINING_VIEW = {"mlflow.experimentKind": "custom_model_development"}


class Store:
    """The experiment and the registered model of a study. Each item is identified by a key."""

    def __init__(self, client: mlflow.MlflowClient, study: str, artifacts: str | None) -> None:
        self.client = client
        self.study = study
        self._open_time = time.time_ns() // 1_000_000
        experiment = client.get_experiment_by_name(study)
        if experiment is None:
            self.experiment = client.create_experiment(study, artifacts, _FORMAT | _TRAINING_VIEW)
        else:
            self.experiment = experiment.experiment_id
            if experiment.lifecycle_stage == entities.LifecycleStage.DELETED:
                client.restore_experiment(self.experiment)
        runs = iter_search_results(
            client.search_runs, [self.experiment], run_view_type=entities.ViewType.ALL
        )
        self._runs = {run.data.tags.get(KEY_TAG): run for run in runs}
        versions = iter_search_results(client.search_model_versions, f"name = '{study}'")
        self.versions = {version.tags.get(KEY_TAG): version for version in versions}
        self.new_runs = self.new_versions = 0

    def log_once(
        self,
        key: str,
        name: str,
        tags: Mapping[str, str],
        params: Mapping[str, Any],
        metrics: Mapping[str, float],
        inputs: Sequence[tuple[Dataset, str]],
        add_files: Callable[[str], None] | None = None,
    ) -> entities.Run:
        """Return the finished run with `key`. It is created, restored or completed if necessary."""
        if (run := self._runs.get(key)) is None:
            all_tags = {**tags, **_FORMAT, KEY_TAG: key}
            # MLflow's table loads the newest runs first, and must not fill its page with children.
            start = self._open_time if PARENT_TAG in tags else None
            run = self.client.create_run(self.experiment, start, all_tags, name)
        info = run.info
        if info.lifecycle_stage == entities.LifecycleStage.DELETED:
            self.client.restore_run(info.run_id)
        if info.status == "FINISHED":
            self.update_tags(run, {name: tags[name] for name in tags.keys() & {PARENT_TAG}})
            return run
        self.client.log_batch(
            info.run_id,
            # MLflow keeps one copy of a metric that is logged twice with the same time.
            metrics=[entities.Metric(*item, info.start_time, 0) for item in metrics.items()],
            params=[entities.Param(name, str(value)) for name, value in params.items()],
        )
        self.client.log_inputs(info.run_id, [_to_dataset_input(*item) for item in inputs])
        if add_files:
            add_files(info.run_id)
        self.client.set_terminated(info.run_id)
        self.new_runs += 1
        return self.client.get_run(info.run_id) if add_files else run

    @property
    def earlier_runs(self) -> list[entities.Run]:
        """The active runs, as they were when the store was opened."""
        return [run for run in self._runs.values() if run.info.lifecycle_stage == "active"]

    def update_tags(self, run: entities.Run, tags: Mapping[str, str]) -> None:
        """Set those of `tags` that differ on `run`."""
        changed = [entities.RunTag(*tag) for tag in tags.items() - run.data.tags.items()]
        if changed:
            self.client.log_batch(run.info.run_id, tags=changed)

    def register_once(
        self, key: str, run: entities.Run, tags: Mapping[str, str], description: str
    ) -> ModelVersion:
        """Return the version with `key`, and register the model of `run` if there is none."""
        existing = self.versions.get(key)
        digest = run.data.tags[MANIFEST_TAG]
        if existing and existing.run_id == run.info.run_id:
            if existing.tags.get(MANIFEST_TAG) != digest:  # its files were lost, and logged again
                self.client.set_model_version_tag(
                    self.study, existing.version, MANIFEST_TAG, digest
                )
            return existing
        if existing:  # `mlflow gc` has removed its run, and with that its files
            self.client.delete_model_version(self.study, existing.version)
        if not self.client.search_registered_models(f"name = '{self.study}'"):
            self.client.create_registered_model(self.study, _FORMAT)
        self.versions[key] = self.client.create_model_version(
            self.study,
            f"{run.info.artifact_uri}/model",
            run.info.run_id,
            {**tags, **_FORMAT, KEY_TAG: key, MANIFEST_TAG: digest},
            description=description,
        )
        self.new_versions += 1
        return self.versions[key]


@contextmanager
def open_store(project: Path, study: str) -> Iterator[Store]:
    """Open the store of `study` under its write locks, so that no item is added twice."""
    uri = local.get_tracking_uri(project)
    # Left to itself, MLflow would put files under the working directory, which can be temporary.
    artifacts = (
        None if local.is_server(uri) else (local.get_artifact_root(project) / study).as_uri()
    )
    with (
        create_publishing_lock(project),
        connect(project, "publish") as client,
        _lock_shared_store(client, study, local.parse_database_path(uri, project), project),
    ):
        yield Store(client, study, artifacts)


@contextmanager
def acquire_write_locks(client: mlflow.MlflowClient, study: str, project: Path) -> Iterator[None]:
    """Hold the project's file lock and, for a shared store, the registry's lock."""
    with (
        create_publishing_lock(project),
        _lock_shared_store(client, study, local.get_database_path(project), project),
    ):
        yield


def create_publishing_lock(project: Path) -> AbstractContextManager[Any]:
    """Return the file lock that serializes the writers within `project`."""
    (project / ".cache").mkdir(exist_ok=True)
    return FileLock(project / ".cache" / "publish.lock")


def _lock_shared_store(
    client: mlflow.MlflowClient, study: str, database: Path | None, project: Path
) -> AbstractContextManager[None]:
    """Return the registry's lock, unless the store is in `project` and its file lock suffices."""
    return (
        nullcontext()
        if database and database.parent == project.resolve()
        else acquire_registry_lock(client, study)
    )


def _to_dataset_input(dataset: Dataset, context: str) -> entities.DatasetInput:
    source = json.dumps({"uri": dataset.file.path})
    return entities.DatasetInput(
        entities.Dataset(dataset.name, dataset.file.md5, "local", source),
        [entities.InputTag("mlflow.data.context", context)],
    )
