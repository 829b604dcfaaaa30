#include "plait/pretrained/checkpoint.h"

#include <array>
#include <string_view>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/level.h"
#include "plait/kernels/narrow.h"
#include "plait/pretrained/config.h"
#include "plait/pretrained/weights.h"

namespace plait::pretrained {
namespace {

// What a family calls the parts of a layer.
struct LayerNames {
  std::string_view layers;
  std::array<std::string_view, 3> attention_inputs;
  std::string_view attention_output, attention_norm, inner, output, output_norm;
};

constexpr LayerNames kBertNames = {
    "encoder.layer",          {"attention.self.query", "attention.self.key", "attention.self.value"},
    "attention.output.dense", "attention.output.LayerNorm",
    "intermediate.dense",     "output.dense",
    "output.LayerNorm"};
constexpr LayerNames kDistilbertNames = {
    "transformer.layer", {"attention.q_lin", "attention.k_lin", "attention.v_lin"},
    "attention.out_lin", "sa_layer_norm",
    "ffn.lin1",          "ffn.lin2",
    "output_layer_norm"};

constexpr const char* kPieces = "embeddings.word_embeddings.weight";

// A model with a head keeps its body under the name of its family.
std::string prefix_of_body(const Weights& weights, Family family) {
  const std::string prefix = family == Family::bert         ? "bert."
                             : family == Family::distilbert ? "distilbert."
                                                            : "roberta.";
  return weights.has(prefix + kPieces) ? prefix : "";
}

class BodyReader {
 public:
  BodyReader(const Weights& weights, const Config& config)
      : weights_(weights), config_(config), prefix_(prefix_of_body(weights, config.family)) {}

  NamedTensors read() && {
    const Shape table = {config_.options.vocabulary_size, width()};
    body_.push_back({"pieces.table", weights_.read(prefix_ + kPieces, table)});
    body_.push_back({"positions.table", positions()});
    add_norm("norm", prefix_ + "embeddings.LayerNorm");
    for (int64_t layer = 0; layer < config_.options.layers; ++layer) add_layer(layer);
    return std::move(body_);
  }

 private:
  int64_t width() const { return config_.options.width; }

  Tensor read_wide(const std::string& name, const Shape& shape) const {
    return kernels::widened(weights_.read(name, shape));
  }

  // A single text has the first token type throughout, so that row is added to each position's.
  Tensor positions() const {
    const int64_t rows = config_.options.positions;
    const Tensor stored = read_wide(prefix_ + "embeddings.position_embeddings.weight",
                                    {config_.first_position + rows, width()});
    const float* first = stored.data<float>() + config_.first_position * width();
    std::vector<float> table(first, first + rows * width());
    if (config_.token_types > 0) {
      const Tensor types =
          read_wide(prefix_ + "embeddings.token_type_embeddings.weight", {config_.token_types, width()});
      const float* type = types.data<float>();
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t column = 0; column < width(); ++column) table[row * width() + column] += type[column];
      }
    }
    return asarray(table, {rows, width()});
  }

  void add_norm(const std::string& name, const std::string& stored) {
    body_.push_back({name + ".scale", read_wide(stored + ".weight", {width()})});
    body_.push_back({name + ".bias", read_wide(stored + ".bias", {width()})});
  }

  void add_dense(const std::string& name, const std::vector<std::string>& stored, int64_t inputs,
                 int64_t outputs) {
    const DenseLayer layer = weights_.read_dense(stored, inputs, outputs);
    body_.push_back({name + ".weight", layer.weight});
    body_.push_back({name + ".bias", layer.bias});
  }

  void add_layer(int64_t layer) {
    const LayerNames& names = config_.family == Family::distilbert ? kDistilbertNames : kBertNames;
    const auto stored = [&](std::string_view part) {
      return formatted("{}{}.{}.{}", prefix_, names.layers, layer, part);
    };
    const std::string own = formatted("layers.{}.", layer);
    const auto& [queries, keys, values] = names.attention_inputs;
    add_dense(own + "attention.input", {stored(queries), stored(keys), stored(values)}, width(), width());
    add_dense(own + "attention.output", {stored(names.attention_output)}, width(), width());
    add_norm(own + "attention_norm", stored(names.attention_norm));
    add_dense(own + "inner", {stored(names.inner)}, width(), config_.options.inner_width);
    add_dense(own + "output", {stored(names.output)}, config_.options.inner_width, width());
    add_norm(own + "output_norm", stored(names.output_norm));
  }

  const Weights& weights_;
  const Config& config_;
  std::string prefix_;
  NamedTensors body_;
};

std::vector<DenseLayer> classifier_layers(const Weights& weights, const Config& config) {
  const int64_t width = config.options.width;
  const auto hidden = [&](const std::string& name, Activation activation) {
    return weights.read_dense({name}, width, width, activation);
  };
  const auto scores = [&](const std::string& name) {
    return weights.read_dense({name}, width, std::ssize(config.classifier->labels));
  };
  if (config.classifier->of == Classifier::Of::tokens) return {scores("classifier")};
  if (config.family == Family::bert) {
    return {hidden(prefix_of_body(weights, config.family) + "pooler.dense", Activation::tanh),
            scores("classifier")};
  }
  if (config.family == Family::distilbert)
    return {hidden("pre_classifier", Activation::relu), scores("classifier")};
  return {hidden("classifier.dense", Activation::tanh), scores("classifier.out_proj")};
}

}  // namespace

Checkpoint read_checkpoint(const std::filesystem::path& folder) {
  require_no_transform("read_checkpoint");
  const Config config = read_config(folder);
  const Weights weights(folder);
  Checkpoint checkpoint{config.options, BodyReader(weights, config).read(), config.classifier};
  if (checkpoint.classifier) checkpoint.classifier->layers = classifier_layers(weights, config);
  return checkpoint;
}

}  // namespace plait::pretrained
