"""Contract tests must survive a rewrite, so they may not depend on internal modules."""

import ast
import re
from pathlib import Path

import pytest

import unshortcut as us

ROOT = Path(__file__).parents[2]
IMPORT_FUNCTIONS = {"import_module", "__import__", "importorskip", "setattr", "patch"}


def iter_imported_names(path, root):
    """Yield the dotted name of each import in `path`, including dynamic and relative imports."""
    package = path.relative_to(root).parent.parts
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) + 1 - node.level] if node.level else ()
            module = ".".join(filter(None, [*parents, node.module]))
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and node.args:
            function_name = ast.unparse(node.func).rpartition(".")[2]
            argument = getattr(node.args[0], "value", None)
            is_dotted_name = isinstance(argument, str) and re.fullmatch(r"\w[\w.]*", argument)
            if function_name in IMPORT_FUNCTIONS and is_dotted_name:
                yield argument


def is_internal(name):
    package, _, member = name.partition(".")
    return package == "unshortcut" and member not in {"", "__version__", *us.__all__}


def find_internal_imports(paths, root):
    """Return `path: name` for each internal import that `paths` reach through modules in `root`."""
    pending = list(paths)
    visited = set()
    violations = []
    while pending:
        path = pending.pop()
        if path in visited:
            continue
        visited.add(path)
        for name in iter_imported_names(path, root):
            if is_internal(name):
                violations.append(f"{path.relative_to(root).as_posix()}: {name}")
            parts = name.split(".")
            for length in range(1, len(parts) + 1):
                prefix = root.joinpath(*parts[:length])
                candidates = [prefix.with_suffix(".py"), prefix / "__init__.py"]
                pending.extend(filter(Path.is_file, candidates))
    return sorted(violations)


def test_contract_tests_import_no_internal_module():
    paths = [*ROOT.glob("tests/contract/**/*.py"), *ROOT.glob("tests/stages/warm/*.py")]
    assert Path(__file__) in paths
    assert find_internal_imports(paths, ROOT) == []


@pytest.mark.parametrize(
    ("source", "violation_count"),
    [
        ("import unshortcut as us", 0),
        ("from unshortcut import audit, InputError", 0),
        ("import unshortcut.cli", 1),
        ("from unshortcut import files", 1),
        ("def load():\n    from unshortcut.cli import app", 1),
        ("importlib.import_module('unshortcut.cli')", 1),
        ("monkeypatch.setattr('unshortcut.data.limits.ROWS', 1)", 1),
        ("from tests.helper import app", 1),
        ("from tests import helper", 1),
        ("from .helper import app", 1),
    ],
)
def test_direct_and_indirect_internal_imports_are_detected(tmp_path, source, violation_count):
    path = tmp_path / "tests" / "test_example.py"
    path.parent.mkdir()
    path.write_text(source)
    path.with_name("helper.py").write_text("from unshortcut.cli import app")
    assert len(find_internal_imports([path], tmp_path)) == violation_count
