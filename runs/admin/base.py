"""What all pages share. A new topic is a subclass of `Pages` in a file of its own, and one line in __init__.py."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

from django.contrib import admin
from django.contrib.admin.utils import label_for_field, lookup_field
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotAllowed, HttpResponseRedirect
from django.shortcuts import render
from django.urls import URLPattern, path
from django.utils.safestring import SafeString
from django.utils.text import capfirst
from django_filters import ChoiceFilter, Filter, FilterSet
from rest_framework.exceptions import Throttled

from approvals.errors import Invalid, NotFound, Refusal
from approvals.ledger.actors import Actor
from approvals.ledger.append import record
from approvals.roles import may, require, visible_projects
from approvals.spreadsheet import csv_lines
from runs.admin.routes import ANY_ROLE, Action, Route
from runs.admin.text import badge, show, url_of
from runs.api.base import download
from runs.api.pages import rows_after
from runs.models import Project

Row = TypeVar("Row", bound=Model)
Button = tuple[str, Route]


class Menu(NamedTuple):
    section: str
    # The name of a Material Symbol.
    icon: str


def actor_of(request: HttpRequest) -> Actor:
    return Actor.of(cast(User, request.user))


def within_reach(request: HttpRequest, rows: QuerySet[Row], project_lookup: str) -> QuerySet[Row]:
    projects = visible_projects(request.user)
    return rows if projects is None else rows.filter(**{f"{project_lookup}__in": projects})


def project_choices(user: User | None) -> list[tuple[str, str]]:
    reach = visible_projects(user) if user else None
    names = Project.objects.order_by("name").values_list("name", flat=True)
    return [(name, name) for name in names if reach is None or name in reach]


class Pages(admin.ModelAdmin[Row]):
    """A list and a page for each row, limited by role and project. Nothing is saved here: see `Action`.

    Lists are newest first and page by primary key, with no count, so they cost the same at any size.
    """

    read_roles: tuple[str, ...] = ANY_ROLE
    # The way from a row to its project's name, or None for rows of no project. It has no default, so none is forgotten.
    project_lookup: str | None
    menu: Menu | None = None
    # What to call the list, where the model's plural will not do.
    heading = ""
    # What to do next, when the list is empty.
    empty = "Nothing yet."
    filters: Mapping[str, Filter] = {}
    # Lookups to export. With none, there is no export.
    csv_fields: Sequence[str] = ()
    list_template = "admin/list.html"
    detail_template = "admin/detail.html"
    list_per_page = 50

    def rows(self, request: HttpRequest) -> QuerySet[Row]:
        rows, related = self.model._default_manager.all(), self.list_select_related
        return rows.select_related(*related) if isinstance(related, tuple) else rows

    def name_of(self, row: Row) -> str:
        return str(row)

    def above(self, row: Row | None) -> list[tuple[str, str]]:
        """The breadcrumbs that lead to a row."""
        return [(url_of(self.model, "changelist"), self.list_title)]

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        return {}

    def detail_context(self, request: HttpRequest, row: Row) -> dict[str, Any]:
        return {}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Row]:
        rows = self.rows(request)
        return within_reach(request, rows, self.project_lookup) if self.project_lookup else rows

    def has_view_permission(self, request: HttpRequest, obj: Row | None = None) -> bool:
        return request.user.is_authenticated and may(actor_of(request), *self.read_roles)

    has_module_permission = has_view_permission

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {"view": self.has_view_permission(request)}

    @property
    def list_title(self) -> str:
        return self.heading or str(capfirst(self.opts.verbose_name_plural))

    def routes(self) -> dict[str, Route]:
        members = (member for ancestor in type(self).__mro__ for member in vars(ancestor).items())
        return {name: getattr(self, name).route for name, member in members if hasattr(member, "route")}

    def get_urls(self) -> list[URLPattern]:
        """In place of Django's, so that there is no form that saves or deletes a row."""
        urls = []
        for name, route in self.routes().items():
            address = "" if name == "changelist" else f"{'<str:pk>/' if route.on_row else ''}{name}/"
            view = self.admin_site.admin_view(partial(self._serve, getattr(self, name), route))
            urls.append(path(address, view, name=f"{self.opts.app_label}_{self.opts.model_name}_{name}"))
        return urls

    def _serve(self, method: Callable[..., Any], route: Route, request: HttpRequest, pk: str = "") -> HttpResponseBase:
        try:
            require(actor_of(request), *self.read_roles)
            require(actor_of(request), *route.roles)
            row = self.find(request, pk) if route.on_row else None
            if isinstance(route, Action):
                return self._act(method, route, request, row)
            if request.method not in ("GET", "HEAD"):
                return HttpResponseNotAllowed(["GET", "HEAD"])
            return cast(HttpResponseBase, method(request, row) if row else method(request))
        except Refusal as refusal:
            return self.page(request, "admin/refused.html", "That cannot be done", None, refusal.status, why=refusal)
        except Throttled as busy:
            return self.page(request, "admin/refused.html", "The server is busy", None, 429, why=busy.detail)

    def _act(
        self, method: Callable[..., Any], action: Action, request: HttpRequest, row: Row | None
    ) -> HttpResponseBase:
        sent = (request.POST, request.FILES) if request.method == "POST" else ()
        form = action.form(*sent, actor=actor_of(request), row=row, initial=request.GET.dict())
        status = 400 if form.is_bound else 200
        if form.is_valid():
            try:
                result: Model | HttpResponseBase = method(request, form)
                return HttpResponseRedirect(url_of(result)) if isinstance(result, Model) else result
            except Refusal as refusal:
                form.add_error(None, str(refusal))
                status = refusal.status
        if row and not action.template:
            return self.change(request, row, status=status, form=form)
        return self.page(request, action.template, action.label, row, status, form=form, action=action)

    def find(self, request: HttpRequest, pk: str) -> Row:
        try:
            return self.get_queryset(request).get(pk=self._key(pk))
        except (Invalid, self.model.DoesNotExist):  # type: ignore[attr-defined]
            raise NotFound(f"There is no such {self.opts.verbose_name} that you can see.") from None

    def _key(self, text: str) -> Any:
        try:
            return self.opts.pk.to_python(text if text.isprintable() else None) or 0
        except ValidationError:
            raise Invalid("That is no page of this list. Start again from the newest.") from None

    def page(
        self, request: HttpRequest, template: str, title: str, row: Row | None = None, status: int = 200, **context: Any
    ) -> HttpResponse:
        crumbs = self.above(row) + ([(url_of(row), self.name_of(row))] if row else [])
        shared = {"title": title, "row": row, "crumbs": crumbs, "back": crumbs[-1][0]}
        return render(request, template, self.admin_site.each_context(request) | shared | context, status=status)

    def buttons(self, request: HttpRequest, row: Row | None = None) -> list[Button]:
        actor = actor_of(request)
        return [
            (url_of(row or self.model, name), route)
            for name, route in self.routes().items()
            if route.label and route.on_row == bool(row) and may(actor, *route.roles) and route.when(row, actor)
        ]

    def cell(self, row: Row, name: str) -> SafeString:
        field, _, value = lookup_field(name, row, self)
        if field and field.choices and value:
            label = getattr(row, f"get_{name}_display")()
            value = badge(value, label) if name in ("state", "outcome") else label
        return show(str(value) if name == "id" else value)

    def facts(self, row: Row) -> list[tuple[str, SafeString]]:
        return [(self._label(name), self.cell(row, name)) for name in map(str, self.fields or ())]

    def _label(self, name: str) -> str:
        return capfirst(str(label_for_field(name, self.model, self))).removesuffix(" at")

    def _filtered(self, request: HttpRequest) -> tuple[QuerySet[Row], Any]:
        declared = dict(self.filters)
        if self.project_lookup not in (None, "name"):
            choices = project_choices(actor_of(request).user)
            declared["project"] = ChoiceFilter(self.project_lookup, label="Project", choices=choices)
        meta = type("Meta", (), {"model": self.model, "fields": list(self.list_filter)})
        chosen = type("Filters", (FilterSet,), {"Meta": meta, **declared})(request.GET, self.get_queryset(request))
        try:
            rows = chosen.qs
        except Invalid as problem:
            chosen.form.add_error(None, str(problem))
        return (chosen.queryset.none() if chosen.errors else rows), chosen.form

    @Route(on_row=False)
    def changelist(self, request: HttpRequest) -> HttpResponse:
        rows, form = self._filtered(request)
        before = request.GET.get("before") and self._key(request.GET["before"])
        by_project = bool(request.GET.get("project")) or visible_projects(request.user) is not None
        joined = by_project and "__" in (self.project_lookup or "")
        found = rows_after(rows, before, self.list_per_page + 1, newest_first=True, joined=joined)
        names = [str(name) for name in self.list_display]
        heads = [self._label(name) for name in names]
        context = {
            "heads": heads,
            "table": [
                (url_of(row), list(zip(heads, (self.cell(row, name) for name in names), strict=True)))
                for row in found[: self.list_per_page]
            ],
            "older": found[-2].pk if len(found) > self.list_per_page else None,
            "filters": form,
            "empty": self.empty,
            "exportable": bool(self.csv_fields),
            "buttons": self.buttons(request),
        }
        return self.page(request, self.list_template, self.list_title, **context | self.list_context(request))

    @Route()
    def change(self, request: HttpRequest, row: Row, **more: Any) -> HttpResponse:
        """A row's page, under the name that Django gives it."""
        context = {
            "facts": self.facts(row),
            "buttons": self.buttons(request, row),
            **self.detail_context(request, row),
            **more,
        }
        return self.page(request, self.detail_template, context.pop("title", self.name_of(row)), row, **context)

    @Route(on_row=False)
    def csv(self, request: HttpRequest) -> HttpResponseBase:
        if not self.csv_fields:
            raise NotFound("This list has no export.")
        rows, form = self._filtered(request)
        if form.errors:
            raise Invalid("A filter is not valid. Correct it in the list, then export again.")
        name = self.list_title.lower().replace(" ", "-")
        record("list.exported", actor_of(request), list=name)
        heads = [field.removesuffix("_json").replace("__", " ") for field in self.csv_fields]
        cells: Iterator[Any] = rows.order_by("pk").values_list(*self.csv_fields).iterator(1000)
        return download(f"{name}.csv", "text/csv; charset=utf-8", csv_lines(heads, cells))
