"""Small helpers that the modules of the package share."""

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from plait._printing import brief

Function = TypeVar("Function", bound=Callable[..., Any])


def require(function: str, name: str, value: object, holds: bool, expected: str) -> None:
    if not holds:
        raise TypeError(f"{function}: expected {name} to be {expected}, got {brief(value)}")


def refuse_attribute(owner: object, name: str) -> None:
    """For the classes whose settings live in C++, where a new attribute would be ignored in silence."""
    if not name.startswith("_") and type(owner).__module__.startswith("plait."):
        kind = type(owner).__name__
        raise AttributeError(f"{kind}: cannot set {name}; make a new {kind} with the settings that you want")


def wrapping(name: str, function: object, wrapper: Function) -> Function:
    """`wrapper`, with the name and the docstring of `function`."""
    require(name, "function", function, callable(function), "a function")
    # The attributes of a module are not those of a function.
    functools.update_wrapper(wrapper, cast(Callable[..., Any], function), updated=())
    return wrapper


def checked_argnums(name: str, argnums: int | Sequence[int]) -> Sequence[int]:
    chosen = [argnums] if isinstance(argnums, int) else argnums
    valid = isinstance(chosen, Sequence) and all(isinstance(number, int) for number in chosen)
    require(name, "argnums", argnums, valid, "an integer or a tuple of integers")
    return chosen


def resolve_argnums(name: str, argnums: Sequence[int], count: int) -> list[int]:
    places = [number % count for number in argnums if -count <= number < count]
    if len(places) < len(argnums):
        raise TypeError(f"{name}: argnums is {brief(argnums)}, but the call has {count} positional arguments")
    if len(set(places)) < len(places):
        raise ValueError(f"{name}: argnums names an argument twice, in {brief(argnums)}")
    return places


def weak_call(owner: object, attribute: str) -> Callable[..., Any]:
    """Call an attribute of `owner` without keeping that alive: the collector sees no cycle through C++."""
    proxy = weakref.proxy(owner)
    return lambda *arguments: getattr(proxy, attribute)(*arguments)


class Same:
    """Equal only for one object, which it keeps alive so that no other can take its id."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value: Any = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other.value is self.value


class Exact:
    """Tells apart what Python counts as equal, such as 1, 1.0 and True, or 0.0 and -0.0. NaN equals NaN."""

    __slots__ = ("_key", "value")

    def __init__(self, value: object) -> None:
        self.value: Any = value
        self._key: object = type(value), value
        if isinstance(value, float | complex):
            self._key = type(value), repr(value)
        elif isinstance(value, tuple | frozenset):
            self._key = type(value), tuple(map(Exact, value))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Exact) and other._key == self._key
