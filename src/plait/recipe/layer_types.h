#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "plait/data/vocabulary.h"
#include "plait/io/settings.h"
#include "plait/nn/layer.h"
#include "plait/recipe/batch.h"

// The types of layer that a recipe can name. A new one takes a row in layer_types.cpp and nothing else.
namespace plait {

class Head;
namespace nn {
struct EncoderOptions;
}

struct LayerSizes {
  int64_t input = 0;           // the width of the input, or for ids the size of their vocabulary
  int64_t sequence_input = 0;  // the part of it that is the same for all tokens of a sequence
  bool along_tokens = true;
  bool input_is_scores = false;                 // so a head needs no weights to make them
  const data::Vocabulary* labels = nullptr;     // of a head's target
  const nn::EncoderOptions* encoder = nullptr;  // those of the model's pretrained one
};

struct MadeLayer {
  nn::LayerPtr layer;  // not yet built
  std::shared_ptr<Head> head;
  // If set, it takes `sequence_input` in place of `layer`, once for each sequence, and the outputs add up.
  nn::LayerPtr sequence_layer;
};

using LayerMaker = std::function<MadeLayer(const LayerSizes&)>;

enum class LayerRole : uint8_t {
  embeds,    // takes a feature of the words
  weighs,    // takes a sparse stream of a CTF file
  passes,    // takes a dense one
  replays,   // gives a result of a model that was saved from its own code
  maps,      // gives a row for each row
  scans,     // the same, but only along tokens
  aligns,    // takes a row for each piece, and gives one for each token
  pools,     // gives a row for each sequence of tokens or pieces
  predicts,  // a head: gives a score for each label of its target
  chains,    // a head that labels the tokens of a sequence together
};

struct LayerType {
  const char* name;
  LayerRole role;
  io::Names keys;
  LayerMaker (*parse)(io::Settings& settings);
  Feature feature = Feature::none;

  bool takes_stream() const { return role == LayerRole::weighs || role == LayerRole::passes; }
  bool is_head() const { return role == LayerRole::predicts || role == LayerRole::chains; }
};

const std::vector<LayerType>& layer_types();

// Runs the weights of a layer of the type "lstm" in the given direction.
MadeLayer with_direction(const MadeLayer& lstm, bool backwards);

// In the order of Activation.
inline constexpr std::array kActivationNames = {"none", "relu", "tanh", "sigmoid", "gelu"};
inline constexpr io::NumberRange kPositive = {.least = 0, .open_below = true};
inline constexpr io::NumberRange kBelowOne = {.least = 0, .most = 1, .open_above = true};

}  // namespace plait
