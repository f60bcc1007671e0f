from runs.actions.control import cancel
from runs.management.controlling import ControllingCommand


class Command(ControllingCommand):
    help = "Cancel a run, and kill its sandboxes."
    action = staticmethod(cancel)
