"""The names that a goal or a reply's prose says are to go."""

import re

_REMOVES = re.compile(
    r"(?i)\b(?:remov|delet|renam|drop|mov|inlin|replac|split|merg|extract|eliminat|retir)(?:e|es|ed|ing|ped|s|al)?\b"
    r"|\b(?:rid of|take out|took out|obsolete)\b"
)
_KEEPS = re.compile(r"(?i)\b(?:keep|kept|leave|left|stays?|remains?|unchanged|untouched|not|never|without)\b|n't")
_CLAUSE_END = re.compile(r"(?i)\n|[.;] |\b(?:while|but|because|since|so|which)\b|(?=\b(?:keep|kept|leav|left|without))")
_LIST = re.compile(r":\n(?:\s*[-*] .*\n?)+")


def names_to_remove(text: str) -> set[str]:
    """Clause by clause, as one sentence may remove one thing and keep another."""
    joined = _LIST.sub(lambda items: " ".join(items[0].split()) + "\n", text)
    clauses = (clause for clause in _CLAUSE_END.split(joined) if _REMOVES.search(clause) and not _KEEPS.search(clause))
    return {word for clause in clauses for word in re.findall(r"\w+", clause)}
