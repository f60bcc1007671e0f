import json
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from runs.llm.client import TRIES, Endpoint, PromptTooLong, ProviderError, check, complete
from sandbox.backends.protocol import Cancelled
from tests.support.model import Cut, Raw

KEY = "key-for-this-test-only"


def ask(model, text="Hello there", cancelled=lambda: False, **settings):
    endpoint = Endpoint(**{"base_url": model.url, "model": "scripted", "api_key": KEY} | settings)
    return complete(endpoint, [{"role": "user", "content": text}], 4096, cancelled)


def error(status, message, **fields):
    return Raw(status, json.dumps({"error": {"message": message, **fields}}))


def answer(content="fine", **fields):
    return Raw(200, json.dumps({"choices": [{"message": {"content": content}, "finish_reason": "stop"}], **fields}))


def dripping(ended):
    def pieces():
        try:
            while True:
                yield " "
                time.sleep(0.02)
        finally:
            ended.set()

    return lambda _: Raw(200, pieces())


def test_a_reply_comes_with_what_was_billed(serve):
    model = serve("Hello")
    reply = ask(model, temperature=0.2)
    assert (reply.text, reply.cut_off, reply.estimated) == ("Hello", False, False)
    assert reply.prompt_tokens + reply.completion_tokens == model.tokens_billed
    assert (model.requests[0]["max_tokens"], model.requests[0]["temperature"]) == (4096, 0.2)
    assert model.headers[0]["Authorization"] == f"Bearer {KEY}"


HICCUPS = {
    "rate limit": error(429, "Slow down"),
    "overloaded": Raw(529, "Overloaded"),
    "error inside a 200": error(200, "Upstream failed", code=502),
    "error inside a choice": Raw(200, '{"choices": [{"message": {"content": "ha"}, "error": {"code": 502}}]}'),
    "web page": Raw(200, "<html>Sign in</html>"),
    "broken JSON": Raw(200, '{"choices": [{"mess'),
    "no choices": Raw(200, '{"choices": []}'),
    "nothing": Raw(200, ""),
    "endless nesting": Raw(200, "[" * 100_000),
    "hung up": Raw(200, "{", headers={"Content-Length": "99", "Connection": "close"}),
}


@pytest.mark.parametrize("name", HICCUPS)
def test_a_hiccup_is_tried_again_but_not_for_ever(serve, name):
    assert ask(serve(HICCUPS[name], "fine")).text == "fine"
    model = serve(HICCUPS[name])
    with pytest.raises(ProviderError) as raised:
        ask(model)
    assert len(model.prompts) == TRIES
    assert raised.value.billed == (name in ("broken JSON", "nothing", "endless nesting", "hung up"))


@pytest.mark.parametrize(
    ("refusal", "remedy"),
    [
        (error(429, "You exceeded your current quota", code="insufficient_quota"), "no credit"),
        (error(400, "Your credit balance is too low"), "no credit"),
        (error(200, "Add more", code=402), "no credit"),
        (error(401, f"Incorrect API key provided: {KEY}"), "refused the key"),
        (error(403, f"{KEY} may not\n\x1b[31mdo this"), "refused the key"),
        (error(400, "Something else"), "Something else"),
        (Raw(307, "", headers={"Location": "/elsewhere"}), "base URL"),
    ],
)
def test_a_lasting_refusal_is_one_sentence_and_is_not_tried_again(serve, refusal, remedy):
    model = serve(refusal)
    with pytest.raises(ProviderError, match=remedy) as raised:
        ask(model)
    assert len(model.prompts) == 1
    assert KEY not in str(raised.value) and str(raised.value).isprintable() and not raised.value.billed


def test_the_pause_that_a_server_asks_for_is_kept(serve):
    times = []
    model = serve(lambda _: times.append(time.monotonic()) or ("fine" if times[1:] else Raw(429, "", "0.3")))
    ask(model)
    assert times[1] - times[0] >= 0.3


@pytest.mark.parametrize("wait", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_pause_beyond_the_deadline_is_not_waited_for(serve, wait):
    model = serve(Raw(429, "", wait))
    with pytest.raises(ProviderError, match=r"try again in \d+ s"):
        ask(model)
    assert len(model.prompts) == 1


def test_the_deadline_holds_against_a_server_that_drips(serve):
    ended = threading.Event()
    model = serve("warm", dripping(ended))
    ask(model)
    with pytest.raises(ProviderError, match=r"within 0\.5 s") as raised:
        ask(model, deadline=0.5)
    assert raised.value.billed and ended.wait(20)


def test_cancelling_hangs_up_and_the_next_call_works(serve):
    ended = threading.Event()
    model = serve(dripping(ended), "fine")
    with pytest.raises(Cancelled):
        ask(model, cancelled=lambda: bool(model.prompts))
    assert ended.wait(20) and ask(model).text == "fine"


@pytest.mark.parametrize("text", [None, "half a"])
def test_a_cut_off_reply_is_marked_and_paid_for(serve, text):
    model = serve(Cut(text))
    reply = ask(model)
    assert reply.cut_off and reply.prompt_tokens + reply.completion_tokens == model.tokens_billed


@pytest.mark.parametrize(("content", "text"), [(None, ""), ([{"type": "text", "text": "a"}, {"text": "b"}], "ab")])
def test_content_may_be_null_or_in_parts(serve, content, text):
    assert ask(serve(answer(content))).text == text


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": 0, "completion_tokens": 0}, {"prompt_tokens": -5}, "x"])
def test_missing_usage_is_estimated(serve, usage):
    reply = ask(serve(answer(usage=usage)))
    assert reply.estimated and reply.prompt_tokens > 0 and reply.completion_tokens > 0


def test_cached_tokens_and_unlisted_reasoning_are_counted(serve):
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 50}
    reply = ask(serve(answer(usage=usage | {"prompt_tokens_details": {"cached_tokens": 4}})))
    assert (reply.prompt_tokens, reply.completion_tokens, reply.cached_tokens) == (9, 41, 4)


def test_a_reasoning_model_teaches_its_parameters_once(serve):
    model = serve(
        error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", param="max_tokens"),
        error(400, "Unsupported value: 'temperature' does not support 0.2 with this model."),
        "fine",
    )
    for _ in range(2):
        ask(model, temperature=0.2)
    assert len(model.requests) == 4
    assert set(model.requests[3]) == {"model", "messages", "max_completion_tokens"}


def test_an_output_limit_that_is_too_high_is_lowered(serve):
    model = serve(error(400, "max_tokens is too large: 4096. This model supports at most 2048."), "fine")
    ask(model)
    assert model.requests[1]["max_tokens"] == 2048


@pytest.mark.parametrize(
    "message",
    [
        "This model's maximum context length is 8192 tokens. You requested 9999 (9000 in the messages, 999 in the completion).",  # noqa: E501
        "prompt is too long: 9000 tokens > 8192 maximum",
        "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it",
    ],
)
def test_a_prompt_refused_as_too_long_gives_the_window(serve, message):
    with pytest.raises(PromptTooLong) as raised:
        ask(serve(error(400, message)))
    assert (raised.value.window, raised.value.billed) == (8192, False)


def test_a_prompt_that_was_silently_cut_is_noticed(serve):
    model = serve(answer(usage={"prompt_tokens": 2048, "completion_tokens": 3}))
    with pytest.raises(PromptTooLong, match="read only 2048") as raised:
        ask(model, "total = add(total, price)\n" * 1000)
    assert raised.value.paid.prompt_tokens == 2048
    assert ask(model, (" " * 60 + "x\n" + "-" * 79 + "\n") * 400).text == "fine"


def test_an_unknown_model_is_told_which_there_are(serve):
    model = serve(error(404, "model 'qwen' not found"), models=["llama3", "qwen2.5"])
    with pytest.raises(ProviderError, match=r"has no model 'qwen': name one of qwen2\.5, llama3\.$"):
        complete(Endpoint(model.url, "qwen"), [], 10)


def test_text_that_cannot_be_stored_is_replaced_both_ways(serve):
    model = serve("a\0b\ud800c")
    assert ask(model, "x\udcffy\0z").text == "a\ufffdb?c"
    assert model.prompts == ["x?y\ufffdz"]


def test_nothing_from_the_environment_goes_to_another_server(serve, monkeypatch):
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private\nAuthorization: private")
    model = serve("fine")
    ask(model, api_key="")
    assert "private" not in str(model.headers[0]) and "Authorization" not in model.headers[0]


def test_a_key_saved_with_a_line_end_works(serve):
    model = serve("fine")
    ask(model, api_key=KEY + "\r\n")
    assert model.headers[0]["Authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("settings", [{"base_url": "localhost:1/v1"}, {"base_url": "http://["}, {"api_key": "“k”"}])
def test_mistyped_settings_get_a_sentence(serve, settings):
    with pytest.raises(ProviderError, match=r"no web address|copy it again"):
        ask(serve("fine"), **settings)


def test_one_connection_serves_calls_in_turn_and_threads_do_not_mix(serve):
    model = serve(lambda prompt: prompt)
    for _ in range(3):
        ask(model)
    assert model.connections == 1
    words = [f"word {n}" for n in range(12)]
    with ThreadPoolExecutor(4) as pool:
        assert [reply.text for reply in pool.map(lambda word: ask(model, word), words)] == words


def test_a_forked_child_opens_its_own_connection(serve):
    model = serve("fine")
    ask(model)
    if not (child := os.fork()):
        try:
            os._exit(ask(model).text != "fine")
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert ask(model).text == "fine" and model.connections == 2


@pytest.mark.parametrize("listing", [["other"], Raw(404, "no"), Raw(500, ""), error(401, "Missing scopes: model.read")])
def test_the_check_passes_whatever_might_work(serve, listing):
    model = serve("fine", models=listing)
    check(Endpoint(model.url, "scripted"))
    assert not model.prompts


def test_the_check_refuses_a_bad_key_and_a_server_that_is_down(serve):
    with pytest.raises(ProviderError, match="wants a key"):
        check(Endpoint(serve(models=error(401, "No key")).url, "scripted"))
    with socket.socket() as unheard, pytest.raises(ProviderError, match="check that it is running"):
        unheard.bind(("127.0.0.1", 0))
        check(Endpoint(f"http://127.0.0.1:{unheard.getsockname()[1]}/v1", "scripted"))


def test_importing_the_client_loads_no_heavy_library():
    code = "import sys, runs.llm.client, runs.llm.prices; sys.exit(bool({'openai', 'genai_prices'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
