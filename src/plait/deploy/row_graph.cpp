#include "plait/deploy/row_graph.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "plait/core/format.h"
#include "plait/deploy/rewrite.h"
#include "plait/deploy/rules.h"
#include "plait/transforms/scan.h"

namespace plait::deploy {
namespace {

bool same_constant(const Tensor& a, const Tensor& b) {
  if (a.identity() == b.identity()) return true;
  if (a.spec() != b.spec() || !b.has_values()) return false;
  return a.size() == 0 || std::memcmp(a.compact_on(Device::cpu).bytes(), b.compact_on(Device::cpu).bytes(),
                                      a.size() * size_of(a.dtype())) == 0;
}

// A function that turns the size of its batch into a number or a shape is recorded otherwise for another
// size.
void require_alike(const Graph& a, const Graph& b) {
  constexpr const char* kWhy = "a served model must treat batches of all sizes alike, but";
  if (a.nodes.size() != b.nodes.size() || a.outputs != b.outputs)
    fail("{} this one takes other steps for another size", kWhy);
  const auto same_input = [&](size_t first, size_t second) {
    return a.values[first].has_values() ? same_constant(a.values[first], b.values[second]) : first == second;
  };
  for (size_t index = 0; index < a.nodes.size(); ++index) {
    const Operation& first = *a.nodes[index].operation;
    const Operation& second = *b.nodes[index].operation;
    if (first.name() != second.name() || first.attributes() != second.attributes() ||
        !std::ranges::equal(a.nodes[index].inputs, b.nodes[index].inputs, same_input)) {
      fail("{} an argument of '{}' depends on the number of rows", kWhy, first.name());
    }
    if (const auto* scan = dynamic_cast<const Scan*>(&first))
      require_alike(scan->step(), dynamic_cast<const Scan&>(second).step());
  }
}

}  // namespace

std::vector<int64_t> Arguments::counts() const {
  std::vector<int64_t> counts;
  counts.reserve(layouts.size() + 1);
  counts.push_back(layouts[0].sequences());
  for (const Layout& layout : layouts) counts.push_back(layout.rows());
  return counts;
}

Tensors Arguments::flat() const {
  Tensors all;
  all.reserve(layouts.size() + values.size());
  for (const Layout& layout : layouts) all.push_back(layout.offsets());
  all.insert(all.end(), values.begin(), values.end());
  return all;
}

size_t RowGraph::space_of(size_t value) const {
  return std::ranges::find(counts, graph.values[value].shape(0)) - counts.begin();
}

RowGraph record_once(const Signature& signature, RowFunction model, const Recorder::Check& check,
                     int64_t least_count) {
  require_no_transform("serving");
  RowGraph recorded{signature, {}, {least_count}};
  Recorder recorder(check);
  Arguments arguments;
  for (size_t space = kTokens; space < signature.spaces.size(); ++space) {
    std::vector<int64_t> lengths(recorded.counts[signature.spaces[space].parent]);
    lengths[0] = recorded.counts.emplace_back(2 * recorded.counts.back() + 1);
    arguments.layouts.push_back(recorder.add_input(Layout(lengths)));
  }
  for (const Signature::Input& input : signature.inputs)
    arguments.values.push_back(
        recorder.add_input({Shape{recorded.counts[input.space]} + input.row, input.dtype}));

  const Level::Scope recording(&recorder);
  const Tensors outputs = model(arguments);
  if (std::ranges::count(outputs, nullptr, &Tensor::tracer) > 0)
    fail("a served model's results must depend on its input");
  Tensors borrowed;
  recorded.graph = recorder.finish(outputs, borrowed);
  if (!borrowed.empty()) fail("a served model cannot use a tensor that it kept from an earlier call");
  return recorded;
}

RowGraph record(const Signature& signature, RowFunction model) {
  const RowGraph recorded = record_once(signature, model, require_rule);
  require_alike(recorded.graph, record_once(signature, model, require_rule, 3).graph);
  return rewrite(recorded, [](const Site& /*site*/) { return Tensors(); });
}

std::vector<bool> depends_on_word_alone(const RowGraph& model) {
  const Graph& graph = model.graph;
  std::vector<bool> by_word(graph.values.size());
  auto input = graph.inputs.begin();
  for (size_t space = kTokens; space < model.signature.spaces.size(); ++space)
    by_word[*input++] = model.signature.spaces[space].parent != kSequences;
  for (const Signature::Input& given : model.signature.inputs) by_word[*input++] = given.by_word;
  for (const Graph::Node& node : graph.nodes) {
    const bool alone = std::ranges::all_of(
        node.inputs, [&](size_t place) { return by_word[place] || graph.values[place].has_values(); });
    for (const size_t place : node.results) by_word[place] = alone;
  }
  return by_word;
}

}  // namespace plait::deploy
