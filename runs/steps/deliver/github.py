"""Delivering through a pull request. Each pass finds out from rows and from GitHub how far things have got."""

from django.utils import timezone

from approvals.models import ApprovalRequest
from runs.coding.secrets import mask
from runs.delivery.errors import Moved, RepositoryError
from runs.delivery.github.checks import Check, account, checks_of
from runs.delivery.github.client import GitHub
from runs.delivery.rules import GitHubRules
from runs.effects import deliveries, pulls
from runs.models import Delivery, Run
from runs.state.outcomes import Ask, Done, Fail, Hold, Later, Next, Outcome, Rework
from runs.steps.deliver.consent import consent
from runs.steps.deliver.message import checkpoint_in, commit_message
from runs.steps.deliver.release import merged
from runs.steps.deliver.target import branch_taken, follow_target
from runs.work.assessment import Assessment
from runs.work.workbench import Workbench
from sandbox.services import ServiceError, Unavailable

Kind, State = Delivery.Kind, Delivery.State
MOST_FAILURES_TOLD = 3


def through_github(bench: Workbench, rules: GitHubRules) -> Outcome:
    try:
        return _Passage(bench, rules).advance()
    except Moved:
        return branch_taken(bench.run)
    except Unavailable as trouble:
        if _waited(bench.run) < rules.checks_seconds:
            return Later(max(trouble.wait, rules.poll_seconds))
        return Hold("github_unavailable", f"{trouble} Resume the run once it is back.")
    except ServiceError as refusal:
        return Hold("github_refused", f"{mask(str(refusal))} Then resume the run.")


def _waited(run: Run) -> float:
    """Seconds since the run's latest delivery, or since a person last woke it. Trying to merge again is no progress."""
    latest = run.deliveries.exclude(kind=Kind.MERGE).order_by("id").values_list("created_at", flat=True).last()
    return (timezone.now() - max(filter(None, (run.running_since, latest)))).total_seconds()


class _Passage:
    def __init__(self, bench: Workbench, rules: GitHubRules) -> None:
        assert bench.lease
        self.bench, self.rules, self.run, self.lease = bench, rules, bench.run, bench.lease
        self.github: GitHub = pulls.github_of(self.run)
        self.merging = self.run.policy.merge != "never"

    def advance(self) -> Outcome:
        run = self.run
        opened = run.deliveries.filter(kind=Kind.PULL_REQUEST, state=State.DONE).last()
        if ended := opened and self._ended(opened):
            return ended
        if self.merging and (tip := self._base()) != run.base:
            return follow_target(self.bench, tip)
        if not opened or opened.commit != run.head:
            return self._propose()
        if obstacle := self._await_checks(opened):
            return obstacle
        approval = consent(self.bench)
        if isinstance(approval, Ask):
            return approval
        pulls.set_status(self.lease, run.head, "success", "Verified, and approved as the policy requires")
        return self._merge(opened, approval) if self.merging else Done(run.head, f"Opened {opened.link}.")

    def _base(self) -> str:
        try:
            return self.bench.repository.fetch(self.run.setup.branch)
        except RepositoryError as error:  # one hiccup in an hour of polling must not end the run
            raise Unavailable(str(error)) from None

    def _ended(self, opened: Delivery) -> Outcome | None:
        """Merged by a worker that died before it could say so, or merged or closed by a person."""
        run, pull = self.run, self.github.pull(opened.number or 0)
        merge = run.deliveries.filter(kind=Kind.MERGE).standing().last()
        if pull.merged_at and pull.merge_commit_sha:
            theirs = self._merge_fields(opened) | {"detail": "Merged by a person on GitHub."}
            return self._merged(
                merge or deliveries.intend(self.lease, run, Kind.MERGE, **theirs), pull.merge_commit_sha
            )
        if merge:
            deliveries.conclude(self.lease, merge, State.FAILED, "GitHub did not carry it out.")
        if pull.state == "closed":
            for each in run.deliveries.filter(kind=Kind.PULL_REQUEST, number=pull.number).standing():
                deliveries.conclude(self.lease, each, State.FAILED, "Closed on GitHub.")
            return Fail("rejected", f"{opened.link} was closed on GitHub. Resume the run to open another.")
        if pull.base != run.setup.branch:
            return Hold(
                "github_refused",
                f"{opened.link} no longer aims at {run.setup.branch}. Restore that, then resume the run.",
            )
        return None

    def _propose(self) -> Outcome:
        bench, run = self.bench, self.run
        tree = bench.tree(run.head)
        if not (checkpoint := checkpoint_in(run, bench.mirror, run.head)):
            # The head becomes the very commit that is pushed, so that an approval names it.
            commit = bench.commit(tree, run.base, commit_message(run, None, decided=False))
            return Next("described", Run.Stage.DELIVER, {"head": commit, "commit": commit})
        # A push runs the repository's workflows, with its secrets. What is risky is approved before that.
        if Assessment.model_validate(run.assessment).verdict.reasons and isinstance(question := consent(bench), Ask):
            return question
        what = {"target": run.branch, "commit": run.head}
        deliveries.carry_out(self.lease, run, Kind.BRANCH, lambda branch: deliveries.publish(bench, branch), **what)
        pulls.set_status(self.lease, run.head, "pending", "Verified; waiting for checks and approval")
        pulls.open_pull(self.lease, run.head, checkpoint=checkpoint)
        return Next("proposed", Run.Stage.DELIVER)

    def _await_checks(self, opened: Delivery) -> Outcome | None:
        rules, checks = self.rules, checks_of(self.github, opened.commit)
        if failed := [check for check in checks if check.state == "failed"]:
            return self._send_back(failed)
        if stalled := [check.name for check in checks if check.state == "stalled"]:
            return Hold(
                "checks_stalled",
                f"Cancelled or not allowed to run: {', '.join(stalled)}. Run them, then resume the run.",
            )
        awaited = {check.name for check in checks if check.state == "pending"}
        awaited |= set(rules.required_checks) - {check.name for check in checks}
        if awaited and _waited(self.run) > rules.checks_seconds:
            return Hold("checks_stalled", f"No result from {', '.join(sorted(awaited))}. Resume the run to wait again.")
        age = (timezone.now() - (opened.finished_at or timezone.now())).total_seconds()
        if awaited or (not rules.required_checks and age < rules.checks_appear_seconds):
            return Later(rules.poll_seconds)
        return None

    def _send_back(self, failed: list[Check]) -> Rework | Hold:
        sentence = f"These checks fail on GitHub: {', '.join(check.name for check in failed)}."
        if self.run.reverts_id:
            return Hold("checks_failed", f"{sentence} Mend that, then resume the run.")
        # Their output may quote tests that no builder is to see.
        told = [] if self.run.policy.hidden_tests else failed[:MOST_FAILURES_TOLD]
        accounts = [f"{check.name}:\n{account(self.github, check)}" for check in told]
        return Rework(mask("\n\n".join([f"Your change is already in the files. {sentence}", *accounts])))

    def _merge_fields(self, opened: Delivery) -> dict[str, object]:
        return {"target": self.run.setup.branch, "commit": opened.commit, "link": opened.link, "number": opened.number}

    def _merge(self, opened: Delivery, approval: ApprovalRequest | None) -> Outcome:
        run, repository = self.run, self.bench.repository
        fields = self._merge_fields(opened) | {"expected": run.base, "approval": approval}
        merge = deliveries.intend(self.lease, run, Kind.MERGE, **fields)
        try:
            commit = self.github.merge(
                opened.number or 0, run.head, self.rules.merge_method, commit_message(run, approval)
            )
        except Unavailable:
            raise
        except ServiceError as refusal:
            deliveries.conclude(self.lease, merge, State.FAILED, str(refusal))
            if repository.tip(run.branch) != run.head:
                return branch_taken(run)
            if repository.tip(run.setup.branch) != run.base:
                return Later(self.rules.poll_seconds)
            # Neither branch has moved, so GitHub has yet to catch up with the last push.
            if refusal.status == 409 or "Base branch was modified" in str(refusal):
                raise Unavailable(str(refusal)) from None
            raise
        return self._merged(merge, commit)

    def _merged(self, merge: Delivery, commit: str) -> Next | Done:
        """GitHub pins the head but not the base, so what it made is compared with what was tested."""
        run = self.run
        tested = self.bench.tree(commit) == self.bench.tree(run.head)
        if merge.state == State.INTENDED:
            merge.commit, merge.expected = commit, run.base if tested else ""
            mixed = "" if tested else " Other work went in with it, so the merged files are not those that were tested."
            deliveries.conclude(self.lease, merge, State.DONE, (merge.detail + mixed).strip())
        detail = f"Merged {merge.link} into {merge.target}. {merge.detail}".strip()
        return merged(run, commit, detail) if tested else Done(commit, f"{detail} Nothing was tagged or deployed.")
