#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plait/core/function_ref.h"
#include "plait/deploy/stored_graph.h"
#include "plait/nn/context.h"
#include "plait/recipe/frozen_layers.h"
#include "plait/recipe/heads.h"
#include "plait/recipe/network_inputs.h"
#include "plait/recipe/recipe.h"

namespace plait {

// The layers of a recipe, wired together. Variables are named after their layer, as in
// "encoder.forward.bias".
class Network final : public nn::Module {
 public:
  // No weights are allocated yet. The first two must outlive this. `recorded` gives the results of the layers
  // of that type. Throws, and names the layer, if one could not be served.
  Network(const Recipe& recipe, const Vocabularies& vocabularies,
          std::shared_ptr<deploy::StoredGraph> recorded = nullptr);

  // Gives the variables their values: random ones, or those that `state()` once returned. An encoder starts
  // from `pretrained`, whose frozen tensors it shares.
  void initialize(const Tensor& key, const NamedTensors& pretrained = {});
  void restore(const NamedTensors& state);
  // Takes over the weights of the same layers for smaller vocabularies. Those of new entries stay as they
  // are.
  void inherit(const NamedTensors& state);

  // The variables that training leaves as they are. With no names, there are none.
  Selection frozen() const;
  // How many of the encoder's layers are among them.
  int64_t frozen_layer_count() const;
  // While it has them, the encoder's frozen layers must not change. They may be null.
  void use_frozen_layers(std::shared_ptr<FrozenLayers> layers) { frozen_layers_ = std::move(layers); }
  const std::shared_ptr<FrozenLayers>& frozen_layers() const { return frozen_layers_; }
  // Null if it has none.
  const nn::Encoder* encoder() const;

  // Ids stay on the CPU, and other features follow the weights.
  void move_to(Device device) override;
  Device device() const { return device_; }

  // The scores of each head, in the recipe's order of heads.
  std::vector<Ragged> operator()(const Batch& batch, nn::Context& context) const;
  // What a head makes its scores from.
  Ragged input_of(size_t head, const Batch& batch, nn::Context& context) const;
  // The scores as a graph, with the present weights. Throws if a layer reads a stream.
  deploy::RowGraph record() const;

  const NetworkInputs& inputs() const { return inputs_; }
  const deploy::StoredGraph* recorded() const { return recorded_.get(); }
  const Head& head(size_t index) const { return *nodes_[recipe_.heads[index].layer].made.head; }
  const nn::Layer& layer(size_t index) const { return *nodes_[index].made.layer; }
  int64_t width(size_t layer) const { return nodes_[layer].width; }
  int64_t parameter_count(size_t layer) const;

 private:
  struct Node {
    const LayerRecipe* recipe;
    MadeLayer made;
    std::vector<size_t> inputs;
    std::vector<size_t> sequence_inputs;  // those of `made.sequence_layer`
    int64_t input_width = 0;
    int64_t width = 0;
    size_t last_use = 0;  // the layer after which its output can go
  };
  struct Output {
    std::optional<Ragged> rows;
    bool by_word = false;  // equal words have equal rows, whatever the weights are
  };
  using Outputs = std::span<const Output>;
  using ContextFor = FunctionRef<nn::Context&(DType)>;

  LayerSizes sizes_of(size_t index) const;
  MadeLayer make(const LayerRecipe& layer, const LayerSizes& sizes);
  int64_t measure(const Node& node, const LayerSizes& sizes, nn::Context::Sizes& weights) const;

  std::vector<Output> run_layers(const Batch& batch, size_t count, ContextFor context_for) const;
  std::vector<Ragged> run(const Batch& batch, ContextFor context_for) const;
  Output run_node(const Node& node, const Batch& batch, Outputs outputs, nn::Context& context) const;
  Ragged read_stream(const Node& node, const Batch& batch, nn::Context& context) const;
  Ragged read_feature(const Node& node, const Batch& batch, nn::Context& context) const;
  Ragged join(std::span<const size_t> inputs, DType dtype, const Layout& tokens, Outputs outputs) const;
  void run_example(ContextFor context_for) const;

  const Recipe& recipe_;
  const Vocabularies& vocabularies_;
  NetworkInputs inputs_;
  std::shared_ptr<deploy::StoredGraph> recorded_;
  std::vector<Node> nodes_;
  std::optional<size_t> encoder_;  // its layer
  std::shared_ptr<FrozenLayers> frozen_layers_;
  Device device_ = Device::cpu;
};

}  // namespace plait
