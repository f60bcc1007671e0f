"""The main process of a sandbox machine: it waits for one job, and runs it in a local sandbox there."""

import base64
import hashlib
import signal
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from sandbox.backends.choose import choose_backend
from sandbox.backends.protocol import Job, SandboxError
from sandbox.fly.parcel import ANSWER, DIGEST, PARTS, unwrap, walk, wrap


def main() -> None:
    while not Path(DIGEST).exists():
        time.sleep(0.05)
    try:
        answer = _run(_receive())
    except (SandboxError, OSError) as error:
        answer = wrap({"error": str(error)}, [])
    draft = Path(f"{ANSWER}.new")
    draft.write_bytes(answer)
    draft.rename(ANSWER)
    signal.pause()  # the machine ends with this process, and the answer has yet to be collected


def _receive() -> Any:
    parts = sorted(Path(PARTS).parent.glob(f"{Path(PARTS).name}*"))
    parcel = b"".join(base64.b64decode(part.read_bytes()) for part in parts)
    if hashlib.sha256(parcel).hexdigest() != Path(DIGEST).read_text():
        raise SandboxError("The job's files did not arrive whole.")
    return unwrap(parcel, [Path("/")])


def _run(order: Any) -> bytes:
    job = TypeAdapter(Job).validate_python(order["job"])
    before = _stamps(job)
    result = choose_backend().start(job).finish(order["seconds"], base64.b64decode(order["stdin"]))
    after = before if result.exceeded == "disk" else _stamps(job)
    changed = [path for path, stamp in after.items() if before.get(path) != stamp]
    return wrap({"result": asdict(result), "removed": sorted(before.keys() - after.keys())}, changed)


def _stamps(job: Job) -> dict[Path, tuple[int, ...]]:
    found = {path: path.lstat() for path in walk(folder.resolve() for folder in job.writable)}
    return {path: (stat.st_ctime_ns, stat.st_mtime_ns, stat.st_size) for path, stat in found.items()}


if __name__ == "__main__":
    main()
