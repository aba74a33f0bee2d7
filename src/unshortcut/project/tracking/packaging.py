"""Packaging a stored model as an MLflow pyfunc, without pickle."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.pyfunc
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from unshortcut.project.existing_model import COPY_NAME
from unshortcut.project.tracking.publications import ServingConfig

_SCRIPT = Path(__file__).with_name("served.py")
# The libraries that loading a model of any kind needs, and the packages that it never imports.
# tests/tracking/test_requirements.py compares the requirements with the actual imports.
_BASE_REQUIREMENTS = (
    *("mlflow", "numpy", "polars", "pydantic", "ruamel.yaml", "safetensors", "scikit-learn"),
    *("chardet", "scipy", "tenacity", "tqdm"),
)
_EXCLUDED_PACKAGES = (
    *("cli", "stages", "api", "report", "study", "search", "fixes", "review", "evidence"),
    *("lineage", "scaffold", "__pycache__"),
)


def save_pyfunc(
    model: Path, requirements: dict[str, str], target: Path, serving: ServingConfig | None = None
) -> None:
    """Save the stored `model` as a pyfunc in `target`, with its `requirements` pinned."""
    with _prepare_pyfunc_arguments(model, requirements, serving or ServingConfig()) as arguments:
        mlflow.pyfunc.save_model(str(target), **arguments)
    # Loading uses only the script's name, and the rest of its path would describe this machine.
    model_metadata = Model.load(target)
    model_metadata.flavors["python_function"]["model_code_path"] = _SCRIPT.name
    model_metadata.save(target / "MLmodel")


def log_model(model: Path, libraries: Iterable[str], **options: Any) -> Any:
    """Log the stored `model` as a pyfunc to the caller's active run."""
    with _prepare_pyfunc_arguments(
        model, {name: version(name) for name in libraries}, ServingConfig()
    ) as arguments:
        return mlflow.pyfunc.log_model(**arguments | options)


@contextmanager
def _prepare_pyfunc_arguments(
    model: Path, requirements: dict[str, str], serving: ServingConfig
) -> Iterator[dict[str, Any]]:
    """Yield MLflow's arguments. They include our source, so serving needs no install of it."""
    # No input schema: MLflow would drop all but the first column, or all that it does not name.
    signature = ModelSignature(
        outputs=Schema([ColSpec("string")]),
        params=ParamSchema(
            [ParamSpec(name, "boolean", False) for name in ("probabilities", "names")]
        ),
    )
    with TemporaryDirectory() as temporary_directory:
        code = Path(temporary_directory) / "unshortcut"
        excluded_names = list(_EXCLUDED_PACKAGES)
        if not any(model.glob(f"{COPY_NAME}*")):  # only the kind `existing` imports `project`
            excluded_names.append("project")
        shutil.copytree(_SCRIPT.parents[2], code, ignore=shutil.ignore_patterns(*excluded_names))
        yield {
            "python_model": str(_SCRIPT),
            "artifacts": {"model": str(model)},
            "code_paths": [str(code), *map(str, serving.modules)],
            "input_example": ["Any raw text."],
            "signature": signature,
            "model_config": {
                "text_column": serving.text_column,
                "label_names": serving.label_names,
            },
            "pip_requirements": list_requirements(model, requirements),
        }


def list_requirements(model_directory: Path, library_versions: dict[str, str]) -> list[str]:
    """Return the lines of a version's requirements.txt.

    Args:
        model_directory: The stored model. The pins of an MLflow model inside it take precedence.
        library_versions: The version of each of the model kind's `prediction_libraries`.
    """
    versions = {name: version(name) for name in _BASE_REQUIREMENTS} | library_versions
    nested_path = model_directory / COPY_NAME / "requirements.txt"
    nested_lines = nested_path.read_text("utf-8").splitlines() if nested_path.exists() else []
    nested_names = {re.split(r"[^\w.-]", line)[0].lower() for line in nested_lines}
    # A local suffix such as +cpu names a build that the package index does not have.
    pinned_lines = [
        f"{name}=={pinned_version.split('+')[0]}"
        for name, pinned_version in sorted(versions.items())
        if name not in nested_names
    ]
    return nested_lines + pinned_lines
