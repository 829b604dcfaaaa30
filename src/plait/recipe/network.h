#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "plait/core/function_ref.h"
#include "plait/nn/context.h"
#include "plait/ops/sparse.h"
#include "plait/recipe/heads.h"
#include "plait/recipe/recipe.h"

namespace plait {

// The features of some sequences of words that a network reads.
struct Batch {
  Layout layout;
  // A row for each token, but for the characters: those have a sequence for each distinct word.
  std::array<std::optional<Ragged>, kFeatureCount> features;
  Tensor spellings;                     // for each token, the place of its word among those
  std::vector<sparse::Matrix> streams;  // the recipe's, with a row for each token or each sequence

  std::optional<Ragged>& operator[](Feature feature) { return features[static_cast<size_t>(feature)]; }
  const std::optional<Ragged>& operator[](Feature feature) const {
    return features[static_cast<size_t>(feature)];
  }
};

// The layers of a recipe, wired together. Variables are named after their layer, as in
// "encoder.forward.bias".
class Network final : public nn::Module {
 public:
  // No weights are allocated yet.
  Network(const Recipe& recipe, const Vocabularies& vocabularies);

  // Gives the variables their values: random ones, or those that `state()` once returned.
  void initialize(const Tensor& key);
  void restore(const NamedTensors& state);
  // Takes over the weights of the same layers for smaller vocabularies. Those of new entries stay as they
  // are.
  void inherit(const NamedTensors& state);
  // Ids stay on the CPU, and other features follow the weights.
  void move_to(Device device) override;
  Device device() const { return device_; }

  // The scores of each head, in the recipe's order of heads.
  std::vector<Ragged> operator()(const Batch& batch, nn::Context& context) const;
  const Head& head(size_t index) const { return *nodes_[heads_[index]].made.head; }
  // With its present weights. It takes what it was made from, and throws if a layer reads a stream.
  frozen::Graph freeze(const Recipe& recipe, const Vocabularies& vocabularies) const;

  int64_t width(size_t layer) const { return nodes_[layer].made.width; }
  int64_t parameter_count(size_t layer) const;

 private:
  struct Node {
    MadeLayer made;
    Feature feature = Feature::none;
    std::optional<size_t> stream;
    std::vector<size_t> inputs;
    std::vector<size_t> sequence_inputs;  // those of `made.sequence_layer`
    Per per = Per::token;
    DType dtype = DType::float32;
    int64_t input_width = 0;
    bool by_word = false;  // its input depends on the word alone
    size_t last_use = 0;   // the layer after which its output can go
  };
  using Outputs = std::span<const std::optional<Ragged>>;
  using ContextFor = FunctionRef<nn::Context&(DType)>;

  LayerSizes sizes_of(const Recipe& recipe, const Vocabularies& vocabularies, size_t index) const;
  bool output_is_by_word(const Recipe& recipe, size_t index) const;
  MadeLayer make(const LayerRecipe& layer, const LayerSizes& sizes);
  std::vector<Ragged> run(const Batch& batch, ContextFor context_for) const;
  Ragged run_node(const Node& node, const Batch& batch, Outputs outputs, nn::Context& context) const;
  Ragged join(std::span<const size_t> inputs, DType dtype, const Layout& tokens, Outputs outputs) const;
  void run_example(ContextFor context_for) const;

  std::vector<Node> nodes_;
  std::vector<size_t> heads_;
  Device device_ = Device::cpu;
  std::vector<StreamRecipe> streams_;
};

}  // namespace plait
