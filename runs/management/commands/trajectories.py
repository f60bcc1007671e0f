from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from approvals import commands
from approvals.errors import Invalid
from approvals.roles import require, visible_projects
from approvals.tokens import terminal_actor
from runs.learning import buffer
from runs.models import Trajectory


class Command(commands.Command):
    help = "Show success rates of the replay buffer, or export it as JSON Lines."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--export", type=Path, metavar="FILE", help="write the trajectories there, without secrets or hidden tests")
        add("--form", choices=buffer.FORMS, default="steps", help="chat: accepted exchanges only, to fine-tune on")
        add("--project", metavar="NAME", help="only those of this project")
        add("--outcome", choices=Trajectory.OUTCOMES, help="only those that ended so")
        add("--model", metavar="NAME", help="only those that this model worked on")
        add("--error-class", metavar="NAME", help="only those that faced it, such as TypeError")
        add("--sample", metavar="N", help="a random sample of this size")

    def handle(self, *args: Any, export: Path | None, form: str, **options: Any) -> None:
        actor = terminal_actor()
        require(actor)
        rows = Trajectory.objects.all()
        if actor.user and (projects := visible_projects(actor.user)) is not None:
            rows = rows.filter(run__project__name__in=projects)
        choice = buffer.Choice(options, rows)
        for name, problems in choice.errors.items():
            raise Invalid(f"--{name.replace('_', '-')}: {problems[0]}")
        if not choice.qs.exists():
            raise Invalid("No trajectory matches. Each phase that ends becomes one; check the filters.")
        if export:
            commands.save(export, buffer.export(actor, choice.qs, form))
            return self.stderr.write(commands.printable(f"Wrote {export}."), str)
        for group, rates in buffer.success_rates(choice.qs).items():
            cells = [(*rate, f"{rate.succeeded / rate.trajectories:.0%}") for rate in rates]
            self.table([group.replace("_", " ").capitalize(), "Trajectories", "Succeeded", "Rate"], cells)
            self.say()
        return None
