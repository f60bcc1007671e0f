"""Codex CLI: tool calls over the Responses API."""

import json

from runs.coding.agents.preset import Preset, Setting

# A login shell would reset the PATH that leads to the project's Python. The gateway passes no images.
_CONFIG = """\
model_provider = "gateway"
web_search = "disabled"
check_for_update_on_startup = false
allow_login_shell = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features.apps = false
features.plugins = false
features.multi_agent = false
features.view_image = false
features.image_generation = false

[model_providers.gateway]
name = "gateway"
base_url = {url}
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""


def _home_files(setting: Setting) -> dict[str, str]:
    return {".codex/config.toml": _CONFIG.format(url=json.dumps(setting.url))}


PRESET = Preset(
    program="codex",
    install="npm install --global @openai/codex",
    # Its own sandbox cannot start inside ours, which is the case that this flag is meant for.
    arguments=(
        'exec --model "$AUTOPLATFORM_MODEL" --dangerously-bypass-approvals-and-sandbox --ephemeral --color never '
        '- <"$AUTOPLATFORM_TASK"'
    ),
    home_files=_home_files,
)
