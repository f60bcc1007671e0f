from runs.actions.repeat import replay
from runs.management.controlling import RepeatingCommand


class Command(RepeatingCommand):
    help = "Rebuild a run from its recorded replies, and confirm the same tree."
    action = staticmethod(replay)
