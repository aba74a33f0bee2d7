"""What is published for a run: its params and metrics, and a child run for each finding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from unshortcut import files
from unshortcut.models import get_model_class
from unshortcut.project import paths
from unshortcut.project.artifacts import read_inspection
from unshortcut.project.params import create_label_names
from unshortcut.project.tracking.manifest import Dataset, Manifest
from unshortcut.project.tracking.provenance import Provenance
from unshortcut.report.findings import describe_verdict
from unshortcut.report.label_names import LabelNames
from unshortcut.report.rules import render_rules_page
from unshortcut.study.comparisons import BaselineComparison
from unshortcut.study.findings import Findings, RunAudit


@dataclass(frozen=True)
class EvaluationRun:
    """The child run of one concept on one test set. It is logged once for each `key`."""

    key: str
    tags: dict[str, str]
    params: dict[str, Any]
    metrics: dict[str, float]
    dataset: Dataset


@dataclass(frozen=True)
class ServingConfig:
    """What a packaged model needs to serve requests, besides its own files."""

    text_column: str = "text"  # the column's name in the training file
    label_names: dict[str, str] = field(default_factory=dict)
    modules: Sequence[Path] = ()  # the project's modules that the model imports


@dataclass(frozen=True)
class Publication:
    """All that is logged and registered for one run."""

    name: str
    key: str  # a hash of the model, its review decisions and its label names
    tags: dict[str, str]
    params: dict[str, Any]
    metrics: dict[str, float]
    datasets: list[Dataset]  # the last one trained it
    directory: Path  # holds model/ and predictions.parquet
    requirements: dict[str, str]  # the versions of what predicting imports
    manifest: Callable[[], Manifest]  # hashing is slow, so only for a new run
    evaluations: list[EvaluationRun]
    tables: Callable[[], dict[str, list[dict[str, Any]]]] = dict  # rows, by name
    serving: ServingConfig = field(default_factory=ServingConfig)
    pages: Callable[[], dict[str, str]] = dict  # HTML, by name
    title: str = ""  # its name in MLflow's table


def build_publication(
    audit: RunAudit, findings: Findings, provenance: Provenance, can_quote_texts: bool
) -> Publication:
    """Build the publication of `audit`. Its tables quote rows only if `can_quote_texts`."""
    run = audit.run
    info = audit.run.training_set
    params = provenance.params
    # As params too, since MLflow's comparison charts cannot group by a tag.
    identity = {"model": run.model, "training_set": info.name, "method": info.method}
    target = info.concept or ("all" if info.baseline else "none")
    tags = {
        **identity,
        "concept": target,
        "target_concept": target,
        "seed": str(run.seed),
        "dvc_experiment": paths.get_experiment_name() or "workspace",
    }
    kind = get_model_class(run.kind)
    names = create_label_names(params, provenance.labels.names)
    display_names = {
        label: names.get_name(label)
        for label in provenance.labels.names
        if names.get_name(label) != label
    }
    decisions = [
        (concept_decision.name, concept_decision.decision, concept_decision.decided_by)
        for concept_decision in provenance.decisions
    ]
    exemptions = [f"{name}: accept_association" for name in audit.evaluation.accepted_associations]
    return Publication(
        name=run.name,
        key=files.hash_value(
            [
                run.name,
                run.fingerprint,
                run.model_files,
                *decisions,
                *exemptions,
                *display_names.items(),
            ]
        ),
        tags=tags,
        params={
            **identity,
            "kind": run.kind,
            "train_rows": info.rows,
            "seed": run.seed,
            # MLflow's comparison plots start with the first params, by name, that differ.
            **{
                f"settings.{name}": value
                for name, value in params.models[run.model].settings.model_dump(mode="json").items()
            },
        },
        metrics={
            f"{split}_{name}": value
            for split, result in audit.results.items()
            for name, value in (("accuracy", result.accuracy), ("unlabelled", result.strays))
        }
        | audit.inspection_metrics,
        datasets=provenance.list_datasets(info.name),
        directory=paths.get_run_directory(run.model, run.name),
        requirements={name: run.libraries[name] for name in kind.prediction_libraries},
        manifest=partial(provenance.build_manifest, audit),
        evaluations=_list_evaluation_runs(audit, findings.comparisons, provenance),
        tables=lambda: read_inspection(run).to_tables(can_quote_texts),
        serving=ServingConfig(
            params.data.text,
            display_names,
            kind.list_user_modules(params.models[run.model].settings),
        ),
        title=run.title,
        pages=partial(_render_pages, audit, findings, names),
    )


def _render_pages(audit: RunAudit, findings: Findings, names: LabelNames) -> dict[str, str]:
    rule_book = names.apply(read_inspection(audit.run).rule_book)
    if rule_book is None:
        return {}
    return {
        "rules": render_rules_page(audit.run.title, rule_book, *findings.get_vote_shares(audit))
    }


def _list_evaluation_runs(
    audit: RunAudit, comparisons: list[BaselineComparison], provenance: Provenance
) -> list[EvaluationRun]:
    annotated = provenance.annotated
    settings = provenance.params.audit.model_dump(mode="json")
    predictions = provenance.hash_file(
        paths.get_run_directory(audit.run.model, audit.run.name) / paths.PREDICTIONS
    )
    evaluations = []
    for split, result in audit.tests.items():
        for finding in result.findings:
            location = {"concept": finding.concept, "test_set": split}
            metrics = {
                **finding.to_metrics(),
                "accuracy": result.accuracy,
                **_collect_extra_metrics(audit, comparisons, split, finding.concept),
            }
            tags = {**location, "verdict": finding.verdict}
            # The metrics are part of the key, so that a corrected audit is logged too.
            key = files.hash_value(
                [predictions.sha256, annotated.file.sha256, settings, tags, metrics]
            )
            # This follows from the other values, so it is not in the key.
            tags["verdict_detail"] = describe_verdict(finding)
            params = {**location, "tolerance": finding.tolerance}
            evaluations.append(EvaluationRun(key, tags, params, metrics, annotated))
    return evaluations


def _collect_extra_metrics(
    audit: RunAudit, comparisons: list[BaselineComparison], split: str, concept: str
) -> dict[str, float]:
    """Return the vote share, the change from the baseline over all seeds, and the reliance."""
    metrics = {"vote_share": audit.vote_shares.get(concept)}
    location = (audit.run.model, audit.run.training_set.name, split)
    for paired in comparisons:
        if (paired.model, paired.training_set, paired.split) == location:
            change = next(item for item in paired.comparison.changes if item.concept == concept)
            metrics.update(
                bias_change=change.change,
                bias_change_low=change.ci_low,
                bias_change_high=change.ci_high,
            )
    for flip in audit.flips:
        if flip.concept == concept and (effect := flip.shift or flip.gain):
            metrics.update(flip=effect.value, flip_low=effect.ci_low, flip_high=effect.ci_high)
    return {name: value for name, value in metrics.items() if value is not None}
