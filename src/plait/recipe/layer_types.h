#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "plait/io/settings.h"
#include "plait/nn/layer.h"
#include "plait/ops/lstm.h"
#include "plait/recipe/frozen.h"
#include "plait/recipe/vocabularies.h"

// The types of layer that a recipe can name. A new one takes a row in layer_types.cpp and nothing else.
namespace plait {

class Head;

struct LayerSizes {
  int64_t input = 0;           // the width of the input, or for ids the size of their vocabulary
  int64_t sequence_input = 0;  // the part of it that is the same for all tokens of a sequence
  bool along_tokens = true;
  const data::Vocabulary* labels = nullptr;  // of a head's target
};

struct MadeLayer {
  nn::LayerPtr layer;  // not yet built
  // What it does in inference, with the weights that it has by then.
  std::function<frozen::Actions()> freeze;
  int64_t width = 0;    // of its output
  int64_t weights = 0;  // about as many as building will allocate
  std::shared_ptr<Head> head;
  // If set, it takes `sequence_input` in place of `layer`, once for each sequence, and the outputs add up.
  nn::LayerPtr sequence_layer;
  std::function<frozen::Actions()> freeze_sequence_layer;
  // If set, it runs as an LSTM of these passes, and `layer` only holds their variables.
  std::function<std::vector<LstmPass>(const Ragged& x, nn::Context&)> passes;
  bool draws = false;  // random numbers, so that equal rows come out unequal
};

using LayerMaker = std::function<MadeLayer(const LayerSizes&)>;

enum class LayerRole : uint8_t {
  embeds,    // takes a feature of the words
  weighs,    // takes a sparse stream of a CTF file
  passes,    // takes a dense one
  maps,      // gives a row for each row
  scans,     // the same, but only along tokens
  pools,     // gives a row for each sequence of tokens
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
MadeLayer with_direction(const MadeLayer& lstm, int64_t inputs, bool backwards);

inline constexpr io::NumberRange kPositive = {.least = 0, .open_below = true};
inline constexpr io::NumberRange kBelowOne = {.least = 0, .most = 1, .open_above = true};

}  // namespace plait
