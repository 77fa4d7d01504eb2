"""MATLAB's structs and cell arrays as plain variables: a field is `name/field`, and cells are stacked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from channelchart.importers.containers.variable import Index, Variable, Variables, unreadable


@dataclass(frozen=True)
class Cells:
    """A cell array, or one field of a struct array. `items` are in MATLAB's order, the first axis running fastest."""

    shape: tuple[int, ...]
    items: Sequence[Node]


type Node = Variable | Cells | dict[str, Node] | None  # None is anything that is empty or is not numbers


def flattened(node: Node, name: str = "") -> Variables:
    if node is None:
        return {}
    if isinstance(node, Variable):
        return {name: node} if math.prod(node.shape) else {}
    if isinstance(node, dict):
        paths = {f"{name}/{field}" if name else field: inner for field, inner in node.items()}
        return {found: v for path, inner in paths.items() for found, v in flattened(inner, path).items()}
    items = [flattened(item, name) for item in node.items]
    names = dict.fromkeys(found for item in items for found in item)
    return {found: _stacked(found, node.shape, [item.get(found) for item in items]) for found in names}


def sparse(name: str) -> Variable:
    return unreadable((2, 2), f"{name} is a sparse matrix. Save it as a plain array, with full().")


def _stacked(name: str, cell_shape: tuple[int, ...], items: Sequence[Variable | None]) -> Variable:
    """The axes of the cell array that are longer than 1, and then those of a cell. An empty cell is NaN."""
    numbers = np.arange(len(items)).reshape(cell_shape, order="F").squeeze()
    filled = {number: item for number, item in enumerate(items, 1) if item is not None}
    first, inner = next((number, item.shape) for number, item in filled.items())
    is_complex = any(item.is_complex for item in filled.values())
    for number, item in filled.items():
        if item.shape != inner or item.problem:
            problem = item.problem or (
                f"Entry {number} of {name} has shape {item.shape}, but entry {first} has {inner}. "
                "Join the entries into one array with cat(), or save those of each shape in a file of their own."
            )
            return unreadable(numbers.shape + inner, problem, is_complex=is_complex)

    def read(index: Index) -> np.ndarray:
        chosen, within = np.asarray(numbers[index[: numbers.ndim]]), index[numbers.ndim :]
        empty = np.broadcast_to(np.nan, inner)[within]
        values = [empty if (item := items[int(number)]) is None else item.read(within) for number in chosen.flat]
        return np.stack(values).reshape(chosen.shape + empty.shape)

    return Variable(numbers.shape + inner, is_complex, read, is_matlab=True)
