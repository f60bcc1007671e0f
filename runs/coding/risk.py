"""How much harm a patch could do if it were wrong, judged by its paths, size, deletions and dependencies."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Literal, NamedTuple

from pathspec import GitIgnoreSpec
from pydantic import BaseModel

from runs.coding.checks.dependencies import newly_declared
from runs.coding.checks.source import ChangedFile, changed_files
from sandbox.git.tree import LINK, SUBMODULE, Change

CI = "CI or deployment configuration"
# Lower-case gitignore patterns, matched whatever the case of the path.
PROTECTED = {
    CI: """
        /.github/workflows/ /.github/actions/ /.github/dependabot.y*ml /action.y*ml codeowners .gitlab-ci*.y*ml
        /.gitlab/ /.circleci/ /.buildkite/ /.gitea/ /.forgejo/ /.woodpecker* .travis.yml .drone.yml *appveyor.yml
        .cirrus.yml jenkinsfile* azure-pipelines*.y*ml bitbucket-pipelines.yml cloudbuild.y*ml buildspec.y*ml
        .readthedocs.y*ml .pre-commit-config.yaml /.husky/ /.githooks/ dockerfile dockerfile.* *.dockerfile
        containerfile docker-compose*.y*ml compose.y*ml fly.toml procfile *.tf !dockerfile.py""",
    "a dependency list": """
        pyproject.toml setup.py setup.cfg *requirements*.txt *requirements*.in **/requirements/*.txt
        **/requirements/*.in constraints*.txt pipfile *.lock pylock*.toml uv.toml pip.conf environment.y*ml pixi.toml
        package.json package-lock.json npm-shrinkwrap.json pnpm-*.yaml bun.lockb .yarnrc* go.mod go.sum cargo.toml
        gemfile *.gemspec composer.json pom.xml build.gradle* libs.versions.toml *.csproj packages.config mix.exs
        pubspec.yaml package.swift podfile""",
    "a database migration": "migrations/ alembic/ **/db/migrate/ **/db/migration/ **/db/changelog/",
    "a secrets file": """
        .env .env.* *.env .envrc *.pem *.key *.p12 *.pfx *.jks *.keystore *.tfvars id_rsa* id_ecdsa* id_ed25519*
        .netrc .npmrc .pypirc .htpasswd .pgpass .git-credentials .ssh/ .aws/ .secrets* secrets/ secret*.json
        secret*.y*ml secret*.toml credentials credentials*.json credentials*.y*ml* service-account*.json""",
    "one of git's control files": ".gitattributes .gitmodules .lfsconfig",
}


class Limits(NamedTuple):
    """The most that still counts as low risk. Tests are left out of `lines` and `files`: more of them is welcome."""

    lines: int
    files: int
    lost_lines: int
    deleted_files: int


STRICTNESS = {
    "relaxed": Limits(lines=5000, files=100, lost_lines=1500, deleted_files=5),
    "normal": Limits(lines=1000, files=30, lost_lines=300, deleted_files=0),
    "strict": Limits(lines=100, files=5, lost_lines=30, deleted_files=0),
}
MOVED_SHARE = 0.9


class Risk(BaseModel):
    # high: a protected path. medium: past a limit of size or deletion.
    level: Literal["low", "medium", "high"]
    reasons: list[str] = []
    needs_person: bool = False
    new_dependencies: list[str] = []


def assess_risk(
    patch: Sequence[Change],
    protected_paths: Sequence[str] = (),
    category: str = "",
    strictness: Mapping[str, str] | None = None,
    *,
    sized: bool = True,
) -> Risk:
    files = changed_files(patch)
    protected = list(_protected(patch, protected_paths))
    if dependencies := newly_declared(files):
        protected.append(f"New dependencies, not installed for the tests: {_some(dependencies)}.")
    levels = {"default": "normal", **(strictness or {})}
    limits = STRICTNESS[levels.get(category, levels["default"])]
    reasons = [*protected, *(_past_limits(files, limits) if sized else ())]
    return Risk(
        level="high" if protected else "medium" if reasons else "low",
        reasons=reasons,
        needs_person=bool(reasons),
        new_dependencies=dependencies,
    )


def configures_ci(path: str) -> bool:
    return _built_in()[CI].match_file(path.lower())


def _protected(patch: Sequence[Change], protected_paths: Sequence[str]) -> Iterator[str]:
    # Kept apart from the built-in patterns, so that a `!` in a policy cannot lift one of those.
    by_policy = GitIgnoreSpec.from_lines(protected_paths)
    for change in patch:
        kind = next((kind for kind, spec in _built_in().items() if spec.match_file(change.path.lower())), "")
        if kind := kind or {LINK: "a link", SUBMODULE: "a submodule"}.get(change.mode, ""):
            yield f"{change.path} is {kind}."
        elif by_policy.match_file(change.path):
            yield f"{change.path} is protected by the project's policy."


@cache
def _built_in() -> dict[str, GitIgnoreSpec]:
    return {kind: GitIgnoreSpec.from_lines(patterns.split()) for kind, patterns in PROTECTED.items()}


def _past_limits(files: Sequence[ChangedFile], limits: Limits) -> Iterator[str]:
    code = [file for file in files if not file.is_test]
    balance = Counter[str]()
    for file in code:
        balance.update(file.added)
        balance.subtract(file.removed)
    lines, lost = sum(map(abs, balance.values())), -balance.total()
    deleted = list(_deleted(files))
    if lines > limits.lines:
        yield f"{lines} lines change outside tests; the limit is {limits.lines}."
    if len(code) > limits.files:
        yield f"{len(code)} files change outside tests; the limit is {limits.files}."
    if lost > limits.lost_lines:
        yield f"{lost} more lines are removed than added; the limit is {limits.lost_lines}."
    if len(deleted) > limits.deleted_files:
        yield f"Files are deleted: {_some(deleted)}."
    if binary := [file.path for file in code if b"\0" in file.after.content[:8000]]:
        yield f"No diff can show these binary files: {_some(binary)}."


def _deleted(files: Sequence[ChangedFile]) -> Iterator[str]:
    """Not a file that was renamed, or whose lines nearly all live on in new files, as when a module is split."""
    new = [file for file in files if file.is_new]
    renamed, arrived = {file.after.content for file in new}, Counter[str]()
    for file in new:
        arrived.update({} if file.is_test else file.added)
    for file in (file for file in files if file.is_deleted and file.before.content not in renamed):
        moved = file.removed & arrived
        if moved.total() > MOVED_SHARE * file.removed.total() and not file.is_test:
            arrived.subtract(moved)
        else:
            yield file.path


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
