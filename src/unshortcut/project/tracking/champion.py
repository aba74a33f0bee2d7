"""The registry's aliases, and the record of who made each champion and why."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import mlflow
from mlflow.entities.model_registry import ModelVersion

from unshortcut import files
from unshortcut.project.tracking.registry import RegisteredVersion
from unshortcut.project.tracking.store import Store
from unshortcut.stored import migrations
from unshortcut.stored.manifest import ChampionMoveSchema
from unshortcut.stored.mapping import dump_record, load_record, map_to_key
from unshortcut.study.promotion import Promotion

WINNER_ALIAS = "winner"
CHAMPION_ALIAS = "champion"
_PREVIOUS_ALIAS = "previous"
OUTCOME_TAG = "promotion"
REASON_TAG = "promotion_reason"
REPLACED_TAG = "unshortcut.replaced"  # the previous champion
# The gate's decision and reason from the last run in which the version was a candidate.
DECISION_TAG = "unshortcut.decision"
GATE_TAG = "unshortcut.gate"
_ADVICE_TAG = "unshortcut.advice"
_FAULT_TAG = "unshortcut.champion_fault"
_EVIDENCE_TAG = "unshortcut.promotion_case"
_AGAINST_TAG = "unshortcut.judged_against"
_MOVE_TAG = "unshortcut.move."  # followed by a timestamp

Action = Literal["promoted", "approved", "overrode the gate for", "rolled back to"]


@dataclass(frozen=True)
class ChampionMove:
    """One move of the alias `champion` to a version."""

    action: Action
    user: Annotated[str, map_to_key("who")]
    timestamp: Annotated[str, map_to_key("when")]
    reason: str
    gate: str  # the gate's decision and reason
    replaced: str | None  # the previous champion's version number


class AliasState(NamedTuple):
    """The promotion decision on a winner, and its effect on the alias `champion`."""

    promotion: Promotion
    status: str  # a sentence on the winner's alias


def list_champion_moves(version: ModelVersion) -> list[ChampionMove]:
    """Return the moves of the alias `champion` to `version`, oldest first."""
    tags = sorted(version.tags.items())
    return [
        load_record(ChampionMoveSchema, json.loads(value), ChampionMove)
        for name, value in tags
        if name.startswith(_MOVE_TAG)
    ]


def get_champion_number(client: mlflow.MlflowClient, study: str) -> str:
    """Return the champion's version number, or an empty string if there is none."""
    return str(client.get_registered_model(study).aliases.get(CHAMPION_ALIAS, ""))


def move_champion(
    client: mlflow.MlflowClient, version: ModelVersion, action: Action, user: str, reason: str
) -> ChampionMove:
    """Make `version` the champion. The record is written first, so that every move has one."""
    study = version.name
    number = str(version.version)
    champion_number = get_champion_number(client, study)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    tags = migrations.add_promotion_tags(client.get_model_version(study, number).tags)
    gate = tags[GATE_TAG] or "It has never been evaluated."
    move = ChampionMove(action, user, now, reason, gate, champion_number or None)
    move_json = json.dumps(dump_record(ChampionMoveSchema, move))
    client.set_model_version_tag(study, number, f"{_MOVE_TAG}{time.time_ns()}", move_json)
    if champion_number:
        client.set_model_version_tag(
            study, number, REPLACED_TAG, f"models:/{study}/{champion_number}"
        )
        client.set_registered_model_alias(study, _PREVIOUS_ALIAS, champion_number)
    client.set_registered_model_alias(study, CHAMPION_ALIAS, number)
    return move


def record_gate(store: Store, version: ModelVersion, promotion: Promotion) -> None:
    """Tag `version` with the gate's decision and reason."""
    gate_message = f"{promotion.decision.capitalize()}. {promotion.reason}"
    for name, value in {
        DECISION_TAG: promotion.decision,
        GATE_TAG: gate_message,
    }.items() - version.tags.items():
        store.client.set_model_version_tag(store.study, version.version, name, value)


def set_winner_alias(store: Store, version: str) -> None:
    """Point the alias `winner` to `version`."""
    store.client.set_registered_model_alias(store.study, WINNER_ALIAS, version)


def read_refused_promotion(version: ModelVersion) -> Promotion | None:
    """Return the last decision on `version` if it was a refusal, unless it is the champion now."""
    tags = migrations.add_promotion_tags(version.tags)
    is_refused = tags.get(OUTCOME_TAG) == "refused" and CHAMPION_ALIAS not in version.aliases
    return _read_promotion(tags) if is_refused else None


def _read_promotion(tags: Mapping[str, Any]) -> Promotion:
    values = tags[OUTCOME_TAG], tags[REASON_TAG], tags[DECISION_TAG], tags[_ADVICE_TAG]
    return Promotion(*values, champion_fault=tags[_FAULT_TAG])


class ChampionAlias:
    """The alias `champion`, with respect to one winner.

    The same `evidence` is evaluated only once. A rerun therefore loads no model, and does not undo
    a manual move of the alias.
    """

    def __init__(self, store: Store, winner: str, evidence: object, needs_approval: bool) -> None:
        self._store = store
        self._winner = winner
        self._needs_approval = needs_approval
        self._evidence_hash = files.hash_value(evidence)
        self._uri = f"models:/{store.study}@{CHAMPION_ALIAS}"
        self._champion_number = get_champion_number(store.client, store.study)

    @property
    def _version(self) -> ModelVersion:
        return self._store.client.get_model_version(self._store.study, self._winner)

    def get_unchanged_state(self, standalone_promotion: Promotion) -> AliasState | None:
        """Return the current state, or None if the winner needs a new decision.

        `standalone_promotion` is the decision that ignores any champion.
        """
        version = self._version
        tags = migrations.add_promotion_tags(version.tags)
        moves = list_champion_moves(version)
        if self._champion_number == self._winner:
            origin = tags.get(OUTCOME_TAG, "set by hand")
            if moves and moves[-1].action != "promoted":
                origin = f"{moves[-1].user} {moves[-1].action} it"
            if standalone_promotion.decision == "do not ship":
                failure = (
                    "The champion is also this run's winner, and fails the gate on the new rows."
                )
                standalone_promotion = replace(standalone_promotion, champion_fault=failure)
            return AliasState(standalone_promotion, f"It is {self._uri} already ({origin}).")
        is_vacated = not self._champion_number and (moves or tags.get(_AGAINST_TAG))
        if tags.get(_EVIDENCE_TAG) != self._evidence_hash or is_vacated:
            return None
        promotion = _read_promotion(tags)
        if promotion.promoted and moves:
            rollback = f"{self._uri} has since been moved back to version {self._champion_number}"
            return AliasState(promotion, f"It was promoted before, and {rollback}.")
        return AliasState(promotion, self._describe_unchanged_alias(promotion))

    def get_champion(self, download_directory: Path) -> RegisteredVersion | None:
        """Return the current champion, if there is one."""
        if not self._champion_number:
            return None
        version = self._store.client.get_model_version(self._store.study, self._champion_number)
        return RegisteredVersion(self._store.client, version, download_directory)

    def record(self, promotion: Promotion, user: str) -> AliasState:
        """Tag the winner with `promotion`, and move the alias unless that needs approval."""
        client = self._store.client
        study = self._store.study
        winner = self._winner
        tags = {OUTCOME_TAG: promotion.outcome, REASON_TAG: promotion.reason}
        tags |= {_ADVICE_TAG: promotion.advice, _FAULT_TAG: promotion.champion_fault}
        for name, value in (tags | {_AGAINST_TAG: self._champion_number}).items():
            client.set_model_version_tag(study, winner, name, value)
        record_gate(self._store, self._version, promotion)
        status = self._describe_unchanged_alias(promotion)
        if promotion.promoted and not self._needs_approval:
            move_champion(client, self._version, "promoted", user, "It won a run of `dvc repro`.")
            self._champion_number = winner
            status = f"It is now {self._uri} ({promotion.outcome})."
        if promotion.final:
            client.set_model_version_tag(study, winner, _EVIDENCE_TAG, self._evidence_hash)
        return AliasState(promotion, status)

    def _describe_unchanged_alias(self, promotion: Promotion) -> str:
        champion_status = (
            f"Version {self._champion_number} stays the champion."
            if self._champion_number
            else "There is no champion."
        )
        if promotion.promoted:
            command = f"`unshortcut promote {self._winner} --reason TEXT`"
            return f"It waits for approval by {command}. {champion_status}"
        return f"It is not promoted. {champion_status}"
