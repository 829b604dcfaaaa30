#include "plait/recipe/network.h"

#include <algorithm>
#include <optional>
#include <unordered_set>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/strided.h"
#include "plait/data/stream.h"
#include "plait/deploy/rules.h"
#include "plait/io/text.h"
#include "plait/nn/basic.h"
#include "plait/nn/recurrent.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/lstm_over_words.h"
#include "plait/ops/random.h"
#include "plait/ops/rows.h"
#include "plait/ops/sequences.h"
#include "plait/ops/views.h"
#include "plait/recipe/dropout_by_word.h"

namespace plait {
namespace {

constexpr int64_t kMaxWeights = 2'000'000'000;
constexpr int64_t kMaxInputWidth = int64_t{1} << 24;
constexpr int64_t kMaxTokensSeen = int64_t{1} << 62;

Layout layout_for(Per per, const Batch& batch) {
  return per == Per::token ? batch.layout : Layout::uniform(batch.layout.sequences(), 1);
}

// A number for each token. With the batch's spellings, only words that are also written alike share one.
Tensor word_keys(const Batch& batch) {
  const Tensor& words = batch[Feature::word].value().values();
  return batch.spellings ? words * batch.layout.rows() + batch.spellings : words;
}

bool follows_word_keys(Feature feature, const Batch& batch) {
  const bool follows_spelling = feature == Feature::shape || feature == Feature::characters ||
                                feature == Feature::vector || feature == Feature::subwords;
  return feature == Feature::word || (follows_spelling && batch.spellings);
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

Network::Network(const Recipe& recipe, const Vocabularies& vocabularies,
                 std::shared_ptr<deploy::StoredGraph> recorded)
    : recipe_(recipe),
      vocabularies_(vocabularies),
      inputs_([&](Feature feature) { return recipe.reads(feature); }, vocabularies),
      recorded_(std::move(recorded)) {
  if (recipe.is_recorded() != (recorded_ != nullptr)) {
    fail<FileError>(
        "{}: the type 'recorded' is for a model that was saved from its own code, and only that code can "
        "train it",
        recipe.layers[0].where);
  }
  if (recipe.reads(Feature::pieces) && !vocabularies.encoder)
    fail<FileError>("{}: a layer of the type 'encoder' needs --encoder, which names its weights",
                    recipe.file);
  if (recipe.reads(Feature::subwords) && !vocabularies.subwords)
    fail<FileError>(
        "{}: a layer of the type 'subwords' needs a teacher's table, which `plait distill` gives it",
        recipe.file);
  if (recorded_) add_part("recorded model", recorded_);
  int64_t weights = 0;
  for (const LayerRecipe& layer : recipe.layers) {
    const size_t index = nodes_.size();
    const LayerSizes sizes = sizes_of(index);
    if (layer.type->feature == Feature::pieces) encoder_ = index;
    Node node{.recipe = &layer, .made = make(layer, sizes), .input_width = sizes.input};
    for (const size_t input : layer.inputs) {
      const bool apart = node.made.sequence_layer && recipe.layers[input].per == Per::sequence;
      (apart ? node.sequence_inputs : node.inputs).push_back(input);
      nodes_[input].last_use = index;
    }
    if (layer.residual) nodes_[*layer.residual].last_use = index;

    nn::Context::Sizes variables;
    try {
      node.width = measure(node, sizes, variables);
    } catch (const Error& error) {
      fail<FileError>("{}: in the layer {}: {}", layer.where, io::in_quotes(layer.name), error.what());
    }
    for (const auto& [variable, size] : variables) weights += layer.same_as ? 0 : size;
    if (weights > kMaxWeights) {
      fail<FileError>("{}: with {} the model passes the limit of {}", layer.where, io::in_quotes(layer.name),
                      io::counted(kMaxWeights, "parameter"));
    }
    nodes_.push_back(std::move(node));
  }
  for (const HeadRecipe& head : recipe.heads) nodes_[head.layer].last_use = nodes_.size();
}

LayerSizes Network::sizes_of(size_t index) const {
  const LayerRecipe& layer = recipe_.layers[index];
  LayerSizes sizes{.input = layer.stream ? recipe_.streams[*layer.stream].size
                                         : size_of(layer.type->feature, vocabularies_),
                   .along_tokens = layer.per == Per::token,
                   .input_is_scores = recipe_.is_recorded()};
  if (vocabularies_.encoder) sizes.encoder = &vocabularies_.encoder->options;
  if (layer.type->feature == Feature::vector)
    sizes.input = vocabularies_.vectors ? vocabularies_.vectors.shape(1) : 0;
  for (const size_t input : layer.inputs) {
    sizes.input += width(input);
    if (recipe_.layers[input].per == Per::sequence) sizes.sequence_input += width(input);
  }
  if (!layer.inputs.empty() && sizes.input > kMaxInputWidth) {
    fail<FileError>("{}: the input of {} is wider than the limit of {}", layer.where,
                    io::in_quotes(layer.name), io::with_commas(kMaxInputWidth));
  }
  for (const HeadRecipe& head : recipe_.heads) {
    const data::Vocabulary& labels = vocabularies_.fields[head.field];
    if (head.layer == index) sizes.labels = &labels;
    if (layer.recorded_output && recipe_.layers[head.layer].inputs == std::vector{index})
      sizes.input = labels.size();
  }
  return sizes;
}

MadeLayer Network::make(const LayerRecipe& layer, const LayerSizes& sizes) {
  if (layer.same_as) {
    const Node& original = nodes_[*layer.same_as];
    if (sizes.input != original.input_width) {
      fail<FileError>("{}: {} gets an input of width {}, but the layer that it shares takes {}", layer.where,
                      io::in_quotes(layer.name), sizes.input, original.input_width);
    }
    return layer.backwards ? with_direction(original.made, *layer.backwards) : original.made;
  }
  MadeLayer made = layer.make(sizes);
  add_part(layer.name, made.layer);
  if (made.sequence_layer) add_part(layer.name + ".sequence", made.sequence_layer);
  if (made.head) add_part(layer.name + ".head", made.head);
  return made;
}

// Calls the layer on placeholders. That gives its width and the sizes of its variables before any memory is
// taken, and shows that it can be served before any time is spent on training.
int64_t Network::measure(const Node& node, const LayerSizes& sizes, nn::Context::Sizes& weights) const {
  const LayerRecipe& layer = *node.recipe;
  const Feature feature = layer.type->feature;
  const bool takes_ids = layer.type->role == LayerRole::weighs || feature == Feature::word ||
                         feature == Feature::shape || feature == Feature::characters ||
                         feature == Feature::pieces || feature == Feature::subwords;
  Recorder recorder{Recorder::Check(deploy::require_rule)};
  const Layout layout = recorder.add_input(Layout{2, 3});
  const Level::Scope recording(&recorder);
  nn::Context context = nn::Context::for_sizing(weights, layer.dtype);
  const auto width_after = [&](const nn::Layer& part, int64_t columns) {
    const TensorSpec rows = takes_ids ? TensorSpec{{layout.rows()}, DType::int64}
                                      : TensorSpec{{layout.rows(), columns}, layer.dtype};
    return part({recorder.add_input(rows), layout}, context).values().shape(1);
  };
  const int64_t apart = node.made.sequence_layer ? sizes.sequence_input : 0;
  if (apart > 0) width_after(*node.made.sequence_layer, apart);
  const int64_t columns = width_after(*node.made.layer, sizes.input - apart);
  if (layer.residual && width(*layer.residual) != columns)
    fail("its output has the width {}, but its 'residual' has {}", columns, width(*layer.residual));
  if (sizes.labels != nullptr && sizes.labels->size() != columns) fail("expected a score for each label");
  return columns;
}

const nn::Encoder* Network::encoder() const {
  return encoder_ ? dynamic_cast<const nn::Encoder*>(&layer(*encoder_)) : nullptr;
}

// Intents lose nothing if the lower half stays as it is, but slots do.
int64_t Network::frozen_layer_count() const {
  if (!encoder_) return 0;
  const int64_t layers = encoder()->options().layers;
  return std::min(recipe_.training.frozen_layers.value_or(recipe_.first_target(Per::token) ? 0 : layers / 2),
                  layers);
}

Selection Network::frozen() const {
  Selection frozen = recipe_.training.frozen.selection;
  for (const LayerRecipe& layer : recipe_.layers) {
    if (layer.type->feature == Feature::subwords) frozen.names.push_back(layer.name);
  }
  if (!encoder_) return frozen;
  const std::string& name = recipe_.layers[*encoder_].name;
  for (const char* part : {"pieces", "positions", "norm"})
    frozen.names.push_back(formatted("{}.{}", name, part));
  for (int64_t layer = 0; layer < frozen_layer_count(); ++layer)
    frozen.names.push_back(formatted("{}.layers.{}", name, layer));
  return frozen;
}

void Network::initialize(const Tensor& key, const NamedTensors& pretrained) {
  if (encoder_ && !pretrained.empty()) {
    const LayerRecipe& layer = recipe_.layers[*encoder_];
    const Selection shared = frozen();
    for (const auto& [name, variable] : encoder()->variables()) {
      const Tensor value = to_device(*find(pretrained, name), Device::cpu);
      variable->value = shared.takes(layer.name + '.' + name, variable->role) ? value : copy(value);
    }
  }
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
    require_types(*node.made.layer, node.recipe->dtype);
    if (node.made.sequence_layer) require_types(*node.made.sequence_layer, node.recipe->dtype);
    if (node.made.head) require_types(*node.made.head, node.recipe->dtype);
  }
  // Each layer checks the shapes that it reads.
  if (recorded_) record();
  nn::Context context;
  run_example([&](DType /*dtype*/) -> nn::Context& { return context; });
}

void Network::move_to(Device device) {
  // A recorded model holds no moves between devices, so it runs where it is served.
  if (recorded_ && device != Device::cpu)
    fail("a model that was saved from its own code runs on the CPU only");
  Module::move_to(device);
  device_ = device;
}

void Network::inherit(const NamedTensors& state) {
  // A CRF keeps the edge of the sequence after its tags.
  std::unordered_set<const nn::Variable*> transitions;
  for (size_t index = 0; index < recipe_.heads.size(); ++index) {
    for (const nn::NamedVariable& named : head(index).variables()) transitions.insert(named.variable.get());
  }
  for (const auto& [name, variable] : variables()) {
    const Tensor* source = find(state, name);
    if (source == nullptr) fail("there is no tensor {}", io::in_quotes(name));
    if (source->identity() == variable->value.identity()) continue;
    copy_into_larger(*source, variable->value, transitions.contains(variable.get()));
  }
}

std::vector<Ragged> Network::operator()(const Batch& batch, nn::Context& context) const {
  return run(batch, [&](DType /*dtype*/) -> nn::Context& { return context; });
}

Ragged Network::input_of(size_t head, const Batch& batch, nn::Context& context) const {
  const size_t index = recipe_.heads[head].layer;
  const std::vector<Output> outputs =
      run_layers(batch, index, [&](DType /*dtype*/) -> nn::Context& { return context; });
  const Ragged x = join(nodes_[index].inputs, recipe_.layers[index].dtype, batch.layout, outputs);
  return batch.stitching ? (*batch.stitching)(x, recipe_.layers[index].per) : x;
}

deploy::RowGraph Network::record() const {
  for (const LayerRecipe& layer : recipe_.layers) {
    if (layer.stream)
      fail("cannot export the layer {}: it reads a stream of numbers, not words", io::in_quotes(layer.name));
  }
  return deploy::record(inputs_.signature(), [&](const deploy::Arguments& arguments) {
    nn::Context context;
    Tensors scores;
    for (const Ragged& head : (*this)(inputs_.batch_of(arguments), context)) scores.push_back(head.values());
    return scores;
  });
}

int64_t Network::parameter_count(size_t layer) const {
  if (recorded_ && layer == 0) return element_count(recorded_->parameters());
  const MadeLayer& made = nodes_[layer].made;
  return element_count(made.layer->parameters()) + (made.head ? element_count(made.head->parameters()) : 0) +
         (made.sequence_layer ? element_count(made.sequence_layer->parameters()) : 0);
}

std::vector<Network::Output> Network::run_layers(const Batch& batch, size_t count,
                                                 ContextFor context_for) const {
  const Tensors replayed = recorded_ ? (*recorded_)(inputs_.arguments_of(batch)) : Tensors();
  std::vector<Output> outputs(nodes_.size());
  for (size_t index = 0; index < count; ++index) {
    const LayerRecipe& layer = recipe_.layers[index];
    Output& output = outputs[index];
    if (const std::optional<size_t> place = layer.recorded_output) {
      const Layout layout = layout_for(layer.per, batch);
      if (*place >= replayed.size()) fail("the recorded model has no result {}", *place);
      require_spec("the recorded model", "the scores", replayed[*place], {{layout.rows(), width(index)}});
      output.rows = Ragged(replayed[*place], layout);
      continue;
    }
    output = run_node(nodes_[index], batch, outputs, context_for(layer.dtype));
    if (layer.residual) {
      const Output& residual = outputs[*layer.residual];
      const Ragged& own = output.rows.value();
      output = {own.with(own.values() + astype(residual.rows.value().values(), layer.dtype)),
                output.by_word && residual.by_word};
      if (nodes_[*layer.residual].last_use == index) outputs[*layer.residual] = {};
    }
    for (const size_t input : layer.inputs) {
      if (nodes_[input].last_use == index) outputs[input] = {};
    }
  }
  return outputs;
}

std::vector<Ragged> Network::run(const Batch& batch, ContextFor context_for) const {
  const std::vector<Output> outputs = run_layers(batch, nodes_.size(), context_for);
  std::vector<Ragged> scores;
  scores.reserve(recipe_.heads.size());
  for (const HeadRecipe& head : recipe_.heads) {
    const Ragged& own = outputs[head.layer].rows.value();
    scores.push_back(batch.stitching ? (*batch.stitching)(own, recipe_.layers[head.layer].per) : own);
  }
  return scores;
}

Network::Output Network::run_node(const Node& node, const Batch& batch, Outputs outputs,
                                  nn::Context& context) const {
  const LayerRecipe& recipe = *node.recipe;
  const uint64_t draws = context.keys_made();
  if (recipe.stream) return {read_stream(node, batch, context)};
  if (recipe.type->feature != Feature::none) {
    Ragged y = read_feature(node, batch, context);
    return {std::move(y), follows_word_keys(recipe.type->feature, batch) && context.keys_made() == draws};
  }

  const nn::Layer& layer = *node.made.layer;
  const Ragged x = join(node.inputs, recipe.dtype, batch.layout, outputs);
  if (recipe.type->role == LayerRole::aligns) return {take_within(x, batch[Feature::first_piece].value())};
  const bool by_word =
      std::ranges::all_of(recipe.inputs, [&](size_t input) { return outputs[input].by_word; });
  if (const auto* lstm = dynamic_cast<const nn::LstmLayer*>(&layer);
      lstm != nullptr && by_word && Recorder::serving() == nullptr)
    return {lstm_over_words(x, word_keys(batch), lstm->passes(x, context))};
  if (const auto* dropout = dynamic_cast<const DropoutByWord*>(&layer);
      dropout != nullptr && batch[Feature::word])
    return {(*dropout)(x, batch, context), by_word};
  Ragged y = layer(x, context);
  if (!node.sequence_inputs.empty()) {
    const Ragged once =
        (*node.made.sequence_layer)(join(node.sequence_inputs, recipe.dtype, batch.layout, outputs), context);
    y = y.with(y.values() + repeat_rows(once.values(), batch.layout).values());
  }
  return {std::move(y), by_word && recipe.type->role == LayerRole::maps && context.keys_made() == draws};
}

Ragged Network::read_stream(const Node& node, const Batch& batch, nn::Context& context) const {
  const sparse::Matrix& given = batch.streams.at(node.recipe->stream.value());
  const sparse::Matrix x = given.with_values(to_device(given.values(), device_));
  const auto* table = dynamic_cast<const nn::Embedding*>(node.made.layer.get());
  return {table != nullptr ? (*table)(x, context) : astype(x.values(), node.recipe->dtype),
          layout_for(node.recipe->per, batch)};
}

Ragged Network::read_feature(const Node& node, const Batch& batch, nn::Context& context) const {
  const Feature feature = node.recipe->type->feature;
  Ragged x = batch[feature].value();
  if (feature == Feature::vector) x = x.with(take_rows(vocabularies_.vectors, x.values()));
  if (is_floating(x.values().dtype())) x = x.with(to_device(astype(x.values(), node.recipe->dtype), device_));
  if (feature == Feature::pieces && frozen_layers_ && Recorder::serving() == nullptr) {
    return encoder()->run_layers((*frozen_layers_)(*encoder(), x, device_), frozen_layers_->count(),
                                 encoder()->options().layers, context);
  }
  Ragged y = (*node.made.layer)(x, context);
  if (feature == Feature::subwords) return {y.values(), batch.layout};
  if (feature != Feature::characters) return y;
  return {batch.spellings ? take_rows(y.values(), batch.spellings) : y.values(), batch.layout};
}

Ragged Network::join(std::span<const size_t> inputs, DType dtype, const Layout& tokens,
                     Outputs outputs) const {
  const bool along_tokens =
      std::ranges::any_of(inputs, [&](size_t i) { return recipe_.layers[i].per == Per::token; });
  Tensors parts;
  for (const size_t input : inputs) {
    const Tensor rows = astype(outputs[input].rows.value().values(), dtype);
    const bool repeats = along_tokens && recipe_.layers[input].per == Per::sequence;
    parts.push_back(repeats ? repeat_rows(rows, tokens).values() : rows);
  }
  return {parts.size() == 1 ? parts[0] : concatenate(parts, 1),
          along_tokens ? tokens : outputs[inputs[0]].rows.value().layout()};
}

void Network::run_example(ContextFor context_for) const {
  // Without tokens no weight is packed, which would take most of the time to load a model.
  Batch batch = inputs_.empty_batch();
  for (const StreamRecipe& stream : recipe_.streams)
    batch.streams.push_back(data::Stream{stream.size, stream.dense}.matrix());
  const std::vector<Ragged> scores = run(batch, context_for);
  for (size_t index = 0; index < scores.size(); ++index)
    head(index).decode(scores[index], context_for(recipe_.layers[recipe_.heads[index].layer].dtype));
}

}  // namespace plait
