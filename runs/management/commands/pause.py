from runs.actions.control import pause
from runs.management.controlling import ControllingCommand


class Command(ControllingCommand):
    help = "Pause a run once its current attempts are done."
    action = staticmethod(pause)
