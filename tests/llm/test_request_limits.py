"""The minimum output limit, and retries under a rate limit."""

import threading

import pytest

from tests.llm.server import build_failure, serve_replies
from unshortcut import files
from unshortcut.errors import InputError
from unshortcut.llm.client import Client
from unshortcut.llm.endpoint import Endpoint
from unshortcut.llm.messages import Prompt
from unshortcut.llm.settings import LlmSettings


class FakeClock(threading.Event):
    """A stop event that adds up its timeouts instead of waiting."""

    elapsed_seconds = 0.0

    def wait(self, timeout=None):
        self.elapsed_seconds += timeout
        return False


def send_prompt(server, clock, **settings):
    client = server.create_client(**settings)
    return Endpoint(client.settings, client.budget).send(Prompt("text", 5), clock)


@pytest.mark.parametrize(
    ("max_tokens", "reasoning_tokens", "expected"), [(1, 0, 16), (5, 4, 16), (17, 0, 17)]
)
def test_output_limit_is_at_least_16(max_tokens, reasoning_tokens, expected):
    with serve_replies(lambda *_: "yes") as server:
        server.create_client(reasoning_tokens=reasoning_tokens).request_replies(
            [Prompt("text", max_tokens)], "test"
        )
    assert server.requests[0]["max_tokens"] == expected


def test_stored_entry_with_a_lower_output_limit_is_a_cache_hit(tmp_path):
    key = "643293eb49d99202a99108e37b75c9affbd591ec877036b335f7accc98859c9a"  # from release 0abd382
    request = {"base_url": "http://127.0.0.1/v1", "model": "m", "reasoning_tokens": 0}
    request |= {"text": "text", "max_tokens": 5, "temperature": 0, "attempt": 0}
    stored_reply = {"text": "yes", "problem": None, "input_tokens": 3000, "output_tokens": 1}
    entry = {"request": request, "prompt_hash": Prompt("text", 5).digest, "reply": stored_reply}
    files.write_document(tmp_path / key[:2] / f"{key}.json", entry)
    settings = LlmSettings(base_url="http://127.0.0.1/v1", model="m", max_requests=0)
    (reply,) = Client(settings, tmp_path).request_replies([Prompt("text", 5)], "test")
    assert reply.text == "yes"


@pytest.mark.parametrize("retries", [1, 2, 5, 12])
@pytest.mark.parametrize(
    "rejection",
    [build_failure(429, "Slow down"), (200, {"error": {"message": "Rate limit exceeded"}})],
)
def test_retries_outlast_a_per_minute_rate_limit(rejection, retries):
    clock = FakeClock()
    with serve_replies(lambda *_: "yes" if clock.elapsed_seconds > 60 else rejection) as server:
        assert send_prompt(server, clock, retries=retries).text == "yes"
    assert clock.elapsed_seconds < 70


@pytest.mark.parametrize(
    ("status", "retries", "max_seconds"), [(503, 5, 18), (429, 5, 61), (429, 0, 0)]
)
def test_persistent_failure_ends_after_the_configured_retries(status, retries, max_seconds):
    clock = FakeClock()
    with (
        serve_replies(lambda *_: build_failure(status, "Unavailable")) as server,
        pytest.raises(InputError),
    ):
        send_prompt(server, clock, retries=retries)
    assert len(server.requests) == retries + 1
    assert clock.elapsed_seconds <= max_seconds


def test_default_limit_stops_a_run_at_10_000_requests(tmp_path):
    usage_log = tmp_path / "usage.json"
    files.write_document(usage_log, {"requests": 9_998, "cost": 0})
    prompts = [Prompt(f"text {index}", 5) for index in range(5)]
    with serve_replies(lambda *_: "yes") as server, pytest.raises(InputError, match="max_requests"):
        server.create_client(usage_log=usage_log).request_replies(prompts, "test")
    assert len(server.requests) == 2
