#pragma once

#include <cstdint>
#include <vector>

#include "plait/core/level.h"
#include "plait/transforms/frozen_constants.h"

namespace plait {

// One value's gradient so far. Rows and thin products wait, to be added up all at once: many look-ups in a
// table then cost only their rows, and a weight that each step of a loop uses gets one large product.
class GradientSum {
 public:
  void add(Term term);
  // Undefined if the gradient is zero. `shape` is the value's.
  Tensor take(const Shape& shape);
  // The same sum, with as little of it worked out as possible.
  std::vector<Term> take_terms();

 private:
  Term take_joined(Term::Form form);

  Tensor dense_;
  std::vector<Term> waiting_;
  int64_t product_rows_ = 0;
};

// Operations in the order that they ran, so going back needs neither a sort nor recursion. Each followed
// value has a numbered slot, and those that were watched come first.
struct History {
  static constexpr int64_t kConstant = -1;

  struct Entry {
    OperationPtr operation;
    Tensors inputs;
    Tensors results;
    std::vector<int64_t> input_slots;
    int64_t first_slot = 0;  // the results' slots are consecutive
    uint64_t writes = 0;
  };

  // Carries gradients back from the slots of `sums` that have one. Each entry goes as soon as it has served.
  // Throws if a value that an entry keeps was written to since.
  void unwind(std::vector<GradientSum>& sums);
  void accept_writes();

  std::vector<Entry> entries;
  int64_t slots = 0;
};

// The level that writes a history.
class Tape final : public Level {
 public:
  Tensor watch(const Tensor& value) { return traced(cleaned(value), history_.slots++); }
  Tensor untraced(const Tensor& value) const;
  int64_t slot_of(const Tensor& value) const;
  History& history() { return history_; }

  Tensors handle(const OperationPtr& operation, Inputs inputs) override;

 private:
  Tensor traced(const Tensor& value, int64_t slot) const;
  void forget_floats(Tensors& tensors);

  History history_;
  FrozenConstants constants_;
  Tensor last_placeholder_;
};

}  // namespace plait
