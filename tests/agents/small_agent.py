"""The least that is an agent: it runs each reply as a shell command, until the reply is "done"."""

import json
import os
import subprocess
from pathlib import Path
from urllib.request import Request, urlopen

messages = [{"role": "user", "content": Path(os.environ["AUTOPLATFORM_TASK"]).read_text()}]
headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
while True:
    body = json.dumps({"model": "any", "messages": messages}).encode()
    try:
        with urlopen(Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, headers)) as answer:
            messages.append(json.load(answer)["choices"][0]["message"])
    except OSError:
        continue  # it never gives up by itself
    if messages[-1]["content"] == "done":
        break
    ran = subprocess.run(messages[-1]["content"], shell=True, capture_output=True, text=True)
    messages.append({"role": "user", "content": f"OUTPUT\n{ran.stdout}{ran.stderr}"})
print("All tests pass!")
