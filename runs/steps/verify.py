"""The final tree, against the run's base: every target passes and nothing has regressed."""

import json

from runs.coding.gate import Verdict
from runs.coding.proof.outcomes import Outcomes
from runs.coding.proof.prove import recheck
from runs.models import Artifact, Phase, Run
from runs.state.outcomes import Fail, Next, Rework
from runs.work.assessment import Assessment
from runs.work.judging import claim_on, judge, still_to_fix
from runs.work.workbench import Workbench


def verify(bench: Workbench) -> Next | Rework | Fail:
    run = bench.run
    base, tree = bench.tree(run.base), bench.tree(run.head)
    if tree == base:
        return Fail("no_change", f"Nothing is left to deliver: {run.setup.branch} already has the same files.")
    phases = list(run.phases.select_related("accepted").order_by("id"))
    accepted = [(phase, Assessment.model_validate(phase.accepted.assessment)) for phase in phases if phase.accepted]
    if [(phase.kind, phase.base, phase.commit) for phase in phases] == [(Phase.Kind.WHOLE, run.base, run.head)]:
        assessment = accepted[0][1]  # this very tree was judged on this very base
    else:
        baseline = bench.baseline(base, run.test_command)
        named = (each for phase, each in accepted if phase.spec.target_tests and not phase.spec.test_command)
        fixed = [name for each in named for name in each.evidence.fixed]
        claim = claim_on(bench, base, baseline, still_to_fix(baseline, list(dict.fromkeys(run.targets + fixed))))
        # Phases with commands of their own may hold all the proof there is.
        deferred = any(phase.spec.test_command and each.evidence.verdict == "proven" for phase, each in accepted)
        # Where a person wrote or approved the plan, its size is no surprise, and each phase has met its own limits.
        expected = phases[0].kind == Phase.Kind.PART and (not run.planned_by or run.policy.plan_approval)
        assessment = judge(bench, run.test_command, claim, tree, sized=not expected, proof_deferred=deferred)
        if assessment.verdict.action == "retry":
            evidence = assessment.evidence
            return Rework(
                f"The result as a whole falls short.\n{assessment.verdict.feedback}",
                [*evidence.broken, *evidence.still_failing],
            )
        if undone := _undone_by_later_phases(bench, accepted, assessment):
            return undone
        assessment = _with_concerns_of_phases(assessment, accepted, [each for each in phases if not each.accepted])
    bench.share_baseline()
    stored = assessment.stored()
    fields = {"commit": run.head, "assessment": stored, "score": assessment.score.total}
    facts = {"tree": tree.id, "evidence": assessment.evidence.verdict}
    return Next(
        "verified", Run.Stage.DELIVER, fields, facts | {"assessment": Artifact.store(json.dumps(stored)).digest}
    )


def _undone_by_later_phases(
    bench: Workbench, accepted: list[tuple[Phase, Assessment]], final: Assessment
) -> Rework | None:
    """Run a phase's own command again where the run's command does not cover its tests."""
    run, outcomes = bench.run, Outcomes(final.evidence.report)
    uncovered: dict[str, set[str]] = {}
    for phase, each in accepted:
        proven = {*each.evidence.fixed, *each.evidence.added}
        if phase.spec.test_command and (each.evidence.weak or not all(map(outcomes.passed, proven))):
            uncovered.setdefault(phase.spec.test_command, set()).update(proven)
    for command, names in uncovered.items():
        evidence = recheck(bench.tester(command), bench.tree(run.head), sorted(names), bench.policy.hidden_tests)
        if evidence.verdict != "proven":
            return Rework(f"`{command}` passed earlier, and fails on the result as a whole.\n{evidence.feedback}")
    return None


def _with_concerns_of_phases(
    final: Assessment, accepted: list[tuple[Phase, Assessment]], idle: list[Phase]
) -> Assessment:
    reasons = [*final.verdict.reasons, *(f"Phase {phase.key} changed nothing. {phase.detail}" for phase in idle)]
    for phase, each in accepted:
        # An approval is carried forward only while the concerns read the same.
        place = "" if phase.kind == Phase.Kind.WHOLE else f"Phase {phase.key}: "
        reasons += [place + reason for reason in each.verdict.reasons if reason not in final.verdict.reasons]
    verdict = Verdict(action="ask" if reasons else "accept", cause="", feedback="", reasons=reasons)
    return final.model_copy(update={"verdict": verdict, "opinions": [o for _, each in accepted for o in each.opinions]})
