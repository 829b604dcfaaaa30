"""Layers over ragged batches, and the parts from which to write more."""

from plait.nn._context import Context
from plait.nn._defaults import defaults
from plait.nn._layers import (
    CRF,
    GRU,
    LSTM,
    BatchNorm,
    Bidirectional,
    Conv1d,
    CrossAttention,
    Dense,
    Dropout,
    Embedding,
    First,
    Last,
    LayerNorm,
    Lookahead,
    MaxPool,
    MeanPool,
    Positions,
    SelfAttention,
    Spelling,
    Stabilizer,
)
from plait.nn._module import Map, Module, Sequential
from plait.nn._recurrence import Cell, Recurrence
from plait.nn._sampled import NCE, LogUniformSampler, SampledSoftmax, UniformSampler, UnigramSampler
from plait.nn._variable import Variable, constant, glorot_uniform, normal

__all__ = [
    "CRF",
    "GRU",
    "LSTM",
    "NCE",
    "BatchNorm",
    "Bidirectional",
    "Cell",
    "Context",
    "Conv1d",
    "CrossAttention",
    "Dense",
    "Dropout",
    "Embedding",
    "First",
    "Last",
    "LayerNorm",
    "LogUniformSampler",
    "Lookahead",
    "Map",
    "MaxPool",
    "MeanPool",
    "Module",
    "Positions",
    "Recurrence",
    "SampledSoftmax",
    "SelfAttention",
    "Sequential",
    "Spelling",
    "Stabilizer",
    "UniformSampler",
    "UnigramSampler",
    "Variable",
    "constant",
    "defaults",
    "glorot_uniform",
    "normal",
]
