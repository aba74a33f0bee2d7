"""A registered version's predictions on rows of another dataset version."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from unshortcut.data import schemas
from unshortcut.data.model_output import ModelOutput
from unshortcut.errors import InputError
from unshortcut.models.contract import Examples
from unshortcut.project.existing_model import ExistingModel, ExistingSettings
from unshortcut.project.lineage.archive import Archive, MissingFileError
from unshortcut.project.tracking.registry import RegisteredVersion
from unshortcut.study.champion import ModelOutputs, list_training_texts
from unshortcut.study.records import AnnotatedData


def predict_unseen_texts(
    version: RegisteredVersion, rows: pl.DataFrame, archive: Archive
) -> dict[str, str]:
    """Return the label that `version` predicts for each text that it was not trained on."""
    texts = sorted(set(rows["text"]) - _list_seen_texts(version, archive))
    predictions = _read_recorded_predictions(version, archive)
    if (new_texts := [text for text in texts if text not in predictions]) and not _is_llm_backed(
        version
    ):
        predictions |= dict(zip(new_texts, version.load().predict(new_texts), strict=True))
    return {text: predictions[text] for text in texts if text in predictions}


def query_champion(
    champion: RegisteredVersion, winner: ModelOutputs, annotated: AnnotatedData, project: Path
) -> ModelOutputs:
    """Return the outputs of `champion` on the rows and pairs on which `winner` was evaluated."""
    name = f"version {champion.version.version}"
    archive = Archive(project, champion.download_directory)
    try:
        if not champion.is_from_study:
            return winner.query_other_model(
                name,
                _load_external_model(champion, annotated),
                _get_train_texts(annotated),
                annotated,
            )
        try:
            seen_texts = _list_seen_texts(champion, archive)
        except MissingFileError:  # then any dev row that it has seen can only raise its score
            seen_texts = _get_train_texts(annotated)
        if not _is_llm_backed(champion):
            return winner.query_other_model(
                name, champion.load().predict_batch, seen_texts, annotated
            )
        recorded = _read_recorded_predictions(champion, archive)

        def lookup_predictions(texts: list[str]) -> ModelOutput:
            return ModelOutput(pl.Series(map(recorded.get, texts), dtype=pl.String), None)

        return winner.query_other_model(name, lookup_predictions, seen_texts, annotated)
    except InputError as error:
        return ModelOutputs(name, error_message=str(error))


def _load_external_model(
    champion: RegisteredVersion, annotated: AnnotatedData
) -> Callable[[list[str]], ModelOutput]:
    """Load a champion that another tool registered under the study's name."""
    texts, labels = (annotated.rows[column].to_list() for column in ("text", "label"))
    settings = ExistingSettings(model=str(champion.package or champion.version.source))
    return ExistingModel.fit(Examples(texts, labels, [1.0] * len(texts)), settings, 0).predict_batch


def _get_train_texts(annotated: AnnotatedData) -> set[str]:
    return set(annotated.rows.filter(split="train")["text"])


def _list_seen_texts(version: RegisteredVersion, archive: Archive) -> set[str]:
    return list_training_texts(
        *(archive.read_rows(version.manifest.datasets[step]) for step in (1, -1))
    )


def _read_recorded_predictions(version: RegisteredVersion, archive: Archive) -> dict[str, str]:
    manifest = version.manifest
    recorded = schemas.read_dataset(archive.fetch(manifest.predictions), schemas.PREDICTIONS)
    rows = archive.read_rows(manifest.datasets[1]).join(recorded, on="id")
    return dict(rows.select("text", "prediction").iter_rows())


def _is_llm_backed(version: RegisteredVersion) -> bool:
    """Return whether `version` calls an LLM. Such a version is never sent new texts."""
    manifest = version.manifest
    settings = manifest.params["models"][manifest.model]["settings"]
    return bool(settings.get("endpoint")) or settings.get("model", "").endswith((".yaml", ".yml"))
