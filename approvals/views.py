"""The pages that set a password: the one that a sign-in link leads to, and the admin's."""

from typing import Any, cast

from django.contrib import admin
from django.contrib.auth.forms import SetPasswordForm
from django.contrib.auth.models import User
from django.contrib.auth.views import PasswordResetConfirmView
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import path, reverse_lazy
from unfold.widgets import INPUT_CLASSES

from approvals.ledger.actors import Actor
from approvals.ledger.append import record
from approvals.signin import PATH


class WelcomeForm(SetPasswordForm):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            field.widget.attrs["class"] = " ".join(INPUT_CLASSES)
            field.help_text = ""

    def save(self, commit: bool = True) -> User:
        user: User = super().save(commit)
        record("user.password_set", Actor.of(user))
        return user


class WelcomeView(PasswordResetConfirmView):
    """Opening the link does not use it up, since chat programs open links to preview them."""

    template_name = "approvals/welcome.html"
    form_class = WelcomeForm
    title = "Choose a password"
    post_reset_login = True
    post_reset_login_backend = "django.contrib.auth.backends.ModelBackend"
    success_url = reverse_lazy("admin:index")

    def get_user(self, uidb64: str) -> User | None:
        user = super().get_user(uidb64)
        return user if user and user.is_active else None

    def render_to_response(self, context: dict[str, Any], **options: Any) -> HttpResponse:
        context = admin.site.each_context(self.request) | context | {"account": self.user}
        return super().render_to_response(context, status=200 if self.validlink else 410, **options)


def change_password(request: HttpRequest) -> HttpResponse:
    """The admin's own page, put on the ledger. It redirects only once the password is saved."""
    response = admin.site.password_change(request)
    if isinstance(response, HttpResponseRedirect):
        record("user.password_set", Actor.of(cast(User, request.user)))
    return response


urlpatterns = [
    path(f"{PATH}<uidb64>/<token>/", WelcomeView.as_view(), name="welcome"),
    path("admin/password_change/", admin.site.admin_view(change_password, cacheable=True)),
]
