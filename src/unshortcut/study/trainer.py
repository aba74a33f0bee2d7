"""Training one model's runs and querying them, each once, through the cache.

Nothing here uses the project directory, so a cluster's workers run the same code.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from unshortcut import files
from unshortcut.data.model_output import ModelOutput
from unshortcut.data.names import CONCEPT, OFFSET, SAMPLE_WEIGHT, TARGET_ORIGIN
from unshortcut.fixes.target_data import add_target_rows
from unshortcut.models import KINDS, get_model_class, load_model, save_model
from unshortcut.models.contract import NO_SERVICES, Examples, Model, Services
from unshortcut.models.inspection import InspectionInput
from unshortcut.models.patched import ERASE, PATCH, fit_fixed
from unshortcut.stored.inspection import InspectionInputSchema, InspectionSchema
from unshortcut.stored.mapping import dump_record
from unshortcut.study.cache import CHECKPOINT_DIRECTORY, ensure_entry, verify_entry
from unshortcut.study.cross_fitting import PredictionValues, serialize_predictions
from unshortcut.study.fingerprint import describe_software, hash_code, hash_statements

Query = list[str] | InspectionInput  # texts to predict, or the input of an inspection
_OUTPUT_FILE = "output.json"


@dataclass(frozen=True)
class Job:
    """The training set and the seed of one run."""

    examples: Examples
    seed: int

    @property
    def first_step(self) -> "Job | None":
        """The job whose model this one only refits. It is a run too, so it can be cached."""
        examples = self.examples.before_refit
        return None if examples is None else Job(examples, self.seed)


class StoredModel(NamedTuple):
    """A trained model in the cache. `is_new` is False if it was there already."""

    directory: Path
    hashes: dict[str, str]
    fingerprint: str
    is_new: bool


@dataclass
class Trainer:
    """Trains one kind of model with fixed settings.

    Attributes:
        kind: The kind of model.
        raw_settings: Its settings, as JSON values.
        local_paths: Where the files that those settings name are on this machine, by key.
        queries: What every trained model is given.
        cache_directory: The root of the cache.
        services: What the model may use besides its rows.
    """

    kind: str
    raw_settings: dict[str, Any]
    local_paths: dict[str, Path]
    queries: list[Query]
    cache_directory: Path
    services: Services = NO_SERVICES

    def __post_init__(self) -> None:
        self.model_class = get_model_class(self.kind)
        paths = {key: str(path) for key, path in self.local_paths.items()}
        self.settings = self.model_class.settings(**{**self.raw_settings, **paths})
        self.revision = self.model_class.resolve_base_revision(self.settings, self.services)
        self.software = describe_software(self.kind)
        # An inspection also depends on the code that explains, which the fingerprint omits.
        code_hash = hash_code(KINDS[self.kind])
        self._query_hashes = [
            files.hash_value(
                [query]
                if isinstance(query, list)
                else [dump_record(InspectionInputSchema, query), code_hash]
            )
            for query in self.queries
        ]

    def run_job(self, job: Job) -> tuple[StoredModel, list[dict[str, Any]]]:
        """Return the model of `job`, and the output of its stored files for each of `queries`."""
        stored_model = self._train(job)
        get_model = cache(lambda: load_model(stored_model.directory).with_services(self.services))
        entries = self._get_output_entries(job, stored_model.hashes)
        outputs = [
            _query_through_cache(entry, get_model, query)
            for entry, query in zip(entries, self.queries, strict=True)
        ]
        return stored_model, outputs

    def fit_predict(self, job: Job, texts: list[str]) -> PredictionValues:
        """Return the predictions of a model that is trained only for them, and is not stored."""
        key = files.hash_value([self._get_model_entry(job).name, texts])
        entry = self.cache_directory / "predictions" / key
        return _query_through_cache(entry, partial(self._fit, job, self.services), texts)

    def list_finished_entries(self, job: Job) -> tuple[list[Path], bool]:
        """Return the job's finished cache entries, and whether those are all that it needs."""
        model_entry = self._get_model_entry(job)
        if (hashes := verify_entry(model_entry)) is None:
            return [], False
        entries = self._get_output_entries(job, hashes)
        finished_entries = [entry for entry in entries if verify_entry(entry) is not None]
        return [model_entry, *finished_entries], finished_entries == entries

    def _get_model_entry(self, job: Job) -> Path:
        inputs = [vars(job.examples), self.kind, self.raw_settings, job.seed, self.revision]
        key = files.hash_value([*inputs, self.software, *_hash_patch_code(job)])
        return self.cache_directory / "cells" / key

    def _get_output_entries(self, job: Job, hashes: dict[str, str]) -> list[Path]:
        keys = (
            files.hash_value([hashes, self.software, query_hash, *_hash_patch_code(job)])
            for query_hash in self._query_hashes
        )
        return [self.cache_directory / "predictions" / key for key in keys]

    def _fit(self, job: Job, services: Services) -> Model:
        fit = partial(
            self.model_class.fit, settings=self.settings, seed=job.seed, services=services
        )
        return fit_fixed(fit, job.examples)

    def _train(self, job: Job) -> StoredModel:
        entry = self._get_model_entry(job)
        is_new = False

        def train_and_save(directory: Path) -> None:
            nonlocal is_new
            is_new = True
            if job.first_step:
                model = load_model(self._train(job.first_step).directory).refit(job.examples)
            else:
                services = replace(self.services, checkpoints=entry / CHECKPOINT_DIRECTORY)
                model = self._fit(job, services)
            save_model(model, self.kind, directory)

        directory, hashes = ensure_entry(entry, train_and_save)
        return StoredModel(directory, hashes, entry.name, is_new)


def build_examples(
    rows: pl.DataFrame, options: dict[str, Any], visible_concept: str | None = None
) -> Examples:
    """Return what a model may see of a training set, with the tags of any `visible_concept`."""
    is_target = rows["origin"] == TARGET_ORIGIN
    target_rows = rows.filter(is_target)
    rows = rows.filter(~is_target)
    weights = rows["weight"]
    if SAMPLE_WEIGHT in rows.columns:
        weights = weights * rows[SAMPLE_WEIGHT].fill_null(1)
    offset_columns = sorted(name for name in rows.columns if name.startswith(OFFSET))
    examples = Examples(
        rows["text"].to_list(),
        rows["label"].to_list(),
        weights.to_list(),
        None if visible_concept is None else rows[CONCEPT + visible_concept].to_list(),
        options,
        rows.select(offset_columns).to_numpy().tolist() if offset_columns else None,
    )
    if target_rows.is_empty():
        return examples
    return add_target_rows(examples, target_rows["text"].to_list(), target_rows["label"].to_list())


def _hash_patch_code(job: Job) -> list[str]:
    is_patched = ERASE in job.examples.options or PATCH in job.examples.options
    return [hash_statements(fit_fixed.__module__)] if is_patched else []


def _query_through_cache(
    entry: Path, get_model: Callable[[], Model], query: Query
) -> dict[str, Any]:
    def write_output(directory: Path) -> None:
        if isinstance(query, list):
            no_predictions = ModelOutput(pl.Series([], dtype=pl.String), None)
            output = serialize_predictions(
                get_model().predict_batch(query) if query else no_predictions
            )
        else:
            output = dump_record(InspectionSchema, get_model().inspect(query))
        files.write_document(directory / _OUTPUT_FILE, output)

    return files.read_document(ensure_entry(entry, write_output)[0] / _OUTPUT_FILE)
