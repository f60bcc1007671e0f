"""What a run says on GitHub: its pull request, and its comment on the issue that started it."""

from typing import Any

from django.conf import settings

from runs.coding.secrets import mask
from runs.delivery.github.client import GitHub
from runs.delivery.github.markdown import block
from runs.effects import deliveries
from runs.models import Attempt, Delivery, Run
from runs.state.leases import Lease
from runs.work.assessment import Assessment

MOST_NAMES = 20


def github_of(run: Run) -> GitHub:
    assert run.policy.github, "only a run with GitHub in its policy gets here"
    return GitHub(run.project.repo, run.project.token_env, run.policy.github.api_url)


def page_of(run: Run) -> str:
    return f"{settings.PUBLIC_URL}/admin/runs/run/{run.id}/change/"


def open_pull(lease: Lease[Run], commit: str, *, checkpoint: str = "", remains: str = "") -> Delivery:
    """With what `remains` to be done, it is a draft. Its text is the same at every try."""
    run = lease.row

    def propose(delivery: Delivery) -> None:
        title, body = mask(run.title), _description(run, checkpoint, remains)
        pull = github_of(run).propose(run.branch, run.setup.branch, title, body, draft=bool(remains))
        delivery.number, delivery.link = pull.number, pull.html_url

    kind = Delivery.Kind.DRAFT if remains else Delivery.Kind.PULL_REQUEST
    return deliveries.carry_out(lease, run, kind, propose, target=run.branch, commit=commit)


def set_status(lease: Lease[Run], commit: str, state: str, description: str) -> None:
    run = lease.row

    def post(delivery: Delivery) -> None:
        github_of(run).set_status(commit, state, description, page_of(run))

    deliveries.carry_out(lease, run, Delivery.Kind.STATUS, post, target=state, commit=commit)


def comment_on_issue(lease: Lease[Any], run: Run, number: int) -> None:
    """Once for each time that the run ends."""
    target = f"#{number}" + (f" ({run.resumptions + 1})" if run.resumptions else "")

    def post(delivery: Delivery) -> None:
        pull = run.deliveries.filter(kind__in=(Delivery.Kind.PULL_REQUEST, Delivery.Kind.DRAFT)).exclude(link="").last()
        parts = [f"[{run}]({page_of(run)}): **{run.state}**", block(mask(run.detail)), pull.link if pull else ""]
        delivery.link = github_of(run).comment(number, "\n\n".join(parts).strip(), f"{run.id} {run.resumptions}")

    deliveries.carry_out(lease, run, Delivery.Kind.COMMENT, post, target=target, commit=run.commit)


def _description(run: Run, checkpoint: str, remains: str) -> str:
    attempts = Attempt.objects.filter(phase__run=run, chosen=True).select_related("phase").order_by("-id")
    tries = [f"{each.phase.key} {each.number}: {each.get_outcome_display()}" for each in attempts[:MOST_NAMES]]
    sections = {
        "Goal": run.goal,
        **({"Not verified: what remains": remains} if remains else _proof(Assessment.model_validate(run.assessment))),
        f"Attempts: {attempts.count()}": "\n".join(reversed(tries)) or "none",
    }
    parts = [f"### {heading}\n\n{block(mask(text))}" for heading, text in sections.items()]
    parts += [f"### Ledger\n\n{block(checkpoint)}"] if checkpoint else []
    closes = [f"Closes {issue}." for issue in run.issues.all()[:1] if not remains]
    return "\n\n".join([*closes, *parts, f"Written by a model, in [{run}]({page_of(run)})."])


def _proof(assessment: Assessment) -> dict[str, str]:
    evidence, score = assessment.evidence, assessment.score
    lines = [f"Tests passing: {assessment.passed_before} before, {assessment.passed_after} after"]
    for label, names in (("Fixed", evidence.fixed), ("Added", evidence.added), ("Concern", assessment.verdict.reasons)):
        lines += [f"{label}: {name}" for name in names[:MOST_NAMES]]
        lines += [f"... and {len(names) - MOST_NAMES} more"] if len(names) > MOST_NAMES else []
    parts = [f"{part.name}: {part.earned:g} of {part.possible:g}" for part in score.parts if part.measured]
    return {f"Evidence: {evidence.verdict}": "\n".join(lines), f"Score: {score.total:g}/10": "\n".join(parts)}
