"""What reasoning models, Ollama, gateways and strict servers do, on a scripted server."""

import pytest

from tests.llm.server import build_completion, build_failure, serve_replies
from unshortcut.errors import InputError
from unshortcut.llm import grammars
from unshortcut.llm.budget import BudgetError
from unshortcut.llm.messages import Prompt, Reply, count_min_tokens

PROMPTS = [Prompt(f"text {number}", 5) for number in range(20)]
REACHED = "Could not finish the message because max_tokens or model output limit was reached."


@pytest.mark.parametrize(
    "starved",
    [
        build_completion("", "length"),
        build_completion("<think>So", "length"),
        build_failure(400, REACHED),
    ],
)
def test_a_model_that_thinks_first_stops_the_run_early_and_on_every_rerun(starved, tmp_path):
    with serve_replies(lambda _, body: starved if body["max_tokens"] < 100 else "fine") as server:
        for _ in range(2):
            with pytest.raises(InputError, match=r"Raise llm\.reasoning_tokens from 0"):
                server.create_client(tmp_path, concurrency=1).request_replies(PROMPTS, "test")
        assert len(server.requests) == 3
        replies = server.create_client(tmp_path, reasoning_tokens=100).request_replies(
            PROMPTS, "test"
        )
    assert {reply.text for reply in replies} == {"fine"}


def test_a_few_long_thoughts_affect_only_their_own_texts():
    with serve_replies(
        lambda text, _: build_completion("", "length") if text[-1] in "05" else "ok"
    ) as server:
        replies = server.create_client(concurrency=1).request_replies(PROMPTS, "test")
    assert [reply.problem for reply in replies].count("truncated") == 4


def test_too_many_reasoning_tokens_are_named():
    answer = build_failure(
        400, "max_tokens is too large: 20005. This model supports at most 16384."
    )
    with (
        serve_replies(lambda *_: answer) as server,
        pytest.raises(InputError, match=r"Lower llm\.reas"),
    ):
        server.create_client(reasoning_tokens=20_000).request_replies(PROMPTS, "test")


def test_a_text_about_thinking_marks_keeps_them():
    reply = Reply("It printed </think> and food.")
    assert reply.strip_reasoning(Prompt("Rewrite: It printed </think>.", 9)) == reply


@pytest.mark.slow
def test_a_real_tokenizer_needs_at_least_the_fewest_tokens():
    from tests.support import ROOT
    from unshortcut.pretrained import load_tokenizer

    tokenizer = load_tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct", None)
    for name in ("README.md", "params.yaml", "data/demo.csv"):
        text = (ROOT / name).read_text("utf-8")[:5000]
        assert 0.6 < count_min_tokens(text) / len(tokenizer.encode(text)) <= 1


def test_every_try_counts_as_a_request_and_a_rejected_one_costs_nothing():
    with serve_replies(lambda *_: build_failure(503, "busy")) as server:
        client = server.create_client(max_requests=2, input_price=1, output_price=1)
        with pytest.raises(BudgetError, match="max_requests after 2 requests"):
            client.request_replies(PROMPTS[:1], "test")
    assert (len(server.requests), client.budget.cost) == (2, 0)


@pytest.mark.parametrize("is_allowed", [False, True])
def test_custom_headers_go_to_another_server_only_on_request(is_allowed, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: hush\nauthorization: Bearer hush")
    with serve_replies(lambda *_: "fine") as server:
        server.create_client(custom_headers=is_allowed).request_replies(PROMPTS[:1], "test")
    assert server.requests[0]["headers"].count("hush") == 2 * is_allowed


def test_a_grammar_is_dropped_for_a_server_that_rejects_it_and_changes_no_cache_entry(tmp_path):
    bound = [Prompt(p.text, 5, grammar=grammars.build_choice(["yes", "no"])) for p in PROMPTS]
    with serve_replies(
        lambda _, body: build_failure(422, "Extra") if "grammar" in body else "no"
    ) as server:
        server.create_client(tmp_path).request_replies(PROMPTS[:10], "test")
        replies = server.create_client(tmp_path, concurrency=1).request_replies(bound, "test")
    assert ({reply.text for reply in replies}, len(server.requests)) == ({"no"}, 21)
    assert server.requests[10]["grammar"] == 'root ::= "yes" | "no"'


@pytest.mark.parametrize("answer", ["fine", build_failure(400, "logprobs are not supported")])
def test_a_server_with_no_log_probabilities_says_so_at_once(answer):
    with (
        serve_replies(lambda *_: answer) as server,
        pytest.raises(InputError, match="Remove `scores`"),
    ):
        server.create_client(concurrency=1).request_replies(
            [Prompt(p.text, 5, scored=True) for p in PROMPTS], "test"
        )
    assert len(server.requests) == 1
