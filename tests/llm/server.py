"""A scripted OpenAI-compatible server on loopback, for injecting faults."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from unshortcut.llm.client import Client
from unshortcut.llm.settings import LlmSettings


def build_completion(text, finish="stop"):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text},
        "finish_reason": finish,
    }
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 2}}


def build_failure(status, message, code=None, **headers):
    return status, {"error": {"message": message, "code": code}}, headers


def parse_items(prompt):
    """The (tag, text) pairs that a batch prompt asks about."""
    return [
        (tag, json.loads(text))
        for tag, text in re.findall(r"(?m)^\[(\d+)\] (.*)$", prompt.rpartition("Texts:\n")[2])
    ]


class Server(ThreadingHTTPServer):
    def create_client(self, cache=None, usage_log=None, **settings):
        return Client(
            LlmSettings(base_url=self.url, model="scripted", **settings), cache, usage_log
        )


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(
            {**body, "key": self.headers["authorization"], "headers": str(self.headers)}
        )
        answer = self.server.script(body["messages"][0]["content"], body)
        status, content, *headers = build_completion(answer) if isinstance(answer, str) else answer
        with suppress(OSError):  # the client may have given up
            self.send_response(status)
            self.send_header(
                "content-type", "text/html" if isinstance(content, str) else "application/json"
            )
            for name, value in dict(*headers).items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(
                content if isinstance(content, bytes) else json.dumps(content).encode()
            )

    def log_message(self, *_):
        pass


@contextmanager
def serve_replies(script):
    """`script(prompt, body)` gives the reply's text, or (status, body[, headers])."""
    server = Server(("127.0.0.1", 0), _Handler)
    server.script = script
    server.requests = []
    server.url = f"http://127.0.0.1:{server.server_port}/v1"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
