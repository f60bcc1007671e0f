"""`python -m benchmarks [NAME [ARGUMENT ...]]` runs one benchmark, or all. They need a quiet machine."""

import subprocess
import sys

NAMES = "peers context gate plan scheduling idle ledger pages commands gateway retrieval".split()  # noqa: SIM905

short = []
for name in sys.argv[1:2] or NAMES:
    if name not in NAMES:
        sys.exit(f"Choose one of: {', '.join(NAMES)}.")
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *sys.argv[2:]]).returncode:
        short.append(name)
if short:
    sys.exit(f"\nFailed, or missed a target: {', '.join(short)}.")
