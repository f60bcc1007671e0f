"""Text from models, repositories and test runs."""


def storable(text: str) -> str:
    """Without lone surrogates, which UTF-8 cannot carry, and NULs, which PostgreSQL cannot."""
    return text.encode(errors="replace").decode().replace("\0", "\N{REPLACEMENT CHARACTER}")
