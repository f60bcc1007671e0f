from __future__ import annotations

import os
from decimal import Decimal
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from runs.llm.client import Endpoint, ProviderError
from runs.llm.prices import Price, known_price

DEFAULT = "default"
OPENAI_URL = "https://api.openai.com/v1"
valid_name = RegexValidator(r"\A[A-Za-z0-9][A-Za-z0-9._-]*\Z", "Use letters, digits, dots, dashes and underscores.")


def valid_base_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ValidationError("Give an http or https URL, such as https://api.openai.com/v1.")
    if parts.username or parts.password:
        raise ValidationError("Keys are never stored: take it out of the URL and name its variable in api_key_env.")


def valid_key_variable(name: str) -> None:
    if not (name.isascii() and name.isidentifier() and name.isupper()):
        raise ValidationError("Give the name of an environment variable, such as OPENAI_API_KEY, not the key itself.")
    if name == "DATABASE_URL" or name.startswith("AUTOPLATFORM_"):
        raise ValidationError("The platform's own settings cannot be sent to another server.")


def _price(help_text: str) -> models.DecimalField[Decimal | None, Decimal | None]:
    return models.DecimalField(
        max_digits=10, decimal_places=4, null=True, blank=True, validators=[MinValueValidator(0)], help_text=help_text
    )


class Provider(models.Model):
    """A model on a server that speaks OpenAI's Chat Completions."""

    class EditForm(models.TextChoices):
        SEARCH = "search", "Search and replace (strong models)"
        WHOLE = "whole", "Whole files (small models)"

    name = models.CharField(
        max_length=100, unique=True, validators=[valid_name], help_text="Policies refer to it by this."
    )
    base_url = models.CharField(
        "base URL", max_length=500, validators=[valid_base_url], help_text=f"Such as {OPENAI_URL}"
    )
    model = models.CharField(max_length=200)
    api_key_env = models.CharField(
        "API key variable",
        max_length=200,
        blank=True,
        validators=[valid_key_variable],
        help_text="The name of the workers' environment variable that holds the key. Keys are never stored.",
    )
    edit_form = models.CharField(
        max_length=10, choices=EditForm, default=EditForm.SEARCH, help_text="The form of edit to ask for."
    )
    context_tokens = models.PositiveIntegerField(
        default=32_000, validators=[MinValueValidator(1000)], help_text="The most that a prompt and its reply may take."
    )
    max_output_tokens = models.PositiveIntegerField(
        default=8192, validators=[MinValueValidator(16)], help_text="The longest reply, reasoning included."
    )
    temperature = models.FloatField(
        null=True,
        blank=True,
        validators=[MinValueValidator(0), MaxValueValidator(2)],
        help_text="Empty: the server's own.",
    )
    deadline = models.PositiveIntegerField(
        default=600, validators=[MinValueValidator(1)], help_text="Seconds for one call, retries included."
    )
    input_price = _price("US dollars per million prompt tokens. Empty: the published price, where one is known.")
    output_price = _price("US dollars per million reply tokens.")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if (self.input_price is None) != (self.output_price is None):
            raise ValidationError("Give both input_price and output_price, or neither.")

    @classmethod
    def named(cls, name: str | None) -> Provider:
        """No name means the environment's provider, unless a stored one is called `default`."""
        if found := cls.objects.filter(name=name or DEFAULT).first():
            return found
        if name:
            raise ProviderError(f"There is no provider called {name}. Add it, or change the policy.")
        return cls._from_environment()

    @classmethod
    def _from_environment(cls) -> Provider:
        url, key = os.environ.get("OPENAI_BASE_URL"), os.environ.get("OPENAI_API_KEY")
        if not (url or key):
            raise ProviderError(
                "No model is configured. Set OPENAI_API_KEY and AUTOPLATFORM_MODEL, "
                "with OPENAI_BASE_URL for any server but OpenAI's."
            )
        if not (model := os.environ.get("AUTOPLATFORM_MODEL")):
            raise ProviderError("No model is named. Set AUTOPLATFORM_MODEL to one that the server offers.")
        provider = cls(
            name=DEFAULT, base_url=url or OPENAI_URL, model=model, api_key_env="OPENAI_API_KEY" if key else ""
        )
        for field in ("edit_form", "context_tokens", "max_output_tokens"):
            setattr(provider, field, os.environ.get(f"AUTOPLATFORM_{field.upper()}") or getattr(provider, field))
        try:
            provider.clean_fields()
        except ValidationError as error:
            field, messages = next(iter(error.message_dict.items()))
            variable = "OPENAI_BASE_URL" if field == "base_url" else f"AUTOPLATFORM_{field.upper()}"
            raise ProviderError(f"{variable}: {messages[0]}") from None
        return provider

    def endpoint(self) -> Endpoint:
        key = os.environ.get(self.api_key_env, "") if self.api_key_env else ""
        if self.api_key_env and not key:
            raise ProviderError(
                f"{self.api_key_env}, the key of provider {self.name}, is not set. Set it where the workers run."
            )
        return Endpoint(
            base_url=self.base_url, model=self.model, api_key=key, deadline=self.deadline, temperature=self.temperature
        )

    def price(self) -> Price | None:
        if self.input_price is not None and self.output_price is not None:
            return Price(input=self.input_price, output=self.output_price, cached=self.input_price)
        return known_price(self.model, self.base_url)

    @property
    def reply_tokens(self) -> int:
        return min(self.max_output_tokens, self.context_tokens // 3)

    @property
    def prompt_tokens(self) -> int:
        return self.context_tokens - self.reply_tokens
