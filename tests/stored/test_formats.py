"""What any release has stored still opens, whole."""

import json
import subprocess
import sys

import polars as pl
import pytest

from tests.stored.archive import unpack
from tests.support import ROOT, run_command
from unshortcut.data import schemas
from unshortcut.files import FORMAT_VERSION
from unshortcut.llm.client import Client
from unshortcut.llm.messages import Prompt
from unshortcut.models.contract import Services
from unshortcut.project.tracking.connection import connect
from unshortcut.project.tracking.registry import open_registry
from unshortcut.settings import read_yaml
from unshortcut.study.params import parse_params

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=range(1, FORMAT_VERSION + 1))
def old(request, tmp_path_factory):
    return unpack(f"format-{request.param}", tmp_path_factory.mktemp("stored"))


def create_offline_client(project):
    """It may send nothing, so every reply must come from the cache."""
    llm = parse_params(read_yaml(project / "params.yaml"), "params.yaml").llm
    return Client(llm.model_copy(update={"dry_run": True}), project / ".cache" / "llm")


def test_datasets(old):
    kinds = {
        "raw/rows.parquet": schemas.RAW,
        "annotated/rows.parquet": schemas.ANNOTATED,
        "rebalanced/*.parquet": schemas.REBALANCED,
        "pairs.parquet": schemas.PAIRS,
        "models/*/*/*predictions.parquet": schemas.PREDICTIONS,
    }
    read = set()
    for pattern, schema in kinds.items():
        for path in (old / "artifacts").glob(pattern):
            stored = pl.read_parquet(path)
            assert schemas.read_dataset(path, schema).select(stored.columns).equals(stored)
            read.add(path)
    assert read == set(old.glob("artifacts/**/*.parquet"))


def test_llm_cache(old):
    entries = [json.loads(path.read_text()) for path in old.glob(".cache/llm/*/*.json")]
    fields = ("text", "max_tokens", "temperature", "attempt")
    prompts = [Prompt(*(entry["request"][name] for name in fields)) for entry in entries]
    assert len(prompts) > 50
    replies = create_offline_client(old).request_replies(prompts, "testing")
    assert [reply.text for reply in replies] == [entry["reply"]["text"] for entry in entries]


def test_every_version_verifies_and_repeats_its_predictions(old, monkeypatch):
    monkeypatch.chdir(old)
    rows = pl.read_parquet("artifacts/annotated/rows.parquet")
    kinds = set()
    services = Services(create_offline_client(old))
    with open_registry(old) as registry:
        for version in registry.list_versions([]):
            assert run_command("lineage", version.uri, "--verify").exit_code == 0
            recorded = pl.read_parquet(version.manifest.predictions.path).join(rows, on="id")
            assert not (getattr(version.load(), "endpoint", None) or {}).get("key_variable")
            predicted = version.load().with_services(services).predict(recorded["text"].to_list())
            assert predicted == recorded["prediction"].to_list()
            assert len(set(predicted)) == 2
            kinds.add(version.manifest.kind)
    assert kinds >= {"linear", "tsetlin", "bilstm", "encoder", "lora", "icl"}
    assert "The winner is" in run_command("gate").stdout


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_version_runs_on_the_installed_code_or_else_on_its_own(old, is_installed):
    with connect(old):  # mends the links
        pass
    forget = "" if is_installed else "del sys.modules['unshortcut']; "
    program = (
        f"import mlflow, sys; {forget}model = mlflow.pyfunc.load_model('models:/stored/1'); "
        "print(model.predict(['We left happy.']), sys.modules['unshortcut'].__file__)"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=old, text=True)
    assert output.startswith(f"['positive'] {ROOT / 'src' if is_installed else old}")
