#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "plait/core/named.h"
#include "plait/tasks/model/quantization.h"
#include "plait/text/ngrams.h"
#include "plait/train/linear_svm.h"

namespace plait {

// A linear classifier over a sentence's n-grams, which stands beside the layers of an intent head. With few
// examples it is the better of the two, and it can tell how much of a text is new.
class NgramPath {
 public:
  // `keys` are int64 and rise. `weights` has one for each of them, and then that of an unknown n-gram.
  // `table` has a row for each key, and `excess` a value for each of its columns. Throws if they do not fit
  // together.
  NgramPath(Tensor keys, Tensor weights, Tensor table, Tensor excess);
  // Removes its tensors from a model's state. Null if there are none.
  static std::shared_ptr<const NgramPath> take(NamedTensors& state, int64_t labels);
  void add_to(std::vector<TensorWithRole>& state) const;

  const Tensor& keys() const { return keys_; }
  const Tensor& weights() const { return weights_; }
  const Tensor& table() const { return table_; }
  // For each intent, the logarithm of how many times its fair share of the examples it had; at least 0.
  const Tensor& excess() const { return excess_; }
  // The row of a key, or -1.
  int32_t find(uint32_t key) const { return slot_of(key).row; }

  // The known n-grams, each once. With the unknown ones each group would have the length 1.
  SparseVector vector_of(const text::Ngrams& ngrams) const;
  // Adds the score of each intent.
  void add_scores(const SparseVector& vector, std::span<float> scores) const;

 private:
  struct Slot {
    uint32_t key = 0;
    int32_t row = -1;
    float weight = 0;  // in a free slot, that of an unknown n-gram
  };

  const Slot& slot_of(uint32_t key) const;

  Tensor keys_, weights_, table_, excess_;
  std::vector<Slot> slots_;
};

// How the scores of the layers and of the n-grams add up.
struct Mix {
  // Below this share of known n-grams, the sum shrinks with the square of the share, and so all intents get
  // near the same confidence.
  static constexpr float kFamiliar = 0.25F;
  static constexpr float kLeastFactor = 0.01F;
  // The gap that `power` leaves as it is. Wider ones narrow, and narrower ones widen.
  static constexpr float kPivot = 4;

  double layers = 0.5;
  double ngrams = 6;
  double excess = 0.5;  // is taken off
  // Each score's gap to the best is raised to this. Among many intents a plain softmax doubts close calls too
  // much and clear ones too little, and no temperature mends both.
  double power = 1;

  static float factor_for(const SparseVector& ngrams);
};

}  // namespace plait
