"""Lets pickle and copy take tensors and the compiled functions."""

import copyreg
import weakref
from typing import Any

from plait import io
from plait._core import Tensor, ops
from plait._core import data as native


class _Values:
    """Stands for one tensor while it is pickled or copied, and comes back as a tensor.

    Python may have many handles on a tensor, such as a model's and its optimizer's. They all name one of
    these, so they are one tensor afterwards too.
    """

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        return io._unpickle, (native.to_safetensors({"tensor": self.tensor}),)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.tensor.copy()


_by_identity: weakref.WeakValueDictionary[int, _Values] = weakref.WeakValueDictionary()


def reduce_tensor(tensor: Tensor) -> tuple[object, tuple[_Values]]:
    return _itself, (_by_identity.setdefault(tensor._identity, _Values(tensor)),)


def _itself(tensor: Tensor) -> Tensor:
    return tensor


def _by_name(function: Any) -> str:
    return str(function.__qualname__)


# As Python's own functions are pickled. A module may hold one, as in Map(plait.relu).
copyreg.pickle(type(ops.relu), _by_name)
copyreg.pickle(type(Tensor.sum), _by_name)
