#include "plait/ops/unique.h"

#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/reductions.h"
#include "plait/ops/sorting.h"
#include "plait/ops/subscript.h"
#include "plait/ops/views.h"

namespace plait {

Unique unique(const Tensor& x) {
  const int64_t size = x.size();
  const Tensor flat = reshape(x, {size});
  const Tensor order = argsort(flat);
  if (size == 0) return {flat, order, reshape(order, x.shape()), order};
  const Tensor sorted = gather_unchecked(flat, order, 0);
  const Tensor before = slice(sorted, 0, 0, size - 1);
  // NaN sorts last, so only NaN follows it.
  const Tensor opens_run = concatenate(
      {ones({1}, DType::boolean, x.device()), not_equal(slice(sorted, 0, 1, size), before) & ~isnan(before)});
  const Tensor starts = to_device(flatnonzero(opens_run), x.device());
  const Tensor ends =
      concatenate({slice(starts, 0, 1, starts.size()), full({1}, size, DType::int64, x.device())});
  return {.values = gather_unchecked(sorted, starts, 0),
          .indices = gather_unchecked(order, starts, 0),
          .inverse = reshape(scatter_add(full_like(order, -1), order, cumsum(opens_run, 0)), x.shape()),
          .counts = ends - starts};
}

}  // namespace plait
