"""The sidebar: each list that has a `menu`, for those who may read it."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse

from runs.admin import TOPICS
from runs.admin.base import Pages
from runs.admin.text import url_of

SECTIONS = ("Work", "Learning", "Audit", "Set-up")


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    sections: dict[str, list[dict[str, str]]] = {section: [] for section in SECTIONS}
    sections["Work"].append({"title": "Home", "icon": "home", "link": reverse("admin:index")})
    topics = (pages for pages in admin.site._registry.values() if isinstance(pages, Pages))
    for pages in sorted(topics, key=lambda pages: TOPICS.index(pages.__module__.rpartition(".")[2])):
        if pages.menu and pages.has_view_permission(request):
            entry = {"title": pages.list_title, "icon": pages.menu.icon, "link": url_of(pages.model, "changelist")}
            sections[pages.menu.section].append(entry)
    return [{"title": "" if title == "Work" else title, "items": items} for title, items in sections.items()]
