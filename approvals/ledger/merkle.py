"""The Merkle tree of RFC 6962, section 2.1. No Django and no storage."""

from collections.abc import Sequence
from hashlib import sha256

HASH_SIZE = 32
Span = tuple[int, int]  # the leaves from start up to, but not including, end; counted from 0


def leaf_hash(entry: bytes) -> bytes:
    return sha256(b"\x00" + entry).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def fold(peaks: Sequence[bytes]) -> bytes:
    """The root over complete subtrees, given from the largest to the smallest."""
    if not peaks:
        return sha256().digest()
    root = peaks[-1]
    for peak in peaks[-2::-1]:
        root = node_hash(peak, root)
    return root


class Frontier:
    """A growing tree, of which only the roots of its complete subtrees are held."""

    def __init__(self, size: int = 0, peaks: Sequence[bytes] = ()) -> None:
        self.size, self.peaks = size, list(peaks)

    def add(self, leaf: bytes) -> bytes:
        """Adds a leaf's hash. Returns the hashes of the subtrees that it completes, joined, itself first."""
        peaks, carry = self.peaks, self.size
        completed = node = leaf
        while carry & 1:
            node = node_hash(peaks.pop(), node)
            completed += node
            carry >>= 1
        peaks.append(node)
        self.size += 1
        return completed

    def root(self) -> bytes:
        return fold(self.peaks)


def complete_subtrees(span: Span) -> list[Span]:
    start, end = span
    found = []
    while start < end:
        width = 1 << (end - start).bit_length() - 1
        found.append((start, start + width))
        start += width
    return found


def _middle(start: int, end: int) -> int:
    return start + (1 << (end - start - 1).bit_length() - 1)


def inclusion_path(index: int, size: int) -> list[Span]:
    """The subtrees whose hashes lead from one leaf to the root, the nearest first."""
    start, end, path = 0, size, []
    while end - start > 1:
        middle = _middle(start, end)
        if index < middle:
            path.append((middle, end))
            end = middle
        else:
            path.append((start, middle))
            start = middle
    return path[::-1]


def consistency_path(old_size: int, size: int) -> list[Span]:
    """The subtrees whose hashes show that a tree begins with an older one, the nearest first."""
    start, end, path = 0, size, []
    while end != old_size:
        middle = _middle(start, end)
        if old_size <= middle:
            path.append((middle, end))
            end = middle
        else:
            path.append((start, middle))
            start = middle
    if start:  # otherwise this subtree is the old tree, whose root the verifier has
        path.append((start, end))
    return path[::-1]


def includes(root: bytes, size: int, index: int, leaf: bytes, proof: Sequence[bytes]) -> bool:
    if not 0 <= index < size or len(path := inclusion_path(index, size)) != len(proof):
        return False
    node = leaf
    for (start, _), sibling in zip(path, proof, strict=True):
        node = node_hash(node, sibling) if start > index else node_hash(sibling, node)
    return node == root


def extends(root: bytes, size: int, old_root: bytes, old_size: int, proof: Sequence[bytes]) -> bool:
    if not 0 < old_size <= size or len(path := consistency_path(old_size, size)) != len(proof):
        return False
    old = new = old_root
    for (_, end), node in zip(path, proof, strict=True):
        if end == old_size:
            old = new = node
        elif end < old_size:
            old, new = node_hash(node, old), node_hash(node, new)
        else:
            new = node_hash(new, node)
    return (old, new) == (old_root, root)
