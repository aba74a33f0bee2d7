"""The inputs of a review in a project: the last scan of train, and the concept file."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from unshortcut.concepts.concept import Concept
from unshortcut.errors import InputError
from unshortcut.project import paths
from unshortcut.project.artifacts import load, read_raw
from unshortcut.project.params import create_label_names, edit_params, read_params, read_study_name
from unshortcut.report.label_names import LabelNames
from unshortcut.search.results import Scan
from unshortcut.study.records import ConceptList
from unshortcut.study.train_scan import TrainScan

TRAFFIC_LABELS = Path("traffic_labels.jsonl")


@dataclass(frozen=True)
class ProjectReview:
    """The inputs of a review, from the project in the working directory.

    Attributes:
        scan: The scan of train, with display names for its labels.
        train: The training rows.
        path: The concept file.
        packs: The study's packs.
        blocking_names: The suspects that blocked the last run's promotion.
        label_names: The display name of each label.
    """

    scan: Scan
    train: pl.DataFrame
    path: Path
    packs: list[Concept]
    blocking_names: list[str]
    label_names: LabelNames

    @classmethod
    def from_last_run(cls) -> "ProjectReview":
        """Load the results of the last `dvc repro`."""
        if not read_study_name(Path.cwd()):
            raise InputError("Name a FILE of texts, or run this in a project's directory.")
        params = read_params()
        if not params.concepts.to_review or params.concepts.tagger == "llm":
            raise InputError(
                "This study does not scan its rows. Under `concepts` in params.yaml, set `offer: "
                "10` with the local tagger, and run `dvc repro`."
            )
        if not paths.SCAN.exists():
            raise InputError("There is no scan to review yet. Run `dvc repro` first.")
        raw = read_raw()
        concept_list = load(paths.CONCEPTS, ConceptList)
        names = create_label_names(params, raw.info.labels.names)
        return cls(
            scan=names.apply(load(paths.SCAN, TrainScan).scan),
            train=raw.rows.filter(split="train"),
            path=Path(params.concepts.file or paths.CONCEPT_FILE),
            packs=[concept for concept in concept_list.concepts if concept.source == "pack"],
            blocking_names=concept_list.review.pending_names if concept_list.review else [],
            label_names=names,
        )

    def register_concept_file(self) -> None:
        """Make the study read the concept file, and go on scanning for suspects."""
        settings = read_params().concepts
        if settings.file is None and self.path.exists():
            changes = {"file": self.path.as_posix(), "offer": settings.to_review}
            if settings.discover is not None:
                changes["discover"] = None
            edit_params("concepts", changes)


def get_traffic_labels_path() -> Path:
    """Return the file in which a project's review saves the labels of new texts."""
    path = Path("data") / TRAFFIC_LABELS
    target_data = read_params().data.target_data
    if target_data and Path(target_data.path) != path:
        raise InputError(
            f"data.target_data names {target_data.path} already, and a review saves its labels in "
            f"{path}. Move those rows there as JSON Lines, and name that file."
        )
    return path


def register_traffic_labels() -> None:
    """Make the study train on the labels that a review has saved."""
    if read_params().data.target_data is None:
        edit_params("data", {"target_data": get_traffic_labels_path().as_posix()})
