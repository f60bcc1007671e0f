"""Dropping caches that nobody uses, and text that has outlived its retention period."""

import time
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from runs.actions.purge import purge_expired
from runs.models import Baseline
from sandbox.environments.store import clean_environments
from sandbox.workspace import clean_workspaces

EVERY, CACHE_AGE = timedelta(hours=1), timedelta(days=1)


def keep_house() -> None:
    """At most once an hour for a home, whether its server or a terminal asks."""
    stamp = settings.HOME / "house-kept"
    if stamp.exists() and 0 <= time.time() - stamp.stat().st_mtime < EVERY.total_seconds():
        return
    stamp.touch()
    Baseline.objects.filter(created_at__lt=timezone.now() - CACHE_AGE).delete()
    for root in (settings.HOME / "workspaces").glob("*"):
        clean_workspaces(root, CACHE_AGE.total_seconds())
    clean_environments(settings.HOME / "environments")
    purge_expired()
