"""The agents that can be named in a policy."""

from runs.coding.agents.presets import aider, codex, mini_swe_agent

PRESETS = {
    "aider": aider.PRESET,
    "codex": codex.PRESET,
    "mini-swe-agent": mini_swe_agent.PRESET,
}
