"""mini-swe-agent: a shell as its one tool, over Chat Completions. It has no telemetry or update check of its own."""

import math

from runs.coding.agents.preset import OFFLINE_LITELLM, Preset, Setting


def _home_files(setting: Setting) -> dict[str, str]:
    import yaml

    config = {
        "run": {"task": setting.task},
        "model": {"model_name": f"openai/{setting.model}", "cost_tracking": "ignore_errors"},
        "environment": {"timeout": math.ceil(setting.test_timeout)},
    }
    return {"attempt.yaml": yaml.safe_dump(config)}


PRESET = Preset(
    program="mini",
    install="uv tool install --compile-bytecode mini-swe-agent",
    # At a cost limit of its own it would stop to ask a person.
    arguments='--config mini.yaml --config "$HOME/attempt.yaml" --yolo --exit-immediately --cost-limit 0',
    home_files=_home_files,
    variables=OFFLINE_LITELLM | {"MSWEA_CONFIGURED": "1", "MSWEA_SILENT_STARTUP": "1"},
    trial="--help",
)
