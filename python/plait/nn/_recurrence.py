"""Recurrence over a cell that is written in Python."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from plait._core import Ragged, Tensor
from plait._core import nn as native
from plait._scope import Rules, in_new_trace
from plait._snapshot import Snapshot
from plait._support import require, weak_call
from plait._types import DType
from plait.nn._context import Context, Observation
from plait.nn._defaults import or_defaults
from plait.nn._layers import call_on_batch
from plait.nn._module import Module

# What the cell held, and the layer with the recordings for that.
Made: TypeAlias = tuple[Snapshot, native.Layer, Rules]
# The results, the number of keys made, and the observations.
Outcome: TypeAlias = tuple[Sequence[Tensor], int, list[Observation]]


class Cell(Module):
    """One step of a recurrence. A subclass sets `state_widths` and defines `step`.

    Its tensors have a row for each sequence that is still running.
    """

    # The width of each part of the state. The first part is the output.
    state_widths: Sequence[int]

    def prepare(self, x: Tensor, context: Context) -> Tensor:
        """Runs once over all tokens, and gives what `step` gets as x. An input product is faster here."""
        return x

    def step(self, x: Tensor, state: Sequence[Tensor], context: Context) -> Sequence[Tensor]:
        """The parts of the next state."""
        raise NotImplementedError(f"{type(self).__name__} defines no step(self, x, state, context)")


class Recurrence(Module):
    """Runs a cell along each sequence, from a state that `initial_state` fills.

    The step is compiled, so Python runs it only once for each number of rows, and again if anything that
    the cell holds changes. Set `compiled=False` for a step that reads values or has side effects.
    """

    def __init__(
        self,
        cell: Cell,
        *,
        initial_state: float | None = None,
        backwards: bool = False,
        compiled: bool = True,
    ) -> None:
        require("Recurrence", "cell", cell, isinstance(cell, Cell), "a Cell")
        self.cell = cell
        self.initial_state = or_defaults(initial_state=initial_state)["initial_state"]
        self.backwards, self.compiled = backwards, compiled
        self._made: Made | None = None

    def __call__(self, x: Ragged, context: Context | None = None) -> Ragged:
        _, layer, rules = self._current()
        result: Ragged = rules.during(lambda: call_on_batch("Recurrence", layer, x, context))
        return result

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_made": None}

    def _parts(self) -> Iterable[tuple[object, object]]:
        return [item for item in vars(self).items() if item[0] != "_made"]

    def _current(self) -> Made:
        snapshot, made = Snapshot(self), self._made
        if made is None or made[0] != snapshot:
            widths = getattr(self.cell, "state_widths", ())
            require("Recurrence", "the cell's state_widths", widths, bool(widths), "a list of widths")
            methods = weak_call(self, "_prepare"), weak_call(self, "_step")
            options = self.initial_state, self.backwards, self.compiled
            layer = native.Recurrence(widths, list(self._named_variables().values()), *methods, *options)
            made = self._made = snapshot, layer, Rules()
        return made

    def _prepare(self, inputs: list[Tensor], *of_context: Any) -> Outcome:
        context = _own_context(*of_context)
        return [self.cell.prepare(inputs[0], context)], context._keys_made, context._observations

    def _step(self, inputs: list[Tensor], building: DType | None, *of_context: Any) -> Outcome:
        def step() -> Outcome:
            context = _own_context(building, *of_context)
            state = self.cell.step(inputs[0], inputs[1:], context)
            return [state] if isinstance(state, Tensor) else state, context._keys_made, context._observations

        if building or not self.compiled:
            return step()
        return in_new_trace(step, list(self._named_variables().values()))


def _own_context(building: DType | None, training: bool, key: Tensor | None, keys: Tensor | None) -> Context:
    context = Context(training, key)
    context._building, context._earlier_keys = building, 0 if keys is None else keys
    return context
