#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plait/transforms/graph.h"

// A model as recorded operations that hold for batches of any size.
namespace plait::deploy {

// The rows of the first space are the sequences of a batch, and those of the second their tokens.
inline constexpr size_t kSequences = 0;
inline constexpr size_t kTokens = 1;

// What a model takes.
struct Signature {
  // What rows can stand for. A layout groups those of a space, one group for each row of its parent.
  struct Space {
    std::string name;
    std::string lengths_name;
    size_t parent = kSequences;
  };
  struct Input {
    std::string name;
    size_t space = kTokens;
    Shape row;
    DType dtype = DType::int64;
    bool by_word = false;  // equal words give equal rows
  };

  std::vector<Space> spaces = {{"batch"}, {"steps", "lengths"}};  // each after its parent
  std::vector<Input> inputs;
};

struct Arguments {
  std::vector<Layout> layouts;  // of each space but the first
  Tensors values;

  // The number of rows of each space.
  std::vector<int64_t> counts() const;
  // The layouts' offsets and then the values, which is what a graph takes.
  Tensors flat() const;
};

// Each value is a constant, or a placeholder with a row for each of a space's.
struct RowGraph {
  Signature signature;
  Graph graph;
  std::vector<int64_t> counts;  // distinct numbers that stand for the rows of each space

  size_t space_of(size_t value) const;
};

using RowFunction = FunctionRef<Tensors(const Arguments&)>;

// Calls `model` on placeholders, and gives what it did, in float32 on the CPU. Throws, and names the
// operation, if one has no rule or mixes the sequences of a batch.
RowGraph record(const Signature& signature, RowFunction model);

// The same for a function that is known to treat all batches alike, and without the change of type and
// device.
RowGraph record_once(const Signature& signature, RowFunction model, const Recorder::Check& check,
                     int64_t least_count = 2);

// For each value, whether it is the same for all tokens of one word.
std::vector<bool> depends_on_word_alone(const RowGraph& model);

}  // namespace plait::deploy
