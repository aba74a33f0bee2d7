"""`PromptedModel` and `ScanResult.ask_llm`, against a scripted endpoint on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

import unshortcut as us
from tests.contract.api.builders import build_scan_rows


class ChatHandler(BaseHTTPRequestHandler):
    """Record each prompt, and reply with the result of `server.generate_reply(prompt)`."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        prompt = request["messages"][-1]["content"]
        self.server.prompts.append(prompt)
        message = {"role": "assistant", "content": self.server.generate_reply(prompt)}
        response = {
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": len(prompt) // 3, "completion_tokens": 2},
        }
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(response).encode())

    def log_message(self, *_):
        """Suppress the access log."""


@pytest.fixture
def server(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), ChatHandler) as server:
        server.prompts = []
        server.options = {
            "base_url": f"http://127.0.0.1:{server.server_port}/v1",
            "model": "scripted",
            "cache": tmp_path / "cache",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_prompted_model_parses_and_caches_replies_within_its_request_limit(server):
    replies = {"Rude? a": "Yes.", "Rude? b": "no", "Rude? c": "It depends"}
    server.generate_reply = replies.get
    model = us.PromptedModel("Rude? {text}", ["yes", "no"], **server.options)
    assert list(model.predict(["a", "b", "c"])) == ["yes", "no", "(unparseable)"]
    server.prompts.clear()
    limited = us.PromptedModel("Rude? {text}", ["yes", "no"], **server.options, max_requests=1)
    assert list(limited.predict(["b", "a"])) == ["no", "yes"]
    assert server.prompts == []
    with pytest.raises(us.InputError, match="max_requests"):
        limited.predict(["d", "e"])


def test_prompted_model_fills_in_the_segments_of_a_pair(server):
    server.generate_reply = lambda prompt: "second"
    prompt = "{context} A: {first} B: {second}"
    model = us.PromptedModel(prompt, ["first", "second"], **server.options)
    assert list(model.predict(us.text_pairs(["cat"], ["dog"], ["Which barks?"]))) == ["second"]
    assert server.prompts == ["Which barks? A: cat B: dog"]


@pytest.mark.parametrize(("reply", "expected"), [("No.", "shortcut"), ("yes", "meaning")])
def test_ask_llm_records_the_decision_and_the_model_name(server, reply, expected, tmp_path):
    server.generate_reply = lambda prompt: reply
    texts, labels, predictions = build_scan_rows().select("text", "label", "prediction")
    result = us.scan(texts=texts, labels=labels, predictions=predictions, encoder=None)
    result.ask_llm("Is it rude?", **server.options).save(tmp_path / "concepts.yaml")
    entry = yaml.safe_load((tmp_path / "concepts.yaml").read_text("utf-8"))["zorp"]
    assert (entry["answer"], entry["answered_by"]) == (expected, "scripted")
    assert all("Is it rude?" in prompt for prompt in server.prompts)
