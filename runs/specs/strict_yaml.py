"""YAML without its silent surprises: `no` and `1.10` stay text, and a repeated key is an error."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import yaml

MOST_VALUES = 1_000_000
_KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


def unique_keys(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    pairs = list(pairs)
    if repeated := [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]:
        raise ValueError(f"the key {repeated[0]} is given twice")
    return dict(pairs)


class _TextLoader(yaml.SafeLoader):
    yaml_implicit_resolvers = {
        first: [resolver for resolver in resolvers if resolver[0] in _KEPT_TAGS]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_document(self, node: yaml.Node) -> Any:
        # Walking through aliases finds the few lines that would expand to billions of values.
        nodes = [node]
        for each in nodes:
            if isinstance(each, yaml.MappingNode):
                try:
                    unique_keys((str(name.value), None) for name, _ in each.value)
                except ValueError as error:
                    raise ValueError(f"{error} in the mapping at line {each.start_mark.line + 1}") from None
                nodes.extend(part for pair in each.value for part in pair)
            elif isinstance(each, yaml.SequenceNode):
                nodes.extend(each.value)
            if len(nodes) > MOST_VALUES:
                raise ValueError(f"it holds more than {MOST_VALUES:,} values")
        return super().construct_document(node)


def load_yaml(content: bytes) -> Any:
    """Raises ValueError with the place of a syntax error."""
    try:
        return yaml.load(content, _TextLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        problem = ", ".join(filter(None, (error.context, error.problem)))
        place = f" (at line {mark.line + 1}, column {mark.column + 1})" if mark else ""
        raise ValueError(f"{problem}{place}") from None
