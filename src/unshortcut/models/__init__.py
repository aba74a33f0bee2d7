"""Text classifiers behind one interface. A kind's libraries are imported only when it is used."""

import importlib
from collections.abc import Collection
from pathlib import Path
from pkgutil import resolve_name

from safetensors import SafetensorError

from unshortcut import files
from unshortcut.errors import InputError, suggest
from unshortcut.models.contract import Model
from unshortcut.stored.models import MODEL_FILE, CommonState

# Each module exports its Model subclass as MODEL. In a tie, selection prefers the earlier kind.
KINDS = {
    "existing": "unshortcut.project.existing_model",
    "linear": "unshortcut.models.linear",
    "estimator": "unshortcut.models.estimator.model",
    "tsetlin": "unshortcut.models.tsetlin.text",
    "bilstm": "unshortcut.models.bilstm",
    "encoder": "unshortcut.models.transformer.encoder",
    "lora": "unshortcut.models.transformer.lora",
    "icl": "unshortcut.models.icl.model",
}
_CLASSES_WITH_USER_CODE = {
    "existing": "unshortcut.project.existing_model:ExistingModel",
    "estimator": "unshortcut.models.estimator.model:EstimatorModel",
    "adapted": "unshortcut.models.adapters.stored:AdaptedModel",
}


def get_model_class(kind: str) -> type[Model]:
    """Import and return the class of the model kind `kind`."""
    if kind not in KINDS:
        raise InputError(f"There is no model kind {kind!r}. {suggest(kind, KINDS)}")
    return importlib.import_module(KINDS[kind]).MODEL


def save_model(model: Model, kind: str, directory: Path) -> None:
    """Write `model` into `directory`, with a `model.json` that names its `kind`."""
    directory.mkdir(parents=True, exist_ok=True)
    try:
        state = model.save(directory)
    except SafetensorError as error:  # it wraps an OSError, such as a full disk
        raise OSError(f"Cannot write in {directory}: {error}") from error
    files.write_document(directory / MODEL_FILE, {"kind": kind, **state})


def load_model(directory: Path, trusted: Collection[str] | None = None) -> Model:
    """Load the model that `save_model` wrote, with any patch.

    Args:
        directory: The model's directory.
        trusted: The user code that it may run. None trusts all that the model lists, which is only
            safe for a study's own models.
    """
    from unshortcut.models.patched import with_stored_patch

    state = files.read_document(directory / MODEL_FILE)
    kind = CommonState.parse(state, directory).kind
    try:
        if kind in _CLASSES_WITH_USER_CODE:
            model = resolve_name(_CLASSES_WITH_USER_CODE[kind]).load(directory, state, trusted)
        else:
            model = get_model_class(kind).load(directory, state)
    except (OSError, SafetensorError) as error:
        raise files.create_corruption_error(directory) from error
    return with_stored_patch(model, state)
