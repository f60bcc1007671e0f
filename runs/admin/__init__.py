"""The admin, one topic a file. The sidebar lists them in this order."""

from importlib import import_module

TOPICS = (
    "approvals",
    "runs",
    "phases",
    "attempts",
    "projects",
    "deliveries",
    "learning",
    "events",
    "checkpoints",
    "policies",
    "calls",
    "providers",
    "users",
    "tokens",
    "channels",
    "instances",
)

for topic in TOPICS:
    import_module(f"runs.admin.{topic}")
