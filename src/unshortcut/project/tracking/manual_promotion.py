"""`unshortcut promote`: moving the alias `champion` by a person's decision."""

from pathlib import Path
from tempfile import TemporaryDirectory

from unshortcut.errors import InputError
from unshortcut.project.git import get_current_user
from unshortcut.project.tracking import run_table
from unshortcut.project.tracking.champion import (
    DECISION_TAG,
    OUTCOME_TAG,
    Action,
    ChampionMove,
    get_champion_number,
    list_champion_moves,
    move_champion,
)
from unshortcut.project.tracking.connection import check_registry_supports_publishing, connect
from unshortcut.project.tracking.registry import RegisteredVersion, Registry
from unshortcut.project.tracking.store import acquire_write_locks

_MAX_REASON_LENGTH = 2_000


def promote(project: Path, uri: str, reason: str) -> tuple[RegisteredVersion, ChampionMove]:
    """Make the version at `uri` the champion, and record the current user and `reason`."""
    if not 0 < len(reason := reason.strip()) <= _MAX_REASON_LENGTH:
        raise InputError(f"--reason must say why, in at most {_MAX_REASON_LENGTH:,} characters.")
    check_registry_supports_publishing(project)
    with connect(project) as client, TemporaryDirectory() as temporary_directory:
        registered = Registry(client, Path(temporary_directory)).find_any(uri)
        version = registered.version
        study = registered.version.name
        if registered.is_from_study:
            registered.check_package()
        with acquire_write_locks(client, study, project):
            if (champion_number := get_champion_number(client, study)) == str(version.version):
                raise InputError(f"{registered.uri} is the champion already. Name another version.")
            move = move_champion(
                client, version, _classify_action(registered), get_current_user(project), reason
            )
            decisions = {
                champion_number: f"former {run_table.CHAMPION}",
                version.version: run_table.CHAMPION,
            }
            for number, decision in decisions.items():
                if number and (run_id := client.get_model_version(study, number).run_id):
                    client.set_tag(run_id, run_table.DECISION, decision)
    return registered, move


def _classify_action(registered: RegisteredVersion) -> Action:
    version = registered.version
    if list_champion_moves(version) or "previous" in version.aliases:
        return "rolled back to"
    is_refused = version.tags.get(OUTCOME_TAG) == "refused"
    return (
        "approved"
        if version.tags.get(DECISION_TAG) == "ship" and not is_refused
        else "overrode the gate for"
    )
