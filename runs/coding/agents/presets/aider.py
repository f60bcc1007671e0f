"""aider: edits in its replies, over Chat Completions."""

import json

from runs.coding.agents.preset import OFFLINE_LITELLM, Preset, Setting


def _home_files(setting: Setting) -> dict[str, str]:
    import yaml

    config = {"edit-format": "whole" if setting.whole_files else "diff", "test-cmd": setting.test_command}
    # Without an entry here it downloads a table of models.
    about = {
        "litellm_provider": "openai",
        "mode": "chat",
        "max_input_tokens": setting.context_tokens - setting.reply_tokens,
        "max_output_tokens": setting.reply_tokens,
    }
    gateway = {"API_KEY": setting.token, "API_BASE": setting.url, "BASE_URL": setting.url}
    return {
        ".aider.conf.yml": yaml.safe_dump(config),
        ".aider.model.metadata.json": json.dumps({f"openai/{setting.model}": about}),
        # Read last, so that a key in the repository's .env does not displace the gateway's token.
        "gateway.env": "".join(f"OPENAI_{name}={value}\n" for name, value in gateway.items()),
    }


_MODEL = '"openai/$AUTOPLATFORM_MODEL"'
PRESET = Preset(
    program="aider",
    install="uv tool install --compile-bytecode --python 3.11 aider-chat",
    # On the command line, these outrank a repository's own .aider.conf.yml and .env.
    arguments=(
        f"--model {_MODEL} --weak-model {_MODEL} --editor-model {_MODEL} "
        '--env-file "$HOME/gateway.env" '
        '--message-file "$AUTOPLATFORM_TASK" --yes-always --auto-test --no-auto-commits --no-dirty-commits '
        "--no-gitignore --no-analytics --no-check-update --no-show-release-notes --no-show-model-warnings "
        "--no-detect-urls --disable-playwright --no-pretty --no-fancy-input"
    ),
    home_files=_home_files,
    # It accepts its own offers to open a web page.
    variables=OFFLINE_LITELLM | {"BROWSER": "true"},
)
