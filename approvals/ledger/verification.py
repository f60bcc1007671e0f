"""Walking a history once, in constant memory, to find the first thing wrong with it. No Django."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from heapq import merge

from approvals.ledger.merkle import Frontier, leaf_hash
from approvals.ledger.signing import SignedRoot

Entry = tuple[int, bytes, bytes]  # an event's id, its bytes, and the hashes that were kept with it


class Broken(Exception):
    """The history is not what was recorded. The sentence names the first bad event."""


@dataclass(frozen=True)
class Trust:
    """What the verifier brings along. Nothing in the history under test adds to it."""

    keys: Collection[str]
    checkpoints: frozenset[SignedRoot] = frozenset()


@dataclass
class Walk:
    trust: Trust
    tree: Frontier = field(default_factory=Frontier)
    # The newest matching checkpoint of each key. It covers the older ones, so their signatures need no checking.
    newest: dict[str, SignedRoot] = field(default_factory=dict)
    _newest_given: int = 0

    def follow(self, entries: Iterable[Entry], stored: Iterable[SignedRoot], width: int | None) -> Iterator[Entry]:
        """Gives back each entry once it is checked. `width` is how many bytes of hashes were kept; None for all."""
        checkpoints = merge(stored, sorted(self.trust.checkpoints))
        due, add = next(checkpoints, None), self.tree.add
        for size, entry in enumerate(entries, 1):
            while due and due.size < size:
                self.compare(due)
                due = next(checkpoints, None)
            number, content, hashes = entry
            if number != size:
                raise Broken(f"Event {size} is missing or out of order: event {number} stands in its place.")
            if add(leaf_hash(content))[:width] != hashes:
                raise Broken(f"Event {size} was altered: it does not match its hash.")
            yield entry
        while due:
            self.compare(due)
            due = next(checkpoints, None)

    def compare(self, checkpoint: SignedRoot) -> None:
        size = self.tree.size
        if checkpoint.size > size:
            raise Broken(
                f"Event {size + 1} is missing: the history ends there, but a checkpoint has {checkpoint.size}."
            )
        if checkpoint.size < size:
            raise Broken(f"Event {checkpoint.size + 1} was added after the checkpoint was signed.")
        if checkpoint.root != self.tree.root().hex():
            first = min(self.vouched() + 1, size)
            which = f"Event {size}" if first == size else f"One of events {first} to {size}"
            raise Broken(f"{which} was rewritten, hash and all: the checkpoint at {size} has another root.")
        self.newest[checkpoint.key] = checkpoint
        if checkpoint in self.trust.checkpoints:
            self._newest_given = size

    def vouched(self) -> int:
        """How many of the events so far a trusted key or checkpoint answers for."""
        for checkpoint in self.newest.values():
            if not checkpoint.is_genuine():
                raise Broken(f"The checkpoint at event {checkpoint.size} is forged: its signature does not hold.")
        signed = [checkpoint.size for key, checkpoint in self.newest.items() if key in self.trust.keys]
        return max([*signed, self._newest_given])

    def strangers(self) -> list[str]:
        """The keys that signed this history but are not trusted."""
        return sorted(self.newest.keys() - set(self.trust.keys))

    def findings(self) -> list[str]:
        """What a walk that reached the end has shown, and what it has not."""
        size, vouched = self.tree.size, self.vouched()
        uncovered = f"Events {vouched + 1} to {size} agree with their hashes, but no trusted checkpoint covers them."
        return [
            f"The ledger is intact: {size} events, root {self.tree.root().hex()}.",
            uncovered if vouched < size else "A trusted checkpoint covers all of them.",
            *(
                f"Also signed by {key}. If that is another host of yours, trust it with --key."
                for key in self.strangers()
            ),
        ]
