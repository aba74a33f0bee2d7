"""Building a run's manifest from the project's files."""

from functools import cache, cached_property, partial
from importlib.metadata import version
from pathlib import Path

from unshortcut import files
from unshortcut.project import paths
from unshortcut.project.artifacts import load
from unshortcut.project.git import try_git
from unshortcut.project.tracking.manifest import (
    Dataset,
    FindingMetrics,
    GitState,
    Manifest,
    Source,
    StoredFile,
)
from unshortcut.report.messages import format_message
from unshortcut.study import records
from unshortcut.study.findings import VALIDATION_SPLIT, RunAudit
from unshortcut.study.params import Params


class Provenance:
    """The lineage that a study's runs share. Each file is read and hashed once."""

    def __init__(self, params: Params) -> None:
        self.params = params
        self.hash_file = cache(_hash_stored_file)
        self._raw = load(paths.RAW_INFO, records.RawInfo)
        self.labels = self._raw.labels
        self._concepts = load(paths.CONCEPTS, records.ConceptList)
        self.decisions = self._concepts.answers
        self._sets = {info.name: info for info in load(paths.SETS, records.TrainingSetList).sets}
        notes = load(paths.ANNOTATED_INFO, records.AnnotatedInfo).notes
        self.annotated = Dataset(
            "annotated", "annotated", self.hash_file(paths.ANNOTATED_ROWS), notes
        )

    def list_datasets(self, training_set: str) -> list[Dataset]:
        """Return the chain of datasets from the raw rows to `training_set`."""
        info = self._sets[training_set]
        file = self.hash_file(paths.get_training_set_path(training_set))
        dataset = Dataset(training_set, "rebalanced", file, [format_message(info.note)])
        if info.baseline:
            return [*self.list_datasets(info.baseline), dataset]
        raw = Dataset(
            "raw", "raw", self.hash_file(paths.RAW_ROWS), list(map(format_message, self._raw.notes))
        )
        return [raw, self.annotated, dataset]

    def build_manifest(self, audit: RunAudit) -> Manifest:
        """Return the manifest of the run of `audit`, without its package hashes."""
        run = audit.run
        directory = paths.get_run_directory(audit.run.model, audit.run.name)
        settings = self.params.models[run.model].settings.model_dump(mode="json")
        side_files = [paths.PAIRS]
        if run.training_set.method == "upsample":
            side_files.append(paths.COUNTERFACTUALS)
        results = {VALIDATION_SPLIT: audit.evaluation.audit, **audit.results}
        return Manifest(
            run_name=run.name,
            model=run.model,
            kind=run.kind,
            seed=run.seed,
            params=self.params.model_dump(mode="json"),
            git=self._git,
            base_model=run.base_revision
            and (settings.get("pretrained") or settings.get("encoder")),
            base_revision=run.base_revision,
            libraries={"unshortcut": version("unshortcut"), **run.libraries},
            labels=self.labels,
            concepts=self._concepts.concepts,
            sources=[
                Source(
                    source.name,
                    source.role,
                    self._verify_file(source.copy, source.sha256),
                    source.url,
                    source.credit,
                    source.licence,
                )
                for source in [*self._raw.sources, *self._concepts.sources]
            ],
            dropped=self._raw.dropped,
            datasets=self.list_datasets(run.training_set.name),
            side_files=list(map(self.hash_file, side_files)),
            model_files=[
                self._verify_file(directory / "model" / name, digest)
                for name, digest in run.model_files.items()
            ],
            predictions=self.hash_file(directory / paths.PREDICTIONS),
            finding_metrics=[
                FindingMetrics(
                    split,
                    finding.concept,
                    finding.verdict,
                    {**finding.to_metrics(), "accuracy": result.accuracy},
                )
                for split, result in results.items()
                for finding in result.findings
            ],
            decisions=self.decisions,
            title=run.title,
        )

    def _verify_file(self, path: Path | str, sha256: str) -> StoredFile:
        """Check `path` against `sha256`, since DVC does not verify the files that it restores."""
        if (file := self.hash_file(Path(path))).sha256 != sha256:
            raise files.create_corruption_error(Path(path))
        return file

    @cached_property
    def _git(self) -> GitState:
        git = partial(try_git, paths.get_project_root())
        changes = git("status", "--porcelain", "--", ".", ":!dvc.lock")
        return GitState(git("rev-parse", "HEAD") or None, bool(changes))


def _hash_stored_file(path: Path) -> StoredFile:
    return StoredFile(path.as_posix(), files.hash_file(path, "md5"), files.hash_file(path))
