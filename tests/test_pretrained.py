"""Loading from the Hugging Face cache and hub, and the limits that a network states."""

import http.server
import json
import os
import subprocess
import sys
import threading

import pytest

from unshortcut import pretrained
from unshortcut.concepts import encoder, lexicon
from unshortcut.models.icl.model import InContextSettings
from unshortcut.models.transformer.settings import EncoderSettings, LoraSettings

OLD_COMMIT = "a" * 40
NEW_COMMIT = "b" * 40


class HubHandler(http.server.BaseHTTPRequestHandler):
    """Serve every file at NEW_COMMIT as a hub, and refuse every tunnel as a proxy."""

    def do_CONNECT(self):
        self.server.request_paths.append(self.path)
        self.send_error(403)

    def do_HEAD(self):
        self.server.request_paths.append(self.path)
        self.send_response(200)
        self.send_header("X-Repo-Commit", NEW_COMMIT)
        self.send_header("ETag", '"new"')
        self.send_header("Content-Length", "2")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"{}")

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.request_paths = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def cache_directory(tmp_path):
    repository = tmp_path / "models--owner--encoder"
    (repository / "snapshots" / OLD_COMMIT).mkdir(parents=True)
    (repository / "snapshots" / OLD_COMMIT / "config.json").write_text("{}")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(OLD_COMMIT)
    return tmp_path


def run_python(code, hub, is_blocked, **variables):
    """Run `code` in a new process, because the hub client reads its settings on import."""
    address = f"127.0.0.1:{hub.server_port}"
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.lower().endswith("_proxy") and name != "HF_HUB_OFFLINE"
    }
    environment["HF_ENDPOINT"] = f"https://{address}" if is_blocked else f"http://{address}"
    environment["HTTPS_PROXY"] = f"http://{address}"
    environment.update({name: str(value) for name, value in variables.items()})
    program = f"from unshortcut.pretrained import *\n{code}"
    return subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)


def test_a_cached_file_needs_no_request(hub, cache_directory):
    code = "print(resolve_revision('owner/encoder', None))"
    output = run_python(code, hub, is_blocked=True, HF_HUB_CACHE=cache_directory)
    assert output.strip() == OLD_COMMIT
    assert hub.request_paths == []


def test_a_transport_error_is_an_input_error_with_the_download_command(hub, cache_directory):
    name = "Xenova/all-MiniLM-L6-v2"
    code = f"try: fetch_hub_file({name!r}, 'tokenizer.json')\n"
    code += "except InputError as error: print(error)"
    output = run_python(code, hub, is_blocked=True, HF_HUB_CACHE=cache_directory)
    assert f"hf download {name} --revision {pretrained.PINNED_REVISIONS[name]}" in output


@pytest.mark.parametrize(("is_blocked", "expected"), [(False, NEW_COMMIT), (True, OLD_COMMIT)])
def test_a_model_under_test_follows_the_hub_if_reachable(
    hub, cache_directory, is_blocked, expected
):
    code = "refresh_cached_revision(name := 'owner/encoder'); print(resolve_revision(name, None))"
    output = run_python(code, hub, is_blocked, HF_HUB_CACHE=cache_directory)
    assert output.strip() == expected


def test_every_default_model_is_pinned():
    default_names = {
        encoder.DEFAULT_ENCODER,
        encoder.LARGER_ENCODER,
        encoder.MULTILINGUAL_ENCODER,
        encoder._DEFAULT_AS_ONNX,
        lexicon.ENTAILMENT_MODEL,
        EncoderSettings().pretrained,
        EncoderSettings(recipe="paper").pretrained,
        LoraSettings().pretrained,
        InContextSettings().pretrained,
    }
    assert default_names == set(pretrained.PINNED_REVISIONS)


LOAD_WITH_EACH_LIBRARY = """
import json
from transformers import AutoModel
from unshortcut.concepts.encoder import DEFAULT_ENCODER, SentenceEncoder

encoder = SentenceEncoder()
vectors = [encoder.encode(["pizza"])[0], encoder.embed_words(["pizza"])[0]]
token_ids = load_tokenizer(DEFAULT_ENCODER, None)("pizza")["input_ids"]
width = load_network(AutoModel, DEFAULT_ENCODER).config.hidden_size
print(json.dumps([[float(vector[0]) for vector in vectors], token_ids, width]))
"""


@pytest.mark.slow
@pytest.mark.exhaustive
def test_cached_default_models_load_without_a_request(hub):
    sentence_encoder = encoder.SentenceEncoder()
    vectors = [sentence_encoder.encode(["pizza"])[0], sentence_encoder.embed_words(["pizza"])[0]]
    output = run_python(LOAD_WITH_EACH_LIBRARY, hub, is_blocked=True)
    first_components, token_ids, width = json.loads(output)
    assert first_components == pytest.approx([vector[0] for vector in vectors], abs=1e-3)
    assert (token_ids, width) == ([101, 10733, 102], 384)
    assert hub.request_paths == []


def test_onnx_runtime_telemetry_is_off_before_its_import():
    code = (
        "import os, sys; os.environ.pop('ORT_DISABLE_TELEMETRY', None)\n"
        "import unshortcut.concepts.encoder\n"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "1",
        "False",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("has_adapter", [False, True])
@pytest.mark.parametrize(("model_type", "expected"), [("roberta", 64), ("bert", 66)])
def test_the_token_limit_is_the_longest_input_that_runs(model_type, expected, has_adapter):
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoConfig, AutoModelForSequenceClassification

    config = AutoConfig.for_model(
        model_type,
        vocab_size=4,
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
        max_position_embeddings=66,
    )
    network = AutoModelForSequenceClassification.from_config(config)
    if has_adapter:
        network = get_peft_model(network, LoraConfig(task_type="SEQ_CLS"))
    assert pretrained.get_max_token_count(network) == expected
    assert network(input_ids=torch.full((1, expected), 3)).logits.shape == (1, 2)
    with pytest.raises((IndexError, RuntimeError)):
        network(input_ids=torch.full((1, expected + 1), 3))
