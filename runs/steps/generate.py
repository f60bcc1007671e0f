"""The built-in builder proposes a patch."""

from dataclasses import replace

from runs.coding.builder import Edited, HandedOver, Task, Unusable, propose
from runs.llm.client import PromptTooLong
from runs.models import Provider
from runs.state.budget import Place
from runs.work.workbench import Workbench

# Where the server's window turns out smaller than the provider says.
SHRINKS, PROMPT_SHARE = 3, 0.6


def generate(bench: Workbench, place: Place, provider: Provider, task: Task) -> Edited | HandedOver | Unusable:
    bench.doing(f"Waiting for {provider.model}")
    for _ in range(SHRINKS):
        try:
            return propose(task, bench.conversation(place, provider))
        except PromptTooLong as error:
            task = replace(task, window=min(task.window // 2, int((error.window or task.window) * PROMPT_SHARE)))
    return propose(task, bench.conversation(place, provider))
