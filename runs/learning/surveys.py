"""Keeping the register of capabilities up with a project's branch, by difference and in short steps."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import islice

from django.db.models import F, QuerySet
from django.utils import timezone

from approvals.ledger.append import writing
from runs.coding.proof.layout import hidden_matcher
from runs.learning import capabilities
from runs.learning.definitions import definitions, is_source
from runs.models import Capability, Project, Run, Survey
from runs.state.transitions import note
from runs.work import mirrors
from sandbox.git.mirror import Mirror
from sandbox.git.tree import Tree

# A run waits for a survey only if it is this small.
QUICK_PATHS, QUICK_SOURCES, QUICK_BYTES = 1000, 100, 150_000
# One step holds the write lock for about this many rows.
STEP_DEFINITIONS, STEP_FILES = 300, 100


def want(project: Project, commit: str, known_at: datetime) -> None:
    """The branch was at this commit at that time or later. If little has changed, the register follows at once."""
    survey = Survey.objects.filter(project=project).first()
    if not survey or survey.wanted != commit:
        with writing():
            project.refresh_from_db()
            hidden_tests = project.version.policy.hidden_tests
            survey, is_new = Survey.objects.get_or_create(project=project, defaults={"hidden_tests": hidden_tests})
            if is_new or survey.wanted_at <= known_at:
                survey.wanted, survey.wanted_at = commit, timezone.now()
                survey.save()
    mirror = mirrors.repository_of(project).mirror
    if survey.indexed != survey.wanted and not survey.target and _is_quick(mirror, survey):
        finish(project)


def hide(project: Project, hidden_tests: Sequence[str]) -> None:
    """In the transaction that adopts a policy."""
    survey = Survey.objects.filter(project=project).first()
    if survey and survey.hidden_tests != hidden_tests:
        for path in filter(hidden_matcher(hidden_tests), _registered(survey)):
            project.capabilities.filter(path=path).delete()
        # Files that are no longer hidden must be read, so it starts again.
        survey.hidden_tests, survey.indexed, survey.target = list(hidden_tests), "", ""
        survey.wanted_at = timezone.now()
        survey.save()


def _registered(survey: Survey) -> list[str]:
    return list(Capability.objects.filter(project_id=survey.project_id).values_list("path", flat=True).distinct())


def _is_quick(mirror: Mirror, survey: Survey) -> bool:
    if not mirror.has(survey.wanted):
        return False
    tree = mirror.tree(survey.wanted)
    paths = list(islice(_differing(_indexed_tree(mirror, survey), tree), QUICK_PATHS + 1))
    sources = list(filter(is_source, paths))
    if len(paths) > QUICK_PATHS or len(sources) > QUICK_SOURCES:
        return False
    return sum(len(tree.read(path) or b"") for path in sources) <= QUICK_BYTES


def behind() -> QuerySet[Survey]:
    return Survey.objects.exclude(indexed=F("wanted"), target="").select_related("project")


def finish(project: Project) -> None:
    while step(project):
        pass


def step(project: Project) -> bool:
    """Whether there is more to do. Any number of processes may try the same step; one of them stores it."""
    survey, mirror = behind().filter(project=project).first(), mirrors.repository_of(project).mirror
    if survey is None or not mirror.has(survey.wanted):
        return False
    going_on = survey.target and mirror.has(survey.target)
    target, start = (survey.target, survey.position) if going_on else (survey.wanted, 0)
    old, latest = _indexed_tree(mirror, survey), mirror.tree(survey.wanted)
    paths, hidden = _sources(old, mirror.tree(target)), hidden_matcher(survey.hidden_tests)
    files, count = {}, 0
    for path in paths[start : start + STEP_FILES]:
        # From the latest tree, or this would undo what a merge has registered meanwhile.
        files[path] = () if hidden(path) else definitions(latest, path)
        if (count := count + len(files[path])) >= STEP_DEFINITIONS:
            break
    position = start + len(files)
    ended = position >= len(paths)
    progress = {"indexed": target, "target": "", "position": 0} if ended else {"target": target, "position": position}
    # With no earlier tree to compare, only the register itself knows what has gone.
    gone = [path for path in _registered(survey) if path not in latest] if ended and not old.children() else []
    as_read = {name: getattr(survey, name) for name in ("pk", "indexed", "target", "position", "wanted_at")}
    with writing():
        if Survey.objects.filter(**as_read).update(**progress):
            capabilities.store(project.pk, files)
            for path in gone:
                capabilities.store(project.pk, {path: ()})
    return not ended or target != survey.wanted


def _indexed_tree(mirror: Mirror, survey: Survey) -> Tree:
    return mirror.tree(survey.indexed) if survey.indexed and mirror.has(survey.indexed) else mirror.empty_tree()


def _differing(old: Tree, new: Tree) -> Iterator[str]:
    return (path for path, _, _ in new.differences(old))


@lru_cache(maxsize=4)
def _sources(old: Tree, new: Tree) -> list[str]:
    return list(filter(is_source, _differing(old, new)))


def register_merge(run: Run, base: Tree, own: Tree, merged: Tree, commit: str) -> None:
    """`own` is the base with the run's change, and `merged` what the branch now has."""
    hidden = hidden_matcher(run.project.version.policy.hidden_tests)
    files = {path: definitions(merged, path) for path in _sources(base, own) if not hidden(path)}
    unchanged = {(path, definition) for path in files for definition in definitions(base, path)}
    with writing():
        if changed := capabilities.store(run.project_id, files, run, unchanged):
            note(run, "capabilities.registered", files=list(files), changed=changed)
        # A step that read the tree before this merge must not be stored after it.
        Survey.objects.filter(project_id=run.project_id).update(wanted=commit, wanted_at=timezone.now())
    want(run.project, commit, timezone.now())
