"""grad, vmap, compile and their kin, over trees.

A tree is a tensor, an array, a Ragged, a Layout, a module or a context, or a list, tuple, named tuple, dict
or dataclass of trees. Anything else in it passes through unchanged.
"""

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar, cast

from plait._core import Layout, Tensor, ops
from plait._core import transforms as native
from plait._scope import Rules, in_new_trace, scope, with_values
from plait._snapshot import Snapshot
from plait._support import Function, checked_argnums, require, resolve_argnums, wrapping
from plait._tree import Builder, Leaves, Structure, tree_map
from plait.nn._context import Context, Observation

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# How many sets of static arguments a compiled function keeps recordings for.
MOST_STRUCTURES = 256
NOTHING_HELD = Snapshot(None)


def _with_parameters(leaves: Leaves, tensors: Sequence[Tensor], function: Callable[[], Result]) -> Result:
    """Call `function` while the modules among the leaves read their parameters from `tensors`."""
    if not leaves.variables:
        return function()
    variables, places = zip(*leaves.variables.values(), strict=True)
    return with_values(variables, [tensors[place] for place in places], function)


def stop_gradient(tree: Any) -> Any:
    """The same values, which `grad` treats as constants."""
    return tree_map(native.stop_gradient, tree)


def value_and_grad(
    function: Callable[Parameters, Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[Parameters, tuple[Any, Any]]:
    """The function that gives what `function` returns, and the gradient that `grad` would."""
    single = isinstance(argnums, int)
    chosen = checked_argnums("grad", argnums)

    def both(*arguments: Any, **keywords: Any) -> tuple[Any, Any]:
        places = resolve_argnums("grad", chosen, len(arguments))
        if single and not has_aux and type(arguments[places[0]]) is Tensor:
            return _by_one_tensor(function, places[0], arguments, keywords)
        inputs, outputs = Leaves("grad", numbers=True, modules=True), Leaves("grad")
        structure = inputs.add(tuple([arguments[place] for place in places]))
        result_structure: Structure = ()

        def flat(tensors: list[Tensor]) -> list[Tensor]:
            nonlocal result_structure
            traced = list(arguments)
            for place, tree in zip(places, Builder(tensors, inputs.layouts).build(structure), strict=True):
                traced[place] = tree
            result = _with_parameters(inputs, tensors, lambda: function(*traced, **keywords))
            result_structure = outputs.add(_checked_result(result, has_aux))
            return outputs.tensors

        results, gradients = Rules().during(lambda: native.grad(flat, inputs.tensors))
        trees = Builder(gradients, inputs.layouts, modules_as_dicts=True).build(structure)
        return Builder(results, outputs.layouts).build(result_structure), trees[0] if single else trees

    return wrapping("grad", function, both)


def _by_one_tensor(
    function: Callable[..., Any], place: int, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Tensor, Tensor]:
    """Without trees, which would cost as much as a small function does."""

    def flat(tensors: list[Tensor]) -> list[Tensor]:
        return [
            _checked_result(
                function(*arguments[:place], *tensors, *arguments[place + 1 :], **keywords), False
            )
        ]

    results, gradients = Rules().during(lambda: native.grad(flat, [arguments[place]]))
    return results[0], gradients[0]


def _checked_result(result: Any, has_aux: bool) -> Any:
    if has_aux:
        is_pair = isinstance(result, tuple | list) and len(result) == 2
        require("grad", "the function's result", result, is_pair, "a pair of a scalar and anything else")
        return _checked_result(result[0], False), result[1]
    hint = "a scalar tensor; to return more, set has_aux"
    require("grad", "the function's result", result, isinstance(result, Tensor | float), hint)
    return ops.asarray(result)


def grad(
    function: Callable[Parameters, Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[Parameters, Any]:
    """The function that gives the gradient of a scalar `function` by the arguments that `argnums` names.

    A gradient is a tree like its argument; that of a module is a dict by name, as optimizers take. With
    `has_aux`, `function` returns a scalar and anything else, and the result is the gradient and that.
    """
    both = value_and_grad(function, argnums, has_aux)

    def gradient(*arguments: Any, **keywords: Any) -> Any:
        value, gradients = both(*arguments, **keywords)
        return (gradients, value[1]) if has_aux else gradients

    return wrapping("grad", function, gradient)


def _call_traced(
    function: Callable[..., Any], structure: Structure, builder: Builder, outputs: Leaves, note: Any = None
) -> Structure:
    """Call `function` on rebuilt arguments. Its outputs are the contexts among those, and its result.

    The calling module's context counts as an argument, since layers that are given none take it.
    """

    def call() -> Structure:
        outer = scope.context
        arguments, keywords, scope.context = builder.build(structure)
        try:
            result = function(*arguments, **keywords)
        finally:
            scope.context = outer
        outputs.outgoing = True
        return outputs.add(builder.contexts), outputs.add(result, note)

    return in_new_trace(call)


def _finish(
    structure: Structure,
    builder: Builder,
    contexts: list[Context],
    absorb: Callable[[Context, Context], None],
) -> Any:
    """Tell the caller's contexts what happened to their stand-ins, and give the result."""
    for context, traced in zip(contexts, builder.build(structure[0]), strict=True):
        absorb(context, traced)
    builder.contexts[:] = contexts
    return builder.build(structure[1])


def _absorb(context: Context, traced: Context) -> None:
    context._move_on(traced._keys_made, traced._observations)


def _absorb_lanes(context: Context, traced: Context) -> None:
    each: list[list[Observation]] = [
        [(recorder, lane) for lane in zip(*values, strict=True)] for recorder, values in traced._observations
    ]
    context._move_on(
        traced._keys_made, [observation for lane in zip(*each, strict=True) for observation in lane]
    )


def vmap(function: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """The function that maps `function` over an axis of its arguments, as a loop with stacked results would.

    `in_axes` is one axis for all arguments, or a tuple with an entry for each positional one: an axis, None
    for an argument that all lanes share, or a tree of those. `out_axes` is an axis or a tree of them. Lanes
    always share modules and layouts, and a context unless it holds a stack of keys.
    """

    def mapped(*arguments: Any, **keywords: Any) -> Any:
        for_each = isinstance(in_axes, tuple | list)
        if for_each and len(in_axes) != len(arguments):
            raise ValueError(
                f"vmap: in_axes has {len(in_axes)} entries, for {len(arguments)} positional arguments"
            )
        inputs, outputs = Leaves("vmap", contexts=True), Leaves("vmap", numbers=True, contexts=True)
        structure = inputs.add(
            (arguments, keywords, scope.context), (in_axes, None if for_each else in_axes, None)
        )
        result_structure: Structure = ()

        def flat(tensors: list[Tensor]) -> list[Tensor]:
            nonlocal result_structure
            builder = Builder(tensors, inputs.layouts)
            result_structure = _call_traced(function, structure, builder, outputs, out_axes)
            return outputs.tensors

        results = native.vmap(flat, inputs.tensors, inputs.notes)
        for place, axis in enumerate(outputs.notes):
            require("vmap", "out_axes", out_axes, isinstance(axis, int), "an integer for each result")
            if axis != 0:
                results[place] = ops.moveaxis(results[place], 0, axis)
        return _finish(result_structure, Builder(results, outputs.layouts), inputs.contexts, _absorb_lanes)

    return wrapping("vmap", function, mapped)


class _Recorded:
    """The recordings for one set of arguments, and the captured modules as they were then."""

    def __init__(self) -> None:
        self.recordings = native.Recordings()
        self.captured: dict[int, tuple[object, Snapshot]] = {}

    def is_stale(self) -> bool:
        return any(Snapshot(module) != then for module, then in list(self.captured.values()))

    def noting_modules(self, arguments: Snapshot, function: Callable[[], Result]) -> Result:
        called: dict[int, object] = {}
        outer, scope.called = scope.called, called
        try:
            result = function()
        finally:
            scope.called = outer
        for module in called.values():
            known = [arguments, *(snapshot for _, snapshot in self.captured.values())]
            if not any(snapshot.covers(module) for snapshot in known):
                self.captured[id(module)] = module, Snapshot(module)
        return result


def compile(function: Function) -> Function:  # noqa: A001
    """The function that records the operations of `function`, and from then on replays them, fused.

    It records once for each set of shapes and types and of the arguments that are not tensors, and again when
    anything changes that is held by a module that it takes or calls. A tensor that `function` captures is a
    reference, so an optimizer's changes are seen; no other captured value is read again.
    """
    recordings: OrderedDict[object, _Recorded] = OrderedDict()
    lock, rules = threading.RLock(), Rules()

    def recordings_for(key: object) -> _Recorded:
        with lock:
            try:
                found = recordings.get(key)
            except TypeError as error:
                raise TypeError(
                    f"compile: an argument that is not a tensor must be hashable: {error}"
                ) from None
            if found is None or found.is_stale():
                found = recordings[key] = _Recorded()
                if len(recordings) > MOST_STRUCTURES:
                    recordings.popitem(last=False)
            return found

    def compiled(*arguments: Any, **keywords: Any) -> Any:
        inputs = Leaves("compile", modules=True, contexts=True)
        given = *arguments, *keywords.values(), scope.context
        if any(isinstance(each, Context) and each._building for each in given):
            return function(*arguments, **keywords)
        structure = inputs.add((arguments, keywords, scope.context))
        held = Snapshot(inputs.mutables) if inputs.mutables else NOTHING_HELD
        # A module that `function` captures may be the one that a transform around this call follows.
        for variable in scope.substituted:
            inputs.add_variable(variable, cast(Tensor, variable.value))

        def record(
            tensors: list[Tensor], layouts: list[Layout]
        ) -> tuple[list[Tensor], list[Layout], Structure]:
            outputs, builder = Leaves("compile", contexts=True), Builder(tensors, layouts)
            traced = functools.partial(_call_traced, function, structure, builder, outputs)
            result = found.noting_modules(held, lambda: _with_parameters(inputs, tensors, traced))
            return outputs.tensors, outputs.layouts, result

        found = recordings_for((structure, held, tuple(inputs.variables)))
        tensors, layouts, result = rules.during(
            lambda: found.recordings.compile(record, inputs.tensors, inputs.layouts)
        )
        if scope.called is not None:
            # A replay calls no module, and the recording around it must still know of them.
            used = *inputs.mutables, *(module for module, _ in found.captured.values())
            scope.called.update((id(module), module) for module in used)
        return _finish(result, Builder(tensors, layouts), inputs.contexts, _absorb)

    return cast(Function, wrapping("compile", function, compiled))


def custom_gradient(
    function: Function, rule: Callable[[tuple[Any, ...], Any, Any], Sequence[Any]]
) -> Function:
    """`function`, which `grad` differentiates by `rule` instead of by its operations.

    `rule(arguments, result, gradient)` gets the positional arguments, the result and the gradient of that. It
    returns a tuple with a gradient for each argument, or None for zero. Transforms apply to it too.
    """
    require("custom_gradient", "rule", rule, callable(rule), "a function")

    def call(*arguments: Any, **keywords: Any) -> Any:
        inputs, outputs = Leaves("custom_gradient", modules=True), Leaves("custom_gradient")
        structure = inputs.add(arguments)
        result_structure: Structure = ()

        def flat(tensors: list[Tensor]) -> list[Tensor]:
            nonlocal result_structure
            trees = Builder(tensors, inputs.layouts).build(structure)
            result_structure = outputs.add(
                _with_parameters(inputs, tensors, lambda: function(*trees, **keywords))
            )
            return outputs.tensors

        def flat_rule(tensors: list[Tensor], *of_result: list[Tensor]) -> list[Any]:
            trees = Builder(tensors, inputs.layouts).build(structure)
            result, gradient = (Builder(each, outputs.layouts).build(result_structure) for each in of_result)
            found = _with_parameters(inputs, tensors, lambda: rule(trees, result, gradient))
            fits = isinstance(found, tuple | list) and len(found) == len(trees)
            require("custom_gradient", "the rule's result", found, fits, f"a tuple of {len(trees)} gradients")
            matched = Leaves("custom_gradient", modules=True)
            matched.add(trees, found)
            return matched.notes

        results = native.custom_gradient(flat, (scope.rules or Rules()).stand_in(flat_rule), inputs.tensors)
        # A recording keeps the rule, which must not keep this call's values.
        inputs.tensors.clear()
        outputs.tensors.clear()
        return Builder(results, outputs.layouts).build(result_structure)

    return cast(Function, wrapping("custom_gradient", function, call))
