"""Tells whether anything has changed in the modules and other objects that a recording has read."""

import marshal
import sys
import warnings
from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import is_dataclass
from types import MemberDescriptorType
from typing import Any

from plait._core import Tensor, ops
from plait._core import nn as native

# Two values of these types are equal only if no function can tell them apart.
DISTINCT = frozenset((str, bytes, int, type(None)))
PLAIN = DISTINCT | {bool, float, complex}
COLLECTIONS = (list, tuple, set, frozenset, deque)
LONG = 16
LARGE_BYTES = 1 << 24


class Snapshot:
    """Equal to another if its objects held the same at the time, at any depth.

    Tensors and functions count by identity, as do the objects of plait and of Python's own library that are
    not containers.
    """

    __slots__ = ("_facts", "_hash", "_met")

    def __init__(self, root: object) -> None:
        # By id, each object's number and the object, which this keeps alive so that no other can take its id.
        self._met: dict[int, tuple[int, object]] = {}
        facts: list[object] = []
        waiting = [root]
        while waiting:
            value = waiting.pop()
            kind = type(value)
            if kind in DISTINCT:
                facts.append(value)
            elif kind in PLAIN:
                facts.append((kind, repr(value)))
            elif id(value) in self._met:
                facts.append(("again", self._met[id(value)][0]))
            else:
                self._met[id(value)] = len(self._met), value
                facts.append(_look_into(value, waiting))
        self._facts = tuple(facts)
        self._hash = hash(self._facts)

    def covers(self, value: object) -> bool:
        return id(value) in self._met

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Snapshot) and other._facts == self._facts


def _look_into(value: Any, waiting: list[object]) -> tuple[object, ...]:
    """What is known of `value` without its members, which are added to `waiting`."""
    kind = type(value)
    if kind is Tensor or kind is native.Variable:
        return kind, id(value)
    if hasattr(kind, "_recorded_attributes"):  # a module
        attributes = dict(value._recorded_attributes())
        waiting += attributes.values()
        return kind, id(value), tuple(attributes)
    if isinstance(value, dict):
        return kind, _members(value, waiting), _members(value.values(), waiting)
    if isinstance(value, COLLECTIONS):
        return kind, _members(value, waiting)
    if isinstance(value, int | float | str):  # such as NumPy's float64, or a member of an enum
        return kind, repr(value)
    if (checksum := _checksum(value)) is not None:
        return kind, id(value), checksum
    package = str(kind.__module__).partition(".")[0]
    is_record = package == "collections" or kind.__name__.endswith("Namespace") or is_dataclass(kind)
    if (package == "plait" or package in sys.stdlib_module_names) and not is_record:
        return kind, id(value)
    attributes = {} if isinstance(value, type) else dict(_attributes(value))
    waiting += attributes.values()
    return kind, id(value), tuple(attributes)


def _members(members: Collection[object], waiting: list[object]) -> object:
    """Takes in a vocabulary or a list of numbers at the speed of C."""
    if len(members) >= LONG:
        types = set(map(type, members))
        if types <= DISTINCT:
            return tuple(members)
        if types <= PLAIN:
            return marshal.dumps(list(members), 2)  # later versions depend on reference counts
    waiting += members
    return len(members)


def _attributes(value: object) -> Iterable[tuple[object, object]]:
    yield from getattr(value, "__dict__", {}).items()
    for owner in type(value).__mro__:
        if "__slots__" in vars(owner):
            for name, slot in vars(owner).items():
                if isinstance(slot, MemberDescriptorType) and hasattr(value, name):
                    yield name, getattr(value, name)


def _checksum(array: Any) -> object:
    """None for what is no array on the CPU."""
    try:
        view = memoryview(array)
    except (TypeError, ValueError, BufferError):
        if not hasattr(type(array), "__dlpack__"):
            return None
        try:
            view = memoryview(ops.asarray(array))  # type: ignore[arg-type]
        except (TypeError, ValueError, BufferError, RuntimeError):
            return None
    if view.nbytes >= LARGE_BYTES:
        if view.readonly:
            return view.format, view.shape
        warnings.warn(
            f"each call reads an array of {view.nbytes >> 20} MB that a module holds, to see if it changed; "
            "hold plait.asarray(array) instead",
            stacklevel=1,
        )
    return view.format, view.shape, hash(view.tobytes())
