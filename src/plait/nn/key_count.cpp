#include "plait/nn/key_count.h"

#include <utility>

#include "plait/core/operation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/random.h"

namespace plait::nn {
namespace {

thread_local const KeyCount* innermost_count = nullptr;

// `random::fold_in`, with the index as its second input.
class FoldIn final : public Operation {
 public:
  std::string_view name() const override { return "random.fold_in"; }
  Traits traits() const override { return {.makes_results = true}; }
  Specs infer(Inputs inputs) const override {
    require_spec(name(), "the key", inputs[0], {{2}, DType::int64, inputs[0].device()});
    return {inputs[0].spec()};
  }
  void run(Inputs inputs, Results results) const override {
    results[0] = random::fold_in(inputs[0], inputs[1].item<int64_t>());
  }
};

}  // namespace

KeyCount::KeyCount(const Context& context, Tensor earlier)
    : context_(context), earlier_(std::move(earlier)), outer_(std::exchange(innermost_count, this)) {}

KeyCount::~KeyCount() { innermost_count = outer_; }

const KeyCount* KeyCount::of(const Context& context) {
  const KeyCount* count = innermost_count;
  while (count != nullptr && &count->context_ != &context) count = count->outer_;
  return count;
}

Tensor KeyCount::total(const Context& context) {
  const auto own = static_cast<int64_t>(context.keys_made());
  const KeyCount* count = of(context);
  if (count == nullptr) return asarray(std::vector{own}, {});
  return own == 0 ? count->earlier_ : count->earlier_ + own;
}

Tensor KeyCount::next_key(const Context& context) {
  if (of(context) == nullptr) return random::fold_in(context.key(), context.keys_made());
  return dispatch_one(FoldIn(), {context.key(), total(context)});
}

}  // namespace plait::nn
