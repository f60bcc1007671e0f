"""Making text fit to store and to read."""


def storable(text: str) -> str:
    """Without lone surrogates, which UTF-8 cannot carry, and NULs, which PostgreSQL cannot."""
    return text.encode(errors="replace").decode().replace("\0", "\N{REPLACEMENT CHARACTER}")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
