"""Who did something."""

from __future__ import annotations

import os
import pwd
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from django.contrib.auth.models import User


@dataclass(frozen=True)
class Actor:
    kind: Literal["user", "os", "system", "model", "outside"]
    name: str
    user: User | None = field(default=None, compare=False)

    @classmethod
    def of(cls, user: User) -> Actor:
        return cls("user", user.username, user)

    @classmethod
    def os_user(cls) -> Actor:
        """Named by the process's user id: $USER is whatever the caller says it is."""
        try:
            return cls("os", pwd.getpwuid(os.getuid()).pw_name)
        except KeyError:  # containers often run under an id with no name
            return cls("os", f"uid-{os.getuid()}")

    def __str__(self) -> str:
        return self.name


SYSTEM = Actor("system", "autoplatform")
