"""A repository behind a URL."""

import os
from urllib.parse import urlsplit

from runs.delivery.errors import RepositoryError
from runs.delivery.git.location import PROTOCOLS
from sandbox.git.command import run_git
from sandbox.git.mirror import Mirror
from sandbox.services import may_carry_secrets

# Nobody is there to answer a prompt, and a stalled transfer must end.
_UNATTENDED = {
    "GIT_ALLOW_PROTOCOL": ":".join(PROTOCOLS),
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "force",
    "GIT_HTTP_LOW_SPEED_LIMIT": "1",
    "GIT_HTTP_LOW_SPEED_TIME": "120",
}
_HELPER = r"""!f() { printf 'username=x-access-token\npassword=%s\n' "$AUTOPLATFORM_GIT_TOKEN"; }; f"""


def environment(url: str, token_env: str) -> dict[str, str]:
    """Offers the token to this URL's host alone, in place of the user's helpers, which might store it."""
    if not token_env or not url.startswith(("https://", "http://")):
        return _UNATTENDED
    token = os.environ.get(token_env, "").strip()
    if not token:
        raise RepositoryError(f"The variable {token_env} is not set. Put the token for {url} in it.")
    if not may_carry_secrets(url):
        raise RepositoryError(f"A token is not sent over plain HTTP. Use an https:// address in place of {url}.")
    parts = urlsplit(url)
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env = {**_UNATTENDED, "AUTOPLATFORM_GIT_TOKEN": token, "GIT_CONFIG_COUNT": str(first + 2)}
    for number, helper in enumerate(("", _HELPER), first):
        env[f"GIT_CONFIG_KEY_{number}"] = f"credential.{parts.scheme}://{parts.netloc}.helper"
        env[f"GIT_CONFIG_VALUE_{number}"] = helper
    return env


class Remote:
    def __init__(self, url: str, token_env: str) -> None:
        self.url, self.token_env = url, token_env

    @property
    def env(self) -> dict[str, str]:
        return environment(self.url, self.token_env)

    def refs(self, *patterns: str) -> dict[str, str]:
        """Object ids by full name; for a symbolic name such as HEAD, the name that it stands for."""
        listed = run_git("/", "ls-remote", "--symref", "--", self.url, *patterns, env=self.env)
        rows = [line.split("\t") for line in os.fsdecode(listed).splitlines()]
        return {name: value.removeprefix("ref: ") for value, name in reversed(rows)}

    def read(self, ref: str) -> str | None:
        return self.refs(ref).get(ref)

    def head(self) -> str | None:
        return self.refs("HEAD").get("HEAD")

    def named(self, folder: str) -> dict[str, str]:
        return self.refs(f"{folder}/*")

    def fetch(self, mirror: Mirror, id: str) -> None:
        mirror.fetch(self.url, id, self.env)

    def swap(self, mirror: Mirror, ref: str, new: str, old: str | None) -> None:
        """The lease makes the server refuse unless the ref is exactly at `old`, or absent."""
        options = ["-q", "--no-follow-tags", "--recurse-submodules=no", f"--force-with-lease={ref}:{old or ''}"]
        mirror.remote("push", *options, "--", self.url, f"{new}:{ref}", env=self.env)
