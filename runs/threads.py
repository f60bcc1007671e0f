"""Threads that use the database."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from django.db import connection

Item = TypeVar("Item")
Result = TypeVar("Result")


def closing(function: Callable[[Item], Result], item: Item) -> Result:
    """Django gives each thread a connection, and never closes it."""
    try:
        return function(item)
    finally:
        connection.close()


def side_by_side(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(partial(closing, function), items))
