"""Annotation and in-context learning against the servers of `make llm-server`, with a small model.

The model is too weak to annotate well, so that test checks how its real replies are handled.
"""

import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.stages.servers import find_program
from tests.support import ROOT, find_free_port, start_server
from unshortcut.llm import grammars
from unshortcut.llm.client import Client
from unshortcut.llm.messages import Prompt
from unshortcut.llm.settings import LlmSettings
from unshortcut.models import load_model, save_model
from unshortcut.models.contract import Examples, Services
from unshortcut.models.icl.model import InContextModel, InContextSettings

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEY = "sk-test-0123456789abcdef"


@contextmanager
def serve_model(directory, programs):
    """As `make llm-server` does, where the PATH holds only those programs."""
    port = find_free_port()
    script = [sys.executable, ROOT / "scripts" / "llm_server.py", MODEL, str(port)]
    with start_server(["env", f"PATH={programs}", *script], directory, port):
        yield f"http://127.0.0.1:{port}/v1"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    pytest.importorskip("transformers", "5", "`make llm-server` needs transformers 5")
    with serve_model(directory := tmp_path_factory.mktemp("transformers"), directory) as address:
        yield address


@pytest.fixture
def client(url, tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    return Client(
        LlmSettings(base_url=url, model=MODEL, concurrency=1, key_variable="TEST_KEY"),
        tmp_path / "cache",
    )


def test_in_context_learning_labels_plain_texts_and_stores_no_key(client, tmp_path):
    texts = ["I loved it.", "I hated it.", "A wonderful day.", "A terrible day."]
    examples = Examples(texts, ["positive", "negative"] * 2, [1.0] * 4)
    settings = InContextSettings(endpoint=True, exemplars=4)
    model = InContextModel.fit(examples, settings, 0, Services(client))
    save_model(model, "icl", tmp_path / "model")
    loaded = load_model(tmp_path / "model").with_services(Services(client))
    assert loaded.predict(["Wonderful, I loved it!", "Terrible, I hated it!"]) == [
        "positive",
        "negative",
    ]
    stored = [path.read_text() for path in tmp_path.rglob("*.json")]
    assert len(stored) == 3  # the model and two replies
    assert KEY not in "".join(stored)


def test_llama_cpp_serves_the_converted_model_with_grammars_and_scores(tmp_path):
    llama = Path(find_program("llama-server", ROOT / ".venv" / "servers" / "bin"))
    source = 'A "dull" caf\u00e9 \\ bar.'
    prompts = [
        Prompt(
            "Yes or No: is Paris in France?",
            3,
            grammar=grammars.build_choice(["Yes", "No"]),
            scored=True,
        ),
        Prompt("Say more.", 60, grammar=grammars.build_extension(source)),
        Prompt("What is the capital of France?", 10),
    ]
    with serve_model(tmp_path, llama.parent) as address:
        settings = LlmSettings(base_url=address, model=MODEL, concurrency=1)
        either, longer, free = Client(settings).request_replies(prompts, "test")
    assert either.text in ("Yes", "No")
    assert "Yes" in dict(either.first_tokens)
    assert longer.text.startswith(f"{source} ")
    assert len(longer.text) > len(source) + 12
    assert "Paris" in free.text  # wrongly converted weights write nonsense
