#include "plait/kernels/cpu/lstm_repeats.h"

#include <utility>

namespace plait::kernels {
namespace {

std::optional<RowGroups> equal_inputs(const TimeMajor& order, const LstmPass& pass,
                                      std::span<const int64_t> words) {
  if (words.empty()) {
    return visit_floating(pass.operands.dtype(), [&]<class T>() {
      return RowGroups::by_value(Matrix<T>::of(pass.operands).columns_of(0, pass.input_weight.shape(0)));
    });
  }
  std::vector<int64_t> keys;
  keys.reserve(words.size());
  for (const int64_t token : order.tokens()) keys.push_back(words[token]);
  return RowGroups::by_key(keys);
}

}  // namespace

LstmRepeats::LstmRepeats(const TimeMajor& order, const LstmPass& pass, std::span<const int64_t> words)
    : inputs_(equal_inputs(order, pass, words)) {
  std::vector<int64_t> keys(order.live(0));
  for (int64_t step = 0; std::optional<RowGroups> alike = RowGroups::by_key(keys); ++step) {
    const RowGroups& states = states_.emplace_back(std::move(*alike));
    states_before_.push_back(opening_states() + states.size());
    if (!inputs_) break;
    keys.resize(order.live(step + 1));
    for (int64_t lane = 0; lane < std::ssize(keys); ++lane)
      keys[lane] = states.group_of(lane) * inputs_->size() + inputs_->group_of(order.start(step) + lane);
  }
}

}  // namespace plait::kernels
