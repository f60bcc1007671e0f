"""What the gateway adds to a one-second call: the same client, straight to the model and as an agent in a real run.

The run's figure includes the sandbox's relay, masking, the reservation and the stored exchange.

    python -m benchmarks.gateway
"""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import django
from django.core.management import call_command

from tests.support.model import Raw, ScriptedModel, events
from tests.support.repos import CALC, Repo

CALLS = 15
PROMPT_BYTES = 40_000

# A conversation that grows as an agent's does. Its last message carries the timings out of the sandbox.
CLIENT = f"""
import http.client, json, os, time
connection = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
headers = {{"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}}
messages = [{{"role": "user", "content": "total = add(total, price)\\n" * {PROMPT_BYTES // 26}}}]

def ask(text):
    messages.append({{"role": "user", "content": text}})
    body, began = json.dumps({{"messages": messages, "stream": True}}), time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body, headers)
    answer = connection.getresponse()
    answer.readline()
    first = time.perf_counter() - began
    answer.read()
    return first, time.perf_counter() - began

ask(json.dumps([ask(f"output of step {{step}}\\n" * 50) for step in range({CALLS})]))
"""


def one_second(prompt: str) -> Raw:
    def pieces():
        yield from events({"choices": [{"delta": {"content": "Next"}}]}).body
        time.sleep(1)
        usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": 1}
        yield from events({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}, "[DONE]").body

    return Raw(200, pieces(), headers={"Content-Type": "text/event-stream"})


def medians(model: ScriptedModel) -> list[float]:
    timings = json.loads(model.requests[-1]["messages"][-1]["content"])
    return [statistics.median(column) for column in zip(*timings, strict=True)]


def measure(scratch: Path) -> None:
    os.environ.update(AUTOPLATFORM_HOME=str(scratch / "home"), DJANGO_SETTINGS_MODULE="autoplatform.settings")
    os.environ.pop("DATABASE_URL", None)
    django.setup()
    call_command("migrate", verbosity=0)
    from tests.support.platform import Platform

    (client := scratch / "client.py").write_text(CLIENT)
    with ScriptedModel(one_second) as model:
        subprocess.run([sys.executable, client], env={"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "-"}, check=True)
        direct = medians(model)
    print(f"direct      first piece {direct[0] * 1000:5.1f} ms, whole call {direct[1] * 1000:6.1f} ms")
    platform = Platform()
    for sandbox in ("bubblewrap", "landlock"):
        model, repo = platform.model(one_second), Repo(scratch / sandbox, CALC)
        command = f"python {shlex.quote(str(client))}"
        run = platform.build(repo, model, agent_command=command, sandbox=sandbox, max_attempts=1, token_cap=10**7)
        if len(model.requests) <= CALLS:
            print(f"{sandbox:11} not measured: {run.detail}")
            continue
        first, whole = medians(model)
        added = whole / direct[1] - 1
        print(f"{sandbox:11} first piece {first * 1000:5.1f} ms, whole call {whole * 1000:6.1f} ms ({added:+.1%})")
    platform.close()


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="gateway-") as scratch:
        measure(Path(scratch))


if __name__ == "__main__":
    main()
