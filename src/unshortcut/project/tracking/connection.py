"""Connecting to the project's MLflow store or to a tracking server."""

import logging
import os
import re
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal
from urllib.parse import urlsplit

import mlflow
from alembic.util import CommandError
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.utils.models import get_model_name_and_version
from mlflow.utils.uri import get_databricks_profile_uri_from_artifact_uri
from requests import RequestException
from sqlalchemy.exc import SQLAlchemyError

from unshortcut.errors import InputError
from unshortcut.project.paths import find_project_directory
from unshortcut.project.tracking import local
from unshortcut.project.tracking.local import URI_VARIABLE, get_tracking_uri

logging.getLogger("alembic").setLevel(logging.WARNING)  # older MLflows report each step
# MLflow wraps every cause in its own exception, and keeps only its message.
_SQLITE_REMEDIES = {
    "out-of-date database schema|Can't locate revision": (
        "The store was made by another version of MLflow. If that was older, back up {file} and "
        "run `mlflow db upgrade {uri}`. If it was newer, install that version."
    ),
    "database is locked": "Another program is writing to it. Try again when that has finished.",
    "readonly database|unable to open database|Permission denied": (
        "Check that you may write to {file} and to its directory."
    ),
    "disk is full|No space left|disk I/O error": "Free some disk space.",
    "malformed|not a database": (
        "The file is damaged. Restore {file} from a backup. Without one, move it away: the current "
        "study is then published anew, but older versions and aliases are lost."
    ),
}
_REGISTRY_VARIABLE = "MLFLOW_REGISTRY_URI"
_DEFAULT_SQLITE_REMEDY = "Nothing points to damage in {file}, so leave it where it is."


@contextmanager
def connect(
    project: Path,
    purpose: Literal["review", "use", "publish"] = "use",
    *,
    requires_store: bool = True,
) -> Iterator[mlflow.MlflowClient]:
    """Yield a client for the project's store, which is MLflow's tracking URI meanwhile.

    Args:
        project: The project's directory.
        purpose: "review" opens a copy of a local store, since MLflow may write to any file that
            it opens. "publish" creates a missing local store.
        requires_store: If false, a temporary store replaces a missing local one.
    """
    uri = get_tracking_uri(project)
    environment_uri = os.environ.get(URI_VARIABLE)
    database = local.parse_database_path(uri, project)
    opened_uri = uri
    if purpose == "publish":
        check_registry_supports_publishing(project)
    try:
        with TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory:
            if database and database.is_file() and database.stat().st_size:
                opened_database = (
                    local.copy_database(database, Path(temporary_directory))
                    if purpose == "review"
                    else database
                )
                local.update_artifact_paths(opened_database, database)
                opened_uri = (
                    uri
                    if opened_database == database
                    else local.format_database_uri(opened_database)
                )
            elif database and purpose == "publish":
                local.create_database(database)
            elif database and not requires_store:
                opened_uri = local.format_database_uri(Path(temporary_directory) / database.name)
            elif database:
                raise InputError(
                    f"There is no MLflow store at {database}. Run this in the project directory "
                    f"after `dvc repro` or `unshortcut pull`, or set {URI_VARIABLE}."
                )
            mlflow.set_tracking_uri(opened_uri)
            # That call also sets the variable, from which we find the store's directory.
            os.environ.pop(URI_VARIABLE, None)
            os.environ.update({URI_VARIABLE: environment_uri} if environment_uri else {})
            yield mlflow.MlflowClient(opened_uri)
    except (
        MlflowException,
        RequestException,
        SQLAlchemyError,
        CommandError,
        sqlite3.Error,
    ) as error:
        raise _convert_error(error, uri, database, purpose == "publish") from None
    finally:
        mlflow.set_tracking_uri(environment_uri)


def check_registry_supports_publishing(project: Path) -> None:
    """Raise `InputError` if the project's model registry is Databricks or Unity Catalog."""
    registry_uri = os.environ.get(_REGISTRY_VARIABLE) or get_tracking_uri(project)
    if registry_uri.startswith(("databricks", "uc:")):
        raise InputError(
            "Publishing to the model registries of Databricks and Unity Catalog is not supported. "
            f"Unset {_REGISTRY_VARIABLE}, and unset {URI_VARIABLE} or name an MLflow server in it."
        )


def iter_search_results(search: Callable[..., Any], query: Any, **options: Any) -> Iterator[Any]:
    """Yield the results of the paginated MLflow method `search` for `query`."""
    page = search(query, **options)
    yield from page
    while page.token:
        page = search(query, page_token=page.token, **options)
        yield from page


def _convert_error(
    error: Exception, uri: str, database: Path | None, is_publishing: bool
) -> InputError:
    """Return an `InputError` with a remedy for `error`, and without the URI's credentials."""
    advice = f"Check {URI_VARIABLE}, or unset it to use mlflow.db."
    if database:
        remedies = (
            remedy for cause, remedy in _SQLITE_REMEDIES.items() if re.search(cause, str(error))
        )
        advice = next(remedies, _DEFAULT_SQLITE_REMEDY).format(file=database.name, uri=f"'{uri}'")
    if is_publishing:
        advice += " The results are kept, and the next run will publish them."
    message = f"MLflow at {uri} failed: {str(error).partition(chr(10))[0][:300]}\n{advice}"
    return InputError(re.sub(r"://[^/@\s]+@", "://", message))


def load_logged_model(uri: str) -> Any:
    """Load the MLflow model at `uri` as a pyfunc."""
    with _open_model_source(uri):
        # Python would write its caches among the model's files, which are hashed.
        previous_setting = sys.dont_write_bytecode
        sys.dont_write_bytecode = True
        try:
            return mlflow.pyfunc.load_model(uri)
        finally:
            sys.dont_write_bytecode = previous_setting


def download_model(uri: str, directory: Path) -> Path:
    """Download the MLflow model at `uri` into `directory`, and return its path."""
    with _open_model_source(uri):
        return Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(directory)))


def resolve_model_uri(uri: str) -> str:
    """Return `uri` with the version number that MLflow resolves its alias, stage or `latest` to.

    A URI that names a version or a model ID, or has another scheme, is returned unchanged.
    """
    if not uri.startswith("models:"):
        return uri
    url = urlsplit(uri, allow_fragments=False)
    if re.fullmatch(r"/+([^/]+/\d+|[^/@]+)", url.path):
        return uri
    with _connect_for_model(uri, "review") as client:
        if profile_uri := get_databricks_profile_uri_from_artifact_uri(uri):
            client = mlflow.MlflowClient(registry_uri=profile_uri)
        name, version = get_model_name_and_version(client, uri)
    authority = f"//{url.netloc}" if url.netloc else ""
    return f"models:{authority}/{name}/{version}"


def _connect_for_model(
    uri: str, purpose: Literal["review", "use"] = "use"
) -> AbstractContextManager[mlflow.MlflowClient]:
    """Connect to the project's store, which may be missing if `uri` is in another registry."""
    has_external_registry = uri.startswith("models:") and bool(
        os.environ.get(_REGISTRY_VARIABLE) or urlsplit(uri).netloc
    )
    return connect(find_project_directory(), purpose, requires_store=not has_external_registry)


@contextmanager
def _open_model_source(uri: str) -> Iterator[None]:
    """Connect to the enclosing project's store if `uri` needs one, and convert MLflow's errors."""
    with _connect_for_model(uri) if uri.startswith(("models:", "runs:")) else nullcontext():
        try:
            yield
        except MlflowException as error:
            raise InputError(f"MLflow cannot load {uri}: {error.message[:300]}") from None
