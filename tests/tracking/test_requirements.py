"""A registered version's requirements cover every library that it imports."""

import json
import os
import subprocess
import sys
from importlib.metadata import packages_distributions, requires, version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.llm.server import build_completion, serve_replies
from tests.support import ROOT
from unshortcut.models import KINDS, get_model_class, save_model
from unshortcut.models.contract import Examples, Services
from unshortcut.models.patched import Patch, PatchedModel
from unshortcut.project.tracking.packaging import list_requirements

EXAMPLES = Examples(["great food", "awful food"] * 10, ["positive", "negative"] * 10, [1.0] * 20)


def resolve_distributions(requirement_lines):
    """Return the names of the distributions that pip installs for `requirement_lines`."""
    visited = set()
    pending = [Requirement(line) for line in requirement_lines]
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        for extra in ("", *requirement.extras):
            if (name, extra) not in visited:
                visited.add((name, extra))
                pending.extend(
                    dependency
                    for dependency in map(Requirement, requires(name) or [])
                    if not dependency.marker or dependency.marker.evaluate({"extra": extra})
                )
    return {name for name, _ in visited}


def save_models(server):
    """Return the kind of each model directory, saving those that the stored project lacks."""
    kinds = {
        f"artifacts/models/{kind}/{kind}.original.s0/model": kind
        for kind in ("linear", "tsetlin", "bilstm", "encoder", "lora")
    }
    client = server.create_client()
    llm = client.settings.model_dump(include={"base_url", "model"})
    prompt = {"prompt": "Classify {text}", "classes": ["positive", "negative"], "llm": llm}
    Path("prompt.yaml").write_text(json.dumps(prompt))
    patch = Patch.read({"erase": [{"keywords": ["pizza"]}, {"pattern": r"\d+"}]})
    for directory, kind, settings in [
        ("estimator", "estimator", {"estimator": "tests.skewed:build_pipeline"}),
        ("icl_endpoint", "icl", {"endpoint": True}),
        ("existing_prompt", "existing", {"model": "prompt.yaml"}),
        ("existing_estimator", "existing", {"model": "estimator"}),
    ]:
        model_type = get_model_class(kind)
        model = model_type.fit(EXAMPLES, model_type.settings(**settings), 0, Services(llm=client))
        if kind == "estimator":
            model = PatchedModel(model, patch)
        save_model(model, kind, Path(directory))
        kinds[directory] = kind
    return kinds


@pytest.mark.exhaustive
def test_requirements_cover_imports_of_every_model_kind(stored_project):
    with serve_replies(lambda *_: build_completion("positive")) as server:
        kinds = save_models(server)
        output = subprocess.check_output(
            [sys.executable, "-m", "tests.tracking.import_recorder", *kinds],
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            text=True,
        )
    imports = json.loads(output.splitlines()[-1])
    assert set(kinds.values()) == set(KINDS)
    assert {"tenacity", "openai"} <= set(imports["existing_prompt"]) & set(imports["icl_endpoint"])

    providers = packages_distributions()
    missing_modules = []
    for directory, kind in kinds.items():
        versions = {name: version(name) for name in get_model_class(kind).prediction_libraries}
        installed = resolve_distributions(list_requirements(Path(directory), versions))
        missing_modules.extend(
            (directory, module)
            for module in imports[directory]
            if installed.isdisjoint(map(canonicalize_name, providers[module]))
        )
    assert missing_modules == []
