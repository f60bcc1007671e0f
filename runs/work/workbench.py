"""What the steps of one run work with: its repository, sandbox, tests and models."""

import hashlib
import json
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from django.conf import settings

from runs.coding.proof.baseline import measure_baseline
from runs.coding.secrets import mask
from runs.models import Baseline, Phase, Provider, Run
from runs.state import budget
from runs.state.leases import Lease
from runs.text import storable
from runs.work import asking, mirrors
from sandbox.backends.choose import choose_backend
from sandbox.backends.protocol import MIB, Backend, Limits
from sandbox.environments.environment import Environment, existing_environment
from sandbox.git.tree import Tree
from sandbox.testing.report import Report
from sandbox.testing.tester import Suite, Tester


class Workbench:
    """Without a lease it can look and test, as a dry run does, but not ask a model."""

    def __init__(self, run: Run, lease: Lease[Any] | None = None, phase: Phase | None = None) -> None:
        self.run, self.lease, self.phase, self.policy = run, lease, phase, run.policy
        self.repository = mirrors.repository_of(run.project)
        self.mirror = self.repository.mirror
        self._started = time.monotonic()
        self._clocks = [("time_cap", self.policy.time_cap, run.seconds_used)]
        if phase:
            limit = budget.tightest(self.policy.phase_time_cap, phase.spec.time_cap)
            self._clocks.append(("phase_time_cap", limit, phase.seconds))

    def cancelled(self) -> bool:
        return bool(self.lease and self.lease.ended()) or any(used >= limit for _, limit, used in self._time_used())

    def check_time(self) -> None:
        for name, limit, used in self._time_used():
            if used >= limit:
                raise budget.BudgetExhausted(f"The {name} of {limit:g} s is used up.")
            if used >= limit * float(budget.WARNING_SHARE):
                budget.warn(self.run, name, f"The run has used {used:.0f} s of the {name} of {limit:g} s.")

    def _time_used(self) -> list[tuple[str, float, float]]:
        elapsed = time.monotonic() - self._started
        return [(name, limit, before + elapsed) for name, limit, before in self._clocks if limit]

    def doing(self, activity: str) -> None:
        if self.lease:
            self.lease.activity = activity

    def tree(self, commit: str) -> Tree:
        return mirrors.tree_of(self.run, self.repository, commit)

    def commit(self, tree: Tree, parent: str, message: str) -> str:
        """A commit that is also in the database."""
        commit = self.mirror.commit(tree, parent, message)
        mirrors.keep(self.run, self.mirror, commit, parent)
        return commit

    @cached_property
    def backend(self) -> Backend:
        return choose_backend(self.policy.sandbox)

    @property
    def limits(self) -> Limits:
        return Limits(memory_bytes=self.policy.memory_mb * MIB)

    @cached_property
    def environment(self) -> Environment:
        """Always from the run's base, which no model has touched."""
        setup, cache = self.run.setup, settings.HOME / "environments"
        if setup.python:
            return existing_environment(setup.python, cache)
        from sandbox.environments.build import build_environment

        self.doing("Preparing the project's environment")
        return build_environment(self.tree(self.run.base), self.backend, cache, setup.setup_command, self.cancelled)

    def tester(self, command: str) -> Tester:
        setup = self.run.setup
        suite = Suite(
            command=command,
            environment=self.environment,
            variables=setup.test_env,
            services=setup.services,
            timeout=self.policy.test_timeout,
            limits=self.limits,
        )
        workspaces = settings.HOME / "workspaces" / self.mirror.path.stem
        return Tester(self.backend, suite, workspaces, self.cancelled, self.lease.log if self.lease else None)

    def _baseline_keys(self, tree: Tree, command: str) -> list[str]:
        """The key for all runs, and that for this one until it is resumed."""
        setup, policy = self.run.setup, self.policy
        conditions: list[Any] = [tree.id, command, self.environment.key, self.backend.name, setup.test_env]
        conditions += [setup.services, policy.test_timeout, policy.memory_mb, policy.hidden_tests]
        conditions.append(self._is_a_phases(command))
        scopes = (conditions, [*conditions, self.run.id, self.run.resumptions])
        return [hashlib.sha256(json.dumps(scope).encode()).hexdigest() for scope in scopes]

    def _is_a_phases(self, command: str) -> bool:
        return command != self.run.test_command

    def share_baseline(self) -> None:
        """Only once a change is verified against it: until then its failures may be the machine's, and be mended."""
        shared, own = self._baseline_keys(self.tree(self.run.base), self.run.test_command)
        found = Baseline.objects.filter(key=own).values_list("report", flat=True)
        Baseline.objects.bulk_create([Baseline(key=shared, report=report) for report in found], ignore_conflicts=True)

    def baseline(self, tree: Tree, command: str, meanwhile: Callable[[], None] | None = None) -> Report:
        """`meanwhile` starts work that can hide behind the test run, if there has to be one."""
        shared, key = self._baseline_keys(tree, command)
        if cached := Baseline.objects.filter(key__in=(shared, key)).first():
            return Report.model_validate_json(cached.report)
        tester = self.tester(command)
        self.doing("Running the tests on the base")
        if self.lease:
            tester.warm(tree, wait=True)  # the next sandbox starts as this one ends
        if meanwhile:
            meanwhile()
        report = measure_baseline(tester, tree, self.policy.hidden_tests, tests_to_come=self._is_a_phases(command))
        report.output = storable(mask(report.output))
        Baseline.objects.bulk_create([Baseline(key=key, report=report.model_dump_json())], ignore_conflicts=True)
        if self.lease:
            tester.warm(tree, wait=True)
        return report

    def provider(self, name: str | None) -> Provider:
        return asking.provider_for(self.run, name)

    def conversation(self, place: budget.Place, provider: Provider) -> asking.Ask:
        assert self.lease, "only a worker that holds a lease may spend"
        return asking.conversation(self.lease, place, provider, self.cancelled)
