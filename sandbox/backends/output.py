"""A job's output in bounded memory."""

import codecs
from collections.abc import Callable


class Output:
    """Keeps the start and the end. A listener hears the start as it comes, and the end when the job is over."""

    def __init__(self, limit: int, listener: Callable[[str], None] | None) -> None:
        self._half, self._listener = max(limit // 2, 1), listener
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._start: list[str] = []
        self._end = bytearray()
        self._size = 0

    def add(self, data: bytes) -> None:
        room = max(self._half - self._size, 0)
        self._size += len(data)
        self._keep(self._decoder.decode(data[:room]))
        self._end += data[room:]
        del self._end[: -self._half]

    def close(self) -> str:
        if (dropped := self._size - 2 * self._half) > 0:
            self._keep(f"{self._decoder.decode(b'', final=True)}\n[... {dropped:,} bytes left out ...]\n")
        self._keep(self._decoder.decode(self._end, final=True))
        return "".join(self._start)

    def _keep(self, text: str) -> None:
        if text:
            self._start.append(text)
            if self._listener:
                self._listener(text)
