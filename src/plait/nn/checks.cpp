#include "plait/nn/checks.h"

#include "plait/core/format.h"

namespace plait::nn {

int64_t positive(std::string_view layer, std::string_view setting, int64_t value) {
  if (value < 1) fail("{}: expected {} to be at least 1, got {}", layer, setting, value);
  return element_count(Shape{value});
}

int64_t feature_width(std::string_view layer, const Ragged& x) {
  if (x.values().rank() != 2 || !is_floating(x.values().dtype())) {
    fail("{}: expected a row of floating features for each token, got {}", layer,
         to_string(x.values().spec()));
  }
  return x.values().shape(1);
}

int64_t feature_width(std::string_view layer, const Tensor& x) {
  if (x.rank() == 0 || !is_floating(x.dtype()))
    fail("{}: expected floating features along the last axis, got {}", layer, to_string(x.spec()));
  return x.shape(-1);
}

}  // namespace plait::nn
