"""Dropping caches that nobody uses, and text that has outlived its retention period."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from runs.actions.purge import purge_expired
from runs.models import Baseline
from sandbox.environments.store import clean_environments
from sandbox.workspace import clean_workspaces

CACHE_AGE = timedelta(days=1)


def keep_house() -> None:
    Baseline.objects.filter(created_at__lt=timezone.now() - CACHE_AGE).delete()
    for root in (settings.HOME / "workspaces").glob("*"):
        clean_workspaces(root, CACHE_AGE.total_seconds())
    clean_environments(settings.HOME / "environments")
    purge_expired()
