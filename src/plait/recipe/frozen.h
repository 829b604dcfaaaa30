#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "plait/nn/basic.h"
#include "plait/ops/lstm.h"

namespace plait {

// What a layer can read of the words.
enum class Feature : uint8_t { word, shape, characters, vector, value_marks, none };
inline constexpr size_t kFeatureCount = static_cast<size_t>(Feature::none);

// A trained network as a few kinds of steps with constant weights. The inference engine runs it, and the ONNX
// export writes it.
namespace frozen {

// The row of each id of the step's feature; zeros for an unknown one.
struct Lookup {
  Tensor table;
};
// The step's feature, which comes as numbers.
struct Given {};
// x * factor + shift, column by column.
struct Scale {
  Tensor factor, shift;
};
struct Dense {
  Tensor weight, bias;
};
struct Activate {
  nn::Activation activation;
};
// To mean 0 and variance 1 in each row.
struct Normalize {
  double epsilon;
};
// The rows from `first` steps later on, side by side; zeros outside the sequence.
struct Window {
  int64_t first, size;
};
enum class Pool : uint8_t { first, last, max, mean };
struct Recur {
  std::vector<LstmPass> passes;
};
// The sum of two inputs.
struct Add {};

using Action = std::variant<Lookup, Given, Scale, Dense, Activate, Normalize, Window, Pool, Recur, Add>;
using Actions = std::vector<Action>;

// What a row stands for. The characters of a token pool to its row.
enum class Rows : uint8_t { character, token, sequence };

struct Step {
  Action action;
  // Earlier steps, side by side. Beside tokens, a sequence's row is repeated for each.
  std::vector<size_t> inputs;
  Feature feature = Feature::none;
  Rows rows = Rows::token;
  int64_t width = 0;
  std::string layer;
};

// All weights are float32, on the CPU.
struct Graph {
  std::vector<Step> steps;
  std::vector<size_t> heads;  // the steps that give the scores

  // Appends a step, and works out its rows and width. A `Given` takes `given_width`.
  size_t add(Action action, std::vector<size_t> inputs, const std::string& layer,
             Feature feature = Feature::none, int64_t given_width = 0);
  int64_t width(std::span<const size_t> inputs) const;
};

// Moves each Scale into the products that follow it, and drops the steps that are then unused. A scale of
// looked-up rows stays: the engine applies it once for each word, which is less work than a copy of the
// weight.
Graph with_scales_folded(Graph graph);

}  // namespace frozen
}  // namespace plait
