#include "plait/recipe/network.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/strided.h"
#include "plait/data/stream.h"
#include "plait/io/text.h"
#include "plait/nn/basic.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/lstm_over_words.h"
#include "plait/ops/random.h"
#include "plait/ops/rows.h"
#include "plait/ops/sequences.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

constexpr int64_t kMaxWeights = 2'000'000'000;
constexpr int64_t kMaxInputWidth = int64_t{1} << 24;
constexpr int64_t kMaxTokensSeen = int64_t{1} << 62;

bool is_ids(Feature feature) { return feature != Feature::vector && feature != Feature::value_marks; }

int64_t size_of(Feature feature, const Vocabularies& vocabularies) {
  switch (feature) {
    case Feature::word:
      return vocabularies.fields[kWordsField].size();
    case Feature::shape:
      return vocabularies.shapes.size();
    case Feature::characters:
      return vocabularies.characters.size();
    case Feature::vector:
      return vocabularies.vectors ? vocabularies.vectors.shape(1) : 0;
    case Feature::value_marks:
      return text::KnownValues::kMarksPerList * std::ssize(vocabularies.value_lists);
    default:
      return 0;
  }
}

// Operations would convert another type in silence, but copies and kernels go by the layer's.
void require_types(const nn::Module& part, DType dtype) {
  for (const auto& [name, value] : part.state()) {
    const bool counts = name == "tokens_seen";
    if (const DType expected = counts ? DType::int64 : dtype; value.dtype() != expected)
      fail("expected {} for a layer's {}, got {}", to_string(expected), name, to_string(value.dtype()));
    if (counts && (value.item<int64_t>() < 0 || value.item<int64_t>() > kMaxTokensSeen))
      fail("expected a count for a layer's {}, got {}", name, value.item<int64_t>());
  }
}

// Copies `source` to the start of each axis of `destination`, from `axis` on. With `keeps_last`, the last
// position of an axis stays the last.
void copy_into_larger(const Tensor& source, const Tensor& destination, bool keeps_last, int axis = 0) {
  if (axis == source.rank()) return copy_values(source, destination);
  const int64_t leading = source.shape(axis) - (keeps_last ? 1 : 0);
  copy_into_larger(slice(source, axis, 0, leading), slice(destination, axis, 0, leading), keeps_last,
                   axis + 1);
  if (!keeps_last) return;
  const int64_t end = destination.shape(axis);
  copy_into_larger(slice(source, axis, leading, leading + 1), slice(destination, axis, end - 1, end), true,
                   axis + 1);
}

}  // namespace

Network::Network(const Recipe& recipe, const Vocabularies& vocabularies) : streams_(recipe.streams) {
  int64_t weights = 0;
  for (const LayerRecipe& layer : recipe.layers) {
    const size_t index = nodes_.size();
    const LayerSizes sizes = sizes_of(recipe, vocabularies, index);
    Node node{.made = make(layer, sizes),
              .feature = layer.type->feature,
              .stream = layer.stream,
              .per = layer.per,
              .dtype = layer.dtype,
              .input_width = sizes.input,
              .by_word = !layer.inputs.empty() && std::ranges::all_of(layer.inputs, [&](size_t input) {
                return output_is_by_word(recipe, input);
              })};
    for (const size_t input : layer.inputs) {
      const bool apart = node.made.sequence_layer && nodes_[input].per == Per::sequence;
      (apart ? node.sequence_inputs : node.inputs).push_back(input);
      nodes_[input].last_use = index;
    }
    weights += layer.same_as ? 0 : node.made.weights;
    if (weights > kMaxWeights) {
      fail<FileError>("{}: with {} the model passes the limit of {}", layer.where, io::in_quotes(layer.name),
                      io::counted(kMaxWeights, "parameter"));
    }
    nodes_.push_back(std::move(node));
  }
  for (const HeadRecipe& head : recipe.heads) {
    heads_.push_back(head.layer);
    nodes_[head.layer].last_use = nodes_.size();
  }
}

LayerSizes Network::sizes_of(const Recipe& recipe, const Vocabularies& vocabularies, size_t index) const {
  const LayerRecipe& layer = recipe.layers[index];
  LayerSizes sizes{
      .input = layer.stream ? streams_[*layer.stream].size : size_of(layer.type->feature, vocabularies),
      .along_tokens = layer.per == Per::token};
  for (const size_t input : layer.inputs) {
    sizes.input += width(input);
    if (nodes_[input].per == Per::sequence) sizes.sequence_input += width(input);
  }
  if (!layer.inputs.empty() && sizes.input > kMaxInputWidth) {
    fail<FileError>("{}: the input of {} is wider than the limit of {}", layer.where,
                    io::in_quotes(layer.name), io::with_commas(kMaxInputWidth));
  }
  const auto head = std::ranges::find(recipe.heads, index, &HeadRecipe::layer);
  if (head != recipe.heads.end()) sizes.labels = &vocabularies.fields[head->field];
  return sizes;
}

bool Network::output_is_by_word(const Recipe& recipe, size_t index) const {
  const Node& node = nodes_[index];
  return node.feature == Feature::word ||
         (node.by_word && recipe.layers[index].type->role == LayerRole::maps && !node.made.draws);
}

MadeLayer Network::make(const LayerRecipe& layer, const LayerSizes& sizes) {
  if (layer.same_as) {
    const Node& original = nodes_[*layer.same_as];
    if (sizes.input != original.input_width) {
      fail<FileError>("{}: {} gets an input of width {}, but the layer that it shares takes {}", layer.where,
                      io::in_quotes(layer.name), sizes.input, original.input_width);
    }
    return layer.backwards ? with_direction(original.made, sizes.input, *layer.backwards) : original.made;
  }
  MadeLayer made = layer.make(sizes);
  add_part(layer.name, made.layer);
  if (made.sequence_layer) add_part(layer.name + ".sequence", made.sequence_layer);
  if (made.head) add_part(layer.name + ".head", made.head);
  return made;
}

void Network::initialize(const Tensor& key) {
  nn::Context narrow = nn::Context::for_building(key);
  nn::Context wide = nn::Context::for_building(random::fold_in(key, kMaxWeights), DType::float64);
  run_example([&](DType dtype) -> nn::Context& { return dtype == DType::float32 ? narrow : wide; });
}

void Network::restore(const NamedTensors& state) {
  const std::vector<nn::NamedVariable> own = variables();
  if (own.size() != state.size()) fail("expected {} tensors, got {}", own.size(), state.size());
  for (const auto& [name, variable] : own) {
    const Tensor* value = find(state, name);
    if (value == nullptr) fail("there is no tensor {}", io::in_quotes(name));
    variable->value = *value;
  }
  for (const Node& node : nodes_) {
    require_types(*node.made.layer, node.dtype);
    if (node.made.sequence_layer) require_types(*node.made.sequence_layer, node.dtype);
    if (node.made.head) require_types(*node.made.head, node.dtype);
  }
  // Each layer checks the shapes that it reads.
  nn::Context context;
  run_example([&](DType /*dtype*/) -> nn::Context& { return context; });
}

void Network::move_to(Device device) {
  Module::move_to(device);
  device_ = device;
}

void Network::inherit(const NamedTensors& state) {
  for (const auto& [name, value] : this->state()) {
    const Tensor* source = find(state, name);
    if (source == nullptr) fail("there is no tensor {}", io::in_quotes(name));
    // A CRF keeps the edge of the sequence after its tags.
    copy_into_larger(*source, value, name.ends_with(".crf.transitions"));
  }
}

std::vector<Ragged> Network::operator()(const Batch& batch, nn::Context& context) const {
  return run(batch, [&](DType /*dtype*/) -> nn::Context& { return context; });
}

int64_t Network::parameter_count(size_t layer) const {
  const MadeLayer& made = nodes_[layer].made;
  return element_count(made.layer->parameters()) + (made.head ? element_count(made.head->parameters()) : 0) +
         (made.sequence_layer ? element_count(made.sequence_layer->parameters()) : 0);
}

frozen::Graph Network::freeze(const Recipe& recipe, const Vocabularies& vocabularies) const {
  using Steps = std::vector<size_t>;
  frozen::Graph graph;
  std::vector<Steps> outputs;  // side by side, since a layer that does nothing joins nothing
  for (const Node& node : nodes_) {
    const std::string& name = recipe.layers[outputs.size()].name;
    if (node.stream)
      fail("cannot export the layer {}: it reads a stream of numbers, not words", io::in_quotes(name));
    const auto chain = [&](const Steps& layers, frozen::Actions actions) {
      Steps steps;
      for (const size_t layer : layers)
        steps.insert(steps.end(), outputs[layer].begin(), outputs[layer].end());
      for (frozen::Action& action : actions)
        steps = {graph.add(std::move(action), steps, name, node.feature, node.input_width)};
      return steps;
    };
    frozen::Actions actions = node.made.freeze();
    if (node.feature == Feature::vector)
      actions.emplace(actions.begin(), frozen::Lookup{vocabularies.vectors});
    if (node.feature == Feature::value_marks) actions.emplace(actions.begin(), frozen::Given());
    Steps output = chain(node.inputs, std::move(actions));
    if (!node.sequence_inputs.empty()) {
      const Steps once = chain(node.sequence_inputs, node.made.freeze_sequence_layer());
      output = {graph.add(frozen::Add(), {output[0], once[0]}, name)};
    }
    outputs.push_back(std::move(output));
  }
  for (const size_t head : heads_) graph.heads.push_back(outputs[head][0]);
  return graph;
}

std::vector<Ragged> Network::run(const Batch& batch, ContextFor context_for) const {
  std::vector<std::optional<Ragged>> outputs(nodes_.size());
  for (size_t index = 0; index < nodes_.size(); ++index) {
    const Node& node = nodes_[index];
    outputs[index] = run_node(node, batch, outputs, context_for(node.dtype));
    for (const size_t input : node.inputs) {
      if (nodes_[input].last_use == index) outputs[input].reset();
    }
  }
  std::vector<Ragged> scores;
  scores.reserve(heads_.size());
  for (const size_t head : heads_) scores.push_back(outputs[head].value());
  return scores;
}

Ragged Network::run_node(const Node& node, const Batch& batch, Outputs outputs, nn::Context& context) const {
  const nn::Layer& layer = *node.made.layer;
  if (node.stream) {
    const sparse::Matrix& given = batch.streams.at(*node.stream);
    const sparse::Matrix x = given.with_values(to_device(given.values(), device_));
    const auto* table = dynamic_cast<const nn::Embedding*>(&layer);
    return {table != nullptr ? (*table)(x, context) : astype(x.values(), node.dtype),
            node.per == Per::token ? batch.layout : Layout::uniform(batch.layout.sequences(), 1)};
  }
  if (node.feature != Feature::none) {
    const Ragged& x = batch[node.feature].value();
    const Ragged y =
        layer(is_ids(node.feature) ? x : x.with(to_device(astype(x.values(), node.dtype), device_)), context);
    if (node.feature != Feature::characters) return y;
    return {take_rows(y.values(), batch.spellings), batch.layout};
  }
  const Ragged x = join(node.inputs, node.dtype, batch.layout, outputs);
  if (node.made.passes) {
    const std::vector<LstmPass> passes = node.made.passes(x, context);
    return node.by_word ? lstm_over_words(x, batch[Feature::word].value().values(), passes) : lstm(x, passes);
  }
  Ragged y = layer(x, context);
  if (node.sequence_inputs.empty()) return y;
  const Ragged once =
      (*node.made.sequence_layer)(join(node.sequence_inputs, node.dtype, batch.layout, outputs), context);
  return y.with(y.values() + repeat_rows(once.values(), batch.layout).values());
}

Ragged Network::join(std::span<const size_t> inputs, DType dtype, const Layout& tokens,
                     Outputs outputs) const {
  const bool along_tokens =
      std::ranges::any_of(inputs, [&](size_t i) { return nodes_[i].per == Per::token; });
  Tensors parts;
  for (const size_t input : inputs) {
    const Tensor rows = astype(outputs[input].value().values(), dtype);
    const bool repeats = along_tokens && nodes_[input].per == Per::sequence;
    parts.push_back(repeats ? repeat_rows(rows, tokens).values() : rows);
  }
  return {parts.size() == 1 ? parts[0] : concatenate(parts, 1),
          along_tokens ? tokens : outputs[inputs[0]].value().layout()};
}

void Network::run_example(ContextFor context_for) const {
  // Without tokens no weight is packed, which would take most of the time to load a model.
  const Tensor ids = zeros({0}, DType::int64);
  Batch batch{.layout = {}, .spellings = ids};
  for (const StreamRecipe& stream : streams_)
    batch.streams.push_back(data::Stream{stream.size, stream.dense}.matrix());
  for (const Node& node : nodes_) {
    if (node.feature == Feature::none) continue;
    batch[node.feature] = Ragged(is_ids(node.feature) ? ids : zeros({0, node.input_width}), batch.layout);
  }
  const std::vector<Ragged> scores = run(batch, context_for);
  for (size_t index = 0; index < heads_.size(); ++index) {
    head(index).decode(scores[index], context_for(nodes_[heads_[index]].dtype));
  }
}

}  // namespace plait
