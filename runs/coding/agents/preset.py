"""How to start one particular agent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Setting:
    """What an agent is told about its attempt."""

    task: str
    # The gateway's.
    url: str
    token: str
    model: str
    test_command: str
    test_timeout: float
    context_tokens: int
    reply_tokens: int
    whole_files: bool = False


@dataclass(frozen=True)
class Preset:
    # The name of its program on the PATH, and the command that installs it.
    program: str
    install: str
    # Read by `sh`, so they may use the variables that every agent gets.
    arguments: str
    home_files: Callable[[Setting], Mapping[str, str]]
    variables: Mapping[str, str] = field(default_factory=dict)
    # Arguments that load the program and end at once.
    trial: str = "--version"


# LiteLLM, through which most Python agents call models, downloads these as it is imported.
OFFLINE_LITELLM = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "HF_HUB_OFFLINE": "1",
}
