"""Finding a registered version and downloading its files, without running its stored code."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from re import fullmatch
from tempfile import TemporaryDirectory, mkdtemp
from types import ModuleType

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.utils.models import get_model_name_and_version

from unshortcut import files
from unshortcut.errors import InputError, format_values, suggest
from unshortcut.models import load_model
from unshortcut.models.contract import Model
from unshortcut.project.tracking.connection import connect, iter_search_results
from unshortcut.project.tracking.manifest import FILE_NAME, Manifest, StoredFile
from unshortcut.project.tracking.store import FORMAT_TAG, MANIFEST_TAG


class CorruptVersionError(InputError):
    """A version's files in the registry are not those that were published."""


@dataclass(frozen=True)
class RegisteredVersion:
    """A model version, whose files are downloaded on demand into `download_directory`."""

    client: mlflow.MlflowClient
    version: ModelVersion
    download_directory: Path

    @property
    def uri(self) -> str:
        """The URI `models:/name/number`."""
        return f"models:/{self.version.name}/{self.version.version}"

    @property
    def is_from_study(self) -> bool:
        """Whether unshortcut registered this version."""
        return FORMAT_TAG in self.version.tags

    @cached_property
    def manifest(self) -> Manifest:
        """The manifest, verified against the hash in the version's tags."""
        path = self._download(FILE_NAME)
        if not path or files.hash_file(path) != self.version.tags.get(MANIFEST_TAG):
            mismatch = "has changed" if path else "is missing"
            raise CorruptVersionError(
                f"{self.uri}: {FILE_NAME} {mismatch} in the registry, so nothing in it can be "
                "trusted. Restore the store's files from a backup."
            )
        return Manifest.read(path)

    def verify_package(self) -> list[str]:
        """Return a sentence for each served file that differs from the manifest."""
        hashes = files.hash_directory(self.package) if self.package else {}
        # Loading a model in place leaves these behind.
        generated_names = {
            name
            for name in hashes
            if "__pycache__" in name or name in (FILE_NAME, "registered_model_meta")
        }
        expected = self.manifest.package
        return [
            f"{name} {'was added' if name not in expected else _describe_mismatch(name in hashes)} "
            "in the registry."
            for name in sorted({*expected, *hashes} - generated_names)
            if hashes.get(name) != expected.get(name)
        ]

    def check_package(self) -> None:
        """Raise a CorruptVersionError if a served file differs from the manifest."""
        if failures := self.verify_package():
            raise CorruptVersionError(
                f"{self.uri}: {failures[0]} Restore the store's files from a backup."
            )

    def load(self) -> Model:
        """Verify the package, and load its model with the installed code."""
        self.check_package()
        assert self.package is not None
        with _import_packaged_modules(self.package / "code"):
            return load_model(self.package / "artifacts" / "model")

    def find_packaged_file(self, file: StoredFile) -> Path | None:
        """Return the copy of `file` in the package, if there is one."""
        names = (name for name, digest in self.manifest.package.items() if digest == file.sha256)
        return self.package / name if (name := next(names, None)) and self.package else None

    @cached_property
    def package(self) -> Path | None:
        """The downloaded pyfunc directory, or None if the registry has no files."""
        return self._download("")

    def _download(self, name: str) -> Path | None:
        root_uri = self.client.get_model_version_download_uri(
            self.version.name, self.version.version
        )
        file_names = {Path(item.path).name for item in mlflow.artifacts.list_artifacts(root_uri)}
        if not file_names or (name and name not in file_names):
            return None
        uri = f"{root_uri}/{name}".rstrip("/")
        return Path(
            mlflow.artifacts.download_artifacts(uri, dst_path=mkdtemp(dir=self.download_directory))
        )


@contextmanager
def _import_packaged_modules(code: Path) -> Iterator[None]:
    """Import the user's modules from `code`, since the project's may have been edited."""
    module_names = {path.stem for path in code.glob("*")} - {"unshortcut"}

    def remove_modules() -> dict[str, ModuleType]:
        return {
            name: sys.modules.pop(name)
            for name in list(sys.modules)
            if name.partition(".")[0] in module_names
        }

    previous_modules = remove_modules()
    sys.path.insert(0, str(code))
    try:
        yield
    finally:
        sys.path.remove(str(code))
        remove_modules()
        sys.modules.update(previous_modules)


def _describe_mismatch(is_present: bool) -> str:
    return "has changed" if is_present else "is missing"


@dataclass(frozen=True)
class Registry:
    """Lookups in the model registry."""

    client: mlflow.MlflowClient
    download_directory: Path

    @cached_property
    def _aliases(self) -> dict[str, dict[str, str]]:
        return {
            model.name: model.aliases
            for model in iter_search_results(self.client.search_registered_models, None)
        }

    def find(self, uri: str) -> RegisteredVersion:
        """Return the version at `uri`, which a study must have registered."""
        if not (registered := self.find_any(uri)).is_from_study:
            raise InputError(
                f"{registered.uri} is in the registry, but unshortcut did not make it, and so "
                "knows nothing of its data. To test and compare it, list it in params.yaml as a "
                "model of the kind `existing`."
            )
        files.check_version(uri, int(registered.version.tags[FORMAT_TAG]))
        return registered

    def find_any(self, uri: str) -> RegisteredVersion:
        """Return the version at `uri`, whoever registered it."""
        parts = fullmatch(r"(?:models:/)?([\w.-]+)(?:/(\d{1,9}|[A-Za-z]+)|@([\w-]+))", uri)
        if not parts:
            raise InputError(
                f"{format_values([uri])} is no model. Write models:/name/3 or models:/name@alias."
            )
        name, number, alias = parts.groups()
        aliases = self._aliases[self._validate_name(name)]
        if alias and alias not in aliases:
            raise InputError(f"{name!r} has no alias {alias!r}. {suggest(alias, aliases)}")
        if number and not number.isdigit():  # `latest` or a stage
            try:
                _, number = get_model_name_and_version(self.client, f"models:/{name}/{number}")
            except MlflowException as error:
                raise InputError(f"MLflow cannot resolve {uri}: {error.message}") from None
        try:
            version = self.client.get_model_version(name, number or aliases[alias])
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            raise InputError(
                f"{name!r} has no version {number}. `unshortcut ui` lists them."
            ) from None
        return RegisteredVersion(self.client, version, self.download_directory)

    def list_versions(self, names: list[str]) -> list[RegisteredVersion]:
        """Return the study versions of the models `names`, or of all models if it is empty."""
        return [
            RegisteredVersion(self.client, version, self.download_directory)
            for name in map(self._validate_name, names or self._aliases)
            for version in iter_search_results(
                self.client.search_model_versions, f"name = '{name}'"
            )
            if FORMAT_TAG in version.tags
        ]

    def _validate_name(self, name: str) -> str:
        if name not in self._aliases:
            raise InputError(
                f"There is no registered model {name!r}. {suggest(name, self._aliases)}"
            )
        return name


@contextmanager
def open_registry(project: Path) -> Iterator[Registry]:
    """Open the registry of `project` for reading."""
    with connect(project, "review") as client, TemporaryDirectory() as temporary_directory:
        yield Registry(client, Path(temporary_directory))
