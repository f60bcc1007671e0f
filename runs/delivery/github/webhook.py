"""Reading what GitHub posts when an issue is labelled."""

import hmac
from urllib.parse import parse_qs

from pydantic import AliasPath, BaseModel, Field, ValidationError


class Labelled(BaseModel, defer_build=True):
    action: str
    label: str = Field(validation_alias=AliasPath("label", "name"))
    sender: str = Field(validation_alias=AliasPath("sender", "login"))
    repository: str = Field(validation_alias=AliasPath("repository", "full_name"))
    number: int = Field(validation_alias=AliasPath("issue", "number"), gt=0, lt=2**31)
    title: str = Field(validation_alias=AliasPath("issue", "title"))
    body: str | None = Field(default=None, validation_alias=AliasPath("issue", "body"))


def is_signed(body: bytes, signature: str, secret: str) -> bool:
    expected = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    return bool(secret) and hmac.compare_digest(expected.encode(), signature.encode(errors="replace"))


def labelled_issue(body: bytes) -> Labelled | None:
    """Judged by the body alone, as no header is signed. GitHub's default is a form with the JSON in one field."""
    text = body.decode(errors="replace")
    try:
        event = Labelled.model_validate_json(
            parse_qs(text).get("payload", [""])[0] if text.startswith("payload=") else text
        )
    except ValidationError:
        return None
    return event if event.action == "labeled" else None
