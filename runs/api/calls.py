import django_filters as filters
from rest_framework import serializers

from runs.api.base import ExportableResource
from runs.api.fields import ArtifactText, IdFilter
from runs.models import ModelCall


class CallSerializer(serializers.ModelSerializer[ModelCall]):
    class Meta:
        model = ModelCall
        fields = (
            *("id", "run", "phase", "attempt", "key", "role", "provider", "model", "state", "error", "cut_off"),
            *("prompt_tokens", "completion_tokens", "estimated", "cost", "priced", "seconds", "created_at"),
        )


class CallDetailSerializer(CallSerializer):
    prompt = ArtifactText(help_text="The messages, as JSON.")
    reply = ArtifactText()

    class Meta:
        model = ModelCall
        fields = (*CallSerializer.Meta.fields, "prompt", "reply")


class CallFilter(filters.FilterSet):  # type: ignore[misc]
    project = filters.CharFilter("run__project__name")
    run = filters.CharFilter("run_id")
    attempt = IdFilter("attempt__id")
    role = filters.ChoiceFilter(choices=ModelCall.Role.choices)
    state = filters.ChoiceFilter(choices=ModelCall.State.choices)


class Calls(ExportableResource[ModelCall]):
    """Requests to models. A single call comes with its prompt and reply."""

    queryset = ModelCall.objects.all()
    serializer_class = CallSerializer
    detail_serializer_class = CallDetailSerializer
    filterset_class = CallFilter
    project_lookup = "run__project__name"  # by its own project, SQLite would sort all that project's calls
    order = "oldest"
