"""Samplers as layers, and the output layers that use them."""

from typing import Any

from plait._core import Tensor, ops
from plait._core import sampling as native
from plait._printing import brief
from plait._support import refuse_attribute, require
from plait._types import Samples, TensorLike
from plait.nn._context import Context
from plait.nn._layers import RowLayer, lend
from plait.nn._module import Module


class Sampler(Module):
    def _make(self, kind: str, /, **settings: Any) -> None:
        self._kind, self._settings = kind, settings
        self._native: native.Sampler = getattr(native, f"{kind}_sampler")(**settings)

    def __call__(self, true_classes: TensorLike, context: Context) -> Samples:
        require(type(self).__name__, "context", context, isinstance(context, Context), "a Context")
        return self._native.draw(context.next_key(), true_classes)

    def __setattr__(self, name: str, value: object) -> None:
        refuse_attribute(self, name)
        super().__setattr__(name, value)

    def _outline(self, seen: set[int]) -> str:
        shown = ", ".join(
            f"{name}={brief(value)}" for name, value in self._settings.items() if name != "counts"
        )
        return f"{type(self).__name__}({shown})"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_native": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._make(self._kind, **self._settings)


class RangeSampler(Sampler):
    _distribution: str

    def __init__(
        self, num_sampled: int, range_max: int, unique: bool = False, remove_accidental_hits: bool = False
    ) -> None:
        options = {"unique": unique, "remove_accidental_hits": remove_accidental_hits}
        self._make(self._distribution, num_sampled=num_sampled, range_max=range_max, **options)


class UniformSampler(RangeSampler):
    """`sampling.uniform` as a layer with its settings. Call it with the true classes and a context."""

    _distribution = "uniform"


class LogUniformSampler(RangeSampler):
    """`sampling.log_uniform` as a layer with its settings. Call it with the true classes and a context."""

    _distribution = "log_uniform"


class UnigramSampler(Sampler):
    """`sampling.unigram` as a layer, called with the true classes and a context."""

    def __init__(
        self,
        num_sampled: int,
        counts: TensorLike,
        power: float = 1.0,
        unique: bool = False,
        remove_accidental_hits: bool = False,
    ) -> None:
        options = {"power": power, "unique": unique, "remove_accidental_hits": remove_accidental_hits}
        self._make("unigram", num_sampled=num_sampled, counts=ops.asarray(counts, copy=True), **options)


class SampledOutput(RowLayer):
    def _make_with(self, kind: str, sampler: Sampler) -> None:
        require(
            kind, "sampler", sampler, isinstance(sampler, Sampler), "a sampler, such as LogUniformSampler"
        )
        self._make(kind, sampler=sampler)

    def _native_settings(self) -> dict[str, Any]:
        return {"sampler": self._settings["sampler"]._native}

    def loss(self, hidden: TensorLike, true_classes: TensorLike, context: Context | None = None) -> Tensor:
        """For each row: in training the sampled loss, and otherwise the exact cross entropy."""
        result: Tensor = lend(
            self._kind, context, lambda lent: self._layer().loss(hidden, true_classes, lent)
        )
        return result

    def top_k(self, hidden: TensorLike, k: int) -> tuple[Tensor, Tensor]:
        """For each row, the `k` highest logits and their classes."""
        result: tuple[Tensor, Tensor] = lend(
            self._kind, None, lambda lent: self._layer().top_k(hidden, k, lent)
        )
        return result


class SampledSoftmax(SampledOutput):
    """An output layer for the classes of a sampler's range. A call gives all their logits.

    `loss(hidden, true_classes, context)` is the sampled softmax in training, and otherwise the exact cross
    entropy. `top_k(hidden, k)` gives the highest logits and their classes.
    """

    def __init__(self, sampler: Sampler) -> None:
        self._make_with("SampledSoftmax", sampler)


class NCE(SampledOutput):
    """As `SampledSoftmax`, but it trains by noise-contrastive estimation."""

    def __init__(self, sampler: Sampler) -> None:
        self._make_with("NCE", sampler)
