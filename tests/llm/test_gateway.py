import json
import threading
from dataclasses import dataclass

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runs.coding.secrets import mask
from runs.llm.client import Endpoint, ProviderError
from runs.llm.gateway import server
from runs.llm.gateway.relay import MAX_FAILURES_IN_A_ROW
from runs.llm.gateway.rules import CHAT, RESPONSES, Refused, admit
from runs.llm.gateway.server import Gateway
from runs.llm.gateway.transcript import Listener, readable
from tests.support.model import Raw, Tool, events

KEY = "the-real-key-of-this-test"
HELLO = [{"role": "user", "content": "Hello"}]
BODIES = {CHAT: {"messages": HELLO}, RESPONSES: {"input": HELLO}}
WORD = {"choices": [{"delta": {"content": "first"}}]}
END = {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}


class Spent(Exception):
    pass


@dataclass
class Entry:
    prompt: str
    bound: int
    max_tokens: int
    reply: object = None
    billed: bool | None = None

    def settle(self, reply):
        self.reply = reply

    def abandon(self, error, billed):
        self.billed = billed


class Book(list):
    """A meter that allows so many calls."""

    def __init__(self, calls=99):
        self.calls = calls

    def reserve(self, prompt, prompt_tokens, wanted_tokens, cancelled):
        if len(self) >= self.calls:
            raise Spent("The cap is reached.")
        self.append(Entry(prompt, prompt_tokens, min(wanted_tokens or 500, 500)))
        return self[-1]

    def leave_thread(self):
        pass

    @property
    def tokens(self):
        return sum(entry.reply.prompt_tokens + entry.reply.completion_tokens for entry in self)


@pytest.fixture(scope="module")
def http():
    with httpx2.Client(trust_env=False, timeout=30) as client:
        yield client


@pytest.fixture
def post(http):
    def send(gateway, route=CHAT, *, reading=True, **fields):
        content = json.dumps(BODIES.get(route, {}) | fields)
        headers = {"Authorization": f"Bearer {gateway.token}"}
        request = http.build_request("POST", f"{gateway.url}/{route}", content=content, headers=headers)
        return http.send(request, stream=not reading)

    return send


def gateway_to(model, book, **settings):
    return Gateway(Endpoint(model.url, "scripted", KEY, **settings), book, mask)


def held_stream(go):
    def pieces():
        yield from events(WORD).body
        go.wait(30)
        yield from events(END, "[DONE]").body

    return Raw(200, pieces(), headers={"Content-Type": "text/event-stream"})


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", BODIES)
def test_text_and_tool_calls_pass_and_are_recorded_as_billed(serve, post, route, stream):
    model, book = serve(Tool("bash", {"command": "ls"}), "All done"), Book()
    with gateway_to(model, book) as gateway:
        answers = [post(gateway, route, stream=stream, tools=[{"type": "function", "name": "bash"}]) for _ in "12"]
    assert "bash" in answers[0].text and "All done" in answers[1].text
    assert [entry.reply.text for entry in book] == ['[call] bash {"command": "ls"}', "All done"]
    assert book.tokens == model.tokens_billed and not book[0].reply.estimated
    assert json.loads(book[0].prompt)[1:] == HELLO


def test_the_model_the_limit_and_the_key_are_the_gateways_own(serve, post):
    model = serve("fine")
    with gateway_to(model, Book()) as gateway:
        post(gateway, model="dearer", models=["dearer"], service_tier="priority", max_completion_tokens=10**6)
        post(gateway, RESPONSES, model="dearer", store=True, max_output_tokens=20)
    assert model.requests == [
        {"model": "scripted", "messages": HELLO, "max_tokens": 500},
        {"model": "scripted", "input": HELLO, "max_output_tokens": 20, "store": False},
    ]
    assert model.headers[0]["Authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("route", "fields"),
    [
        (RESPONSES, {"tools": [{"type": "web_search"}]}),
        (RESPONSES, {"tools": [{"type": "mcp", "server_url": "https://example.invalid"}]}),
        (RESPONSES, {"tools": [{"type": "namespace", "tools": [{"type": "code_interpreter"}]}]}),
        (RESPONSES, {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}),
        (RESPONSES, {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]}),
        (
            RESPONSES,
            {"input": [{"role": "user", "content": [{"type": "input_file", "file_url": "https://a.invalid"}]}]},
        ),
        (RESPONSES, {"input": [{"id": "stored"}]}),
        (RESPONSES, {"previous_response_id": "stored"}),
        (RESPONSES, {"background": True}),
        (CHAT, {"web_search_options": {}}),
        (CHAT, {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": "https://a.invalid"}]}]}),
        (CHAT, {"n": 50}),
        (CHAT, {"messages": "Hello"}),
        (CHAT, {"temperature": float("nan")}),
    ],
)
def test_what_reaches_the_web_or_hides_its_cost_is_refused(serve, post, route, fields):
    model, book = serve("fine"), Book()
    with gateway_to(model, book) as gateway:
        answer = post(gateway, route, **fields)
    assert answer.status_code == 400 and gateway.refusals == [answer.json()["error"]["message"]]
    assert not model.requests and not book


def test_a_token_opens_only_its_own_gateway_and_only_while_that_lives(serve, post, http):
    model = serve("fine")
    with gateway_to(model, Book()) as gateway, gateway_to(model, Book()) as other:
        headers = {"Authorization": f"Bearer {gateway.token}"}
        assert http.get(f"{gateway.url}/models", headers=headers).json()["data"][0]["id"] == "scripted"
        assert http.get(f"{other.url}/models", headers=headers).status_code == 401
        assert post(gateway, "files").status_code == 404
    with pytest.raises(httpx2.TransportError):
        post(gateway)
    assert not model.requests


def test_at_the_cap_nothing_more_reaches_the_provider(serve, post):
    model = serve("fine")
    with gateway_to(model, Book(calls=1)) as gateway:
        assert [post(gateway).status_code for _ in range(3)] == [200, 402, 402]
    assert len(model.requests) == 1 and isinstance(gateway.relay.stopped, Spent)


def test_only_what_is_new_in_a_conversation_is_reserved_by_the_byte(serve, post):
    model, book = serve("fine"), Book()
    long = [{"role": "user", "content": "word " * 2000}]
    with gateway_to(model, book) as gateway:
        for messages in (long, long + HELLO, HELLO + long):
            post(gateway, messages=messages)
    assert [entry.bound > 10_000 for entry in book] == [True, False, True]
    assert all(entry.bound >= entry.reply.prompt_tokens for entry in book)


def test_a_stream_arrives_while_the_provider_is_still_writing(serve, post):
    go = threading.Event()
    with gateway_to(serve(held_stream(go)), Book()) as gateway:
        lines = post(gateway, stream=True, reading=False, stream_options={"include_usage": True}).iter_lines()
        assert "first" in next(lines) and not gateway.relay.last_reply
        go.set()
        assert "data: [DONE]" in list(lines)


def test_the_count_of_tokens_is_kept_from_an_agent_that_did_not_ask(serve, post):
    with gateway_to(serve("fine"), Book()) as gateway:
        assert "usage" not in post(gateway, stream=True).text
        assert "usage" in post(gateway, stream=True, stream_options={"include_usage": True}).text


def test_a_stream_that_ends_with_no_finish_reason_is_whole(serve, post):
    model, book = serve(events(WORD, END | {"choices": []}, "[DONE]")), Book()
    with gateway_to(model, book) as gateway:
        assert "[DONE]" in post(gateway, stream=True).text
    assert (book[0].reply.text, book.tokens) == ("first", 10)


def test_hanging_up_does_not_dodge_the_bill(serve, post):
    go, book = threading.Event(), Book()
    with gateway_to(serve(held_stream(go)), book) as gateway:
        post(gateway, stream=True, reading=False).close()
        go.set()
    assert book.tokens == 10


@pytest.mark.parametrize("ending", ["deadline", "closing"])
def test_a_call_that_never_ends_is_cut_and_keeps_its_reservation(serve, post, monkeypatch, ending):
    monkeypatch.setattr(server, "GRACE_SECONDS", 0 if ending == "closing" else 30)
    go, book = threading.Event(), Book()
    with gateway_to(serve(held_stream(go)), book, deadline=1 if ending == "deadline" else 600) as gateway:
        answer = post(gateway, stream=True, reading=False)
    go.set()
    answer.close()
    assert (book[0].reply, book[0].billed) == (None, True)


def test_a_stream_without_usage_is_estimated(serve, post):
    book = Book()
    with gateway_to(serve(events(WORD, END | {"usage": None})), book) as gateway:
        post(gateway, stream=True)
    assert book[0].reply.estimated and book[0].reply.text == "first" and book.tokens > 0


def test_an_empty_account_reported_inside_a_stream_stops_the_agent_and_costs_nothing(serve, post):
    failed = {"id": "r", "status": "failed", "error": {"code": "insufficient_quota", "message": "No quota"}}
    book = Book()
    with gateway_to(serve(events({"type": "response.failed", "response": failed})), book) as gateway:
        assert "No quota" in next(post(gateway, RESPONSES, stream=True, reading=False).iter_lines())
    assert "no credit" in str(gateway.relay.stopped) and (book[0].reply, book[0].billed) == (None, False)


def test_a_rate_limit_is_passed_on_but_not_for_ever(serve, post):
    model = serve(Raw(429, "Slow down", "7"))
    with gateway_to(model, Book()) as gateway:
        answers = [post(gateway) for _ in range(MAX_FAILURES_IN_A_ROW + 1)]
    assert (answers[0].status_code, answers[0].headers["Retry-After"], answers[-1].status_code) == (429, "7", 402)
    assert len(model.requests) == MAX_FAILURES_IN_A_ROW


def test_a_provider_that_echoes_the_key_does_not_leak_it(serve, post):
    model = serve(f"It is {KEY}", f"It is {KEY}", Raw(500, f"Bad {KEY}"), Raw(401, f"Wrong: {KEY[:15]}***"))
    with gateway_to(model, Book()) as gateway:
        answers = [post(gateway, stream=stream).text for stream in (False, True, False, False)]
    assert KEY[:15] not in "".join(answers)
    assert isinstance(gateway.relay.stopped, ProviderError)


def test_a_server_without_the_responses_api_is_named_as_such(serve, post):
    with gateway_to(serve(Raw(404, '{"detail": "Not Found"}')), Book()) as gateway:
        post(gateway, RESPONSES)
    assert "lacks the Responses API" in str(gateway.relay.stopped)


def test_a_refused_parameter_is_amended_within_the_same_reservation(serve, post):
    model, book = serve(Raw(400, "Unsupported parameter: 'max_tokens'"), "fine"), Book()
    with gateway_to(model, book) as gateway:
        assert post(gateway).status_code == 200
    assert model.requests[1]["max_completion_tokens"] == 500 and len(book) == 1


def test_secrets_that_the_agent_has_read_are_masked(serve, post):
    secret, model, book = "ghp_" + "aB3dE5" * 6, serve("fine"), Book()
    with gateway_to(model, book) as gateway:
        post(gateway, RESPONSES, input=[{"type": "function_call_output", "output": f"TOKEN = '{secret}'"}])
    assert "MASKED_SECRET" in model.prompts[0] and secret not in book[0].prompt


NAMES = ["type", "role", "content", "output", "tools", "tool_calls", "name", "choices", "delta", "message", "response"]
SHAPES = st.recursive(
    st.none() | st.integers() | st.sampled_from(["text", "function", "reasoning", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=4),
)


@given(SHAPES, SHAPES)
def test_any_json_is_refused_or_can_be_stored(item, event):
    listener = Listener()
    listener.hear(event)
    listener.hear({"choices": [{"message": item, "delta": event}]})
    assert listener.completion("prompt").prompt_tokens > 0
    try:
        admitted = admit(RESPONSES, {"input": [item]}, "scripted", mask)
    except Refused:
        return
    assert json.dumps(readable(admitted), ensure_ascii=False).encode()
