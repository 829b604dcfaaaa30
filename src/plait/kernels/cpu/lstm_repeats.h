#pragma once

#include <optional>
#include <span>
#include <vector>

#include "plait/kernels/cpu/row_groups.h"
#include "plait/kernels/lstm.h"
#include "plait/kernels/time_major.h"

namespace plait::kernels {

// What repeats among the operands of an LSTM's pass, which must hold x already unless there are `words`.
class LstmRepeats {
 public:
  LstmRepeats(const TimeMajor& order, const LstmPass& pass, std::span<const int64_t> words);

  // Of all rows; null if few repeat.
  const RowGroups* inputs() const { return inputs_ ? &*inputs_ : nullptr; }

  // All sequences start in one state, and those that open with the same inputs stay alike. These are the
  // groups of lanes that come to a step in one state; null once few do.
  const RowGroups* states(int64_t step) const { return step < opening_steps() ? &states_[step] : nullptr; }
  int64_t opening_steps() const { return std::ssize(states_); }
  // The groups of the steps before this one, which may be the first after the opening.
  int64_t states_before(int64_t step) const { return states_before_[step]; }
  int64_t opening_states() const { return states_before_.back(); }

 private:
  std::optional<RowGroups> inputs_;
  std::vector<RowGroups> states_;
  std::vector<int64_t> states_before_{0};
};

}  // namespace plait::kernels
