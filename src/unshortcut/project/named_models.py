"""Loading a model by name: an MLflow URI, a directory, a prompt file or a hub name."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from unshortcut.errors import InputError
from unshortcut.models.adapters.libraries import adapt
from unshortcut.models.adapters.networks import load_pipeline
from unshortcut.models.adapters.output_kinds import Outputs
from unshortcut.models.adapters.user_model import UserModel
from unshortcut.project.paths import find_project_directory


def is_uri(name: str) -> bool:
    """Return whether `name` has a URI scheme. A Windows drive letter is not one."""
    return bool(re.match(r"[\w-]{2,}:/", name))


def load_model_by_name(
    name: str, classes: Sequence[str] = (), trusted: Collection[str] = ()
) -> Any:
    """Load the model `name`.

    Args:
        name: An MLflow URI, a directory, a prompt's YAML file or a hub name.
        classes: If not empty, `name` is a zero-shot model that chooses among these labels.
        trusted: The names of the user's classes and functions that a saved estimator may run.
    """
    if classes:
        return load_pipeline(name, "zero-shot-classification", candidate_labels=list(classes))
    if re.match(r"https?://", name):
        raise InputError(
            f"{name} is an address. For an LLM there, write a YAML file with the keys prompt, "
            "classes and llm, and name that file. For another service, call it from a function."
        )
    if is_uri(name) or (Path(name) / "MLmodel").is_file():
        from unshortcut.project.tracking.connection import load_logged_model

        return load_logged_model(name)
    if (Path(name) / "model.json").is_file():
        from unshortcut.models import load_model

        return load_model(Path(name), trusted)
    if Path(name).suffix in (".yaml", ".yml"):
        from unshortcut.models.prompted import PromptedModel

        return PromptedModel.from_file(Path(name), find_project_directory() / ".cache" / "llm")
    return load_pipeline(name, "text-classification")


def resolve_model(model: Any) -> Any:
    """Load `model` if it is a name or a path, and else return it."""
    return load_model_by_name(str(model)) if isinstance(model, str | Path) else model


def open_model(model: Any, outputs: Outputs | None = None) -> UserModel:
    """Adapt `model`, and load it first if it is a name or a path."""
    return adapt(resolve_model(model), outputs)
