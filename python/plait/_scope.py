"""What the transforms and modules that are running on this thread need to know of each other."""

import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

from plait._core import Tensor
from plait._core import nn as native

if TYPE_CHECKING:
    from plait.nn import Context

Result = TypeVar("Result")


class Rules:
    """Owns the custom gradient rules that a tape or a recording may call.

    A rule often leads back to the model that owns the recording, and the collector cannot see a cycle that
    passes through C++. So C++ gets a weak stand-in, and the rule lasts as long as both that and this owner
    do.
    """

    def __init__(self) -> None:
        self._by_stand_in: weakref.WeakKeyDictionary[object, object] | None = None
        self._inner: set[Rules] = set()

    def stand_in(self, rule: Callable[..., Any]) -> Callable[..., Any]:
        nested = Rules()

        def own(*arguments: Any) -> Any:
            return nested.during(lambda: rule(*arguments))

        proxy = weakref.proxy(own)

        def stand_in(*arguments: Any) -> Any:
            return proxy(*arguments)

        if self._by_stand_in is None:
            self._by_stand_in = weakref.WeakKeyDictionary()
        self._by_stand_in[stand_in] = own
        return stand_in

    def during(self, function: Callable[[], Result]) -> Result:
        """Own the rules that `function` meets, and share them with the transform around this call."""
        outer, scope.rules = scope.rules, self
        try:
            return function()
        finally:
            scope.rules = outer
            if outer is not None and (self._by_stand_in or self._inner):
                outer._inner.add(self)


class Scope(threading.local):
    # Stands for the innermost function under `compile` or `vmap`, whose values cannot leave it by a side
    # door.
    trace: object = None
    # The variables for which layers now read a transform's tensors.
    substituted: tuple[native.Variable, ...] = ()
    # In a cell's compiled step, the identities of the variables that its recording takes as inputs.
    visible: frozenset[int] | None = None
    rules: Rules | None = None
    # That of the innermost module that was called with one. A layer that is given none takes it.
    context: "Context | None" = None
    # While `compile` records, the modules that have been called, by id.
    called: dict[int, object] | None = None


scope = Scope()


def require_visible(variables: Iterable[native.Variable]) -> None:
    if scope.visible is not None and any(each.identity not in scope.visible for each in variables):
        raise ValueError(
            "a cell's step uses a layer or variable of another module; make it an attribute of the cell"
        )


def in_new_trace(function: Callable[[], Result], inputs: Sequence[native.Variable] | None = None) -> Result:
    """Call `function`, which may read only the variables in `inputs`, if they are given."""
    before = scope.trace, scope.substituted, scope.visible
    scope.trace = object()
    if inputs is not None:
        scope.substituted = tuple(each for each in inputs if each.learned or each.frozen)
        scope.visible = frozenset(each.identity for each in inputs)
    try:
        return function()
    finally:
        scope.trace, scope.substituted, scope.visible = before


def with_values(
    variables: Sequence[native.Variable], values: Sequence[Tensor], function: Callable[[], Result]
) -> Result:
    """Call `function` while layers read `values` for `variables`."""
    before = scope.substituted
    scope.substituted = (*before, *variables)
    try:
        return cast(Result, native.substitute(variables, values, function))
    finally:
        scope.substituted = before
