"""Trees of named variables."""

import functools
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import FunctionType
from typing import Any, TypeVar

from plait import io
from plait._core import Ragged, Tensor, ops
from plait._core import nn as native
from plait._scope import scope, with_values
from plait._support import require
from plait._types import DTypeLike, PathLike, Role, Rows, TensorLike
from plait.nn._context import Context, inherited
from plait.nn._variable import Variable

Self = TypeVar("Self", bound="Module")

MOST_DEPTH = 100
CONTAINERS = (list, tuple, dict)
VARIABLES = (native.Variable, Variable)


def _announced(method: Callable[..., Any]) -> Callable[..., Any]:
    """Hands a method's context on to the layers that it calls, and tells `compile` that the module ran."""

    @functools.wraps(method)
    def announced(self: object, /, *arguments: Any, **keywords: Any) -> Any:
        if scope.called is not None:
            scope.called[id(self)] = self
        outer = scope.context
        for argument in (*arguments, *keywords.values()) if keywords else arguments:
            if argument is not outer and isinstance(argument, Context):
                scope.context = argument
                try:
                    return method(self, *arguments, **keywords)
                finally:
                    scope.context = outer
        return method(self, *arguments, **keywords)

    return announced


class Module:
    """The base of layers and models. A subclass keeps its parts in attributes, and defines `__call__`.

    Its parts are the modules and variables among its attributes, also inside lists, tuples and dicts. One
    that stands in several places counts once, under its first name. As an argument of a transform, a module
    stands for its parameters. There is no need to call `super().__init__()`.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, member in list(vars(cls).items()):
            if isinstance(member, FunctionType) and (name == "__call__" or not name.startswith("_")):
                setattr(cls, name, _announced(member))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} defines no __call__(self, x, context)")

    def build(self: Self, key: TensorLike, *example: object, dtype: DTypeLike = "float32") -> Self:
        """Make the variables, by calling the module on an example and a context. Returns the module.

        They are made on the device of the key.
        """
        context = Context(key=key)
        context._building = ops.zeros((), dtype).dtype
        self(*example, context)
        return self

    def to(self: Self, device: str) -> Self:
        """Move a built module to "cpu" or "cuda", and return it. Make its optimizer afterwards."""
        variables = self._named_variables()
        values_of(variables)  # raises unless all are built
        for variable in variables.values():
            variable.move_to(device)
        return self

    def parameters(self) -> dict[str, Tensor]:
        """The learned variables that are not frozen, by name. Optimizers change these very tensors."""
        return values_of(learned(self._named_variables()))

    def state(self) -> dict[str, Tensor]:
        """The parameters, frozen or not, and the running statistics: all that a saved model needs."""
        return values_of(self._named_variables())

    def roles(self) -> dict[str, Role]:
        """The role of each variable, by name."""
        return {name: variable.role for name, variable in self._named_variables().items()}

    def freeze(self: Self, names: str | Sequence[str] = (), roles: Role | Sequence[Role] = ()) -> Self:
        """Stop learning the parameters that lie under one of `names` and have one of `roles`; by default all.

        No gradient is computed for them. Make the optimizer afterwards. Returns the module.
        """
        for variable in self._select("freeze", names, roles):
            variable.set_frozen(True)
        return self

    def unfreeze(self: Self, names: str | Sequence[str] = (), roles: Role | Sequence[Role] = ()) -> Self:
        """Undo `freeze` for those parameters; by default all. Make a new optimizer. Returns the module."""
        for variable in self._select("unfreeze", names, roles):
            variable.set_frozen(False)
        return self

    def load_state(self, state: Mapping[str, TensorLike]) -> None:
        """Replace the values of a built module. Nothing changes unless all names, shapes and types match."""
        native.load_state(self.state(), state)

    def save(self, path: PathLike) -> None:
        """Write the state to a safetensors file."""
        io.write_safetensors(path, self.state())

    def load(self, path: PathLike) -> None:
        """Replace the values of a built module by those of a safetensors file."""
        self.load_state(io.read_safetensors(path))

    def apply(self, parameters: Mapping[str, TensorLike], *arguments: Any, **keywords: Any) -> Any:
        """Call the module with other values for some of its variables."""
        require("apply", "parameters", parameters, isinstance(parameters, Mapping), "a dict")
        own = self._named_variables()
        if unknown := [name for name in parameters if name not in own]:
            raise ValueError(f"apply: the module has no variable {unknown[0]}")
        values = [ops.asarray(value) for value in parameters.values()]
        return with_values([own[name] for name in parameters], values, lambda: self(*arguments, **keywords))

    def __repr__(self) -> str:
        return self._outline(set())

    def _parts(self) -> Iterable[tuple[object, object]]:
        return vars(self).items()

    def _select(self, caller: str, names: object, roles: object) -> list[native.Variable]:
        variables = self._named_variables()
        return [variables[name] for name in native.select(caller, list(self.roles().items()), names, roles)]

    def _outline(self, seen: set[int]) -> str:
        if id(self) in seen:
            return f"{type(self).__name__}(...)"
        seen.add(id(self))
        lines = "".join(f"{name}: {part._outline(seen)}\n" for name, part in _modules_among(self._parts()))
        return (
            f"{type(self).__name__}(\n{textwrap.indent(lines, '  ')})"
            if lines
            else f"{type(self).__name__}()"
        )

    def _recorded_attributes(self) -> Iterable[tuple[object, object]]:
        """All that a recording of the module depends on, for a Snapshot."""
        return self._parts()

    def _named_variables(self) -> dict[str, native.Variable]:
        walk = _Walk()
        walk.visit("", self._parts(), 0)
        return walk.variables


class _Walk:
    def __init__(self) -> None:
        self.variables: dict[str, native.Variable] = {}
        self._seen: set[int] = set()

    def visit(self, prefix: str, parts: Iterable[tuple[object, object]], depth: int) -> None:
        if depth > MOST_DEPTH:
            raise ValueError(f"modules nest at most {MOST_DEPTH} deep")
        for name, part in parts:
            if isinstance(part, VARIABLES):
                self._add(f"{prefix}{name}", part._native if isinstance(part, Variable) else part)
            elif id(part) not in self._seen and (
                isinstance(part, Module) or (isinstance(part, CONTAINERS) and _may_hold_parts(part))
            ):
                self._seen.add(id(part))
                self.visit(f"{prefix}{name}.", _members(part), depth + 1)

    def _add(self, name: str, variable: native.Variable) -> None:
        identity = variable.identity
        if identity not in self._seen:
            self._seen.add(identity)
            if self.variables.setdefault(name, variable) is not variable:
                raise ValueError(f"two variables have the name {name}")


def _members(part: Any) -> Iterable[tuple[object, object]]:
    if isinstance(part, Module):
        return part._parts()
    return part.items() if isinstance(part, dict) else enumerate(part)


def _may_hold_parts(container: Any) -> bool:
    """Passes over a vocabulary at the speed of C."""
    if len(container) < 100:
        return True
    types = set(map(type, container.values() if isinstance(container, dict) else container))
    return any(issubclass(each, (Module, Variable, *CONTAINERS)) for each in types)


def _modules_among(parts: Iterable[tuple[object, object]]) -> Iterator[tuple[object, Module]]:
    for name, part in parts:
        if isinstance(part, Module):
            yield name, part
        elif isinstance(part, CONTAINERS):
            yield from ((f"{name}.{key}", each) for key, each in _members(part) if isinstance(each, Module))


def learned(variables: dict[str, native.Variable]) -> dict[str, native.Variable]:
    return {name: variable for name, variable in variables.items() if variable.learned}


def values_of(variables: dict[str, native.Variable]) -> dict[str, Tensor]:
    values = {}
    for name, variable in variables.items():
        if (value := variable.value) is None:
            raise ValueError(f"the variable {name} has no value yet; build the model first")
        values[name] = value
    return values


class Sequential(Module):
    """Runs modules, or functions of an input and a context, in turn. Their names are their positions."""

    def __init__(self, *layers: Callable[[Any, Context], Any]) -> None:
        for layer in layers:
            require(
                "Sequential",
                "each argument",
                layer,
                callable(layer) and not isinstance(layer, type),
                "a layer",
            )
        self.layers = list(layers)

    def __call__(self, x: Any, context: Context | None = None) -> Any:
        context = inherited(context)
        for layer in self.layers:
            x = layer(x, context)
        return x

    def __getitem__(self, index: int) -> Any:
        return self.layers[index]

    def _parts(self) -> Iterable[tuple[object, object]]:
        return [*enumerate(self.layers), *(item for item in vars(self).items() if item[0] != "layers")]


class Map(Module):
    """Applies a function of a tensor, such as `plait.relu`, to the rows of a batch."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        require("Map", "function", function, callable(function), "a function")
        self.function = function

    def __call__(self, x: Rows, context: Context | None = None) -> Rows:
        return x.with_values(self.function(x.values)) if isinstance(x, Ragged) else self.function(x)
