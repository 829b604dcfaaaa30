#pragma once

#include <vector>

#include "plait/deploy/row_graph.h"
#include "plait/deploy/rules.h"

// A pass records a graph anew, and puts other operations in the place of some.
namespace plait::deploy {

// A node of the old graph, at the time that its turn has come.
struct Site {
  const Graph& graph;
  const Graph::Node& node;
  const Call& call;                                  // with the new graph's tensors
  const Tensors& live;                               // the new tensor of each old value so far
  const std::vector<const Graph::Node*>& producers;  // of each old value; null for inputs and constants
  const std::vector<bool>& by_word;
  const std::vector<bool>& reaches_other_rows;

  // The node that made a value, if its operation has that name.
  const Graph::Node* producer(size_t value, std::string_view name) const;
};

// Gives what stands for the node's results, or nothing to keep the node.
using Pass = FunctionRef<Tensors(const Site& site)>;

// What no output needs any longer is dropped. The new graph is in float32 and on the CPU.
RowGraph rewrite(const RowGraph& model, Pass pass, const Recorder::Check& check = require_rule);

}  // namespace plait::deploy
