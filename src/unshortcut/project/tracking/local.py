"""A local MLflow store: a SQLite file, with its artifacts in `mlartifacts` beside it."""

import os
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit
from urllib.request import url2pathname

from unshortcut import files
from unshortcut.errors import InputError

URI_VARIABLE = "MLFLOW_TRACKING_URI"
_SCHEME = "sqlite:///"
_ARTIFACTS = "mlartifacts"
_DECODES_PERCENT_ESCAPES = not version("sqlalchemy").startswith("2.0.")  # such as %20, in a path
_POOL_VARIABLE = "MLFLOW_SQLALCHEMYSTORE_POOLCLASS"
# These columns hold absolute paths. No MLflow API updates them, so a moved project needs SQL.
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def get_tracking_uri(project: Path) -> str:
    """Return the tracking URI. A relative SQLite path is resolved against `project`."""
    uri = os.environ.get(URI_VARIABLE) or "sqlite:///mlflow.db"
    if database := parse_database_path(uri, project):
        return format_database_uri(database) + "".join(uri.partition("?")[1:])
    return uri


def parse_database_path(uri: str, project: Path) -> Path | None:
    """Return the file of a SQLite `uri`, or None for any other URI."""
    if not uri.startswith(_SCHEME):
        return None
    path = uri.removeprefix(_SCHEME).partition("?")[0]
    return (project / (unquote(path) if _DECODES_PERCENT_ESCAPES else path)).resolve()


def format_database_uri(database: Path) -> str:
    """Return the SQLAlchemy URI of the SQLite file `database`."""
    path = database.resolve().as_posix()
    if "?" in path and not _DECODES_PERCENT_ESCAPES:
        raise InputError(
            f"The ? in {path} needs SQLAlchemy 2.1. Upgrade it, or rename the directory."
        )
    return _SCHEME + (quote(path, safe="/: ") if _DECODES_PERCENT_ESCAPES else path)


def is_server(uri: str) -> bool:
    """Return whether `uri` is that of a tracking server."""
    return uri.startswith(("http:", "https:"))


def get_database_path(project: Path) -> Path | None:
    """Return the store's SQLite file, or None for a server or another database."""
    return parse_database_path(get_tracking_uri(project), project)


def get_artifact_root(project: Path) -> Path:
    """Return the artifact directory: beside the SQLite file, or else in `project`."""
    file = get_database_path(project)
    return (file.parent if file else project.resolve()) / _ARTIFACTS


def get_archive_directory(project: Path) -> Path:
    """Return the local directory that holds the datasets of all versions, named by SHA-256."""
    return get_artifact_root(project) / ".files"


def create_database(database: Path) -> None:
    """Create an empty store atomically, since MLflow cannot resume an interrupted migration."""
    from mlflow import MlflowClient

    # With no pool the file is closed after each use. Windows cannot rename one that is open.
    previous_pool = os.environ.get(_POOL_VARIABLE, "")
    os.environ[_POOL_VARIABLE] = "NullPool"
    try:
        with files.write_atomically(database) as temporary_path:
            MlflowClient(format_database_uri(temporary_path)).search_experiments()
    finally:
        os.environ[_POOL_VARIABLE] = previous_pool


def copy_database(database: Path, directory: Path) -> Path:
    """Copy a consistent snapshot of `database` into `directory`, and return its path."""
    source = sqlite3.connect(f"{database.as_uri()}?mode=ro", timeout=60, uri=True)
    with closing(source), closing(sqlite3.connect(directory / database.name)) as target:
        source.backup(target)
    return directory / database.name


def update_artifact_paths(database: Path, project_database: Path) -> None:
    """Point the absolute paths in `database` to the artifacts beside `project_database`."""
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        experiments = connection.execute("SELECT name, artifact_location FROM experiments")
        for name, stored_uri in experiments.fetchall():
            current_path = project_database.with_name(_ARTIFACTS) / name
            stored_path = Path(url2pathname(urlsplit(stored_uri).path))
            is_project_path = (
                stored_uri.startswith("file:") and stored_path.parts[-2:] == current_path.parts[-2:]
            )
            if (
                is_project_path
                and current_path != stored_path
                and (current_path.exists() or not stored_path.exists())
            ):
                for table, column in _PATH_COLUMNS:
                    connection.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                        {"old": stored_uri, "new": current_path.as_uri()},
                    )
