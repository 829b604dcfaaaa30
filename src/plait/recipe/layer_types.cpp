#include "plait/recipe/layer_types.h"

#include <memory>
#include <utility>

#include "plait/core/format.h"
#include "plait/nn/attention.h"
#include "plait/nn/basic.h"
#include "plait/nn/batch_norm.h"
#include "plait/nn/convolution.h"
#include "plait/nn/cosine.h"
#include "plait/nn/encoder.h"
#include "plait/nn/highway.h"
#include "plait/nn/lookahead.h"
#include "plait/nn/positions.h"
#include "plait/nn/recurrence.h"
#include "plait/nn/recurrent.h"
#include "plait/nn/spelling.h"
#include "plait/nn/stabilizer.h"
#include "plait/recipe/dropout_by_word.h"
#include "plait/recipe/heads.h"

namespace plait {
namespace {

constexpr io::IntegerRange kWidths = {1, 65536};
constexpr io::IntegerRange kWindows = {1, 63};

// For a layer that needs to know nothing of its input beforehand.
template <class Layer, class... Arguments>
LayerMaker maker(Arguments... arguments) {
  return [=](const LayerSizes& /*sizes*/) -> MadeLayer { return {std::make_shared<Layer>(arguments...)}; };
}

template <class Layer>
LayerMaker without_keys(io::Settings& /*settings*/) {
  return maker<Layer>();
}

nn::LayerPtr identity() { return std::make_shared<nn::Sequential>(std::vector<nn::LayerPtr>()); }

LayerMaker parse_identity(io::Settings& /*settings*/) {
  return [](const LayerSizes& /*sizes*/) -> MadeLayer { return {identity()}; };
}

nn::Activation parse_activation(io::Settings& settings) {
  return static_cast<nn::Activation>(
      settings.choice("activation", {kActivationNames.begin(), kActivationNames.end()}, "none"));
}

LayerMaker parse_embedding(io::Settings& settings) {
  const int64_t width = settings.integer("width", kWidths);
  const nn::Initializer initializer =
      settings.has("deviation") ? nn::normal(settings.number("deviation", kPositive)) : nn::glorot_uniform();
  return [=](const LayerSizes& sizes) -> MadeLayer {
    return {std::make_shared<nn::Embedding>(sizes.input, width, initializer)};
  };
}

LayerMaker parse_spelling(io::Settings& settings) {
  const int64_t width = settings.integer("width", kWidths);
  const int64_t character_width = settings.integer("character_width", kWidths, 16);
  const int64_t window = settings.integer("window", kWindows, 3);
  return [=](const LayerSizes& sizes) -> MadeLayer {
    return {std::make_shared<nn::Spelling>(sizes.input, width, character_width, window)};
  };
}

// The mean of a table's rows for each sequence of ids.
class MeanEmbedding final : public nn::Layer {
 public:
  MeanEmbedding(int64_t size, int64_t width)
      : rows_(add_part("pieces", std::make_shared<nn::Embedding>(size, width, nn::constant(0)))) {}

  Ragged operator()(const Ragged& ids, nn::Context& context) const override {
    return nn::MeanPool()((*rows_)(ids, context), context);
  }

 private:
  nn::LayerPtr rows_;
};

LayerMaker parse_subwords(io::Settings& settings) {
  return [width = settings.integer("width", kWidths)](const LayerSizes& sizes) -> MadeLayer {
    return {std::make_shared<MeanEmbedding>(sizes.input, width)};
  };
}

LayerMaker parse_encoder(io::Settings& settings) {
  if (settings.text("dtype") != "float32") settings.reject("dtype", "an encoder computes in float32");
  const double dropout = settings.number("dropout", kBelowOne, 0.1);
  const double attention_dropout = settings.number("attention_dropout", kBelowOne, 0.1);
  return [=](const LayerSizes& sizes) -> MadeLayer {
    nn::EncoderOptions options = *sizes.encoder;
    options.dropout = dropout;
    options.attention_dropout = attention_dropout;
    return {std::make_shared<nn::Encoder>(options)};
  };
}

LayerMaker parse_dense(io::Settings& settings) {
  const int64_t width = settings.integer("width", kWidths);
  return maker<nn::Dense>(width, parse_activation(settings));
}

LayerMaker parse_convolution(io::Settings& settings) {
  const int64_t width = settings.integer("width", kWidths);
  const int64_t window = settings.integer("window", kWindows, 3);
  return maker<nn::Conv1d>(width, window, parse_activation(settings));
}

LayerMaker parse_dropout(io::Settings& settings) {
  const double rate = settings.number("rate", kBelowOne);
  if (!settings.has("by_word") || !settings.flag("by_word", false)) return maker<nn::Dropout>(rate);
  return [rate, where = settings.where("by_word")](const LayerSizes& sizes) -> MadeLayer {
    if (!sizes.along_tokens) fail<FileError>("{}: 'by_word' needs an input with a row for each token", where);
    return {std::make_shared<DropoutByWord>(rate)};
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
  return maker<nn::BatchNorm>(options);
}

LayerMaker parse_positions(io::Settings& settings) {
  return maker<nn::Positions>(settings.integer("learned", {0, 100'000}, 0));
}

LayerMaker parse_attention(io::Settings& settings) {
  const int64_t width = settings.integer("width", kWidths);
  const int64_t heads = settings.integer("heads", {1, width}, 1);
  if (width % heads != 0) settings.reject("heads", "'heads' must divide 'width'");
  const bool causal = settings.flag("causal", false);
  return maker<nn::SelfAttention>(width, heads, causal, settings.number("dropout", kBelowOne, 0));
}

LayerMaker parse_gru(io::Settings& settings) {
  const int64_t width = settings.integer("width", kWidths);
  return maker<nn::GRU>(width, nn::RecurrenceOptions{settings.flag("backwards", false),
                                                     settings.number("initial_state", {}, 0)});
}

nn::LstmOptions parse_cell(io::Settings& settings) {
  return {.initial_state = settings.number("initial_state", {}, 0),
          .peepholes = settings.flag("peepholes", false),
          .self_stabilize = settings.flag("self_stabilize", false),
          .cell_width = settings.has("cell_width") ? settings.integer("cell_width", kWidths) : 0};
}

LayerMaker parse_lstm(io::Settings& settings) {
  const int64_t width = settings.integer("width", kWidths);
  nn::LstmOptions options = parse_cell(settings);
  options.backwards = settings.flag("backwards", false);
  return maker<nn::LSTM>(width, options);
}

LayerMaker parse_bilstm(io::Settings& settings) {
  const int64_t width = settings.integer("width", kWidths);
  const nn::LstmOptions options = parse_cell(settings);
  return [=, tied = settings.flag("tied", false)](const LayerSizes& /*sizes*/) -> MadeLayer {
    const auto forward = std::make_shared<nn::LSTM>(width, options);
    return {std::make_shared<nn::Bidirectional>(forward,
                                                tied ? forward : std::make_shared<nn::LSTM>(width, options))};
  };
}

nn::LayerPtr scorer(const LayerSizes& sizes) {
  return sizes.input_is_scores ? identity() : std::make_shared<nn::Dense>(sizes.labels->size());
}

LayerMaker parse_softmax(io::Settings& settings) {
  return [smoothing = settings.number("smoothing", kBelowOne, 0)](const LayerSizes& sizes) -> MadeLayer {
    return {scorer(sizes), softmax_head(*sizes.labels, sizes.along_tokens, smoothing)};
  };
}

LayerMaker parse_centroids(io::Settings& settings) {
  const double smoothing = settings.number("smoothing", kBelowOne, 0);
  const double familiar = settings.number("familiar", kBelowOne, 0.5);
  return [=, scale = settings.number("scale", kPositive, 20)](const LayerSizes& sizes) -> MadeLayer {
    return {std::make_shared<nn::Cosine>(sizes.labels->size(), scale, familiar),
            softmax_head(*sizes.labels, sizes.along_tokens, smoothing)};
  };
}

LayerMaker parse_crf(io::Settings& /*settings*/) {
  return [](const LayerSizes& sizes) -> MadeLayer {
    return {scorer(sizes), crf_head(*sizes.labels), sizes.sequence_input > 0 ? scorer(sizes) : nullptr};
  };
}

class InDirection final : public nn::LstmLayer {
 public:
  InDirection(nn::LayerPtr cell, bool backwards)
      : cell_(add_part("cell", std::move(cell))), backwards_(backwards) {}

  std::vector<LstmPass> passes(const Ragged& x, nn::Context& context) const override {
    return {dynamic_cast<const nn::LSTM&>(*cell_).pass(x, context, backwards_)};
  }

 private:
  nn::LayerPtr cell_;
  bool backwards_;
};

}  // namespace

MadeLayer with_direction(const MadeLayer& lstm, bool backwards) {
  return {std::make_shared<InDirection>(lstm.layer, backwards)};
}

const std::vector<LayerType>& layer_types() {
  using enum LayerRole;
  static const std::vector<LayerType> types = {
      {"embedding", embeds, {"width", "deviation"}, parse_embedding, Feature::word},
      {"shape", embeds, {"width", "deviation"}, parse_embedding, Feature::shape},
      {"spelling", embeds, {"width", "character_width", "window"}, parse_spelling, Feature::characters},
      {"vectors", embeds, {"width", "activation"}, parse_dense, Feature::vector},
      {"known_values", embeds, {"width", "activation"}, parse_dense, Feature::value_marks},
      {"subwords", embeds, {"width"}, parse_subwords, Feature::subwords},
      {"encoder", embeds, {"dropout", "attention_dropout"}, parse_encoder, Feature::pieces},
      {"first_piece", aligns, {}, parse_identity},
      {"sparse_stream", weighs, {"stream", "size", "per", "width", "deviation"}, parse_embedding},
      {"dense_stream", passes, {"stream", "size", "per"}, parse_identity},
      {"recorded", replays, {"reads", "output", "per"}, parse_identity},
      {"dense", maps, {"width", "activation"}, parse_dense},
      {"highway", maps, {}, without_keys<nn::Highway>},
      {"dropout", maps, {"rate", "by_word"}, parse_dropout},
      {"stabilizer", maps, {}, without_keys<nn::Stabilizer>},
      {"layer_norm", maps, {}, without_keys<nn::LayerNorm>},
      {"batch_norm", maps, {"time_constant", "corpus", "epsilon"}, parse_batch_norm},
      {"positions", scans, {"learned"}, parse_positions},
      {"lookahead", scans, {}, without_keys<nn::Lookahead>},
      {"convolution", scans, {"width", "window", "activation"}, parse_convolution},
      {"attention", scans, {"width", "heads", "causal", "dropout"}, parse_attention},
      {"gru", scans, {"width", "initial_state", "backwards"}, parse_gru},
      {"lstm",
       scans,
       {"width", "initial_state", "peepholes", "self_stabilize", "cell_width", "backwards"},
       parse_lstm},
      {"bilstm",
       scans,
       {"width", "initial_state", "peepholes", "self_stabilize", "cell_width", "tied"},
       parse_bilstm},
      {"first", pools, {}, without_keys<nn::First>},
      {"last", pools, {}, without_keys<nn::Last>},
      {"max_pool", pools, {}, without_keys<nn::MaxPool>},
      {"mean_pool", pools, {}, without_keys<nn::MeanPool>},
      {"softmax", predicts, {"target", "loss_weight", "optional", "smoothing", "ngrams"}, parse_softmax},
      {"centroids",
       predicts,
       {"target", "loss_weight", "optional", "smoothing", "scale", "familiar"},
       parse_centroids},
      {"crf", chains, {"target", "loss_weight", "optional"}, parse_crf},
  };
  return types;
}

}  // namespace plait
