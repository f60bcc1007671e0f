"""GitHub's API for one repository. Every method may be called again after a crash, with the same result."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pydantic import AliasPath, BaseModel, Field

from sandbox.services import Service, ServiceError, once, required

if TYPE_CHECKING:
    import httpx2

# Every supported Enterprise Server has this version. The next one drops merge_commit_sha.
VERSION = "2022-11-28"
TOKEN_VARIABLE = "GITHUB_TOKEN"
CONTEXT = "autoplatform"
_ADDRESS = re.compile(
    r"(?:(?P<web>https?://(?P<host>[^/]+))/|(?:ssh://)?(?:[^@/]+@)?(?:ssh\.)?(?P<ssh>[^:/]+)(?::\d+/|[:/]/?))"
    r"(?P<name>[\w.-]+/[\w.-]+?)(?:\.git)?/?"
)


class Pull(BaseModel, defer_build=True):
    number: int
    node_id: str
    html_url: str
    state: str
    draft: bool = False
    head: str = Field(validation_alias=AliasPath("head", "sha"))
    base: str = Field(validation_alias=AliasPath("base", "ref"))
    merged_at: str | None = None
    # Before the merge, this is a trial merge that is on no branch.
    merge_commit_sha: str | None = None


def is_github_address(repo: str) -> bool:
    """By its shape alone: an Enterprise Server may have any name."""
    return bool(_ADDRESS.fullmatch(repo))


def address(repo: str) -> tuple[str, str]:
    """The API's URL, and the repository's name as owner/name."""
    match = _ADDRESS.fullmatch(repo)
    assert match, "checked when the policy was set"
    host = (match["host"] or match["ssh"]).lower().removeprefix("www.")
    if host == "github.com" or host.endswith(".ghe.com"):
        return f"https://api.{host}", match["name"]
    return f"{match['web'] or f'https://{host}'}/api/v3", match["name"]


class GitHub(Service):
    name = "GitHub"

    def __init__(self, repo: str, token_env: str = "", api_url: str | None = None) -> None:
        url, self.repository = address(repo)
        self.token_env = token_env or TOKEN_VARIABLE
        token = required(self.token_env, f"a GitHub token for {self.repository}")
        headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": VERSION}
        super().__init__(api_url or url, token, headers | {"Authorization": f"Bearer {token}"})
        self.path = f"/repos/{self.repository}"

    def wait_asked(self, response: httpx2.Response) -> float:
        headers = response.headers
        if "retry-after" in headers:
            return super().wait_asked(response)
        if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
            return max(int(headers["x-ratelimit-reset"]) - time.time(), 1)
        return 60 if response.status_code == 429 or "rate limit" in response.text.lower() else 0

    def refusal(self, status: int, body: dict[str, Any]) -> tuple[str, str]:
        details = [each.get("message", "") if isinstance(each, dict) else each for each in body.get("errors") or []]
        reason = " ".join([f"{str(body.get('message', '')).rstrip('.')}.", *details])
        if status in (401, 403, 404):  # a fine-grained token cannot read a private repository's check runs
            reason += f" Check that {self.token_env} holds a classic token with the scope repo, or an app's token."
        elif status in (301, 307):
            reason += " The repository has moved: give the project its new address."
        return reason, ""

    def pages(self, path: str, key: str = "", **query: str) -> Iterator[dict[str, Any]]:
        response = self.call("GET", self.path + path, params=query | {"per_page": "100"})
        while True:
            yield from self.parse(response)[key] if key else self.parse(response)
            if "next" not in response.links:
                return
            response = self.call("GET", response.links["next"]["url"])

    def describe(self) -> dict[str, Any]:
        return dict(self.json("GET", self.path))

    def pull(self, number: int) -> Pull:
        return Pull.model_validate(self.json("GET", f"{self.path}/pulls/{number}"))

    def propose(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> Pull:
        """Opens the branch's pull request, or brings the open one up to date."""
        text, owner = {"title": title, "body": body}, self.repository.partition("/")[0]
        order = text | {"head": branch, "base": base, "draft": draft}
        found = once(
            lambda: next(self.pages("/pulls", head=f"{owner}:{branch}", state="open"), None),
            lambda: self.json("POST", f"{self.path}/pulls", json=order, repeatable=False),
        )
        pull = Pull.model_validate(found)
        if any(found[name] != value for name, value in text.items()):
            self.call("PATCH", f"{self.path}/pulls/{pull.number}", json=text)
        if pull.draft != draft:
            self._set_draft(pull, draft)
        return pull

    def _set_draft(self, pull: Pull, draft: bool) -> None:
        """Only GraphQL can, and it reports a refusal with status 200."""
        mutation = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
        query = f"mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
        url = f"{self.url.removesuffix('/v3')}/graphql"
        if errors := self.json("POST", url, json={"query": query, "variables": {"id": pull.node_id}}).get("errors"):
            raise ServiceError(f"GitHub refused {mutation} for {pull.html_url}: {errors[0].get('message')}")

    def set_status(self, commit: str, state: str, description: str, link: str) -> None:
        wanted = {"context": CONTEXT, "state": state, "description": description[:140]}
        once(
            lambda: next((each for each in self.statuses(commit) if wanted.items() <= each.items()), None),
            lambda: self.json(
                "POST", f"{self.path}/statuses/{commit}", json=wanted | {"target_url": link}, repeatable=False
            ),
        )

    def statuses(self, commit: str) -> Iterator[dict[str, Any]]:
        """The latest of each context."""
        return self.pages(f"/commits/{commit}/status", "statuses")

    def merge(self, number: int, commit: str, method: str, message: str) -> str:
        """Merges only if the head is `commit`. Returns the commit that this put on the base."""
        title, _, rest = message.partition("\n")
        order = {"sha": commit, "merge_method": method, "commit_title": title, "commit_message": rest.strip("\n")}
        return once(
            lambda: pull.merge_commit_sha if (pull := self.pull(number)).merged_at else None,
            lambda: str(self.json("PUT", f"{self.path}/pulls/{number}/merge", json=order, repeatable=False)["sha"]),
        )

    def comment(self, issue: int, body: str, mark: str) -> str:
        """One comment for each mark. Returns its link."""
        path, hidden = f"/issues/{issue}/comments", f"<!-- autoplatform {mark} -->"
        found = once(
            lambda: next((each for each in self.pages(path) if (each.get("body") or "").startswith(hidden)), None),
            lambda: self.json("POST", self.path + path, json={"body": f"{hidden}\n{body}"}, repeatable=False),
        )
        return str(found["html_url"])
