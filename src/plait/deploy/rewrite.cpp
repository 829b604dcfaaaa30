#include "plait/deploy/rewrite.h"

#include <algorithm>
#include <ranges>

#include "plait/ops/elementwise.h"
#include "plait/ops/views.h"

namespace plait::deploy {
namespace {

Tensor as_served(const Tensor& constant) {
  return astype(to_device(constant, Device::cpu), std::min(constant.dtype(), DType::float32));
}

std::vector<bool> reaching_other_rows(const Graph& graph) {
  std::vector<bool> reaches(graph.values.size());
  for (const Graph::Node& node : graph.nodes | std::views::reverse) {
    if (!rule_for(node.operation->name()).mixes_rows() &&
        std::ranges::none_of(node.results, [&](size_t place) -> bool { return reaches[place]; }))
      continue;
    for (const size_t place : node.inputs) reaches[place] = true;
  }
  return reaches;
}

Tensors replay(const Graph& graph, const Arguments& arguments, const std::vector<bool>& by_word, Pass pass) {
  Tensors live = graph.start(arguments.flat());
  for (size_t place = 0; place < live.size(); ++place) {
    if (graph.values[place].has_values()) live[place] = as_served(live[place]);
  }
  const std::vector<bool> reaches = reaching_other_rows(graph);
  std::vector<const Graph::Node*> producers(live.size());
  for (const Graph::Node& node : graph.nodes) {
    const auto replay_step = [&](const Tensor& x, Tensors values) {
      const Graph& inner = dynamic_cast<const Scan&>(*node.operation).step();
      values.insert(values.begin(), x);
      return replay(inner, {{}, values}, std::vector<bool>(inner.values.size()), pass);
    };
    const ScanStep step = replay_step;
    const Call call{node.operation->name(), node.operation->attributes(), pick(live, node.inputs),
                    arguments.layouts, &step};
    Tensors results = pass({graph, node, call, live, producers, by_word, reaches});
    if (results.empty()) results = apply(call);
    for (size_t i = 0; i < results.size(); ++i) {
      live[node.results[i]] = results[i];
      producers[node.results[i]] = &node;
    }
  }
  return pick(live, graph.outputs);
}

}  // namespace

const Graph::Node* Site::producer(size_t value, std::string_view name) const {
  return producers[value] != nullptr && producers[value]->operation->name() == name ? producers[value]
                                                                                    : nullptr;
}

RowGraph rewrite(const RowGraph& model, Pass pass, const Recorder::Check& check) {
  const std::vector<bool> by_word = depends_on_word_alone(model);
  return record_once(
      model.signature,
      [&](const Arguments& arguments) { return replay(model.graph, arguments, by_word, pass); }, check);
}

}  // namespace plait::deploy
