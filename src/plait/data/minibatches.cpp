#include "plait/data/minibatches.h"

#include <numeric>
#include <utility>

#include "plait/core/format.h"
#include "plait/ops/indexing.h"
#include "plait/ops/random.h"

namespace plait::data {

Tensor Minibatch::gather(const Tensor& rows) const { return take(rows, asarray(sequences), 0); }

Minibatches::Minibatches(const Sequences& sequences, MinibatchOptions options)
    : sequences_(sequences), options_(std::move(options)), order_(sequences.size()) {
  if (options_.size < 1) fail("minibatches: expected a size of at least 1 token, got {}", options_.size);
  if (options_.epoch_tokens < 0 || (options_.epoch_tokens > 0 && sequences.tokens() == 0)) {
    fail("minibatches: cannot make an epoch of {} tokens from {}", options_.epoch_tokens, sequences.tokens());
  }
  std::iota(order_.begin(), order_.end(), 0);
  start_pass();
}

bool Minibatches::next(Minibatch& minibatch) {
  minibatch.sequences.clear();
  minibatch.tokens = 0;
  const bool counted = options_.epoch_tokens > 0;
  if (counted ? dealt_tokens_ >= options_.epoch_tokens : position_ == order_.size()) {
    start_epoch();
    return false;
  }
  while (position_ < order_.size()) {
    const int64_t length = sequences_.length(order_[position_]);
    if (minibatch.tokens > 0 && minibatch.tokens + length > options_.size) break;
    minibatch.sequences.push_back(order_[position_++]);
    minibatch.tokens += length;
    if (counted && position_ == order_.size()) start_pass();
  }
  dealt_tokens_ += minibatch.tokens;
  return true;
}

int64_t Minibatches::epoch_tokens() const {
  return options_.epoch_tokens > 0 ? options_.epoch_tokens : sequences_.tokens();
}

void Minibatches::start_epoch() {
  dealt_tokens_ = 0;
  if (options_.epoch_tokens == 0 && position_ > 0) start_pass();
}

void Minibatches::start_pass() {
  position_ = 0;
  if (!options_.key) return;
  const Tensor key = random::fold_in(options_.key, passes_++);
  order_ = random::permutation(key, sequences_.size()).to_vector<int64_t>();
}

}  // namespace plait::data
