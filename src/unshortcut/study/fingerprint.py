"""Hashes of the installed code that a module uses, found by reading its imports."""

import ast
import re
from collections.abc import Collection
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import grimp

from unshortcut import files
from unshortcut.models import KINDS, get_model_class

# The root module only exports the public names, so its imports are not followed.
_PACKAGE = "unshortcut"
_SOURCE = Path(files.__file__).parent.parent
# It imports every section's settings, and a stamp holds the values that a stage takes from it.
_PARAMS = "unshortcut.study.params"
_LOADS_TEMPLATES = re.compile(r'PackageLoader\(|with_name\("templates"\)')
# A table of classes names each as "module:name", and imports it on first use.
_LAZY_IMPORT = re.compile(r'"(unshortcut[\w.]+):')
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
# These format messages, store files or explain a model. None changes what it learns or predicts.
_IGNORED_MODULES = {
    f"unshortcut.{name}"
    for name in (
        *("errors", "files", "progress", "settings", "llm.budget", "llm.cache"),
        *("models.inspection", "models.tsetlin.inspector"),
        # Migrations return current data unchanged, and most of them concern results.
        *("stored", "stored.migrations"),
    )
}


def hash_code(module: str) -> str:
    """Return a hash of all files that `module` needs."""
    return files.hash_value(
        _index_by_name({path: files.hash_file(path) for path in find_code_files(module)})
    )


def describe_software(kind: str) -> dict[str, Any]:
    """Return the code hash and library versions that decide what a model of `kind` learns."""
    libraries = {name: version(name) for name in get_model_class(kind).libraries}
    return {"code": hash_statements(KINDS[kind]), "libraries": libraries}


@cache
def hash_statements(module: str) -> str:
    """Return a hash like `hash_code` that ignores comments, docstrings and messages."""
    code = {path: _normalize_source(path) for path in find_code_files(module, _IGNORED_MODULES)}
    return files.hash_value(_index_by_name(code))


def find_code_files(module: str, ignored_modules: Collection[str] = ()) -> set[Path]:
    """Return the source files that `module` needs, and the templates and packs that they load."""
    graph = _build_import_graph()
    module_names: set[str] = set()
    pending_names = [module]
    while pending_names:
        name = pending_names.pop()
        if name not in (*ignored_modules, *module_names, _PARAMS, _PACKAGE):
            module_names.add(name)
            pending_names += graph.find_modules_directly_imported_by(name)
            pending_names += _LAZY_IMPORT.findall(_get_module_file(name).read_text("utf-8"))
    paths = set(map(_get_module_file, module_names))
    directories = {
        path.parent / "templates"
        for path in paths
        if _LOADS_TEMPLATES.search(path.read_text("utf-8"))
    }
    packs = {
        pack_path
        for path in paths
        if path.parent.name == "packs"
        for pack_path in path.parent.glob("*.yaml")
    }
    return paths | packs | {path for directory in directories for path in directory.glob("*.*")}


def _index_by_name(contents: dict[Path, str]) -> dict[str, str]:
    return {path.relative_to(_SOURCE).as_posix(): text for path, text in contents.items()}


@cache
def _build_import_graph() -> grimp.ImportGraph:
    return grimp.build_graph(_PACKAGE, exclude_type_checking_imports=True, cache_dir=None)


def _get_module_file(module: str) -> Path:
    base = _SOURCE.joinpath(*module.split("."))
    return base / "__init__.py" if base.is_dir() else base.with_suffix(".py")


@cache
def _parse_statements(path: Path) -> list[ast.AST]:
    """Return a module and its statements, without docstrings and `TYPE_CHECKING` blocks."""
    nodes: list[ast.AST] = [ast.parse(path.read_bytes())]
    for node in nodes:
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _is_inert(statement)]
        nodes += [child for block in _BLOCKS for child in getattr(node, block, ())]
    return nodes


def _is_inert(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Constant()) | ast.If(ast.Name("TYPE_CHECKING")):
            return True
    return False


@cache
def _normalize_source(path: Path) -> str:
    return (
        ast.unparse(_parse_statements(path)[0]) if path.suffix == ".py" else files.hash_file(path)
    )
