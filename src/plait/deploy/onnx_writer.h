#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "plait/deploy/row_graph.h"
#include "plait/deploy/rules.h"
#include "plait/io/onnx.h"

// Writes a model in ONNX, over padded batches. There the rows of a space are (groups, steps, ...): a group
// for each row of the parent space, padded to equal steps. The sequences of a batch are (batch, 1, ...).
namespace plait::deploy {

using OnnxName = io::OnnxGraph::Name;
using OnnxNames = io::OnnxGraph::Names;

struct PaddedSpace {
  std::string groups_name;
  OnnxName grid;         // the list (groups, steps)
  OnnxName parent_grid;  // that of the parent space
  OnnxName lengths;      // (groups, 1)
  OnnxName positions;    // (1, steps)
  OnnxName real;         // (groups, steps), false for padding
};

// An operation on its way into an ONNX graph.
struct OnnxCall {
  io::OnnxGraph& graph;
  const Call& call;  // its inputs are constants or placeholders
  const Operation& operation;
  FunctionRef<OnnxName(size_t input)> input;
  const Tensor& result;      // the first one's placeholder
  const PaddedSpace* space;  // that of its last layout, or else of its result; null in the step of a scan
};

// Throws, and names the operation, if ONNX has no form for it.
OnnxNames write_operation(const OnnxCall& onnx);

// For the step of a scan. The inputs are (groups, 1, ...).
OnnxNames write_step(io::OnnxGraph& graph, const Graph& step, const OnnxNames& inputs);

struct OnnxModel {
  OnnxNames results;
  PaddedSpace tokens;
};

// Declares the inputs of the signature and the lengths of its spaces, and writes all operations.
OnnxModel write_onnx(io::OnnxGraph& graph, const RowGraph& model);

}  // namespace plait::deploy
