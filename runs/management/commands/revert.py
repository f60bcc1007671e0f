from runs.actions.repeat import revert
from runs.management.controlling import RepeatingCommand


class Command(RepeatingCommand):
    help = "Take a merged run's change out again, under approval."
    action = staticmethod(revert)
