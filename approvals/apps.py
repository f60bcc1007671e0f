from django.apps import AppConfig
from django.contrib.auth import signals


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        from approvals import signin

        # Django's own views sign people in, and these signals are the only place where they say so.
        signals.user_logged_in.connect(signin.record_sign_in)
        signals.user_logged_out.connect(signin.record_sign_out)
        signals.user_login_failed.connect(signin.record_failure)
