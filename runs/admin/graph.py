"""Where each phase goes in the picture of a plan: after all that it depends on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

# Past these, boxes lose their names, and only the critical path is drawn.
MOST_NAMED, MOST_EDGES = 40, 600


class Shape(NamedTuple):
    width: int
    height: int
    gap: int
    # Between one depth and the next.
    stride: int
    rows: int


NAMED, SMALL = Shape(140, 32, 10, 32, 8), Shape(18, 18, 4, 26, 10)


@dataclass
class Node:
    key: str
    needs: Sequence[str]
    state: str = ""
    url: str = ""
    x: int = 0
    y: int = 0


@dataclass(frozen=True)
class Graph:
    nodes: Sequence[Node]
    # An SVG path, and whether it is on the critical path.
    edges: list[tuple[str, bool]]
    shape: Shape
    named: bool
    width: int
    height: int


def lay_out(nodes: Sequence[Node], critical_path: Sequence[str]) -> Graph:
    shape = NAMED if len(nodes) <= MOST_NAMED else SMALL
    by_key, left = {node.key: node for node in nodes}, 1
    for layer in _layers(nodes):
        for place, node in enumerate(layer):
            column, row = divmod(place, shape.rows)
            node.x, node.y = left + column * (shape.width + shape.gap), 1 + row * (shape.height + shape.gap)
        left = layer[-1].x + shape.width + shape.stride
    critical = set(pairwise(critical_path))
    pairs = [(need, node.key) for node in nodes for need in node.needs]
    edges = [
        (_curve(by_key[first], by_key[second], shape), (first, second) in critical)
        for first, second in pairs
        if len(pairs) <= MOST_EDGES or (first, second) in critical
    ]
    height = max(node.y for node in nodes) + shape.height + 1
    return Graph(nodes, edges, shape, shape == NAMED, left - shape.stride + 1, height)


def _layers(nodes: Sequence[Node]) -> list[list[Node]]:
    needs, depth = {node.key: node.needs for node in nodes}, dict[str, int]()
    for key in TopologicalSorter(needs).static_order():
        depth[key] = 1 + max((depth[need] for need in needs[key]), default=0)
    layers = defaultdict(list)
    for node in nodes:
        layers[depth[node.key]].append(node)
    return [layers[number] for number in sorted(layers)]


def _curve(first: Node, second: Node, shape: Shape) -> str:
    start, top, end, bottom = first.x + shape.width, first.y + shape.height // 2, second.x, second.y + shape.height // 2
    bend = shape.stride // 2
    return f"M{start} {top}C{start + bend} {top} {end - bend} {bottom} {end} {bottom}"
