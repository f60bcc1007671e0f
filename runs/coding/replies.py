"""Reading what a model sent."""

import json
import re
from typing import Any

_OBJECT_START = re.compile(r'\{\s*["}]')
# Each failed try costs a pass over the reply.
_TRIES = 200
_REASONING_TAGS = {"<think>": "</think>", "<thinking>": "</thinking>", "[THINK]": "[/THINK]"}


def without_reasoning(reply: str) -> str:
    """The answer alone. Some servers leave a model's drafts before it, between tags or with only the last."""
    for opening, closing in _REASONING_TAGS.items():
        if reply.lstrip().startswith(opening):
            return reply.partition(closing)[2]
    drafts, closed, answer = reply.partition("</think>")
    in_an_edit = drafts.count("```") % 2 or drafts.count("<<<<<<< SEARCH") > drafts.count(">>>>>>> REPLACE")
    stands_alone = drafts.endswith("\n") or answer.startswith("\n")
    return answer if closed and stands_alone and "<think>" not in drafts and not in_an_edit else reply


def json_object(reply: str) -> dict[str, Any]:
    """The JSON object in a reply, fenced or among prose. Of several the longest wins, so a quoted form does not."""
    text, decoder = without_reasoning(reply), json.JSONDecoder(strict=False)
    best: dict[str, Any] | None = None
    problem, longest, position = "The reply holds no JSON object.", 0, 0
    for _ in range(_TRIES):
        if not (opening := _OBJECT_START.search(text, position)):
            break
        try:
            found, position = decoder.raw_decode(text, opening.start())
        except json.JSONDecodeError as error:
            # A broken object competes too: a piece of it, or a short example beside it, is not the answer.
            found, position = None, max(error.pos, opening.end())
            problem = f"The reply's JSON is not valid: {error.msg} at line {error.lineno}."
        except (RecursionError, ValueError):
            raise ValueError("The reply's JSON is nested too deeply or holds too long a number.") from None
        if position - opening.start() >= longest:
            best, longest = found, position - opening.start()
    if best is None:
        raise ValueError(problem)
    return best
