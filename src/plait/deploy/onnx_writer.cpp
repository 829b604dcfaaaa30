#include "plait/deploy/onnx_writer.h"

#include <algorithm>
#include <ranges>

#include "plait/deploy/folding.h"
#include "plait/kernels/narrow.h"

namespace plait::deploy {
namespace {

using io::OnnxGraph;
using Extents = std::vector<OnnxGraph::Extent>;

// As a caller pads a space's rows: an axis for it, after one for each space above it.
Extents axes_of(const Signature& signature, size_t space) {
  Extents axes = space == kSequences ? Extents() : axes_of(signature, signature.spaces[space].parent);
  axes.emplace_back(signature.spaces[space].name);
  return axes;
}

class PaddedInputs {
 public:
  PaddedInputs(OnnxGraph& graph, const Signature& signature)
      : graph_(graph), spaces_(signature.spaces.size()) {
    for (const Signature::Input& input : signature.inputs) {
      Extents axes = axes_of(signature, input.space);
      axes.insert(axes.end(), input.row.begin(), input.row.end());
      given_.push_back(graph.input(input.name, input.dtype, axes));
    }
    for (size_t space = 0; space < spaces_.size(); ++space) {
      if (space == kSequences || std::ranges::count(signature.inputs, space, &Signature::Input::space) > 0)
        pad(signature, space);
    }
    names_.resize(spaces_.size() - 1);
    for (size_t place = 0; const Signature::Input& input : signature.inputs) {
      const OnnxName row = graph.integers({input.row.begin(), input.row.end()});
      names_.push_back(reshaped(given_[place++], joined({spaces_[input.space].grid, row})));
    }
  }

  const std::vector<PaddedSpace>& spaces() const { return spaces_; }
  // In the order of the graph's inputs. Layouts have none.
  const OnnxNames& names() const { return names_; }

 private:
  OnnxName joined(const OnnxNames& lists) { return graph_("Concat", lists, {{"axis", int64_t{0}}}); }
  OnnxName reshaped(const OnnxName& x, const OnnxName& shape) {
    return graph_("Reshape", {x, shape}, {{"allowzero", int64_t{1}}});
  }

  // The extent of a space's own axis, as a list of one.
  OnnxName extent_of(const Signature& signature, size_t space) {
    const auto input = space == kSequences
                           ? signature.inputs.begin()
                           : std::ranges::find(signature.inputs, space, &Signature::Input::space);
    const int64_t axis = std::ssize(axes_of(signature, space)) - 1;
    return graph_("Shape", {given_.at(input - signature.inputs.begin())},
                  {{"start", axis}, {"end", axis + 1}});
  }

  void pad(const Signature& signature, size_t space) {
    PaddedSpace& padded = spaces_[space];
    const OnnxName one = graph_.integers({1});
    const OnnxName extent = extent_of(signature, space);
    if (space == kSequences) {
      padded.grid = joined({extent, one});
      return;
    }
    const Signature::Space& described = signature.spaces[space];
    const PaddedSpace& parent = spaces_[described.parent];
    const OnnxName groups = graph_("ReduceProd", {parent.grid});
    OnnxName lengths =
        reshaped(graph_.input(described.lengths_name, DType::int64, axes_of(signature, described.parent)),
                 parent.grid);
    if (!parent.real.empty()) lengths = graph_("Where", {parent.real, lengths, graph_.scalar<int64_t>(0)});
    const OnnxName range =
        graph_("Range", {graph_.scalar<int64_t>(0), graph_("Squeeze", {extent}), graph_.scalar<int64_t>(1)});
    padded = {
        .groups_name = space == kTokens ? signature.spaces[kSequences].name : "groups_of_" + described.name,
        .grid = joined({groups, extent}),
        .parent_grid = parent.grid,
        .lengths = reshaped(lengths, joined({groups, one})),
        .positions = graph_("Unsqueeze", {range, graph_.integers({0})})};
    padded.real = graph_("Less", {padded.positions, padded.lengths});
  }

  OnnxGraph& graph_;
  std::vector<PaddedSpace> spaces_;
  OnnxNames given_, names_;
};

OnnxNames write_nodes(OnnxGraph& onnx, const Graph& graph, const OnnxNames& inputs,
                      FunctionRef<const PaddedSpace*(const Graph::Node&)> space_of) {
  OnnxNames names(graph.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) names[graph.inputs[i]] = inputs[i];
  const auto name_of = [&](size_t place) {
    if (names[place].empty()) names[place] = onnx.constant(kernels::widened(graph.values[place]));
    return names[place];
  };
  for (const Graph::Node& node : graph.nodes) {
    const Call call{node.operation->name(), node.operation->attributes(), pick(graph.values, node.inputs)};
    const auto input = [&](size_t index) { return name_of(node.inputs[index]); };
    const OnnxNames results =
        write_operation({onnx, call, *node.operation, input, graph.values[node.results[0]], space_of(node)});
    for (size_t i = 0; i < results.size(); ++i) names[node.results[i]] = results[i];
  }
  OnnxNames outputs;
  for (const size_t place : graph.outputs) outputs.push_back(name_of(place));
  return outputs;
}

}  // namespace

OnnxNames write_step(OnnxGraph& graph, const Graph& step, const OnnxNames& inputs) {
  return write_nodes(graph, step, inputs,
                     [](const Graph::Node& /*node*/) -> const PaddedSpace* { return nullptr; });
}

OnnxModel write_onnx(OnnxGraph& graph, const RowGraph& model) {
  const RowGraph folded = with_scales_folded(model);
  const PaddedInputs inputs(graph, folded.signature);
  const auto space_of = [&](const Graph::Node& node) {
    for (const size_t input : node.inputs | std::views::reverse) {
      for (size_t space = kTokens; space < inputs.spaces().size(); ++space) {
        if (input == folded.graph.inputs[space - 1]) return &inputs.spaces()[space];
      }
    }
    return &inputs.spaces()[folded.space_of(node.results[0])];
  };
  return {write_nodes(graph, folded.graph, inputs.names(), space_of), inputs.spaces()[kTokens]};
}

}  // namespace plait::deploy
