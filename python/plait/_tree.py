"""Takes nested arguments and results apart into flat lists, and puts them together again."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from plait._core import Layout, Ragged, Tensor, ops
from plait._core import nn as native
from plait._core.sparse import Matrix
from plait._printing import brief
from plait._support import Exact, Same
from plait.nn._context import Context
from plait.nn._module import Module, learned, values_of

MOST_DEPTH = 100

# A tree without its leaves: a method of Builder, then that method's arguments. It is hashable if the values
# that pass through unchanged are, and then equal only for trees that a recording cannot tell apart.
Structure: TypeAlias = tuple[Any, ...]


class Pattern:
    """A sparse matrix without its values. Equal for those that share a pattern and a format."""

    def __init__(self, matrix: Matrix) -> None:
        identity, self.matrix = matrix._pattern()
        self._key = identity, matrix.format

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pattern) and other._key == self._key


class Leaves:
    """Collects the tensors and layouts of trees. The flags say what else counts as holding tensors.

    A note may come with a tree, to be handed to each of its tensors. Where the note is a container too, each
    child gets its own part.
    """

    def __init__(
        self, name: str, *, numbers: bool = False, modules: bool = False, contexts: bool = False
    ) -> None:
        self.tensors: list[Tensor] = []
        self.notes: list[Any] = []
        self.layouts: list[Layout] = []
        self.contexts: list[Context] = []
        # By identity: each variable, and the place of its value among the tensors.
        self.variables: dict[int, tuple[native.Variable, int]] = {}
        # Whether a context stands for what layers did to it, and not for its key.
        self.outgoing = False
        # The modules, and the other objects that pass through and could change.
        self.mutables: list[object] = []
        self._name, self._numbers, self._modules, self._contexts = name, numbers, modules, contexts
        self._layout_places: dict[int, int] = {}

    def add(self, tree: Any, note: Any = None, depth: int = 0) -> Structure:
        kind = type(tree)
        if kind is Tensor:
            return Builder.tensor, self._add_tensor(tree, note)
        if kind is Ragged:
            values = self._add_tensor(tree.values, note.values if isinstance(note, Ragged) else note)
            return Builder.ragged, values, self._add_layout(tree.layout)
        if kind is Layout:
            return Builder.layout, self._add_layout(tree)
        if kind is Matrix:
            values = self._add_tensor(tree.values, note.values if isinstance(note, Matrix) else note)
            return Builder.sparse, values, Pattern(tree)
        if depth > MOST_DEPTH:
            raise ValueError(f"{self._name}: a tree holds itself, or nests more than {MOST_DEPTH} deep")
        if isinstance(tree, tuple | list):
            return Builder.sequence, kind, self._add_children(range(len(tree)), tree, note, depth)
        if isinstance(tree, dict):
            keys = tuple(tree)
            return Builder.mapping, Exact(keys), self._add_children(keys, tree.values(), note, depth)
        if isinstance(tree, Module):
            return self._add_module(tree, note) if self._modules else (Builder.static, Same(tree))
        if isinstance(tree, Context):
            return self._add_context(tree, note) if self._contexts else (Builder.static, Same(tree))
        if _is_array(kind) or (self._numbers and isinstance(tree, int | float)):
            return Builder.tensor, self._add_tensor(ops.asarray(tree), note)
        if dataclasses.is_dataclass(kind):
            names = tuple(field.name for field in dataclasses.fields(kind))
            if isinstance(note, kind):
                note = {name: getattr(note, name) for name in names}
            fields = [getattr(tree, name) for name in names]
            return Builder.record, kind, names, self._add_children(names, fields, note, depth)
        if kind.__eq__ is object.__eq__ and tree is not None:  # type: ignore[comparison-overlap]
            self.mutables.append(tree)
        return Builder.static, Exact(tree)

    def add_variable(self, variable: native.Variable, value: Tensor, note: Any = None) -> int:
        identity = variable.identity
        if identity not in self.variables:
            self.variables[identity] = variable, self._add_tensor(value, note)
        return self.variables[identity][1]

    def _add_tensor(self, tensor: Tensor, note: Any) -> int:
        self.tensors.append(tensor)
        self.notes.append(note)
        return len(self.tensors) - 1

    def _add_layout(self, layout: Layout) -> int:
        place = self._layout_places.setdefault(layout._identity, len(self.layouts))
        if place == len(self.layouts):
            self.layouts.append(layout)
        return place

    def _notes_for(self, keys: Sequence[Any], note: Any) -> Sequence[Any]:
        if not isinstance(note, dict | list | tuple):
            return [note] * len(keys)
        if set(note if isinstance(note, dict) else range(len(note))) != set(keys):
            raise ValueError(
                f"{self._name}: {brief(note)} does not match a tree with the keys {brief(list(keys))}"
            )
        return [note[key] for key in keys]

    def _add_children(self, keys: Sequence[Any], children: Iterable[Any], note: Any, depth: int) -> Structure:
        pairs = zip(children, self._notes_for(keys, note), strict=True)
        return tuple([self.add(child, own, depth + 1) for child, own in pairs])

    def _add_module(self, module: Module, note: Any) -> Structure:
        self.mutables.append(module)
        variables = module._named_variables()
        values = values_of(learned(variables))
        pairs = zip(values, self._notes_for(list(values), note), strict=True)
        places = tuple([(name, self.add_variable(variables[name], values[name], own)) for name, own in pairs])
        return Builder.module, Same(module), places

    def _add_context(self, context: Context, note: Any) -> Structure:
        if context in self.contexts:
            return Builder.known_context, self.contexts.index(context)
        self.contexts.append(context)
        key = context._key
        if self.outgoing:
            observed = tuple((recorder, self.add(values, 0)) for recorder, values in context._observations)
            return Builder.used_context, context.training, self.add(key, 0), context._keys_made, observed
        count = context._key_count()
        # Only a stack of keys has lanes.
        lanes = note if key is None or key.ndim > 1 else None
        counted = self.add(None if count is None else ops.asarray(count))
        return Builder.context, context.training, self.add(key, lanes), counted


def _is_array(kind: type) -> bool:
    return hasattr(kind, "__dlpack__") or (hasattr(kind, "__array_interface__") and not issubclass(kind, str))


class Builder:
    """Makes trees from structures and new leaves."""

    def __init__(
        self, tensors: Sequence[Any], layouts: Sequence[Layout], *, modules_as_dicts: bool = False
    ) -> None:
        self.contexts: list[Context] = []
        self._tensors, self._layouts, self._modules_as_dicts = tensors, layouts, modules_as_dicts

    def build(self, structure: Structure) -> Any:
        return structure[0](self, *structure[1:])

    def tensor(self, place: int) -> Any:
        return self._tensors[place]

    def layout(self, place: int) -> Layout:
        return self._layouts[place]

    def ragged(self, values: int, layout: int) -> Ragged:
        return Ragged(self._tensors[values], self._layouts[layout])

    def sparse(self, values: int, pattern: Pattern) -> Any:
        return pattern.matrix.with_values(self._tensors[values])

    def sequence(self, kind: Any, children: Structure) -> Any:
        built = [self.build(child) for child in children]
        return kind._make(built) if hasattr(kind, "_fields") else kind(built)

    def mapping(self, keys: Exact, children: Structure) -> dict[Any, Any]:
        return {key: self.build(child) for key, child in zip(keys.value, children, strict=True)}

    def record(self, kind: type, names: tuple[str, ...], children: Structure) -> object:
        record: object = object.__new__(kind)
        for name, child in zip(names, children, strict=True):
            object.__setattr__(record, name, self.build(child))
        return record

    def static(self, held: Exact | Same) -> Any:
        return held.value

    def module(self, held: Same, places: tuple[tuple[str, int], ...]) -> Any:
        return (
            {name: self._tensors[place] for name, place in places} if self._modules_as_dicts else held.value
        )

    def context(self, training: bool, key: Structure, count: Structure) -> Context:
        context = Context(training, self.build(key))
        if context._key is not None:
            context._earlier_keys = self.build(count)
        self.contexts.append(context)
        return context

    def used_context(self, training: bool, key: Structure, keys_made: int, observed: Structure) -> Context:
        context = Context(training, self.build(key))
        context._keys_made = keys_made
        context._observations = [(recorder, self.build(values)) for recorder, values in observed]
        self.contexts.append(context)
        return context

    def known_context(self, place: int) -> Context:
        return self.contexts[place]


def tree_map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Apply `function` to each tensor of a tree, with those at the same place in the others.

    A module stands for its parameters, and becomes a dict.
    """
    leaves = Leaves("tree_map", modules=True)
    structure = leaves.add(tree)
    columns = [leaves.tensors]
    for other in others:
        matched = Leaves("tree_map", modules=True)
        matched.add(tree, tree_map(lambda tensor: tensor, other))
        if not all(isinstance(note, Tensor) for note in matched.notes):
            raise ValueError(f"tree_map: {brief(other)} has no tensor where the first tree has one")
        columns.append(matched.notes)
    results = [function(*tensors) for tensors in zip(*columns, strict=True)]
    return Builder(results, leaves.layouts, modules_as_dicts=True).build(structure)
