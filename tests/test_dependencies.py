"""The declared dependencies and the lock cover what the source imports and what is installed."""

import ast
import sys
import tomllib
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def list_imported_packages():
    package_names = set()
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                package_names.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                package_names.add(node.module.partition(".")[0])
    return package_names - sys.stdlib_module_names - {"unshortcut"}


def read_lock():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    return [Requirement(line) for line in lines if not line.startswith("#")]


def list_required_distributions(root_requirement):
    """Return the names in the transitive closure of `root_requirement` on this platform."""
    visited = set()
    pending = [Requirement(root_requirement)]
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        for extra in {"", *requirement.extras}:
            if (name, extra) in visited:
                continue
            visited.add((name, extra))
            for dependency in map(Requirement, metadata.requires(name) or []):
                if dependency.marker is None or dependency.marker.evaluate({"extra": extra}):
                    pending.append(dependency)
    return {name for name, _ in visited}


def test_every_imported_package_is_declared():
    requirements = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["ray"]]
    declared_names = {canonicalize_name(Requirement(line).name) for line in requirements}
    distributions = metadata.packages_distributions()
    undeclared_packages = [
        package
        for package in list_imported_packages()
        if declared_names.isdisjoint(map(canonicalize_name, distributions[package]))
    ]
    assert undeclared_packages == []


def test_the_lock_has_only_exact_versions():
    for requirement in read_lock():
        assert requirement.url is None
        assert [specifier.operator for specifier in requirement.specifier] == ["=="]


def test_the_lock_covers_every_transitive_dependency():
    locked_names = {canonicalize_name(requirement.name) for requirement in read_lock()}
    assert list_required_distributions("unshortcut[dev]") - locked_names == {"unshortcut"}
