"""One model's runs: each is trained or taken from the cache, and comes with its predictions."""

import time
from collections.abc import Iterator
from functools import partial

import polars as pl

from unshortcut.data import schemas
from unshortcut.data.pairs import expand_pairs
from unshortcut.edits.planning import list_texts
from unshortcut.edits.runner import attach_predictions
from unshortcut.fixes import supports_method
from unshortcut.fixes.settings import resolve_concept_names
from unshortcut.models import get_model_class
from unshortcut.models.contract import Services
from unshortcut.models.inspection import Inspection, InspectionInput
from unshortcut.models.patched import PATCH
from unshortcut.reasons import Message, Reason
from unshortcut.stored.inspection import InspectionSchema
from unshortcut.stored.mapping import load_record
from unshortcut.study.cluster import train_on_cluster
from unshortcut.study.cross_fitting import (
    DEFAULT_FOLD_COUNT,
    PredictionValues,
    build_prediction_table,
    predict_out_of_fold,
    split_folds,
)
from unshortcut.study.pairs import build_validation_pairs
from unshortcut.study.params import ModelParams, Params
from unshortcut.study.records import (
    AnnotatedData,
    Run,
    TrainedRun,
    TrainingSetInfo,
    TrainingSets,
    format_run_name,
)
from unshortcut.study.resources import Resources
from unshortcut.study.trainer import Job, Query, Trainer, build_examples

_SUFFICIENT_DEV_ROW_COUNT = 20_000  # to select on without cross-fitting


class _Progress:
    """Logs each run once, with the remaining time extrapolated from the rows trained so far."""

    def __init__(self, resources: Resources, row_counts: dict[str, int]) -> None:
        self._resources = resources
        self._row_counts = row_counts
        self._remaining_row_count = sum(row_counts.values())
        self._trained_row_count = 0
        self._training_seconds = 0.0
        self._logged_names: set[str] = set()

    def log_status(self, name: str, status: Message) -> None:
        if name not in self._logged_names:
            self._logged_names.add(name)
            counts = {"done": len(self._logged_names), "of": len(self._row_counts)}
            self._resources.log_progress(Reason("cell", **counts, name=name, status=status))

    def log_finished(self, name: str, is_new: bool, seconds: float) -> None:
        self._remaining_row_count -= self._row_counts[name]
        if not is_new:
            self.log_status(name, Reason("cached"))
            return
        self._trained_row_count += self._row_counts[name]
        self._training_seconds += seconds
        minutes = self._training_seconds * self._remaining_row_count / self._trained_row_count / 60
        code = "trained, with time left" if minutes >= 1 else "trained"
        self.log_status(name, Reason(code, seconds=seconds, minutes=minutes))


def train_runs(
    model: str, annotated: AnnotatedData, sets: TrainingSets, params: Params, resources: Resources
) -> Iterator[TrainedRun]:
    """Yield a run of `params.models[model]` for each of its training sets and seeds."""
    model_params = params.models[model]
    dev_rows = annotated.rows.filter(split="dev")
    flip_rows = expand_pairs(sets.pairs).select(
        "text", id=pl.format("{}:{}:{}", "side", "concept", "pair"), split="side"
    )
    # Perturbed texts would cost an in-context model an LLM's time or money.
    query_budget = 0 if model_params.kind == "icl" else params.flip.edits
    target_names = {name for info in sets.info.sets for name in info.concepts}
    pairs = build_validation_pairs(annotated, dev_rows, query_budget, target_names)
    pair_texts = list_texts(pairs)
    texts = [annotated.held_out["text"].to_list(), flip_rows["text"].to_list(), pair_texts]
    trainer = _create_trainer(model_params, texts, sets, params, resources)
    fold_count = model_params.folds
    if fold_count is None:
        needs_folds = trainer.model_class.is_cheap and dev_rows.height < _SUFFICIENT_DEV_ROW_COUNT
        fold_count = DEFAULT_FOLD_COUNT if needs_folds else 0
    folds = split_folds(sets.get_rows("original"), fold_count)
    specs = {
        format_run_name(model, info.name, seed): (info, seed)
        for info in _select_training_sets(model, model_params, sets, resources)
        for seed in model_params.seeds or params.seeds
    }

    def build_job(name: str, rows: pl.DataFrame) -> Job:
        info, seed = specs[name]
        visible_concept = info.concept if trainer.model_class.sees_concept else None
        return Job(build_examples(rows, info.options, visible_concept), seed)

    def fit_predict(name: str, _: int, rows: pl.DataFrame, texts: list[str]) -> PredictionValues:
        return trainer.fit_predict(build_job(name, rows), texts)

    progress = _Progress(resources, {name: info.rows for name, (info, _) in specs.items()})
    # The LLM's cache and budget are on this machine, so its runs stay here.
    if (address := params.cluster.address) and not trainer.services.llm:
        jobs = {
            name: build_job(name, sets.get_rows(info.name)) for name, (info, _) in specs.items()
        }
        for name, node in train_on_cluster(
            address, trainer, jobs, model_params.cpus, model_params.gpus
        ):
            progress.log_status(name, Reason("trained on a node", node=node))

    for name, (info, seed) in specs.items():
        start_time = time.monotonic()
        rows = sets.get_rows(info.name)
        stored_model, outputs = trainer.run_job(build_job(name, rows))
        held_out_output, flip_output, pair_output, inspection = outputs
        predictions = build_prediction_table(annotated.held_out, held_out_output)
        fold_predictions = predict_out_of_fold(partial(fit_predict, name), rows, folds)
        progress.log_finished(name, stored_model.is_new, time.monotonic() - start_time)
        run = Run(
            name,
            model,
            trainer.kind,
            info,
            seed,
            stored_model.fingerprint,
            trainer.revision,
            trainer.software["libraries"],
            stored_model.hashes,
        )
        columns = list(schemas.PREDICTIONS.columns)
        yield TrainedRun(
            run,
            stored_model.directory,
            predictions.select(columns),
            build_prediction_table(flip_rows, flip_output).select(columns),
            load_record(InspectionSchema, inspection, Inspection),
            pl.concat([predictions, *fold_predictions], how="diagonal"),
            attach_predictions(pairs, dict(zip(pair_texts, pair_output["labels"], strict=True))),
        )


def _select_training_sets(
    model: str, model_params: ModelParams, sets: TrainingSets, resources: Resources
) -> list[TrainingSetInfo]:
    infos = [info for info in sets.info.sets if info.built]
    if model_params.methods is not None:
        infos = [info for info in infos if info.method in (*model_params.methods, "skewed")]
    if model_params.concepts is not None:
        setting = f"models.{model}.concepts"
        names = resolve_concept_names(model_params.concepts, list(sets.info.profiles), setting)
        infos = [info for info in infos if info.concept in (None, *names)]
    if model_params.bases is not None:
        infos = [info for info in infos if info.base in ("original", *model_params.bases)]
    kind = model_params.kind
    capabilities = get_model_class(kind).capabilities
    supported_infos = []
    for info in infos:
        if supports_method(capabilities, info.method):
            supported_infos.append(info)
        elif PATCH not in (*capabilities, info.method):  # a patch is only for a finished model
            reason = Reason("does not apply", name=info.name, method=info.method, kind=kind)
            resources.log_progress(reason)
    return supported_infos


def _create_trainer(
    model_params: ModelParams,
    texts: list[list[str]],
    sets: TrainingSets,
    params: Params,
    resources: Resources,
) -> Trainer:
    kind = model_params.kind
    inspection_input = sets.info.inspection_input if get_model_class(kind).inspects else None
    queries: list[Query] = [*texts, inspection_input or InspectionInput([], [], {}, {})]
    paths = {key: resources.locate(name) for key, name in model_params.paths.items()}
    return Trainer(
        kind,
        model_params.settings.model_dump(mode="json"),
        {key: path for key, path in paths.items() if path.exists()},
        queries,
        resources.cache_directory,
        Services(resources.create_llm_client(params.llm) if model_params.uses_llm else None),
    )
