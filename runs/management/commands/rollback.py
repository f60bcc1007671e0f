from runs.actions.rollback import roll_back_run
from runs.management.controlling import RepeatingCommand


class Command(RepeatingCommand):
    help = "Give the traffic back to the version that a run's deployment replaced."
    action = staticmethod(roll_back_run)
