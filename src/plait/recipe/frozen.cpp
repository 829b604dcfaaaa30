#include "plait/recipe/frozen.h"

#include <algorithm>
#include <utility>

#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/matmul.h"
#include "plait/ops/views.h"

namespace plait::frozen {
namespace {

void narrow(std::initializer_list<Tensor*> weights) {
  for (Tensor* weight : weights) {
    if (*weight) *weight = astype(to_device(*weight, Device::cpu), DType::float32).compact();
  }
}

// Replaces the inputs of `step` that are scales by what they scale. Gives the scale of all the inputs
// together, which is undefined if there was none.
Scale take_scales(const Graph& graph, Step& step) {
  const auto is_lookup = [&](size_t input) {
    return std::holds_alternative<Lookup>(graph.steps[input].action);
  };
  const auto scale_of = [&](size_t input) {
    const Step& source = graph.steps[input];
    return std::ranges::all_of(source.inputs, is_lookup) ? nullptr : std::get_if<Scale>(&source.action);
  };
  if (std::ranges::none_of(step.inputs, scale_of)) return {};
  Tensors factors;
  Tensors shifts;
  for (const size_t input : std::exchange(step.inputs, {})) {
    const Step& source = graph.steps[input];
    const Scale* scale = scale_of(input);
    factors.push_back(scale != nullptr ? scale->factor : ones({source.width}));
    shifts.push_back(scale != nullptr ? scale->shift : zeros({source.width}));
    const std::vector<size_t> scaled = scale != nullptr ? source.inputs : std::vector{input};
    step.inputs.insert(step.inputs.end(), scaled.begin(), scaled.end());
  }
  return {concatenate(factors), concatenate(shifts)};
}

void fold(const Scale& scale, Tensor& weight, Tensor& bias) {
  if (!scale.factor) return;
  bias = bias + squeeze(matmul(expand_dims(scale.shift, 0), weight), 0);
  weight = weight * expand_dims(scale.factor, 1);
}

Graph without_unused_steps(Graph graph) {
  std::vector<bool> used(graph.steps.size());
  for (const size_t head : graph.heads) used[head] = true;
  for (size_t index = used.size(); index-- > 0;) {
    for (const size_t input : graph.steps[index].inputs) used[input] = used[input] || used[index];
  }
  Graph kept;
  std::vector<size_t> places;
  for (Step& step : graph.steps) {
    places.push_back(kept.steps.size());
    for (size_t& input : step.inputs) input = places[input];
    if (used[places.size() - 1]) kept.steps.push_back(std::move(step));
  }
  for (const size_t head : graph.heads) kept.heads.push_back(places[head]);
  return kept;
}

}  // namespace

int64_t Graph::width(std::span<const size_t> inputs) const {
  int64_t total = 0;
  for (const size_t input : inputs) total += steps[input].width;
  return total;
}

size_t Graph::add(Action action, std::vector<size_t> inputs, const std::string& layer, Feature feature,
                  int64_t given_width) {
  Rows rows = !inputs.empty()                  ? Rows::sequence
              : feature == Feature::characters ? Rows::character
                                               : Rows::token;
  for (const size_t input : inputs) rows = std::min(rows, steps[input].rows);
  int64_t columns = width(inputs);
  if (auto* lookup = std::get_if<Lookup>(&action)) {
    narrow({&lookup->table});
    columns = lookup->table.shape(1);
  } else if (auto* scale = std::get_if<Scale>(&action)) {
    scale->factor = broadcast_to(scale->factor, {columns});
    scale->shift = scale->shift ? scale->shift : zeros({columns});
    narrow({&scale->factor, &scale->shift});
  } else if (auto* dense = std::get_if<Dense>(&action)) {
    narrow({&dense->weight, &dense->bias});
    columns = dense->weight.shape(1);
  } else if (auto* recur = std::get_if<Recur>(&action)) {
    columns = 0;
    for (LstmPass& pass : recur->passes) {
      narrow({&pass.input_weight, &pass.recurrent_weight, &pass.bias, &pass.peepholes, &pass.projection});
      columns += pass.recurrent_weight.shape(0);
    }
  } else if (const auto* window = std::get_if<Window>(&action)) {
    columns *= window->size;
  } else if (std::holds_alternative<Pool>(action)) {
    rows = rows == Rows::character ? Rows::token : Rows::sequence;
  } else if (std::holds_alternative<Add>(action)) {
    columns /= 2;
  } else if (std::holds_alternative<Given>(action)) {
    columns = given_width;
  }
  steps.push_back({std::move(action), std::move(inputs), feature, rows, columns, layer});
  return steps.size() - 1;
}

Graph with_scales_folded(Graph graph) {
  for (Step& step : graph.steps) {
    if (auto* dense = std::get_if<Dense>(&step.action)) {
      fold(take_scales(graph, step), dense->weight, dense->bias);
    } else if (auto* recur = std::get_if<Recur>(&step.action)) {
      const Scale before = take_scales(graph, step);
      for (LstmPass& pass : recur->passes) fold(before, pass.input_weight, pass.bias);
    } else if (auto* scale = std::get_if<Scale>(&step.action)) {
      if (const Scale before = take_scales(graph, step); before.factor)
        *scale = {before.factor * scale->factor, before.shift * scale->factor + scale->shift};
    }
  }
  return without_unused_steps(std::move(graph));
}

}  // namespace plait::frozen
