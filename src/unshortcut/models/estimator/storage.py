"""Estimators in skops files, which list their types and run no other code when they are loaded."""

from collections.abc import Collection
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from zipfile import BadZipFile

from unshortcut import files
from unshortcut.errors import InputError, format_values

_TSETLIN_TYPES = (
    "unshortcut.models.tsetlin.clauses.Clauses",
    "unshortcut.models.tsetlin.fuzzy_clauses.FuzzyClauses",
    "unshortcut.models.tsetlin.fuzzy_estimators.FuzzyTsetlinMachine",
    "unshortcut.models.tsetlin.machine.TsetlinMachine",
)
# These parts of scikit-learn reach files, the network or other code.
_UNSAFE_PACKAGES = {"conftest", "datasets", "experimental", "externals", "tests", "utils"}
_DATA_CONTAINERS = ("sklearn.utils._bunch.", "sklearn.utils._metadata_requests.", "scipy.sparse.")
_SCORE_FUNCTIONS = ("sklearn.metrics.", "sklearn.feature_selection.")


def save_estimator(estimator: Any, path: Path) -> None:
    """Write `estimator` to `path`, or raise an InputError if that would need pickle."""
    from skops import io

    try:
        content = io.dumps(estimator, compression=8)
        anonymous_types = [name for name in io.get_untrusted_types(data=content) if "<" in name]
    except (
        TypeError,
        AttributeError,
        RecursionError,
        io.exceptions.UnsupportedTypeException,
    ) as error:
        raise InputError(f"This estimator cannot be stored without pickle: {error}") from error
    if anonymous_types:
        raise InputError(
            f"This estimator holds {format_values(anonymous_types)}, which cannot be stored. "
            "Define it with `def`, at the top level of a module."
        )
    with files.write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def list_user_types(path: Path) -> list[str]:
    """Return the classes and functions in the file at `path` that the user must trust."""
    return [name for name in _list_untrusted_types(path) if not _is_safe(name)]


def load_estimator(path: Path, trusted: Collection[str]) -> Any:
    """Load the estimator at `path`, if all its user types are in `trusted`."""
    from skops import io

    if unknown := [name for name in list_user_types(path) if name not in trusted]:
        raise InputError(
            f"{path} would run code from outside scikit-learn. If you trust it, load it with "
            f"`RobustClassifier.load(folder, trusted={unknown!r})`, or give a command "
            f"`{' '.join(f'--trust {name}' for name in unknown)}`."
        )
    try:
        return io.load(path, trusted=_list_untrusted_types(path))
    except (ImportError, AttributeError) as error:
        raise InputError(f"{path} needs code that cannot be imported here: {error}.") from error


def _list_untrusted_types(path: Path) -> list[str]:
    """Return the types in the file at `path` that skops does not trust by default."""
    from skops import io

    try:
        return io.get_untrusted_types(file=path)
    except (OSError, KeyError, ValueError, BadZipFile) as error:
        raise files.create_corruption_error(path) from error


def _is_safe(name: str) -> bool:
    """Return whether `name` is a Tsetlin type, or a class or score function of scikit-learn."""
    module, _, attribute = name.rpartition(".")
    is_allowed = name.startswith("sklearn.") and _UNSAFE_PACKAGES.isdisjoint(module.split("."))
    if not is_allowed and not name.startswith(_DATA_CONTAINERS):
        return name in _TSETLIN_TYPES
    try:
        imported_object = resolve_name(f"{module}:{attribute}")
    except (ImportError, AttributeError, ValueError):
        return False
    # A module also has the names that it imports, and those can come from anywhere.
    is_defined_there = getattr(imported_object, "__module__", None) == module
    return is_defined_there and (
        isinstance(imported_object, type) or name.startswith(_SCORE_FUNCTIONS)
    )
