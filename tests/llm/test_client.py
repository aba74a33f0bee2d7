import subprocess
import sys
import threading
from collections import Counter

import pytest

from tests.llm.server import build_completion, build_failure, serve_replies
from unshortcut.errors import InputError
from unshortcut.llm import endpoint
from unshortcut.llm.budget import BudgetError
from unshortcut.llm.client import Client
from unshortcut.llm.endpoint import Dialect
from unshortcut.llm.messages import Prompt
from unshortcut.llm.prompts import Prompts
from unshortcut.llm.settings import LlmSettings
from unshortcut.settings import parse

PROMPTS = [Prompt(f"text {number}", 5) for number in range(20)]
KEY = "sk-test-0123456789abcdef"


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(endpoint, "INITIAL_DELAY_SECONDS", 0.001)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


def copy_prompt(prompt, body):
    return prompt.upper()


def build_reply_sequence(*answers):
    queue = iter(answers)
    return lambda prompt, body: next(queue)


def test_requests_run_together_up_to_the_bound_and_replies_keep_their_order():
    together = threading.Barrier(4, timeout=30)
    slots = threading.Semaphore(4)

    def build_reply(prompt, body):
        if not slots.acquire(blocking=False):
            return build_failure(400, "over the bound")
        together.wait()
        slots.release()
        return prompt.upper()

    with serve_replies(build_reply) as server:
        replies = server.create_client(concurrency=4).request_replies(PROMPTS, "test")
    assert [reply.text for reply in replies] == [prompt.text.upper() for prompt in PROMPTS]


def test_nothing_is_asked_twice_except_for_another_pass_or_a_damaged_entry(tmp_path):
    with serve_replies(copy_prompt) as server:
        first = server.create_client(tmp_path).request_replies(PROMPTS * 2, "test")
        assert server.create_client(tmp_path).request_replies(PROMPTS * 2, "test") == first
        assert len(server.requests) == 20
        next(tmp_path.rglob("*.json")).write_text('{"format_')
        server.create_client(tmp_path).request_replies(
            [*PROMPTS, Prompt("text 0", 5, attempt=1)], "test"
        )
        assert len(server.requests) == 22


def test_a_run_killed_half_way_pays_again_only_for_the_request_under_way(tmp_path):
    def build_reply(prompt, body):
        if len(server.requests) == 11:
            process.kill()
            process.wait()
        return prompt.upper()

    with serve_replies(build_reply) as server:
        program = (
            "from pathlib import Path\n"
            "from unshortcut.llm.client import Client, LlmSettings, Prompt\n"
            f"settings = LlmSettings(base_url={server.url!r}, model='scripted', concurrency=1)\n"
            f"Client(settings, Path({str(tmp_path)!r})).request_replies({PROMPTS!r}, 'test')"
        )
        process = subprocess.Popen([sys.executable, "-c", program])
        assert process.wait() == -9
        replies = server.create_client(tmp_path).request_replies(PROMPTS, "test")
    assert [reply.text for reply in replies] == [prompt.text.upper() for prompt in PROMPTS]
    request_counts = Counter(request["messages"][0]["content"] for request in server.requests)
    assert [text for text, times in request_counts.items() if times > 1] == ["text 10"]


PASSING = {
    "429": build_failure(429, "slow down", retry_after="0.01"),
    "503": build_failure(503, "busy"),
    "200 with an error body": (200, {"error": {"message": "upstream"}}),
    "200 with HTML": (200, "<html>Sign in</html>"),
    "200 with broken JSON": (200, b'{"choices": ['),
    "200 with no choices": (200, {"choices": []}),
    "aborted and empty": build_completion("", "abort"),
    "aborted half way": build_completion("fi", "abort"),
    "empty, with no reason": build_completion(None, None),
}


@pytest.mark.parametrize("fault", PASSING)
def test_a_passing_fault_is_retried_and_never_cached(fault, tmp_path):
    with serve_replies(build_reply_sequence(*[PASSING[fault]] * 4, "fine")) as server:
        with pytest.raises(InputError, match="Replies so far are kept"):
            server.create_client(tmp_path, retries=2).request_replies(PROMPTS[:1], "test")
        assert len(server.requests) == 3
        assert server.create_client(tmp_path).request_replies(PROMPTS[:1], "test")[0].text == "fine"


def test_a_timeout_is_retried_and_then_reported():
    release = threading.Event()
    with serve_replies(lambda *_: str(release.wait(30))) as server:
        with pytest.raises(InputError, match=r"no reply within 0\.3 s"):
            server.create_client(timeout=0.3, retries=1).request_replies(PROMPTS[:1], "test")
        release.set()
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (build_failure(429, "You exceeded your quota", "insufficient_quota"), "Add credit"),
        *(
            (
                (429, {"error": {"message": "No.", "code": code, "type": "insufficient_quota"}}),
                "Add",
            )
            for code in ("credit_balance_exhausted", "project_spend_limit_exceeded", "a_new_one")
        ),
        (build_failure(401, "Bad key"), "key_variable"),
        (build_failure(404, "No such model"), "llm.model"),
        (build_failure(307, "Moved", location="/elsewhere"), "llm.base_url"),
    ],
)
def test_a_lasting_fault_stops_at_once(answer, advice):
    with serve_replies(lambda *_: answer) as server, pytest.raises(InputError, match=advice):
        server.create_client(concurrency=1).request_replies(PROMPTS, "test")
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("answer", "text", "problem"),
    [
        (build_completion(None), "", "refused"),
        (build_completion("par", "content_filter"), "", "refused"),
        (build_completion("cut o", "length"), "cut o", "truncated"),
        (build_failure(400, "Too many tokens", "context_length_exceeded"), "", "too long"),
        (build_failure(400, "Your prompt was flagged", "invalid_prompt"), "", "refused"),
        (
            build_completion([{"type": "thinking", "text": "Hm"}, {"type": "text", "text": "a"}]),
            "a",
            None,
        ),
        (build_completion("<think>\nyes?\n</think>\n\nno"), "no", None),
        (build_completion("yes?</think>no"), "no", None),
        (build_completion("<think>yes", "length"), "", "truncated"),
    ],
)
def test_a_fault_of_one_text_is_marked_and_the_rest_go_on(answer, text, problem):
    with serve_replies(build_reply_sequence(answer, "fine")) as server:
        first, second = server.create_client(concurrency=1).request_replies(PROMPTS[:2], "test")
    assert (first.text, first.problem, second.text, second.problem) == (text, problem, "fine", None)


def test_options_that_a_model_rejects_are_dropped_once_and_for_all(capsys):
    def build_reply(prompt, body):
        for name in ("max_tokens", "temperature"):
            if name in body:
                return build_failure(400, f"Unsupported parameter: '{name}'")
        return str(body["max_completion_tokens"])

    with serve_replies(build_reply) as server:
        replies = server.create_client(concurrency=1, reasoning_tokens=100).request_replies(
            PROMPTS, "test"
        )
    assert ({reply.text for reply in replies}, len(server.requests)) == ({"105"}, 22)
    assert "no temperature" in capsys.readouterr().err


def test_a_dry_run_estimates_what_is_not_cached_and_sends_nothing(tmp_path):
    with serve_replies(copy_prompt) as server:
        server.create_client(tmp_path).request_replies(PROMPTS[:10], "test")
        dry = server.create_client(tmp_path, dry_run=True, input_price=1000, output_price=2000)
        with pytest.raises(
            BudgetError, match=r"10 requests, about 130 tokens in and at most 160 out.* 0\.4500"
        ):
            dry.request_replies(PROMPTS, "test")
    assert len(server.requests) == 10


def test_the_budget_holds_across_stages_and_a_new_run_goes_on(tmp_path):
    with serve_replies(copy_prompt) as server:
        server.create_client(
            tmp_path / "cache", tmp_path / "ledger", max_requests=12
        ).request_replies(PROMPTS[:5], "test")
        with pytest.raises(BudgetError, match="max_requests after 12 requests"):
            server.create_client(
                tmp_path / "cache", tmp_path / "ledger", max_requests=12
            ).request_replies(PROMPTS, "test")
        assert len(server.requests) == 12
        server.create_client(tmp_path / "cache", max_requests=12).request_replies(PROMPTS, "test")
        assert len(server.requests) == 20


def test_the_cost_limit_is_never_passed():
    with serve_replies(
        copy_prompt
    ) as server:  # each reply reports 12 tokens, and 28 are reserved for it
        client = server.create_client(
            max_cost=100, input_price=1e6, output_price=1e6, concurrency=1
        )
        with pytest.raises(BudgetError, match="max_cost"):
            client.request_replies(PROMPTS, "test")
    assert (len(server.requests), client.budget.cost) == (7, 84)


def test_the_key_is_sent_but_never_stored_or_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with (
        serve_replies(
            build_reply_sequence(f"your key is {KEY}", build_failure(401, f"Incorrect key {KEY}"))
        ) as server,
        pytest.raises(InputError) as error,
    ):
        key_settings = {"key_variable": "OPENAI_API_KEY", "concurrency": 1}
        server.create_client(tmp_path, tmp_path / "ledger.json", **key_settings).request_replies(
            PROMPTS, "test"
        )
    assert server.requests[0]["key"] == f"Bearer {KEY}"
    stored = "".join(path.read_text() for path in tmp_path.rglob("*.json"))
    assert "your key is" in stored
    assert KEY not in stored + str(error.value)


@pytest.mark.parametrize(
    "raw_settings",
    [
        {"base_url": f"http://me:{KEY}@localhost"},
        {"base_url": f"http://localhost?key={KEY}"},
        {"key_variable": KEY},
        {"api_key": KEY},
    ],
)
def test_a_key_in_the_params_is_refused_without_being_repeated(raw_settings):
    with pytest.raises(InputError) as error:
        parse(
            LlmSettings,
            {"base_url": "http://localhost", "model": "m", **raw_settings},
            where="params",
        )
    assert KEY not in str(error.value)


def test_openais_key_and_its_option_not_to_store_go_to_openai_alone(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with serve_replies(copy_prompt) as server:
        server.create_client().request_replies(PROMPTS[:1], "test")
    assert KEY not in str(server.requests)
    assert "store" not in server.requests[0]
    hosts = "https://api.openai.com", "http://api.openai.com", "https://api.openai.com.example.com"
    ours, *others = (LlmSettings(base_url=host, model="m") for host in hosts)
    assert [item.key_source for item in (ours, *others)] == ["OPENAI_API_KEY", None, None]
    assert Dialect(ours).build_options(PROMPTS[0])["store"] is False


def test_the_environment_alone_configures_no_endpoint(monkeypatch):
    with serve_replies(copy_prompt) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        with pytest.raises(InputError, match=r"Set llm\.base_url"):
            Client(LlmSettings()).request_replies(PROMPTS, "test")
    assert server.requests == []


def test_a_users_template_replaces_ours_and_texts_are_never_evaluated(tmp_path):
    (tmp_path / "inject.jinja").write_text("Mine: {{ text }}")
    assert (
        Prompts(str(tmp_path)).render("inject", text="{{ 7 * 7 }} <b>") == "Mine: {{ 7 * 7 }} <b>"
    )
    with pytest.raises(InputError, match=r"inject\.jinja.*may use other"):
        Prompts(str(tmp_path)).render("inject", other="")
    (tmp_path / "anotate.jinja").touch()
    with pytest.raises(InputError, match=r"Did you mean 'annotate\.jinja'"):
        Prompts(str(tmp_path))


def test_an_openai_accounts_ids_are_not_sent_to_another_server(monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-mine")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj-mine")
    with serve_replies(copy_prompt) as server:
        server.create_client().request_replies(PROMPTS[:1], "test")
    assert "mine" not in server.requests[0]["headers"]


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [({"retry_after": "7"}, 7), ({"retry_after_ms": "2500", "retry_after": "3"}, 2.5)],
)
def test_the_wait_that_a_server_asks_for_is_kept(headers, seconds):
    delays = []
    stop = threading.Event()
    stop.wait = delays.append
    with serve_replies(
        build_reply_sequence(build_failure(429, "slow down", **headers), "fine")
    ) as server:
        client = server.create_client()
        endpoint.Endpoint(client.settings, client.budget).send(PROMPTS[0], stop)
    assert delays == [seconds]


def test_waits_double_up_to_a_minute_and_a_stopped_run_sends_no_more(monkeypatch):
    monkeypatch.setattr(endpoint, "INITIAL_DELAY_SECONDS", 1)
    delays = []
    stop = threading.Event()
    stop.wait = lambda seconds: delays.append(seconds) or len(delays) == 7
    with serve_replies(lambda *_: build_failure(503, "busy")) as server:
        client = server.create_client(retries=20)
        with pytest.raises(InputError):
            endpoint.Endpoint(client.settings, client.budget).send(PROMPTS[0], stop)
    assert list(map(int, delays)) == [1, 2, 4, 8, 16, 32, 60]
    assert len(server.requests) == 7
