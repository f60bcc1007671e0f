"""What an agent may ask of the provider: text in, text and calls of its own tools out, at a cost known beforehand."""

import json
from collections.abc import Callable
from typing import Any

from runs.llm.answers import dig
from runs.llm.dialect import LIMITS
from runs.text import storable

CHAT, RESPONSES = "chat/completions", "responses"

# Any other field is dropped. Providers keep adding fields that pick another model, a dearer tier or a web search.
_SHARED = {"stream", "tools", "tool_choice", "parallel_tool_calls", "temperature", "top_p", "prompt_cache_key", *LIMITS}
_FIELDS = {
    CHAT: _SHARED
    | {"messages", "functions", "function_call", "response_format", "reasoning_effort", "verbosity"}
    | {"stop", "seed", "frequency_penalty", "presence_penalty", "logprobs", "top_logprobs"},
    RESPONSES: _SHARED | {"input", "instructions", "reasoning", "text", "include", "truncation"},
}
_WEB = "it would reach the web from the provider's side"
_STORED = "the cost of what the provider has stored cannot be known beforehand; send the whole conversation"
# Dropping these would change the meaning of the request.
_REFUSED = {
    **dict.fromkeys(["web_search_options", "search_parameters", "enable_search", "plugins", "mcp_servers"], _WEB),
    **dict.fromkeys(["previous_response_id", "conversation", "prompt"], _STORED),
    "background": "a call must end with its connection",
}
_OWN_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch")
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal", "reasoning_text", "thinking", "encrypted_content")
_TEXT_FIELDS = ("content", "text", "output", "input", "instructions", "arguments")


class Refused(Exception):
    """The sentence goes to the agent."""


def admit(route: str, request: Any, model: str, conceal: Callable[[str], str]) -> dict[str, Any]:
    """The request as the provider may see it. `conceal` is applied to its free text."""
    conversation = dig(request, "messages" if route == CHAT else "input")
    if not conversation or not isinstance(conversation, list if route == CHAT else list | str):
        raise Refused("The body must be a JSON object with `messages` (Chat Completions) or `input` (Responses).")
    for name, reason in _REFUSED.items():
        if request.get(name) not in (None, False, []):
            raise Refused(f"`{name}` is not allowed: {reason}.")
    if request.get("n") not in (None, 1):
        raise Refused("`n` must be 1.")
    admitted = {name: value for name, value in request.items() if name in _FIELDS[route]} | {"model": model}
    if route == RESPONSES:
        admitted["store"] = False
    elif admitted.get("stream"):
        admitted["stream_options"] = {"include_usage": True}
    try:
        _check_tools(admitted)
        for item in conversation if isinstance(conversation, list) else ():
            _check_item(item)
        cleaned: dict[str, Any] = _cleaned(admitted, conceal)
        json.dumps(cleaned, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError):
        raise Refused("The body is not valid JSON, or is nested too deeply.") from None
    return cleaned


def wanted_output(request: dict[str, Any]) -> int | None:
    return min((limit for name in LIMITS if type(limit := request.get(name)) is int and limit > 0), default=None)


def _check_tools(holder: Any) -> None:
    tools = dig(holder, "tools") or []
    for tool in tools if isinstance(tools, list) else [None]:
        kind = dig(tool, "type")
        local_search = kind == "tool_search" and dig(tool, "execution") == "client"
        local_shell = kind == "shell" and dig(tool, "environment", "type") == "local"
        if not (kind in _OWN_TOOLS or local_search or local_shell):
            raise Refused(f"The tool {_named(kind)} is not allowed: only tools that the agent runs itself are.")
        _check_tools(tool)


def _check_item(item: Any) -> None:
    kind = dig(item, "type")
    if kind == "item_reference" or not (kind or dig(item, "role")):
        raise Refused(f"An item that only refers to another is not allowed: {_STORED}.")
    _check_tools(item)
    for parts in (item.get("content"), item.get("output")):
        for part in parts if isinstance(parts, list) else [parts]:
            # A provider fetches an image or a file from any address, and bills it by a size that cannot be seen here.
            if isinstance(part, dict) and part.get("type", "text" if "stdout" in part else "") not in _TEXT_PARTS:
                raise Refused(f"Content of type {_named(part.get('type'))} is not allowed: only text is.")


def _cleaned(value: Any, conceal: Callable[[str], str], name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _cleaned(inner, conceal, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [_cleaned(inner, conceal, name) for inner in value]
    if isinstance(value, str):
        return conceal(storable(value)) if name in _TEXT_FIELDS else storable(value)
    return value


def _named(kind: Any) -> str:
    return ascii(kind)[:60]
