"""Checks of the last `dvc repro`: whether it is current, and whether its winner was refused."""

from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from unshortcut.project import paths
from unshortcut.project.lockfile import Lockfile
from unshortcut.project.params import hash_concept_files, read_stamp
from unshortcut.project.tracking import local
from unshortcut.reasons import Reason
from unshortcut.settings import read_yaml
from unshortcut.study.params import Params
from unshortcut.study.promotion import Promotion
from unshortcut.study.records import Run

_STAGE_NAMES = ("ingest", "discover", "annotate", "rebalance", "audit", "select")


def find_stale_inputs(params: Params) -> Reason | None:
    """Return why the stored results do not follow from `params` and the concept files, if so."""
    lockfile = Lockfile(Path.cwd())
    # A stamp has the defaults of the release that wrote it, and so can differ from `params`.
    is_unchanged = lockfile.get_params() == read_yaml(paths.PARAMS)
    if not is_unchanged and (sections := _find_changed_sections(params)):
        return Reason("stale params", sections=sections)
    if hash_concept_files(params.concepts) != read_stamp("discover").get("files"):
        return Reason("stale concepts")
    stage_names = [*_STAGE_NAMES, *(f"train@{model}" for model in params.models)]
    if stages := lockfile.find_outdated_stages(stage_names):
        return Reason("stale stages", stages=stages)
    return None


def _find_changed_sections(params: Params) -> list[str]:
    try:
        stamped_params = Params.from_sections(read_stamp("publish")["params"])
    except (KeyError, ValidationError):
        return [str(paths.PARAMS)]
    return [
        name
        for name in Params.model_fields
        if name != "cluster" and getattr(stamped_params, name, None) != getattr(params, name)
    ]


def read_refusal(study: str, winner: Run) -> Promotion | None:
    """Return the registry's refusal to promote `winner`, unless it is the champion now."""
    database = local.get_database_path(paths.get_project_root())
    if database and not database.is_file():
        return None
    # MLflow takes seconds to import.
    from unshortcut.project.tracking.champion import WINNER_ALIAS, read_refused_promotion
    from unshortcut.project.tracking.connection import connect, iter_search_results
    from unshortcut.project.tracking.registry import RegisteredVersion

    with connect(paths.get_project_root(), "review") as client, TemporaryDirectory() as directory:
        models = iter_search_results(client.search_registered_models, f"name = '{study}'")
        if not any(WINNER_ALIAS in model.aliases for model in models):
            return None
        version = client.get_model_version_by_alias(study, WINNER_ALIAS)
        if (refusal := read_refused_promotion(version)) is None:
            return None
        model_files = RegisteredVersion(client, version, Path(directory)).manifest.model_files
    is_winner = [file.sha256 for file in model_files] == list(winner.model_files.values())
    return refusal if is_winner else None
