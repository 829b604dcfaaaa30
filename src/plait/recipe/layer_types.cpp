#include "plait/recipe/layer_types.h"

#include <memory>
#include <utility>

#include "plait/nn/basic.h"
#include "plait/nn/batch_norm.h"
#include "plait/nn/convolution.h"
#include "plait/nn/lookahead.h"
#include "plait/nn/recurrent.h"
#include "plait/nn/stabilizer.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/recipe/heads.h"

namespace plait {
namespace {

constexpr io::IntegerRange kWidths = {1, 65536};
constexpr io::IntegerRange kWindows = {1, 63};
constexpr double kLayerNormEpsilon = 1e-5;

using frozen::Actions;

Tensor weight_of(const nn::LayerPtr& layer, std::string_view name) { return *find(layer->state(), name); }

// `prefix` leads to the variables of the dense layer.
Actions freeze_dense(Actions before, const nn::LayerPtr& layer, const std::string& prefix,
                     nn::Activation activation) {
  before.emplace_back(frozen::Dense{weight_of(layer, prefix + "weight"), weight_of(layer, prefix + "bias")});
  if (activation != nn::Activation::none) before.emplace_back(frozen::Activate{activation});
  return before;
}

frozen::Window centered(int64_t window) { return {(1 - window) / 2, window}; }

Actions no_actions() { return {}; }

// From the characters of each word to one row: the strongest match of each filter.
class Spelling final : public nn::Layer {
 public:
  Spelling(int64_t characters, int64_t character_width, int64_t width, int64_t window)
      : embed_(add_part("characters",
                        std::make_shared<nn::Embedding>(characters, character_width, nn::normal(1)))),
        convolve_(add_part("filters", std::make_shared<nn::Conv1d>(width, window, nn::Activation::none))) {}

  Ragged operator()(const Ragged& characters, nn::Context& context) const override {
    const Ragged strongest = nn::MaxPool()((*convolve_)((*embed_)(characters, context), context), context);
    return strongest.with(tanh(strongest.values()));
  }

 private:
  nn::LayerPtr embed_;
  nn::LayerPtr convolve_;
};

MadeLayer make_dense(int64_t inputs, int64_t width, nn::Activation activation) {
  const nn::LayerPtr layer = std::make_shared<nn::Dense>(width, activation);
  return {layer, [=] { return freeze_dense({}, layer, "", activation); }, width, inputs * width};
}

nn::Activation parse_activation(io::Settings& settings) {
  return static_cast<nn::Activation>(
      settings.choice("activation", {"none", "relu", "tanh", "sigmoid", "gelu"}, "none"));
}

LayerMaker parse_embedding(io::Settings& settings) {
  const int64_t width = settings.integer("width", kWidths);
  const nn::Initializer initializer =
      settings.has("deviation") ? nn::normal(settings.number("deviation", kPositive)) : nn::glorot_uniform();
  return [=](const LayerSizes& sizes) -> MadeLayer {
    const nn::LayerPtr layer = std::make_shared<nn::Embedding>(sizes.input, width, initializer);
    return {layer, [=] { return Actions{frozen::Lookup{weight_of(layer, "table")}}; }, width,
            sizes.input * width};
  };
}

LayerMaker parse_spelling(io::Settings& settings) {
  const int64_t width = settings.integer("width", kWidths);
  const int64_t character_width = settings.integer("character_width", kWidths, 16);
  const int64_t window = settings.integer("window", kWindows, 3);
  return [=](const LayerSizes& sizes) -> MadeLayer {
    const nn::LayerPtr layer = std::make_shared<Spelling>(sizes.input, character_width, width, window);
    const auto freeze = [=] {
      Actions actions = freeze_dense({frozen::Lookup{weight_of(layer, "characters.table")}, centered(window)},
                                     layer, "filters.filters.", nn::Activation::none);
      actions.insert(actions.end(), {frozen::Pool::max, frozen::Activate{nn::Activation::tanh}});
      return actions;
    };
    return {layer, freeze, width, (sizes.input + window * width) * character_width};
  };
}

LayerMaker parse_dense(io::Settings& settings) {
  const int64_t width = settings.integer("width", kWidths);
  const nn::Activation activation = parse_activation(settings);
  return [=](const LayerSizes& sizes) { return make_dense(sizes.input, width, activation); };
}

LayerMaker parse_convolution(io::Settings& settings) {
  const int64_t width = settings.integer("width", kWidths);
  const int64_t window = settings.integer("window", kWindows, 3);
  const nn::Activation activation = parse_activation(settings);
  return [=](const LayerSizes& sizes) -> MadeLayer {
    const nn::LayerPtr layer = std::make_shared<nn::Conv1d>(width, window, activation);
    return {layer, [=] { return freeze_dense({centered(window)}, layer, "filters.", activation); }, width,
            sizes.input * window * width};
  };
}

LayerMaker parse_dropout(io::Settings& settings) {
  return [rate = settings.number("rate", kBelowOne)](const LayerSizes& sizes) -> MadeLayer {
    return {.layer = std::make_shared<nn::Dropout>(rate),
            .freeze = no_actions,
            .width = sizes.input,
            .draws = true};
  };
}

LayerMaker parse_batch_norm(io::Settings& settings) {
  nn::BatchNormOptions options;
  options.corpus = settings.flag("corpus", false);
  if (!options.corpus) {
    options.time_constant = settings.number("time_constant", kPositive, options.time_constant);
  } else if (settings.has("time_constant")) {
    settings.reject("time_constant",
                    "with 'corpus' every token counts the same, so there is no 'time_constant'");
  }
  options.epsilon = settings.number("epsilon", kPositive, options.epsilon);
  return [=](const LayerSizes& sizes) -> MadeLayer {
    const nn::LayerPtr layer = std::make_shared<nn::BatchNorm>(options);
    const auto freeze = [=] {
      const Tensor factor = weight_of(layer, "scale") / sqrt(weight_of(layer, "variance") + options.epsilon);
      return Actions{frozen::Scale{factor, weight_of(layer, "bias") - weight_of(layer, "mean") * factor}};
    };
    return {layer, freeze, sizes.input, sizes.input};
  };
}

LayerMaker parse_layer_norm(io::Settings& /*settings*/) {
  return [](const LayerSizes& sizes) -> MadeLayer {
    const nn::LayerPtr layer = std::make_shared<nn::LayerNorm>(kLayerNormEpsilon);
    const auto freeze = [=] {
      return Actions{frozen::Normalize{kLayerNormEpsilon},
                     frozen::Scale{weight_of(layer, "scale"), weight_of(layer, "bias")}};
    };
    return {layer, freeze, sizes.input};
  };
}

LayerMaker parse_stabilizer(io::Settings& /*settings*/) {
  return [](const LayerSizes& sizes) -> MadeLayer {
    const auto layer = std::make_shared<nn::Stabilizer>();
    const auto freeze = [=] {
      nn::Context context;
      return Actions{frozen::Scale{layer->factor(context)}};
    };
    return {layer, freeze, sizes.input};
  };
}

struct Cell {
  explicit Cell(io::Settings& settings)
      : width(settings.integer("width", kWidths)),
        options{.initial_state = settings.number("initial_state", {}, 0),
                .peepholes = settings.flag("peepholes", false),
                .self_stabilize = settings.flag("self_stabilize", false),
                .cell_width = settings.has("cell_width") ? settings.integer("cell_width", kWidths) : 0} {}

  std::shared_ptr<nn::LSTM> make() const { return std::make_shared<nn::LSTM>(width, options); }
  int64_t weights(int64_t inputs) const {
    return (inputs + width) * 4 * (options.cell_width == 0 ? width : options.cell_width) +
           options.cell_width * width;
  }

  int64_t width;
  nn::LstmOptions options;
};

using Passes = decltype(MadeLayer::passes);

MadeLayer make_recurrent(nn::LayerPtr layer, const Passes& passes, int64_t inputs, int64_t width,
                         int64_t weights) {
  const auto freeze = [=] {
    nn::Context context;
    return Actions{frozen::Recur{passes({zeros({0, inputs}), {}}, context)}};
  };
  return {.layer = std::move(layer), .freeze = freeze, .width = width, .weights = weights, .passes = passes};
}

Passes one_pass(const std::shared_ptr<nn::LSTM>& cell, bool backwards) {
  return
      [=](const Ragged& x, nn::Context& context) { return std::vector{cell->pass(x, context, backwards)}; };
}

LayerMaker parse_lstm(io::Settings& settings) {
  const Cell cell(settings);
  const bool backwards = settings.flag("backwards", false);
  return [=](const LayerSizes& sizes) {
    const auto layer = cell.make();
    return make_recurrent(layer, one_pass(layer, backwards), sizes.input, cell.width,
                          cell.weights(sizes.input));
  };
}

LayerMaker parse_bilstm(io::Settings& settings) {
  const Cell cell(settings);
  const bool tied = settings.flag("tied", false);
  return [=](const LayerSizes& sizes) {
    const auto forward = cell.make();
    const auto backward = tied ? forward : cell.make();
    const auto passes = [=](const Ragged& x, nn::Context& context) {
      return std::vector{forward->pass(x, context, false), backward->pass(x, context, true)};
    };
    return make_recurrent(std::make_shared<nn::Bidirectional>(forward, backward), passes, sizes.input,
                          2 * cell.width, (tied ? 1 : 2) * cell.weights(sizes.input));
  };
}

LayerMaker parse_lookahead(io::Settings& /*settings*/) {
  return [](const LayerSizes& sizes) -> MadeLayer {
    return {std::make_shared<nn::Lookahead>(), [] { return Actions{frozen::Window{0, 2}}; }, 2 * sizes.input};
  };
}

template <class Layer, frozen::Pool kPool>
LayerMaker parse_pool(io::Settings& /*settings*/) {
  return [](const LayerSizes& sizes) -> MadeLayer {
    return {std::make_shared<Layer>(), [] { return Actions{kPool}; }, sizes.input};
  };
}

LayerMaker parse_identity(io::Settings& /*settings*/) {
  return [](const LayerSizes& sizes) -> MadeLayer {
    return {std::make_shared<nn::Sequential>(std::vector<nn::LayerPtr>()), no_actions, sizes.input};
  };
}

LayerMaker parse_softmax(io::Settings& settings) {
  return [smoothing = settings.number("smoothing", kBelowOne, 0)](const LayerSizes& sizes) {
    MadeLayer made = make_dense(sizes.input, sizes.labels->size(), nn::Activation::none);
    made.head = softmax_head(*sizes.labels, sizes.along_tokens, smoothing);
    return made;
  };
}

LayerMaker parse_crf(io::Settings& /*settings*/) {
  return [](const LayerSizes& sizes) {
    MadeLayer made = make_dense(sizes.input, sizes.labels->size(), nn::Activation::none);
    made.head = crf_head(*sizes.labels);
    if (sizes.sequence_input == 0) return made;
    const MadeLayer once = make_dense(sizes.sequence_input, made.width, nn::Activation::none);
    made.sequence_layer = once.layer;
    made.freeze_sequence_layer = once.freeze;
    return made;
  };
}

}  // namespace

MadeLayer with_direction(const MadeLayer& lstm, int64_t inputs, bool backwards) {
  return make_recurrent(lstm.layer, one_pass(std::static_pointer_cast<nn::LSTM>(lstm.layer), backwards),
                        inputs, lstm.width, lstm.weights);
}

const std::vector<LayerType>& layer_types() {
  using enum LayerRole;
  static const std::vector<LayerType> types = {
      {"embedding", embeds, {"width", "deviation"}, parse_embedding, Feature::word},
      {"shape", embeds, {"width", "deviation"}, parse_embedding, Feature::shape},
      {"spelling", embeds, {"width", "character_width", "window"}, parse_spelling, Feature::characters},
      {"vectors", embeds, {"width", "activation"}, parse_dense, Feature::vector},
      {"known_values", embeds, {"width", "activation"}, parse_dense, Feature::value_marks},
      {"sparse_stream", weighs, {"stream", "size", "per", "width", "deviation"}, parse_embedding},
      {"dense_stream", passes, {"stream", "size", "per"}, parse_identity},
      {"dense", maps, {"width", "activation"}, parse_dense},
      {"dropout", maps, {"rate"}, parse_dropout},
      {"stabilizer", maps, {}, parse_stabilizer},
      {"layer_norm", maps, {}, parse_layer_norm},
      {"batch_norm", maps, {"time_constant", "corpus", "epsilon"}, parse_batch_norm},
      {"lookahead", scans, {}, parse_lookahead},
      {"convolution", scans, {"width", "window", "activation"}, parse_convolution},
      {"lstm",
       scans,
       {"width", "initial_state", "peepholes", "self_stabilize", "cell_width", "backwards"},
       parse_lstm},
      {"bilstm",
       scans,
       {"width", "initial_state", "peepholes", "self_stabilize", "cell_width", "tied"},
       parse_bilstm},
      {"first", pools, {}, parse_pool<nn::First, frozen::Pool::first>},
      {"last", pools, {}, parse_pool<nn::Last, frozen::Pool::last>},
      {"max_pool", pools, {}, parse_pool<nn::MaxPool, frozen::Pool::max>},
      {"mean_pool", pools, {}, parse_pool<nn::MeanPool, frozen::Pool::mean>},
      {"softmax", predicts, {"target", "loss_weight", "optional", "smoothing", "ngrams"}, parse_softmax},
      {"crf", chains, {"target", "loss_weight", "optional"}, parse_crf},
  };
  return types;
}

}  // namespace plait
