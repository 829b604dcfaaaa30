"""A deep-learning toolkit for language data: tensors, ragged batches, transforms, layers and optimizers."""

from plait import _pickling as _pickling
from plait import data as data
from plait import distributed as distributed
from plait import io as io
from plait import nn as nn
from plait import optim as optim
from plait import random as random
from plait import sampling as sampling
from plait import sparse as sparse
from plait import text as text
from plait._core import Layout as Layout
from plait._core import Ragged as Ragged
from plait._core import Tensor as Tensor
from plait._core import version as _version
from plait._core.ops import *  # noqa: F403
from plait._encoder import Encoder as Encoder
from plait._operations import einsum as einsum
from plait._operations import unique as unique
from plait._server import Server as Server
from plait._subwords import Piece as Piece
from plait._subwords import Subwords as Subwords
from plait._tagger import Tagger as Tagger
from plait._tagger import crossval as crossval
from plait._tagger import distill as distill
from plait._tagger import import_tagger as import_tagger
from plait._tagger import load as load
from plait._tagger import score_tags as score_tags
from plait._tagger import train as train
from plait._transforms import compile as compile  # noqa: A004
from plait._transforms import custom_gradient as custom_gradient
from plait._transforms import grad as grad
from plait._transforms import stop_gradient as stop_gradient
from plait._transforms import value_and_grad as value_and_grad
from plait._transforms import vmap as vmap
from plait._tree import tree_map as tree_map
from plait._types import CrfSpan as CrfSpan
from plait._types import DType as DType
from plait._types import LstmPass as LstmPass
from plait._types import SparseTargets as SparseTargets

__version__ = _version

bool = DType.bool  # noqa: A001
int32 = DType.int32
int64 = DType.int64
float32 = DType.float32
float64 = DType.float64
