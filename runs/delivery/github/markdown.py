"""Text from people, models and tests, in a form that GitHub shows as it is: no mentions, links or closing keywords."""

import re

MOST_CHARACTERS = 15_000


def block(text: str) -> str:
    text = text[:MOST_CHARACTERS].strip("\n")
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}text\n{text}\n{fence}"
