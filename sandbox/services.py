"""Talking to outside services that need a token."""

import ipaddress
from urllib.parse import urlsplit


def may_carry_secrets(url: str) -> bool:
    parts = urlsplit(url)
    try:
        return (
            parts.scheme == "https"
            or parts.hostname == "localhost"
            or ipaddress.ip_address(parts.hostname or "").is_loopback
        )
    except ValueError:
        return False
