#include "plait/ops/triangles.h"

#include "plait/core/format.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

Tensor triangle(std::string_view operation, const Tensor& x, int64_t diagonal, bool upper) {
  if (x.rank() < 2) fail("{}: expected at least two axes, got the shape {}", operation, to_string(x.shape()));
  if (x.size() == 0) return x;
  const int64_t shift = std::clamp(diagonal, -x.shape(-2), x.shape(-1));
  const Tensor columns = to_device(arange(x.shape(-1)), x.device());
  const Tensor edges = expand_dims(to_device(arange(shift, shift + x.shape(-2)), x.device()), 1);
  return where(upper ? greater_equal(columns, edges) : less_equal(columns, edges), x, false);
}

}  // namespace

Tensor triu(const Tensor& x, int64_t diagonal) { return triangle("triu", x, diagonal, /*upper=*/true); }

Tensor tril(const Tensor& x, int64_t diagonal) { return triangle("tril", x, diagonal, /*upper=*/false); }

}  // namespace plait
