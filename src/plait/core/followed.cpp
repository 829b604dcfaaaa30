#include "plait/core/followed.h"

#include "plait/core/format.h"
#include "plait/core/level.h"

namespace plait {
namespace {

// Looks at a tensor as a transform that started now would.
struct Onlooker final : Level {
  using Level::cleaned;
  Tensors handle(const OperationPtr& operation, Inputs inputs) override {
    return dispatch(operation, inputs);
  }
};

}  // namespace

bool is_followed(const Tensor& x) {
  return x.tracer() != nullptr && Level::innermost() != nullptr && Onlooker().cleaned(x).tracer() != nullptr;
}

void require_no_gradient(std::string_view operation, const Tensor& x) {
  if (!x.has_values() || !is_floating(x.dtype()) || !is_followed(x)) return;
  fail(
      "{}: a plain number would lose the gradient of this {} tensor. Compute with plait's operations; to log "
      "it, return it from the function under grad, or read stop_gradient of it",
      operation, to_string(x.spec()));
}

}  // namespace plait
