"""Registering a finished study, and deciding on its winner's promotion."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from unshortcut.errors import InputError
from unshortcut.project import paths
from unshortcut.project.artifacts import load, read_annotated, read_run
from unshortcut.project.git import get_current_user
from unshortcut.project.lineage.archive import archive_files
from unshortcut.project.lineage.predictions import query_champion
from unshortcut.project.params import create_label_names
from unshortcut.project.tracking import local
from unshortcut.project.tracking.champion import (
    WINNER_ALIAS,
    AliasState,
    ChampionAlias,
    get_champion_number,
    record_gate,
    set_winner_alias,
)
from unshortcut.project.tracking.completion_marker import CompletionMarker, RunEnding
from unshortcut.project.tracking.provenance import Provenance
from unshortcut.project.tracking.publications import build_publication
from unshortcut.project.tracking.publish import log_report, publish
from unshortcut.project.tracking.registry import Registry
from unshortcut.project.tracking.run_table import TableRow, update_table
from unshortcut.project.tracking.store import Store, Version, open_store
from unshortcut.report.candidates import list_candidates
from unshortcut.report.label_names import format_messages
from unshortcut.report.pages import remove_quotes
from unshortcut.report.study_summary import format_ending
from unshortcut.report.summary import Summary
from unshortcut.study.champion import ModelOutputs, compare_to_champion, find_incumbent
from unshortcut.study.evaluator import Evaluator
from unshortcut.study.findings import Findings
from unshortcut.study.params import Params
from unshortcut.study.promotion import Promotion, decide_promotion
from unshortcut.study.selection import Selection

_ADDED = "MLflow: {} new runs and {} new versions. The winner is {}."


def publish_study(params: Params, marker: CompletionMarker) -> RunEnding:
    """Log and register the study's results. Aliases move only outside a DVC experiment."""
    study = params.study
    provenance = Provenance(params)
    experiment = paths.get_experiment_name()
    findings = load(paths.FINDINGS, Findings)
    selection = load(paths.WINNER, Selection)
    winner = findings.get_audit(selection.winner)
    can_log_texts = _can_log_texts(params)
    names = create_label_names(params, provenance.labels.names)
    page = paths.REPORT.read_text("utf-8")
    standalone_promotion = format_messages(decide_promotion(winner, selection), names)
    # MLflow shows the newest run first, so the best is logged last.
    ordered_audits = [
        findings.get_audit(candidate.run.name)
        for candidate in list_candidates(findings, selection, standalone_promotion)[::-1]
    ]
    publications = [
        build_publication(audit, findings, provenance, can_log_texts) for audit in ordered_audits
    ]
    format_run_ending = partial(format_ending, load(paths.FIRST_SCREEN, Summary))
    with (
        open_store(paths.get_project_root(), study) as store,
        TemporaryDirectory() as temporary_directory,
    ):
        versions = publish(store, publications)
        version = versions[selection.winner]
        archive_files(Registry(store.client, Path(temporary_directory)), paths.get_project_root())
        pages = {paths.REPORT.name: page if can_log_texts else remove_quotes(page)}
        pages[paths.CANDIDATES.name] = paths.CANDIDATES.read_text("utf-8")
        log_report(store, version, pages, experiment)
        update_run_table = partial(_update_run_table, store, versions, findings, selection)
        new_counts = (store.new_runs, store.new_versions)
        number = str(version.version)
        uri = f"models:/{study}/{number}"
        if experiment:
            status = (
                "This is an experiment, so no alias has moved. To put its winner up for "
                f"promotion, run `dvc exp apply {experiment}` and then `dvc repro`."
            )
            update_run_table(standalone_promotion)
            return RunEnding(
                *format_run_ending(_ADDED.format(*new_counts, uri), standalone_promotion, status)
            )
        for audit in (audit for audit in findings.audits if audit is not winner):
            record_gate(
                store,
                versions[audit.run.name],
                format_messages(decide_promotion(audit, selection), names),
            )
        set_winner_alias(store, number)
        uri += f", also known as models:/{study}@{WINNER_ALIAS}"
        rows_hash = provenance.annotated.file.sha256
        policy = [section.model_dump(mode="json") for section in (params.audit, params.select)]
        alias = ChampionAlias(
            store,
            number,
            [rows_hash, *policy, standalone_promotion.reason],
            params.select.require_approval,
        )
        alias_state = alias.get_unchanged_state(standalone_promotion) or _decide_against_champion(
            alias, findings, selection, params, Path(temporary_directory)
        )
        update_run_table(alias_state.promotion)
        if rerun_state := alias.get_unchanged_state(standalone_promotion):
            marker.write(RunEnding(*format_run_ending(_ADDED.format(0, 0, uri), *rerun_state)))
    return RunEnding(*format_run_ending(_ADDED.format(*new_counts, uri), *alias_state))


def _can_log_texts(params: Params) -> bool:
    if params.report.upload_texts or not local.is_server(
        local.get_tracking_uri(paths.get_project_root())
    ):
        return True
    for name, variant in params.models.items():
        if getattr(variant.settings, "exemplars", 0):
            raise InputError(
                f"models.{name} holds train texts in its prompt, and registering it would send "
                "them to the MLflow server. To allow that, set `report.upload_texts: true`. The "
                "results are kept."
            )
    return False


def _decide_against_champion(
    alias: ChampionAlias,
    findings: Findings,
    selection: Selection,
    params: Params,
    temporary_directory: Path,
) -> AliasState:
    annotated = read_annotated()
    champion_version = alias.get_champion(temporary_directory)
    audit = findings.get_audit(selection.winner)
    promotion = decide_promotion(audit, selection)
    if (champion_version or params.select.incumbent) and promotion.decision != "needs review":
        challenger = ModelOutputs.from_run(read_run(audit.run))
        opponent: ModelOutputs | None
        if champion_version:
            opponent = query_champion(
                champion_version, challenger, annotated, paths.get_project_root()
            )
        else:
            runs = [read_run(item.run) for item in findings.audits]
            opponent = find_incumbent(runs, selection.winner, params.select)
        evaluator = Evaluator(annotated, params.audit)
        comparison = (
            compare_to_champion(evaluator, audit, challenger, opponent) if opponent else None
        )
        promotion = decide_promotion(audit, selection, comparison)
    names = create_label_names(params, annotated.info.labels.names)
    return alias.record(
        format_messages(promotion, names), get_current_user(paths.get_project_root())
    )


def _update_run_table(
    store: Store,
    versions: dict[str, Version],
    findings: Findings,
    selection: Selection,
    promotion: Promotion,
) -> None:
    rows = [
        TableRow(
            versions[candidate.run.name],
            candidate.run.title,
            candidate.scorecard.to_metrics(),
            candidate.decision,
        )
        for candidate in list_candidates(findings, selection, promotion)
    ]
    champion_number = get_champion_number(store.client, store.study)
    champion = (
        store.client.get_model_version(store.study, champion_number).run_id
        if champion_number
        else None
    )
    update_table(store, rows, champion, paths.get_experiment_name())
