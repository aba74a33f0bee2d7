"""Silent prompt truncation, on mock servers that count one token for every four bytes."""

import pytest

from tests.llm.server import build_completion, build_failure, serve_replies
from unshortcut.llm.budget import BudgetError
from unshortcut.llm.messages import Prompt


def make_prompt(token_count, word="abc "):
    return Prompt(word * (4 * token_count // len(word.encode())), 5)


def make_script(context_size=10**6, overflow=None):
    """Return a server script. `overflow` is the count or the response for an oversized prompt."""

    def build_reply(_, body):
        counts = [len(message["content"].encode()) // 4 for message in body["messages"]]
        while sum(counts) > context_size and len(counts) > 1:
            counts.pop(0)
        token_count = sum(counts) if sum(counts) <= context_size else overflow
        if not isinstance(token_count, int):
            return overflow
        status, content = build_completion("yes")
        content["usage"]["prompt_tokens"] = token_count
        return status, content

    return build_reply


def test_complete_prompts_keep_their_replies_and_share_one_probe(tmp_path):
    prompts = [make_prompt(count) for count in range(2040, 2060)]
    with serve_replies(make_script()) as server:
        client = server.create_client(tmp_path)
        replies = client.request_replies(prompts, "test")
        assert server.create_client(tmp_path).request_replies(prompts, "test") == replies
    assert [reply.text for reply in replies] == ["yes"] * 20
    assert len(server.requests) == client.budget.requests == 21
    assert [path.suffix for path in tmp_path.glob("*/*")] == [".json"] * 20


@pytest.mark.parametrize("word", ["abc ", "κείμενο "])
@pytest.mark.parametrize(("context_size", "overflow"), [(4096, 2050), (3000, 3000), (5000, 2600)])
def test_only_truncated_prompts_lose_their_replies(word, context_size, overflow, tmp_path):
    counts = [500, 1100, context_size - 20, context_size + 20, 1500, 2 * context_size]
    prompts = [make_prompt(count, word) for count in counts]
    with serve_replies(make_script(context_size, overflow)) as server:
        replies = server.create_client(tmp_path, concurrency=1).request_replies(prompts, "test")
    assert [reply.text for reply in replies] == ["yes", "yes", "yes", "", "yes", ""]
    assert [reply.problem for reply in replies].count("too long") == 2
    assert len(list(tmp_path.glob("*/*"))) == 4
    assert len(server.requests) <= len(prompts) + 4


def test_complete_prompt_with_the_count_of_a_truncated_one_keeps_its_reply():
    with serve_replies(make_script(4096, 2050)) as server:
        replies = server.create_client(concurrency=1).request_replies(
            [make_prompt(5000), make_prompt(2050)], "test"
        )
    assert [(reply.text, reply.input_tokens) for reply in replies] == [("", 2050), ("yes", 2050)]


def test_chat_that_loses_its_first_messages_is_detected():
    turn = make_prompt(600, "κείμενο ").text
    chats = [Prompt("\n".join([turn] * count), 5, turns=(turn,) * count) for count in (5, 7, 3)]
    with serve_replies(make_script(4096, 2050)) as server:
        replies = server.create_client(concurrency=1).request_replies(chats, "test")
    assert [reply.problem for reply in replies] == [None, "too long", None]


@pytest.mark.parametrize(
    "rejection",
    [build_failure(400, "Too many", "context_length_exceeded"), build_failure(500, "Crashed")],
)
def test_server_that_rejects_the_probe_is_not_probed_again(rejection):
    prompts = [make_prompt(count) for count in (2048, 3000, 4096)]
    with serve_replies(make_script(4096, rejection)) as server:
        replies = server.create_client(retries=0).request_replies(prompts, "test")
    assert [reply.text for reply in replies] == ["yes"] * 3
    assert len(server.requests) == 4


@pytest.mark.parametrize(("token_count", "expected"), [(1200, "yes"), (5000, "")])
def test_reply_survives_a_budget_stop_and_is_checked_on_the_next_run(
    token_count, expected, tmp_path
):
    prompts = [make_prompt(token_count)]
    with serve_replies(make_script(4096, 2050)) as server:
        with pytest.raises(BudgetError):
            server.create_client(tmp_path, max_requests=1).request_replies(prompts, "test")
        assert len(server.requests) == 1
        (reply,) = server.create_client(tmp_path, max_requests=1).request_replies(prompts, "test")
    assert reply.text == expected
    assert len(server.requests) == 2


def test_unchecked_reply_is_replaced_after_the_context_grows(tmp_path):
    prompts = [make_prompt(5000)]
    with serve_replies(make_script(4096, 2050)) as server:
        with pytest.raises(BudgetError):
            server.create_client(tmp_path, max_requests=1).request_replies(prompts, "test")
        server.script = make_script()
        (reply,) = server.create_client(tmp_path).request_replies(prompts, "test")
    assert (reply.text, reply.input_tokens) == ("yes", 5000)
