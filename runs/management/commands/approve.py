from runs.management.deciding import DecidingCommand


class Command(DecidingCommand):
    help = "Approve a request, and carry its run on."
    decision = "approve"
