"""The register of what a project's code already offers, and finding what bears on a goal."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from django.db.models import Q, QuerySet
from django.utils import timezone

from runs.coding.context.clues import terms
from runs.coding.proof.layout import hidden_matcher
from runs.learning import cues
from runs.learning.definitions import Definition
from runs.learning.situation import words_of
from runs.models import Capability, CapabilityCue, Run
from sandbox.git.tree import Tree

State = Capability.State
MOST_OFFERED, SUMMARY_CUES = 5, 4
_ENDING = re.compile(r"(?<=...)(?:ify|ifies|i[sz]e|i[sz]ation|ion|ing|ed|er|or|e|y|ie)$")
_STORED = ("state", "signature", "summary", "digest", "run", "updated_at")


def store(
    project_id: int,
    files: Mapping[str, Sequence[Definition]],
    run: Run | None = None,
    unchanged: Collection[tuple[str, Definition]] = (),
) -> int:
    """Make the register say this of these files, under the write lock. All but the `unchanged` are the run's work."""
    rows = Capability.objects.filter(project_id=project_id, path__in=files)
    known = {(row.path, row.kind, row.name): row for row in rows}
    fresh = []
    for path, found in files.items():
        for definition in found:
            row = known.pop((path, definition.kind, definition.name), None)
            maker = row.run_id if row and row.digest == definition.digest else None
            maker = run.id if run and (path, definition) not in unchanged else maker
            if not row or (row.digest, row.summary, row.state, row.run_id) != (*_told(definition), State.ACTIVE, maker):
                fresh.append(Capability(project_id=project_id, path=path, run_id=maker, **definition._asdict()))
    gone = [row.pk for row in known.values() if row.state == State.ACTIVE]
    if gone:
        retire(Capability.objects.filter(pk__in=gone))
    if fresh:
        identity = ["project", "path", "kind", "name"]
        Capability.objects.bulk_create(fresh, update_conflicts=True, unique_fields=identity, update_fields=_STORED)
        CapabilityCue.objects.filter(row__in=fresh).delete()
        CapabilityCue.objects.bulk_create(
            CapabilityCue(key=cues.key(project_id, stem), row_id=row.pk) for row in fresh for stem in _cues(row)
        )
    return len(fresh) + len(gone)


def _told(definition: Definition) -> tuple[str, str]:
    return definition.digest, definition.summary


def retire(rows: QuerySet[Capability]) -> None:
    CapabilityCue.objects.filter(row__in=rows).delete()
    rows.update(state=State.RETIRED, updated_at=timezone.now())


def _stems(words: Iterable[str]) -> set[str]:
    """`formatted`, `formatter` and `format` are one."""
    return {re.sub(r"(.)\1$", r"\1", _ENDING.sub("", word)) for word in words}


def _cues(row: Capability) -> set[str]:
    if row.kind == Capability.Kind.MODULE:
        return set()  # it is their contents that get reused
    return _stems([*terms(row.name), *sorted(words_of(row.summary), key=len)[-SUMMARY_CUES:]])


def relevant(project_id: int, goal: str, tree: Tree, hidden_tests: Sequence[str]) -> list[Capability]:
    """The register may lag behind a run's tree, so each is looked for in it."""
    wanted, hidden = _stems(words_of(goal)), hidden_matcher(hidden_tests)
    found = cues.candidates(CapabilityCue, (cues.key(project_id, stem) for stem in wanted))
    scored = [(_relevance(row, wanted), row.pk, row) for row in Capability.objects.filter(pk__in=found)]
    best = [row for score, _, row in sorted(scored, reverse=True) if score and not hidden(row.path)]
    return [row for row in best[:MOST_OFFERED] if row.name.encode() in (tree.read(row.path) or b"")]


def _relevance(row: Capability, wanted: set[str]) -> float:
    name = _stems(terms(row.name))
    in_name, in_summary = len(name & wanted), len(_stems(terms(row.summary)) & wanted - name)
    enough = in_name + in_summary >= 2 or (in_name and in_name == len(name))
    return 2 * in_name + in_summary + in_name / (len(name) or 1) if enough else 0


def described(row: Capability) -> str:
    return f"{row.path}: {row.signature}" + (f"  # {row.summary}" if row.summary else "")


def search(rows: QuerySet[Capability], text: str) -> QuerySet[Capability]:
    for word in text.split()[:10]:
        rows = rows.filter(Q(name__icontains=word) | Q(summary__icontains=word) | Q(path__icontains=word))
    return rows
