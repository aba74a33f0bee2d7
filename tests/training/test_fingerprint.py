import shutil

import pytest

from tests.support import ROOT
from unshortcut.models import KINDS
from unshortcut.study import fingerprint


def test_a_stage_or_model_depends_on_the_code_it_uses_and_not_on_the_rest():
    def list_file_names(module):
        return {path.name for path in fingerprint.find_code_files(module)}

    assert {"automata.py", "vocabulary.py", "words.py"} <= list_file_names(KINDS["tsetlin"])
    assert not {"automata.py", "encoder.py", "contrasts.py"} & list_file_names(KINDS["linear"])
    assert "page.css" in list_file_names("unshortcut.stages.report")
    assert "mask.py" in list_file_names("unshortcut.stages.rebalance")
    assert not {"mask.py", "contrasts.py", "page.css"} & list_file_names("unshortcut.stages.ingest")


@pytest.fixture
def retrained_by(tmp_path, monkeypatch):
    """The kinds whose cells are trained again once a line is added to a source file."""
    package = shutil.copytree(
        ROOT / "src/unshortcut", tmp_path / "unshortcut", ignore=shutil.ignore_patterns("*.pyc")
    )
    monkeypatch.setattr(fingerprint, "_SOURCE", tmp_path)

    def clear_caches():
        for function in vars(fingerprint).values():
            if hasattr(function, "cache_clear"):
                function.cache_clear()

    def describe_kinds():
        clear_caches()
        return {kind: fingerprint.describe_software(kind) for kind in ("linear", "tsetlin", "icl")}

    def edit(line, *names):
        before = describe_kinds()
        for path in (package / name for name in names):
            path.write_text(f"{path.read_text()}{line}\n")
        return {kind for kind, after in describe_kinds().items() if after != before[kind]}

    yield edit
    clear_caches()


@pytest.mark.slow
@pytest.mark.exhaustive
def test_only_code_that_can_change_a_result_retrains_a_cell(retrained_by):
    bystanders = ["errors.py", "progress.py", "files.py", "models/tsetlin/inspector.py"]
    assert retrained_by("LIMIT = 1", *bystanders, "models/__init__.py", "llm/budget.py") == set()
    assert retrained_by('# A comment.\n"""Prose."""', "models/linear.py") == set()
    assert retrained_by("LIMIT = 1", "models/linear.py") == {"linear"}
    assert retrained_by("LIMIT = 1", "models/vocabulary.py") == {"linear", "tsetlin"}
    assert retrained_by("Be brief.", "llm/templates/in_context.jinja") == {"icl"}
