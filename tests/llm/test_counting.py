import json
from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from runs.llm.answers import read_completion
from runs.llm.connection import Endpoint
from runs.llm.failures import explain, read_failure
from runs.llm.prices import Price, known_price
from runs.llm.tokens import estimate_tokens, fewest_tokens, most_tokens

KEYS = st.sampled_from(["choices", "message", "text", "usage", "error", "code", "prompt_tokens", "total_tokens"])
ANSWERS = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(st.text())
def test_the_bounds_enclose_the_estimate(text):
    assert fewest_tokens(text) <= estimate_tokens(text) <= len(text.encode())
    assert most_tokens([{"role": "user", "content": text}]) > len(text.encode())


@given(ANSWERS, ANSWERS)
def test_a_reply_of_any_shape_has_sound_counts(content, usage):
    reply = read_completion({"choices": [{"message": {"content": content}}], "usage": usage}, "prompt")
    assert 0 <= reply.cached_tokens <= reply.prompt_tokens > 0 <= reply.completion_tokens


@given(st.sampled_from([200, 400, 429, 500]), ANSWERS, st.text())
def test_a_failure_of_any_shape_becomes_one_line(status, answer, wait):
    failure = read_failure(status, {"retry-after": wait}, json.dumps(answer).encode())
    assert str(explain(failure, Endpoint("http://user:hush@127.0.0.1/v1", "m"), [])).isprintable()
    assert "hush" not in str(explain(failure, Endpoint("http://user:hush@127.0.0.1/v1", "m"), []))


def test_cached_tokens_cost_their_own_rate():
    assert Price(Decimal(2), Decimal(10), Decimal(1)).cost(1000, 100, cached=400) == Decimal("0.0026")


def test_a_price_is_known_only_for_a_known_model_at_a_known_address():
    price = known_price("gpt-4o", "https://api.openai.com/v1")
    assert 0 < price.cached < price.input < price.output
    assert known_price("no-such-model", "https://api.openai.com/v1") is None
    assert known_price("gpt-4o", "http://127.0.0.1:11434/v1") is None
