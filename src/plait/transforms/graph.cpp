#include "plait/transforms/graph.h"

#include <algorithm>
#include <utility>

#include "plait/core/storage.h"

#include "plait/core/format.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

// Offsets that tell when someone reads them.
class WatchedOffsets final : public Storage::Source {
 public:
  WatchedOffsets(Tensor offsets, std::shared_ptr<bool> read)
      : offsets_(std::move(offsets)), read_(std::move(read)) {}

  void write_to(std::byte* bytes) const override {
    if (Recorder::serving() != nullptr)
      fail("a served model cannot read the lengths of its sequences as numbers");
    *read_ = true;
    std::copy_n(offsets_.bytes(), offsets_.size() * sizeof(int64_t), bytes);
  }

 private:
  Tensor offsets_;
  std::shared_ptr<bool> read_;
};

}  // namespace

Tensors pick(const Tensors& values, const std::vector<size_t>& places) {
  Tensors picked(places.size());
  for (size_t i = 0; i < places.size(); ++i) picked[i] = values[places[i]];
  return picked;
}

Tensors Graph::start(Inputs arguments) const {
  Tensors live = values;
  for (size_t i = 0; i < inputs.size(); ++i) live[inputs[i]] = arguments[i];
  return live;
}

Tensors Graph::replay(Inputs arguments) const {
  Tensors live = start(arguments);
  for (const Node& node : nodes) {
    Tensors results = dispatch(node.operation, pick(live, node.inputs));
    // A twin gives fewer results, and a saving form more. Neither kind has a reader here.
    for (size_t i = 0; i < std::min(results.size(), node.results.size()); ++i)
      live[node.results[i]] = std::move(results[i]);
  }
  return pick(live, outputs);
}

const Recorder* Recorder::serving() {
  const auto* recorder = dynamic_cast<const Recorder*>(innermost());
  return recorder != nullptr && recorder->check_ ? recorder : nullptr;
}

Tensor Recorder::add_input(const TensorSpec& spec) {
  const Tensor stand_in = Tensor::placeholder(spec);
  return traced(stand_in, graph_.inputs.emplace_back(add_value(stand_in)));
}

Layout Recorder::add_input(const Layout& layout) {
  const Tensor& offsets = layout.offsets();
  add_input(offsets.spec());
  auto storage = std::make_shared<Storage>(offsets.size() * sizeof(int64_t),
                                           std::make_unique<WatchedOffsets>(offsets, lengths_read_));
  return Layout::unread(traced({offsets.spec(), offsets.strides(), std::move(storage)}, graph_.inputs.back()),
                        layout.rows());
}

Tensors Recorder::handle(const OperationPtr& operation, Inputs inputs) {
  const Specs specs = checked_specs(*operation, inputs);
  Tensors results;
  if (check_ &&
      std::ranges::all_of(inputs, [&](const Tensor& x) { return cleaned(x).tracer() == nullptr; })) {
    const Level::Scope eager(nullptr);
    if (std::ranges::all_of(inputs, &Tensor::has_values)) return dispatch(operation, inputs);
    std::ranges::transform(specs, std::back_inserter(results), Tensor::placeholder);
    return results;
  }
  Graph::Node node{operation};
  Tensors seen;
  for (const Tensor& input : inputs) {
    node.inputs.push_back(place_of(input));
    if (check_) seen.push_back(cleaned(input));
  }
  if (check_) check_(*operation, seen, specs);
  for (const TensorSpec& spec : specs) {
    const Tensor stand_in = Tensor::placeholder(spec);
    results.push_back(traced(stand_in, node.results.emplace_back(add_value(stand_in))));
  }
  graph_.nodes.push_back(std::move(node));
  return results;
}

void Recorder::copy_constants(Tensors& outputs) {
  std::vector<size_t> places;
  for (const Tensor& output : outputs) places.push_back(place_of(output));
  std::vector<bool> constant;
  for (const Tensor& value : graph_.values)
    constant.push_back(value.has_values() && value.tracer() == nullptr);
  for (const Graph::Node& node : graph_.nodes) {
    if (node.inputs.size() != 1 || !node.operation->traits().makes_results) continue;
    for (const size_t place : node.results) constant[place] = constant[node.inputs[0]];
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (constant[places[i]]) outputs[i] = copy(outputs[i]);
  }
}

Graph Recorder::finish(Inputs outputs, Tensors& borrowed) {
  for (const Tensor& output : outputs) graph_.outputs.push_back(place_of(output));
  std::vector<bool> needed(graph_.values.size());
  for (const size_t place : graph_.outputs) needed[place] = true;
  for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->results, [&](size_t place) { return needed[place]; }))
      node->operation = nullptr;
    for (const size_t place : node->inputs) needed[place] = needed[place] || node->operation != nullptr;
  }
  std::erase_if(graph_.nodes, [](const Graph::Node& node) { return node.operation == nullptr; });

  for (size_t place = 0; place < needed.size(); ++place) {
    Tensor& value = graph_.values[place];
    if (needed[place] && value.tracer() != nullptr) {
      graph_.inputs.push_back(place);
      borrowed.push_back(value);
    }
    if (!needed[place] || value.tracer() != nullptr) value = Tensor::placeholder(value.spec());
  }
  return std::move(graph_);
}

size_t Recorder::add_value(Tensor value) {
  graph_.values.push_back(std::move(value));
  return graph_.values.size() - 1;
}

Tensor Recorder::traced(const Tensor& stand_in, size_t place) const {
  return stand_in.traced_by(
      std::make_shared<Tracer>(Tracer{.level = id(), .slot = static_cast<int64_t>(place)}));
}

size_t Recorder::place_of(const Tensor& tensor) {
  if (const Tracer* tracer = own_tracer(tensor)) return tracer->slot;
  const Tensor captured = cleaned(tensor);
  const auto [entry, is_new] = captured_.try_emplace(captured.identity());
  if (is_new) entry->second = add_value(captured);
  return entry->second;
}

}  // namespace plait
