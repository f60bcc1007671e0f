"""`python -m benchmarks [NAME [ARGUMENT ...]]` runs one benchmark, or all. They need a quiet machine."""

import subprocess
import sys

NAMES = ("peers", "plan", "scheduling", "idle", "context", "gate", "ledger", "api", "pages", "gateway", "retrieval")

for name in sys.argv[1:2] or NAMES:
    if name not in NAMES:
        sys.exit(f"Choose one of: {', '.join(NAMES)}.")
    print(f"\n== {name}", flush=True)
    if status := subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *sys.argv[2:]]).returncode:
        sys.exit(status)
